"""No record, and no backlog, outgrows a worker's memory. benchmarks/worst_cases.py has the times."""

import json
import sys

import pytest

from tests.support.costly import RECORDS, backlog_costs, cost_of, in_one_batch
from tests.support.rig import offline
from tests.support.samples import traffic

pytestmark = [
    pytest.mark.apache_kafka("has no room for such records"),
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.usefixtures("either_client"),
]


def test_no_record_takes_a_worker_past_700_megabytes(rig):
    costs, names = {}, list(RECORDS)
    # The bulky records get a worker of their own, so that the result does not turn on what the wordy ones have cached.
    bulky = names.index("50 MB of empty lists")
    for some in (names[:bulky], names[bulky:]):
        worker = rig.start_worker().await_ready()
        costs |= {name: cost_of([RECORDS[name]()], rig, worker) for name in some}
        assert worker.metric("dfutag_dead_letters_total", reason="internal_error") == 0
        worker.stop()
    assert {name: cost for name, cost in costs.items() if cost.peak_megabytes >= 700} == {}
    assert {costs[name].outcome for name in costs if name.startswith("the most")} == {"tagged"}


def test_no_backlog_takes_a_worker_past_a_gigabyte(rig):
    costs = backlog_costs(rig, rig.start_worker().await_ready()).values()
    assert [cost.outcome for cost in costs] == ["tagged", "dead letter"]
    assert max(cost.peak_megabytes for cost in costs) < 1_000


def test_a_record_that_expands_past_every_limit_is_a_dead_letter_and_costs_its_neighbours_nothing(rig):
    before, after = traffic(2, threads=1)
    batch = [json.dumps(before).encode(), bytes(400_000_000), json.dumps(after).encode()]
    rig.create_topic("inbox", 1)
    cost = cost_of(batch, rig, rig.start_worker().await_ready(), **in_one_batch("zstd"))
    assert cost.peak_megabytes < 700

    # librdkafka decompresses all of a batch or none of it, so under that client the neighbours need a replay.
    expected = [(1, 400_000_000)] if rig.defaults["client"] == "kafka-python" else [(0, 0), (1, 0), (2, 0)]
    letters = rig.values("dead-letters", len(expected))
    assert [(letter["offset"], letter["size"]) for letter in letters] == expected
    assert {(letter["reason"], letter["truncated"]) for letter in letters} == {("over_limit", True)}
    replayed = rig.cli("dead-letters", "replay", client="kafka-python")
    assert "offset 1 stays a dead letter: it is too large to decompress" in replayed.stderr
    expected_units = offline([before, after])
    assert rig.values("units", len(expected_units)) == expected_units
