"""`dfutag run`."""

import logging
import os
import signal
from threading import Event, Timer
from typing import Any

import click

from dfutag.cli.options import config_option, connection_options, model_options

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 4.5


@click.command("run")
@connection_options
@click.option("--http-port", metavar="PORT", help="For /metrics, /healthz and /readyz. Default: 9464.")
@click.option("--http-host", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option(
    "--accept-lost-state",
    is_flag=True,
    default=None,
    help="Carry on if the changelog or routed topic is lost.",
)
@model_options
@config_option
def command(**flags: Any) -> None:
    """Run the worker. Start more processes to share the work.

    Every setting is also a DFUTAG_* variable and a key of the TOML file.
    """
    stopping = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: _stop(stopping))

    from dfutag.schemas.settings import load_settings
    from dfutag.stream.heap import map_large_blocks
    from dfutag.stream.observe.health import serve_http
    from dfutag.stream.observe.logs import log_as_json
    from dfutag.stream.worker import Worker

    settings = load_settings(**flags)
    log_as_json(settings.log_level)
    map_large_blocks()
    worker = Worker(settings)
    with serve_http(settings.http_host, settings.http_port, worker.health, worker.metrics.registry) as port:
        worker.run(
            stopping, on_connected=lambda: log.info("Started", extra={"group": settings.group_id, "http_port": port})
        )
    log.info("Stopped")


def _stop(stopping: Event) -> None:
    stopping.set()
    deadline = Timer(_DRAIN_SECONDS, _leave_now)
    deadline.daemon = True
    deadline.start()


def _leave_now() -> None:
    # As safe as any crash: the open transaction is aborted, and its records are read again.
    log.warning("Stopped without waiting for Kafka")
    os._exit(0)
