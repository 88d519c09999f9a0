"""`dfutag demo`."""

import time
from contextlib import closing
from pathlib import Path
from threading import Event

import click

_PATIENCE_SECONDS = 60


@click.command("demo")
def command() -> None:
    """Send samples through an embedded broker and a worker."""
    from concurrent.futures import ThreadPoolExecutor

    from dfutag.cli.display import UnitPrinter, act_label, table, terminal
    from dfutag.cli.escaping import complain
    from dfutag.cli.inputs import Inputs
    from dfutag.schemas.errors import DfutagError
    from dfutag.schemas.settings import Settings
    from dfutag.schemas.units import Unit
    from dfutag.stream.clients.choice import client_for
    from dfutag.stream.clients.embedded import embedded_broker
    from dfutag.stream.following import follow_units
    from dfutag.stream.sending import Source, send_events
    from dfutag.stream.worker import Worker
    from dfutag.tagging.acts import ACT_NAMES

    samples, stopping = Inputs([Path(__file__).with_name("samples")], show_progress=False), Event()
    with embedded_broker() as address, ThreadPoolExecutor(1) as pool:
        # Built without the environment, whose DFUTAG_* variables are meant for a real cluster.
        settings = Settings.model_construct(bootstrap_servers=[address], partitions=1)
        worker = Worker(settings)
        sent = send_events(
            settings, client_for(settings), Source("demo"), samples.batches(), samples.report, complain
        ).now
        running, deadline = pool.submit(worker.run, stopping), time.monotonic() + _PATIENCE_SECONDS
        units: list[Unit] = []
        try:
            with closing(follow_units(settings, from_beginning=True, stop_at_end=False, complain=complain)) as batches:
                while sum(unit.unit_index + 1 >= unit.unit_count for unit in units) < sent:
                    if running.done() or time.monotonic() > deadline:
                        raise DfutagError(f"The worker did not finish: {running.done() and running.exception()}")
                    units += (unit for _, unit in next(batches))
        finally:
            stopping.set()

    console = terminal()
    UnitPrinter().show(units)
    counted = (
        s for family in worker.metrics.registry.collect() for s in family.samples if s.name == "dfutag_units_total"
    )
    rows = [
        (sample.labels["model"], act_label(act := sample.labels["act"]), ACT_NAMES[act], int(sample.value))
        for sample in sorted(counted, key=lambda sample: (sample.labels["model"], -sample.value, sample.labels["act"]))
        if sample.value
    ]
    console.print()
    console.print(table("dfutag_units_total, from the worker's metrics", ("model", "act", "", "units"), rows, 3))
    console.print(f"\n{sent} events went through the broker and came out as {len(units)} units.")
