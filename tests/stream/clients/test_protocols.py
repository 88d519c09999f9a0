"""One suite for every client. It is also what holds Kafka in memory to the real broker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import KafkaError, KafkaException

from dfutag.stream.clients.choice import client_for
from dfutag.stream.clients.protocols import LARGEST_RECORD, POLL_BYTES, BrokerTrouble, Mark, OffsetGone
from dfutag.stream.provisioning import await_topics
from dfutag.stream.reading import read_between
from dfutag.stream.transaction import commit
from tests.support.faulty import OnCall, Spy
from tests.support.memory_kafka import MemoryKafka
from tests.support.rig import wait_for

REAL = pytest.mark.apache_kafka("neither fences nor times out")


class Backend:
    """A client with one topic of two partitions, whose connections are closed after the test."""

    def __init__(self, client, name, opened):
        self.client, self.name, self.open = client, name, lambda connection: opened.enter_context(closing(connection))
        self.admin = self.open(client.admin())
        self.create(name, 2, {"max.message.bytes": str(4 * 2**20)})
        self.first, self.second = (name, 0), (name, 1)

    def create(self, topic, partitions, config):
        self.admin.create(topic, partitions, -1, config, False)
        await_topics(self.admin, [topic], 30)

    def producer(self, suffix="", timeout=30):
        return self.open(self.client.producer(self.name + suffix, 20_000, timeout))

    def write(self, *values):
        return commit(self.producer("-writer"), 30, {self.first: [(b"key", value, ()) for value in values]})

    def records(self, partition):
        with closing(self.client.reader(self.name)) as reader:
            stretch = self.admin.first_offsets([partition]), self.admin.end_offsets([partition])
            return [record for records in read_between(reader, *stretch, 30) for record in records]

    def values(self):
        return [record.value for record in self.records(self.first)]

    def marks(self):
        with closing(self.client.reader(self.name)) as reader:
            return reader.committed([self.first, self.second])

    def settle(self, *members):
        """Poll them side by side, since a real one may wait for the others, until they share the whole topic."""
        before, is_settled = [member.ownership for member in members], threading.Event()

        def poll(member):
            while not is_settled.is_set():
                member.poll(0.05)

        def is_shared_out():
            now = [member.ownership for member in members]
            if all(new and new is not old for new, old in zip(now, before, strict=True)):
                return sorted(at for one in now for at in one.partitions) == [self.first, self.second]
            if isinstance(self.client, MemoryKafka):
                for member in members:
                    member.poll(0)
            return False

        with ThreadPoolExecutor() as pool:
            polling = [] if isinstance(self.client, MemoryKafka) else [pool.submit(poll, one) for one in members]
            try:
                wait_for(is_shared_out)
            finally:
                is_settled.set()
        for future in polling:
            future.result()


@pytest.fixture(params=["memory", pytest.param("kafka-python", marks=REAL), pytest.param("confluent", marks=REAL)])
def kafka(request):
    with ExitStack() as opened:
        if request.param == "memory":
            backend = Backend(client := MemoryKafka(), "topic", opened)
            backend.delete_records = lambda before: client.delete_records(backend.first, before)
            backend.delete_topic = lambda: client.delete_topic("topic")
        else:
            rig = request.getfixturevalue("rig")
            backend = Backend(client_for(rig.settings(client=request.param)), rig.topic("events"), opened)
            backend.delete_records = lambda before: rig.delete_records("events", {0: before})
            backend.delete_topic = lambda: rig.delete_topic("events")
        yield backend


def test_records_arrive_whole_and_in_order_across_many_batches(kafka):
    def record(n):
        headers = [("trace", b"%d" % n), ("trace", b"")] if n % 5 == 0 else []
        return None if n % 3 == 0 else b"key %d" % n, None if n % 7 == 0 else bytes([n % 256]) * (n % 900), headers

    records = list(map(record, range(3_000)))
    written = commit(kafka.producer(), 30, {kafka.second: records})
    found = kafka.records(kafka.second)
    assert [(one.key, one.value, [(n, v or b"") for n, v in one.headers]) for one in found] == records
    assert [one.offset for one in found] == list(range(3_000))
    assert 2_900 < written[kafka.second] < 3_000


def test_a_commit_shows_its_records_and_offsets_together_and_an_abort_neither(kafka):
    producer, membership = kafka.producer(), kafka.open(kafka.client.reader(kafka.name)).membership()
    commit(producer, 30, {kafka.first: [(b"k", b"kept", ())]}, {kafka.second: Mark(7, "a note")}, membership)
    producer.begin()
    producer.write({kafka.first: [(b"k", b"aborted", ())]})
    producer.write_offsets({kafka.first: Mark(1), kafka.second: Mark(8)}, membership)
    producer.abort()
    assert kafka.values() == [b"kept"]
    assert kafka.marks() == {kafka.second: Mark(7, "a note")}
    wait_for(lambda: kafka.admin.end_offsets([kafka.first]) == {kafka.first: 4})  # a marker follows each


def test_an_open_transaction_holds_back_what_is_committed_behind_it(kafka):
    slow, reader = kafka.producer(), kafka.open(kafka.client.reader(kafka.name))
    kafka.write(b"before")
    slow.begin()
    slow.write({kafka.first: [(b"k", b"open", ())]})
    kafka.write(b"behind")
    reader.read_from({kafka.first: 0})
    assert [record.value for record in wait_for(lambda: reader.poll(0.1, 10))] == [b"before"]
    assert not reader.poll(0.3, 10)
    assert reader.positions()[kafka.first] <= 2
    assert kafka.admin.stable_offsets([kafka.first, kafka.second]) == {kafka.first: 2, kafka.second: 0}
    slow.commit()
    assert kafka.values() == [b"before", b"open", b"behind"]


def test_a_new_producer_aborts_and_fences_the_old_one_of_its_id(kafka):
    old = kafka.producer()
    old.begin()
    old.write({kafka.first: [(b"k", b"of the old", ())]})
    commit(kafka.producer(), 30, {kafka.first: [(b"k", b"of the new", ())]})
    with pytest.raises(BrokerTrouble):
        old.commit()
    assert kafka.values() == [b"of the new"]


@pytest.mark.parametrize("refused", [(None, b"no key", ()), (b"k", b"x" * 30_000, ())], ids=["keyless", "too-large"])
def test_one_record_that_the_topic_refuses_fails_the_whole_transaction(kafka, refused):
    kafka.create(strict := f"{kafka.name}-strict", 1, {"cleanup.policy": "compact", "max.message.bytes": "25000"})
    good = (b"k", b"good", ())
    with pytest.raises(BrokerTrouble):
        commit(kafka.producer(timeout=3), 3, {kafka.first: [good], (strict, 0): [good, refused, good]})
    kafka.producer()
    assert kafka.values() == kafka.records((strict, 0)) == []


def test_members_share_the_partitions_and_a_replaced_generation_cannot_commit(kafka):
    old = kafka.open(kafka.client.member(kafka.name, [kafka.name]))
    kafka.settle(old)
    membership, writes = old.ownership.membership, {kafka.first: [(b"k", b"v", ())]}
    commit(kafka.producer(), 30, writes, {kafka.first: Mark(1)}, membership)

    kafka.settle(old, new := kafka.open(kafka.client.member(kafka.name, [kafka.name])))
    assert len(old.ownership.partitions) == len(new.ownership.partitions) == 1
    with pytest.raises(BrokerTrouble):
        commit(kafka.producer(), 30, writes, {kafka.first: Mark(2)}, membership)
    assert (kafka.values(), kafka.marks()) == ([b"v"], {kafka.first: Mark(1)})


def test_a_poll_ends_at_its_count_or_its_bytes_and_the_position_with_it(kafka):
    kafka.write(*[b"small"] * 10, *[b"x" * (POLL_BYTES // 3 + 1)] * 8)
    reader, offsets = kafka.open(kafka.client.input_reader(kafka.name)), []
    reader.read_from({kafka.first: 0})
    while len(offsets) < 18:
        records = wait_for(lambda: reader.poll(0.1, 4))
        offsets += [record.offset for record in records]
        assert len(records) <= 4
        assert sum(len(record.value) for record in records[:-1]) < POLL_BYTES
        assert reader.positions()[kafka.first] == len(offsets) or len(offsets) == 18
    assert offsets == list(range(18))
    wait_for(lambda: not reader.poll(0.05, 4) and reader.positions() == {kafka.first: 19}, what="past the marker")


def test_a_reader_goes_back_to_a_record_that_it_has_polled(kafka):
    kafka.write(*(b"%d" % n for n in range(50)))
    reader = kafka.open(kafka.client.input_reader(kafka.name))
    for start in range(10):
        if start % 2:
            reader.read_from({kafka.second: 0})
        reader.read_from({kafka.first: start, kafka.second: 0})
        assert reader.positions() == {kafka.first: start, kafka.second: 0}
        records = wait_for(lambda: reader.poll(0.1, 20))
        assert [record.offset for record in records] == list(range(start, reader.positions()[kafka.first]))


def test_a_deleted_offset_is_an_error_for_input_and_is_skipped_otherwise(kafka):
    kafka.write(b"0", b"1", b"2")
    kafka.delete_records(2)
    assert kafka.admin.first_offsets([kafka.first]) == {kafka.first: 2}
    own, inputs = kafka.open(kafka.client.reader(kafka.name)), kafka.open(kafka.client.input_reader(kafka.name))
    for reader in (own, inputs):
        reader.read_from({kafka.first: 1})
    assert wait_for(lambda: own.poll(0.1, 10))[0].value == b"2"
    with pytest.raises(OffsetGone):
        wait_for(lambda: inputs.poll(0.1, 10))
    inputs.read_from({kafka.first: 2})
    assert wait_for(lambda: inputs.poll(0.1, 10))[0].value == b"2"


def test_a_topic_that_is_created_again_has_another_id_and_a_trial_creates_nothing(kafka):
    admin, name = kafka.admin, kafka.name
    admin.create(name, 5, -1, {}, False)
    admin.create(f"{name}-trial", 1, -1, {}, True)
    [(found, facts)] = admin.describe([name, f"{name}-trial"]).items()
    assert (found, facts.partitions, facts.config["cleanup.policy"]) == (name, 2, "delete")
    before = admin.identify([name])[name]
    kafka.delete_topic()
    wait_for(lambda: not admin.identify([name]))
    kafka.create(name, 1, {})
    assert "" != admin.identify([name])[name] != before


def test_a_deleted_group_has_no_offsets(kafka):
    membership = kafka.open(kafka.client.reader(kafka.name)).membership()
    commit(kafka.producer(), 30, {}, {kafka.first: Mark(1)}, membership)
    assert kafka.marks()
    kafka.admin.delete_group(kafka.name)
    assert not kafka.marks()


@REAL
@pytest.mark.parametrize("names", [("kafka-python", "confluent"), ("confluent", "kafka-python")])
def test_the_two_clients_agree_on_notes_and_topic_ids(rig, names):
    with ExitStack() as opened:
        one, other = (Backend(client_for(rig.settings(client=name)), rig.topic("events"), opened) for name in names)
        marks = {one.first: Mark(3, "a note"), one.second: Mark(0)}
        commit(one.producer(), 30, {}, marks, one.open(one.client.reader(one.name)).membership())
        assert other.marks() == marks
        assert other.admin.identify([one.name]) == one.admin.identify([one.name])


@REAL
def test_confluent_asks_for_offsets_again_while_their_coordinator_moves(rig):
    def not_coordinator(*_):
        raise KafkaException(KafkaError(KafkaError.NOT_COORDINATOR))

    with ExitStack() as opened:
        kafka = Backend(client_for(rig.settings(client="confluent")), rig.topic("events"), opened)
        reader = kafka.open(kafka.client.reader(kafka.name))
        commit(kafka.producer(), 30, {}, marks := {kafka.first: Mark(3)}, reader.membership())
        reader._consumer = Spy(reader._consumer, committed=(hook := OnCall(1, not_coordinator)))
        assert reader.committed(marks) == marks
        assert hook.struck


@REAL
@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_the_largest_record_is_read_back_from_a_topic_that_compresses_it(rig, client):
    with ExitStack() as opened:
        kafka = Backend(client_for(rig.settings(client=client)), rig.topic("events"), opened)
        config = {"compression.type": "zstd", "max.message.bytes": str(LARGEST_RECORD)}
        kafka.create(topic := rig.topic("dead-letters"), 1, config)
        value = b"x" * (LARGEST_RECORD - 1_000)
        commit(kafka.producer(), 30, {(topic, 0): [(None, value, ())]})
        assert [len(record.value) for record in kafka.records((topic, 0))] == [len(value)]
