"""What the costliest records cost a worker, and whether it keeps its promises of time meanwhile."""

import signal
import tempfile
import time
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path

from benchmarks.contest import WORKERS, fresh_rig
from dfutag.papers.tables import Table
from dfutag.schemas.limits import MAX_SEARCHED_UNITS
from dfutag.schemas.manifest import MemoryOptions
from dfutag.stream.partitioner import partition_of
from dfutag.training.corpora import read_corpus
from dfutag.training.memory import remember
from tests.support.costly import RECORDS, backlog_costs, cost_of, event, in_one_batch
from tests.support.rig import wait_for

_UNKNOWN_WORDS = "the most unknown words, to a memory model with slots"
_BACKLOG = 25  # records on each partition


def _unknown_words():
    return event("turn", units=[f"zq{n} xk{n}" for n in range(MAX_SEARCHED_UNITS)])


@contextmanager
def _slowest_model(data):
    with tempfile.TemporaryDirectory() as folder:
        corpus = read_corpus(data / "swda", "train", "drop")
        remember(corpus, "slots", MemoryOptions(bigrams="slots")).save(Path(folder))
        yield folder


def worst_records(data, address):
    """One worker takes them all in turn, so each peak includes what the earlier records left behind."""
    with _slowest_model(data) as model:
        ours, theirs = (dict(_costs(address, client, model)) for client in WORKERS.values())
    rows = []
    for name, cost in ours.items():
        both = cost, theirs[name]
        figures = *(f"{c.cpu_seconds:.1f}" for c in both), *(f"{c.peak_megabytes:.0f}" for c in both)
        rows.append((name, cost.outcome, *figures))
    header = ("Record", "Outcome", "CPU s, kafka-python", "confluent", "Peak MB, kafka-python", "confluent")
    yield Table("The costliest records", header, rows)


def _costs(address, client, memory_model):
    with fresh_rig(address) as rig:
        worker = rig.start_worker(client=client).await_ready()
        for name, record in RECORDS.items():
            yield name, cost_of([record()], rig, worker)
        yield from backlog_costs(rig, worker).items()
        for megabytes, codec in product((150, 900), ("zstd", "gzip", "lz4", "snappy")):
            cost = cost_of([bytes(megabytes * 10**6)], rig, worker, **in_one_batch(codec))
            yield f"{megabytes} MB of zeros in {codec}", cost
    with fresh_rig(address) as rig:
        worker = rig.start_worker(client=client, turn_model=memory_model).await_ready()
        yield _UNKNOWN_WORDS, cost_of([_unknown_words()], rig, worker)


def promises(data, address):
    """Two workers each have a backlog of one costly record. One is killed, and later the other is stopped."""
    with _slowest_model(data) as model:
        backlogs = {name: (RECORDS[name], {}) for name in ("the most attributions", "50 MB of quotation marks")}
        backlogs[_UNKNOWN_WORDS] = _unknown_words, {"turn_model": model}
        rows = []
        for name, (record, settings) in backlogs.items():
            both = [_takeover_and_stop(address, record(), client=client, **settings) for client in WORKERS.values()]
            rows.append((name, *(f"{seconds:.1f}" for pair in zip(*both, strict=True) for seconds in pair)))
    header = ("Backlog of", "Takeover s, kafka-python", "confluent", "SIGTERM s, kafka-python", "confluent")
    yield Table("Promises under a costly backlog", header, rows)


def _takeover_and_stop(address, record, **settings):
    with fresh_rig(address, partitions=2, **settings) as rig, rig.admin() as admin:
        victim, heir, topic = rig.start_worker(), rig.start_worker(), rig.topic("events")

        def partitions_of(worker):
            lags = (sample.labels for family in worker.metrics() for sample in family.samples if "lag" in sample.name)
            return [int(labels["partition"]) for labels in lags if labels["topic"] == topic]

        def committed(number):
            return admin.list_group_offsets(rig.prefix)[rig.prefix][topic, number].offset

        wait_for(
            lambda: sorted(partitions_of(victim) + partitions_of(heir)) == [0, 1] and len(partitions_of(heir)) == 1
        )
        [orphan] = partitions_of(victim)
        keys = [next(key for n in count() if partition_of(key := b"t%d" % n, 2) == number) for number in (0, 1)]
        pair = [(key, record.replace(b'"costly"', b'"%b"' % key)) for key in keys]
        for _ in range(_BACKLOG):
            rig.send_records("events", pair, **{"compression.type": "zstd"})

        wait_for(lambda: committed(orphan))
        victim.kill()
        killed_at = time.monotonic()
        time.sleep(2)  # a commit that it had asked for may still land
        left_at = committed(orphan)
        wait_for(lambda: committed(orphan) > left_at, 120, every=0.1)
        takeover = time.monotonic() - killed_at

        assert committed(orphan) < _BACKLOG, "the backlog ran out"
        heir.process.send_signal(signal.SIGTERM)
        stopped_at = time.monotonic()
        assert heir.process.wait(60) == 0
        return takeover, time.monotonic() - stopped_at
