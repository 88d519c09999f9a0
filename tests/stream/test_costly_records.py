"""No record, and no backlog, outgrows a worker's memory. benchmarks/worst_cases.py has the times."""

import sys

import pytest

from tests.support.costly import RECORDS, backlog_costs, cost_of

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
