"""The worker beside the floor and its peers, on Apache Kafka with exactly-once."""

import tempfile
import time
from pathlib import Path

import joblib
import numpy as np

from benchmarks import workloads
from benchmarks.contest import WORKERS, cpu_seconds, drain, fresh_rig, latencies, megabytes
from benchmarks.peer_models import PeerModel
from dfutag.papers.tables import Plot, Table
from dfutag.training.corpora import read_corpus
from dfutag.training.plots import as_svg, new_axes, styled

FLOORS = ("floor, kafka-python", "floor, confluent")
RUNS = 3
_SLOW_SHARE = 0.06  # of a workload, for a peer that handles a message at a time


def median_run(*arguments, runs=RUNS, **options):
    return sorted((drain(*arguments, **options) for _ in range(runs)), key=lambda result: result.per_second)[runs // 2]


def throughput(data, address):
    loads = {
        "turns, 10,000 threads": workloads.turns(data, 110_000, threads=10_000),
        "utterances, 10,000 threads": workloads.turns(data, 180_000, threads=10_000, utterances=True),
        "turns, one hot thread": workloads.turns(data, 110_000, threads=1),
        "JSON emails": workloads.json_emails(data, 10_000),
        "raw list mail": workloads.raw_mail(data, 6_000),
    }
    with tempfile.TemporaryDirectory() as folder:
        models = str(Path(folder) / "peers")
        corpora = {"turn": read_corpus(data / "swda")[::8], "email": read_corpus(data / "email-acts")}
        joblib.dump({kind: PeerModel(corpus) for kind, corpus in corpora.items()}, models)
        drain(FLOORS[1], address, loads["utterances, 10,000 threads"])  # warms the broker
        results = {}
        for load, records in loads.items():
            is_raw = load == "raw list mail"
            for name in (*WORKERS, "expert, mail") if is_raw else (*FLOORS, *WORKERS, "expert", "Quix Streams"):
                slow = name == "Quix Streams" or (name == "expert" and "hot" in load)
                some = records[: int(len(records) * _SLOW_SHARE)] if slow else records
                topic = "inbox" if is_raw else "events"
                results[load, name] = median_run(name, address, some, models, topic, runs=1 if slow else RUNS)

    def ratios(load, name):
        if name not in WORKERS:
            return "", "", ""
        ours, floor = results[load, name], results.get((load, f"floor, {WORKERS[name]}"))
        peers = results.get((load, "expert")) or results[load, "expert, mail"], results.get((load, "Quix Streams"))
        cost = f"{ours.cpu_microseconds / floor.cpu_microseconds:.1f}" if floor else ""
        return cost, *(f"{ours.per_second / peer.per_second:.1f}" if peer else "" for peer in peers)

    header = ("Workload", "Pipeline", "Events/s", "CPU µs/event", "CPU ÷ floor", "Speed ÷ expert", "Speed ÷ Quix")
    rows = [(*at, f"{r.per_second:,.0f}", f"{r.cpu_microseconds:,.0f}", *ratios(*at)) for at, r in results.items()]
    yield Table("Throughput", header, rows)
    first = next(iter(loads))
    yield Plot(
        "throughput.svg", _chart(first, {name: r.per_second for (load, name), r in results.items() if load == first})
    )


@styled
def _chart(title, rates):
    names, axes = sorted(rates, key=rates.get), new_axes(7, 2.8)
    bars = axes.barh(names, [rates[name] for name in names], color=["C0" if n in WORKERS else "0.75" for n in names])
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set(xlabel=f"events per second: {title}")
    axes.margins(x=0.12)
    return as_svg(axes)


def latency(data, address):
    records, rows = workloads.turns(data, 4_400, threads=200), []
    latencies(FLOORS[0], address, records)  # warms the broker
    for name in (*FLOORS, *WORKERS):
        rows.append((name, *(f"{ms:.0f}" for ms in np.percentile(latencies(name, address, records), [50, 99]))))
    yield Table("Latency from produce to committed read, 200 turns/s", ("Pipeline", "p50, ms", "p99, ms"), rows)


def idle(_, address):
    rows = []
    for name, client in WORKERS.items():
        with fresh_rig(address) as rig:
            process = rig.start_worker(client=client).await_ready().process
            before = cpu_seconds(process)
            time.sleep(20)
            rows.append((name, f"{100 * (cpu_seconds(process) - before) / 20:.1f}", f"{megabytes(process):.0f}"))
    yield Table("Idle", ("Pipeline", "CPU, % of a core", "Memory, MB"), rows)
