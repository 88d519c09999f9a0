"""What happens to time and memory as things grow."""

import json
import random
import string
from contextlib import closing

from benchmarks import workloads
from benchmarks.contest import WORKERS, await_committed, cpu_seconds, drain, fresh_rig, megabytes
from dfutag.models import Models
from dfutag.papers.tables import Table
from dfutag.pipeline.pipeline import Pipeline
from dfutag.schemas.events import Turn
from dfutag.schemas.state import WINDOW, encode_state
from dfutag.schemas.tagging_settings import TaggingSettings
from tests.support.rig import wait_for

WORKER = "worker, kafka-python"


def scaling(data, address):
    def turns(count, threads, **settings):
        return drain(WORKER, address, workloads.turns(data, count, threads), **settings)

    def emails(count, times):
        """The same text, in fewer and longer messages."""
        events = [json.loads(value) for _, value in workloads.json_emails(data, count * times)]
        joined = [
            events[n] | {"text": "\n\n".join(e["text"] for e in events[n : n + times])}
            for n in range(0, len(events), times)
        ]
        return drain(WORKER, address, [(event["thread_id"], json.dumps(event)) for event in joined])

    usual, short, long = turns(110_000, 1_000), emails(10_000, 1), emails(1_000, 10)
    pairs = {
        "message size (CPU for the same text)": (short, long._replace(cpu_microseconds=long.cpu_microseconds / 10)),
        "thread length, 110 to 1,100 turns": (usual, turns(110_000, 100)),
        "thread count, 1,000 to 10,000": (usual, turns(110_000, 10_000)),
        "partitions, 6 to 60": (usual, turns(110_000, 1_000, partitions=60)),
    }
    rows = [
        (grown, *(f"{r.cpu_microseconds:.0f}" for r in pair), *(f"{r.megabytes:.0f}" for r in pair))
        for grown, pair in pairs.items()
    ]
    yield Table("Ten times the...", ("Grown", "CPU µs/event before", "after", "Memory, MB before", "after"), rows)

    with fresh_rig(address) as rig:
        workers = [rig.start_worker(), rig.start_worker()]
        wait_for(lambda: all(worker.await_ready().get("/metrics")[1].count("lag{") == 9 for worker in workers))
        before = [cpu_seconds(worker.process) for worker in workers]
        rig.send_records("events", workloads.turns(data, 110_000, 10_000))
        await_committed(rig, ["events"])
        rows = [
            (
                str(number),
                f"{(events := worker.metric('dfutag_events_total')):,.0f}",
                f"{1e6 * (cpu_seconds(worker.process) - cpu) / events:.0f}",
            )
            for number, (worker, cpu) in enumerate(zip(workers, before, strict=True), start=1)
        ]
    yield Table("Two workers in one group", ("Worker", "Events", "CPU µs/event"), rows)


def state(_, address):
    talk = [Turn(thread_id="t", message_id=str(n), speaker="AB"[n % 2], text="Do you like it?") for n in range(WINDOW)]
    full = encode_state(Pipeline(Models(TaggingSettings())).tag(talk, {})[-1].state)
    rows = []
    with fresh_rig(address) as rig:
        rig.send_records("changelog", ((f"call-{number:07}", full) for number in range(1_000_000)))
        for name, client in WORKERS.items():
            worker = rig.start_worker(client=client).await_ready(300)
            [restored] = [entry for entry in map(json.loads, worker.log().splitlines()) if "threads" in entry]
            rate = restored["threads"] / restored["seconds"]
            rows.append((name, f"{restored['threads']:,}", f"{rate:,.0f}", f"{megabytes(worker.process):.0f}"))
            worker.stop()
    title = f"Restoring dialogs that each remember {WINDOW} messages ({len(full)} bytes)"
    yield Table(title, ("Pipeline", "Threads", "Threads/s", "Memory, MB"), rows)


def endurance(_, address):
    rng, rows, step = random.Random(0), [], 500_000

    def novel(number):
        word, thread_id = "".join(rng.choices(string.ascii_lowercase, k=9)), f"call-{number // 10}"
        event = {"type": "turn", "thread_id": thread_id, "message_id": f"m{number}", "text": f"I saw the {word} today."}
        return thread_id, json.dumps(event | {"speaker": word, "end_of_thread": number % 10 == 9})

    with fresh_rig(address) as rig, closing(rig):
        worker = rig.start_worker(client="confluent").await_ready()
        for start in range(0, 5_000_000, step):
            rig.send_records("events", map(novel, range(start, start + step)))
            await_committed(rig, ["events"])
            rows.append((f"{(start + step) / 1e6:g} M", f"{megabytes(worker.process):.0f}"))
    events, sizes = zip(*rows, strict=True)
    yield Table("A new word, speaker and id in every event", ("Events", *events), [("Memory, MB", *sizes)])
