"""The embedded broker, noida-db: enough of Kafka for a demo, but it neither fences workers nor times out commits."""

import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from dfutag.schemas.errors import DfutagError


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def await_port(port: int, server: subprocess.Popen[bytes], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise DfutagError(f"The broker did not start listening on port {port}.")


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yields its address, on loopback. Its data goes when it stops."""
    program = shutil.which("noida-db", path=sysconfig.get_path("scripts")) or shutil.which("noida-db")
    if program is None:
        raise DfutagError("The demo needs the embedded broker, noida-db. Install dfutag's demo extra.")
    port = free_port()
    with TemporaryDirectory(prefix="dfutag-") as folder:
        options = ["--only", "kafka", "--host", "127.0.0.1", "--kafka-port", str(port), "--data-dir", folder]
        command, quiet = [program, "start", *options], subprocess.DEVNULL
        # The program is a script that starts the real one, so the two get a process group and are killed together.
        with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, process_group=0) as broker:
            try:
                await_port(port, broker, 10)
                yield f"127.0.0.1:{port}"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(broker.pid, signal.SIGKILL)
