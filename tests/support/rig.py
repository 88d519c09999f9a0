"""A set of topics on a broker, real worker processes on them, and an independent producer and reader."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import defaultdict
from contextlib import closing, contextmanager
from itertools import zip_longest

from confluent_kafka import Consumer, Producer, TopicPartition
from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

import dfutag
from dfutag.schemas.settings import Settings
from dfutag.schemas.units import encode_unit
from dfutag.stream.clients.embedded import free_port
from dfutag.stream.clients.protocols import client_for
from dfutag.stream.topics import open_topics
from dfutag.stream.worker import Worker

DFUTAG = [sys.executable, "-m", "dfutag"]


def wait_for(condition, seconds=60, what=None):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(0.02)
    return result


def by_thread(units):
    threads = defaultdict(list)
    for unit in units:
        threads[unit["thread_id"]].append(unit)
    return dict(threads)


def offline(messages, **settings):
    return [json.loads(encode_unit(unit)) for unit in dfutag.Tagger(**settings).tag(messages)]


def total(families, name, **labels):
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class WorkerProcess:
    def __init__(self, environment, log):
        self.port, self._log = free_port(), log
        with log.open("wb") as file:
            command = [*DFUTAG, "run", "--http-port", str(self.port)]
            self.process = subprocess.Popen(command, env=environment, stdout=file, stderr=file)

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=5) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return None, ""

    def metrics(self):
        return list(text_string_to_metric_families(self.get("/metrics")[1]))

    def metric(self, name, **labels):
        return total(self.metrics(), name, **labels)

    def log(self):
        return self._log.read_text()

    def await_ready(self, seconds=60):
        wait_for(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200, seconds, "/readyz")
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(5) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Rig:
    def __init__(self, address, folder, **settings):
        self.address, self.folder, self.prefix = address, folder, f"t{uuid.uuid4().hex[:8]}"
        self.defaults = {"bootstrap_servers": address, "topic_prefix": self.prefix, "partitions": 3} | settings
        self.workers = []
        self._producers, self._readers, self._read = {}, {}, defaultdict(list)

    def topic(self, role):
        return f"{self.prefix}.{self.prefix}.changelog" if role == "changelog" else f"{self.prefix}.{role}"

    def settings(self, **settings):
        return Settings(**self.defaults | settings)

    def environment(self, **settings):
        return os.environ | {f"DFUTAG_{key.upper()}": str(value) for key, value in (self.defaults | settings).items()}

    def cli(self, *arguments, stdin=None, **settings):
        command, environment = [*DFUTAG, *map(str, arguments)], self.environment(**settings)
        return subprocess.run(command, env=environment, input=stdin, capture_output=True, text=True, timeout=120)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address))

    def create_topic(self, role, partitions=3, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        with self.admin() as admin:
            wanted = {"num_partitions": partitions, "replication_factor": 1, "configs": config}
            admin.create_topics({self.topic(role): wanted}, wait_for_metadata=True)

    def create_topics(self):
        with closing(client_for(self.settings()).admin()) as admin:
            return open_topics(admin, self.settings())

    def start_worker(self, **settings):
        self.workers.append(WorkerProcess(self.environment(**settings), self.folder / f"{uuid.uuid4().hex}.log"))
        return self.workers[-1]

    @contextmanager
    def worker_in_process(self, wrap=lambda client: client, **settings):
        """For faults that must strike at an exact step, which `wrap` puts into the client."""
        settings, stopping, errors = self.settings(**settings), threading.Event(), []
        worker = Worker(settings, wrap(client_for(settings)))

        def run():
            try:
                worker.run(stopping)
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        worker.metric = lambda name, **labels: total(worker.metrics.registry.collect(), name, **labels)
        worker.errors = errors
        try:
            yield worker
        finally:
            stopping.set()
            thread.join(30)
            if errors:
                raise errors[0]

    def producer(self, **config):
        config = {"partitioner": "murmur2_random", "message.max.bytes": 70 * 2**20, "log_level": 0} | config
        key = json.dumps(config, sort_keys=True)
        if key not in self._producers:
            fixed = {"bootstrap.servers": self.address, "enable.idempotence": True, "queue.buffering.max.messages": 0}
            self._producers[key] = Producer(fixed | {"reconnect.backoff.max.ms": 500} | config)
        return self._producers[key]

    def send_records(self, role, records, **config):
        producer, errors = self.producer(**config), []
        for key, value in records:
            producer.produce(self.topic(role), value, key, on_delivery=lambda error, _: error and errors.append(error))
        assert producer.flush(120) == 0
        assert not errors

    def send(self, events, **config):
        self.send_records("events", ((event["thread_id"], json.dumps(event)) for event in events), **config)

    def records(self, role):
        """Every committed record so far."""
        if role not in self._readers:
            config = {"group.id": "reader", "enable.auto.commit": False, "isolation.level": "read_committed"}
            tuning = {"fetch.wait.max.ms": 20, "reconnect.backoff.max.ms": 500, "fetch.queue.backoff.ms": 10}
            reader = Consumer({"bootstrap.servers": self.address, "log_level": 0, **config, **tuning})
            topic = wait_for(lambda: reader.list_topics(timeout=30).topics.get(self.topic(role)), what=role)
            reader.assign([TopicPartition(topic.topic, partition, 0) for partition in topic.partitions])
            self._readers[role] = reader
        while messages := self._readers[role].consume(10_000, 0.02):
            self._read[role] += [message for message in messages if not message.error()]
        return self._read[role]

    def values(self, role, count):
        wait_for(lambda: len(self.records(role)) >= count, 90, f"{count} records on {role}")
        return [json.loads(record.value()) for record in self.records(role)]

    def assert_output_is(self, expected):
        """Unit by unit and field by field, and then nothing more."""
        self.values("units", len(expected))
        time.sleep(0.3)
        found, wanted = by_thread(self.values("units", len(expected))), by_thread(expected)
        assert found.keys() == wanted.keys()
        for thread_id, units in wanted.items():
            for number, (one, other) in enumerate(zip_longest(found[thread_id], units)):
                assert one == other, f"unit {number} of {thread_id}: {one} in place of {other}"

    def close(self):
        for worker in self.workers:
            worker.kill()
        for reader in self._readers.values():
            reader.close()
        self._readers.clear()
        self._producers.clear()
