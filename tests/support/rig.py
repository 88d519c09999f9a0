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
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import zip_longest

import kafka
from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

import dfutag
from dfutag.schemas.settings import Settings
from dfutag.schemas.units import encode_unit
from dfutag.stream.clients.choice import client_for
from dfutag.stream.clients.embedded import free_port
from dfutag.stream.topics import open_topics
from dfutag.stream.worker import Worker
from tests.support.apache_kafka import run_tool

DFUTAG = [sys.executable, "-m", "dfutag"]
OWN = ("changelog", "routed")


def wait_for(condition, seconds=60, what=None, every=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(every)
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


def await_metric(worker, name, value, **labels):
    """Metrics follow a commit by a moment."""
    wait_for(lambda: worker.metric(name, **labels) >= value, what=name)
    assert worker.metric(name, **labels) == value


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
            return error.code, error.read().decode()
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
        return f"{self.prefix}.{self.prefix}.{role}" if role in OWN else f"{self.prefix}.{role}"

    def settings(self, **settings):
        return Settings(**self.defaults | settings)

    def environment(self, **settings):
        return os.environ | {f"DFUTAG_{key.upper()}": str(value) for key, value in (self.defaults | settings).items()}

    def cli(self, *arguments, stdin=None, **settings):
        command, environment = [*DFUTAG, *map(str, arguments)], self.environment(**settings)
        return subprocess.run(command, env=environment, input=stdin, capture_output=True, text=True, timeout=120)

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address.split(",")))

    @cached_property
    def _inspector(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def create_topic(self, role, partitions=3, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        with self.admin() as admin:
            wanted = {"num_partitions": partitions, "replication_factor": -1, "configs": config}
            admin.create_topics({self.topic(role): wanted}, wait_for_metadata=True)

    def create_topics(self):
        client = client_for(self.settings())
        with closing(client.admin()) as admin:
            return open_topics(client, admin, self.settings())

    def start_worker(self, environment=None, **settings):
        environment = self.environment(**settings) | (environment or {})
        self.workers.append(WorkerProcess(environment, self.folder / f"{uuid.uuid4().hex}.log"))
        return self.workers[-1]

    @contextmanager
    def worker_in_process(self, wrap=lambda client: client, decoders=None, **settings):
        """For faults that must strike at an exact step, which `wrap` puts into the client.

        Metrics follow a commit by a moment, so read them once the block has ended, or wait for them.
        """
        settings, stopping, errors = self.settings(**settings), threading.Event(), []
        worker = Worker(settings, wrap(client_for(settings)), decoders)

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
            assert not thread.is_alive()
            if errors:
                raise errors[0]

    def producer(self, **config):
        config = {"partitioner": "murmur2_random", "message.max.bytes": 75 * 2**20, "log_level": 0} | config
        key = json.dumps(config, sort_keys=True)
        if key not in self._producers:
            fixed = {"bootstrap.servers": self.address, "enable.idempotence": True, "queue.buffering.max.messages": 0}
            tuning = {"reconnect.backoff.max.ms": 500, "queue.buffering.max.kbytes": 2**21}
            self._producers[key] = Producer(fixed | tuning | config)
        return self._producers[key]

    def send_records(self, role, records, **config):
        """Each is a key, a value, and then any headers."""
        producer, errors = self.producer(**config), []

        def report(error, _):
            if error:
                errors.append(error)

        for key, value, *headers in records:
            producer.produce(self.topic(role), value, key, on_delivery=report, headers=headers)
        assert producer.flush(120) == 0
        assert not errors

    def send(self, events, **config):
        self.send_records("events", ((event["thread_id"], json.dumps(event)) for event in events), **config)

    def _reader(self, role):
        if role not in self._readers:
            config = {"group.id": "reader", "enable.auto.commit": False, "auto.offset.reset": "earliest"}
            tuning = {"fetch.wait.max.ms": 20, "reconnect.backoff.max.ms": 500, "fetch.queue.backoff.ms": 10}
            reader = Consumer({"bootstrap.servers": self.address, "log_level": 0, **config, **tuning})

            def partitions():
                topic = reader.list_topics(timeout=30).topics.get(self.topic(role))
                return topic and [TopicPartition(topic.topic, number, OFFSET_BEGINNING) for number in topic.partitions]

            reader.assign(wanted := wait_for(partitions, what=role))
            self._readers[role] = reader, wanted
        return self._readers[role]

    def records_so_far(self, role):
        """The committed records that have arrived; more may be on their way."""
        while messages := self._reader(role)[0].consume(10_000, 0.02):
            self._read[role] += [message for message in messages if not message.error()]
        return self._read[role]

    def offsets(self, role, which):
        """Each partition's first offset or its end, with open transactions counted."""
        asked = dict.fromkeys(self._reader(role)[1], which)

        def answers():
            found = self._inspector.list_offsets(
                asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=5
            )
            if not any(answer.exception() or answer.result().offset < 0 for answer in found.values()):
                return {at.partition: answer.result().offset for at, answer in found.items()}
            del self._inspector  # it would go on asking a broker that is no longer the leader
            return None

        return wait_for(answers, what=f"the offsets of {role}")

    def records(self, role):
        """Every record that was written before this call and is committed, or comes to be."""
        reader, partitions = self._reader(role)
        firsts, ends = self.offsets(role, OffsetSpec.earliest()), self.offsets(role, OffsetSpec.latest())

        def is_read():
            self.records_so_far(role)
            return all(max(at.offset, firsts[at.partition]) >= ends[at.partition] for at in reader.position(partitions))

        wait_for(is_read, 90, f"the end of {role}")
        return self._read[role]

    def values(self, role, count):
        wait_for(lambda: len(self.records_so_far(role)) >= count, 90, f"{count} records on {role}")
        return [json.loads(record.value()) for record in self._read[role]]

    def await_input_read(self, group=None):
        """Until the group has committed every record of its inputs, and so all that it makes of them."""
        group = group or self.prefix
        for role in ("inbox", "events", f"{group}.routed"):
            ends = {(record.topic(), record.partition()): record.offset() + 1 for record in self.records(role)}
            self.await_committed(ends, group)

    def await_committed(self, offsets, group=None, seconds=90):
        """Not with librdkafka's admin client, which crashes if it asks a broker that is not yet the coordinator."""
        group = group or self.prefix

        def is_committed():
            with suppress(kafka.errors.KafkaError):
                committed = {at: found.offset for at, found in admin.list_group_offsets(group)[group].items()}
                return all(committed.get(at, 0) >= offset for at, offset in offsets.items())

        with self.admin() as admin:
            wait_for(is_committed, seconds, f"the group to commit {offsets}")

    def forget(self, role):
        """What was read of a topic that has been deleted."""
        self._read.pop(role, None)
        if role in self._readers:
            self._readers.pop(role)[0].close()
        self._producers.clear()

    def delete_topic(self, role):
        with self.admin() as admin:
            admin.delete_topics([self.topic(role)])
            wait_for(lambda: self.topic(role) not in admin.list_topics())
        self.forget(role)

    def delete_records(self, role, before):
        """As retention does it. `before` has an offset for each partition."""
        with self.admin() as admin:
            admin.delete_records({kafka.TopicPartition(self.topic(role), n): offset for n, offset in before.items()})

    def delete_group(self, group=None):
        """As an operator does it, or Kafka after a week. It has to be empty first."""
        with self.admin() as admin:
            wait_for(lambda: admin.delete_groups([group or self.prefix])[group or self.prefix] == "OK")

    def set_offsets(self, offsets):
        with self.admin() as admin:
            wanted = {kafka.TopicPartition(*at): kafka.OffsetAndMetadata(to, "", -1) for at, to in offsets.items()}

            def is_set():
                with suppress(kafka.errors.CoordinatorNotAvailableError):
                    return {*admin.alter_group_offsets(self.prefix, wanted).values()} == {kafka.errors.NoError}

            wait_for(is_set)

    @contextmanager
    def producer_quota(self, bytes_per_second):
        """On each broker, for every client that dfutag opens."""
        self._alter_quota(bytes_per_second)
        try:
            yield
        finally:
            self._alter_quota(None)

    def _alter_quota(self, rate):
        change = ["--add-config", f"producer_byte_rate={rate}"] if rate else ["--delete-config", "producer_byte_rate"]
        whose = ["--entity-type", "clients", "--entity-name", "dfutag"]
        run_tool("kafka.admin.ConfigCommand", "--bootstrap-server", self.address, "--alter", *whose, *change)

    def assert_output_is(self, expected, role="units", group=None):
        """Unit by unit and field by field, once the group has read all its input."""
        self.values(role, len(expected))
        self.await_input_read(group)
        found, wanted = by_thread(json.loads(record.value()) for record in self.records(role)), by_thread(expected)
        assert found.keys() == wanted.keys()
        for thread_id, units in wanted.items():
            for number, (one, other) in enumerate(zip_longest(found[thread_id], units)):
                assert one == other, f"unit {number} of {thread_id}: {one} in place of {other}"

    def close(self):
        for worker in self.workers:
            worker.kill()
        for reader, _ in self._readers.values():
            reader.close()
        self._readers.clear()
        self._producers.clear()
        vars(self).pop("_inspector", None)
