"""What the costliest records cost a worker."""

from benchmarks.contest import WORKERS, fresh_rig
from dfutag.papers.tables import Table
from tests.support.costly import RECORDS, backlog_costs, cost_of


def worst_records(_, address):
    """One worker takes them all in turn, so each peak includes what the earlier records left behind."""
    costs = {}
    for client in WORKERS.values():
        with fresh_rig(address) as rig:
            worker = rig.start_worker(client=client).await_ready()
            for name, record in RECORDS.items():
                costs.setdefault(name, []).append(cost_of([record()], rig, worker))
            for name, cost in backlog_costs(rig, worker).items():
                costs.setdefault(name, []).append(cost)
    rows = [
        (name, both[0].outcome, *(f"{c.cpu_seconds:.1f}" for c in both), *(f"{c.peak_megabytes:.0f}" for c in both))
        for name, both in costs.items()
    ]
    header = ("Record", "Outcome", "CPU s, kafka-python", "confluent", "Peak MB, kafka-python", "confluent")
    yield Table("The costliest records", header, rows)
