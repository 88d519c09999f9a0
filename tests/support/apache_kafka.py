"""A real Apache Kafka broker in KRaft mode on loopback, resolved from Maven Central into a cache."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dfutag.stream.clients.embedded import await_port, free_port

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dfutag"


def is_available():
    return bool(shutil.which("java") and (jars_folder().is_dir() or shutil.which("mvn")))


def jars_folder():
    return CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"


def class_path(*plugins):
    if not jars_folder().is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = tempfile.mkdtemp(dir=CACHE)
        resolve = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *resolve], check=True)
        Path(partial).rename(jars_folder())
    return os.pathsep.join(map(str, [f"{jars_folder()}/*", *plugins]))


def run_tool(main_class, *arguments, plugins=()):
    """One of Kafka's own command-line tools."""
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path(*plugins), main_class, *arguments]
    subprocess.run(command, check=True, capture_output=True)


class ApacheKafka:
    """Timeouts that decide how fast a worker takes over keep Kafka's defaults, but for the first rebalance's delay.

    `controllers` are the addresses of a cluster's quorum, of which this node has the one at its own place.
    """

    def __init__(self, folder, properties=None, listeners=None, format_options=(), plugins=(), controllers=(), node=0):
        self.folder, self.port, self._plugins = Path(folder), free_port(), plugins
        self.address = f"127.0.0.1:{self.port}"
        self.listeners = {protocol: f"127.0.0.1:{free_port()}" for protocol in listeners or ()}
        clients = ",".join(f"{name}://{at}" for name, at in {"PLAINTEXT": self.address, **self.listeners}.items())
        controllers = controllers or [f"127.0.0.1:{free_port()}"]
        controller, replicas = controllers[node], len(controllers)
        # Several JVMs on a small machine would spend it on compiling.
        self._java_options = ["-XX:TieredStopAtLevel=1"] * (replicas > 1)
        config = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{number}@{at}" for number, at in enumerate(controllers)),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{clients},CONTROLLER://{controller}",
            "advertised.listeners": clients,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ("PLAINTEXT", *self.listeners))]
            ),
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(replicas, 2),
            "default.replication.factor": replicas,
            "min.insync.replicas": min(replicas, 2),
            "transaction.state.log.num.partitions": 2,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 32 * 2**20,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
        }
        self._config = self.folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in (config | (properties or {})).items()))
        storage = ["format", "--cluster-id", "dfutag0000000000000000", "--config", self._config, *format_options]
        run_tool("kafka.tools.StorageTool", *storage, plugins=plugins)

    def _java(self, main_class):
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        classes = class_path(*self._plugins)
        memory = ["-Xmx2g", "-XX:MaxDirectMemorySize=4g", "-XX:+UseSerialGC"]  # each thread keeps its largest buffer
        return ["java", *memory, quiet, *self._java_options, "-cp", classes, main_class]

    def launch(self):
        with (self.folder / "broker.log").open("ab") as log:
            self.process = subprocess.Popen([*self._java("kafka.Kafka"), self._config], stdout=log, stderr=log)

    def start(self):
        self.launch()
        await_port(self.port, self.process, 120)

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def apache_kafka(**options):
    with tempfile.TemporaryDirectory(prefix="dfutag-kafka-") as folder:
        broker = ApacheKafka(folder, **options)
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()


@contextmanager
def apache_kafka_cluster(size=3, **options):
    """Yields the nodes, each a broker and a controller. Every topic has a replica on each, and needs two in sync."""
    controllers = [f"127.0.0.1:{free_port()}" for _ in range(size)]
    with ExitStack() as stack:
        nodes = []
        for number in range(size):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dfutag-kafka-"))
            nodes.append(node := ApacheKafka(folder, controllers=controllers, node=number, **options))
            node.launch()
            stack.callback(node.kill)
        for node in nodes:
            await_port(node.port, node.process, 120)
        yield nodes
