"""Sends a group's dead letters to its workers again, each once.

They go through the group's own routed topic, since other groups may have tagged the originals. How far each reason has
been replayed is a position in the group's changelog, which moves in the same transaction and never expires.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from dfutag.schemas.dead_letters import DeadLetter
from dfutag.schemas.errors import DfutagError, Reason
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.choice import connect
from dfutag.stream.clients.protocols import (
    POLL_BYTES,
    Admin,
    Client,
    OffsetGone,
    Offsets,
    Oversized,
    Partition,
    Record,
    Write,
    size_of,
)
from dfutag.stream.dead_letters import Complain, letter_in
from dfutag.stream.origins import with_origin
from dfutag.stream.positions import offset_in, position_entry
from dfutag.stream.reading import read_between
from dfutag.stream.restore import Restore
from dfutag.stream.store import Store
from dfutag.stream.topics import batch_bytes, find_topics, topic_name
from dfutag.stream.transaction import commit

_BOOKMARKS_HOME = 0  # a partition of the changelog


@dataclass
class Replayed:
    sent: int = 0
    unsent: int = 0  # expired, or too large
    of_other_groups: Counter[str] = field(default_factory=Counter)


def replay_dead_letters(
    settings: Settings, client: Client, reasons: Collection[Reason], complain: Complain
) -> Replayed:
    with ExitStack() as opened:
        return _Replay(settings, client, reasons, complain, opened).run()


def _is_original(record: Record, letter: DeadLetter) -> bool:
    """Where a letter has no topic id, only this shows that its topic was created again since."""
    value = record.value or b""
    return letter.size in (0, len(value)) and value.startswith(letter.value or b"")


class _Replay:
    def __init__(
        self, settings: Settings, client: Client, reasons: Collection[Reason], complain: Complain, opened: ExitStack
    ) -> None:
        self._settings, self._client, self._complain, self._group = settings, client, complain, settings.group_id
        self._admin: Admin = opened.enter_context(closing(connect(client, settings)))
        topics = find_topics(self._admin, settings, ["dead_letters", "changelog", "routed"])
        for role in ("dead_letters", "changelog", "routed"):
            if role not in topics:
                raise DfutagError(
                    f"There is no {topic_name(settings, role)}. Check --group, or start its worker first."
                )
        self._letters, self._changelog, self._routed = topics["dead_letters"], topics["changelog"], topics["routed"]
        # Opened before the bookmarks are read, since that ends any other replay of the group.
        producer = client.producer(f"{self._group}-replay", batch_bytes(*topics.values()), settings.broker_timeout)
        self._producer = opened.enter_context(closing(producer))
        self._bookmarks = self._read_bookmarks(reasons)
        self._writes: defaultdict[Partition, list[Write]] = defaultdict(list)
        self._read: Offsets = {}
        self._size, self._replayed = 0, Replayed()

    def _read_bookmarks(self, reasons: Collection[Reason]) -> dict[Reason, Offsets]:
        store, partitions = Store(self._changelog.id, frozenset(), holds_threads=False), self._letters.all_partitions()
        with closing(self._client.reader(self._group)) as reader:
            patience = 3 * self._settings.broker_timeout
            restore = Restore({_BOOKMARKS_HOME: store}, {}, self._changelog, self._admin, reader, patience)
            while not restore.step():
                pass
        bookmarks = {}
        for reason in reasons:
            stored = {at: offset_in(store.position(f"replay-{reason}", *at), self._letters) for at in partitions}
            bookmarks[reason] = {at: offset for at, offset in stored.items() if offset is not None}
            if missing := stored.keys() - bookmarks[reason].keys():
                # Where release 0.1.0 kept them.
                with closing(self._client.reader(f"{self._group}-replay-{reason}")) as reader:
                    marks = reader.committed(missing)
                bookmarks[reason] |= {at: marks[at].offset if at in marks else 0 for at in missing}
        return bookmarks

    def run(self) -> Replayed:
        partitions = self._letters.all_partitions()
        # The ends are fixed now, so that a record that is rejected again waits for the next replay.
        firsts, ends = self._admin.first_offsets(partitions), self._admin.end_offsets(partitions)
        starts = {at: max(firsts[at], min(marks[at] for marks in self._bookmarks.values())) for at in partitions}
        with closing(self._client.reader(self._group)) as reader:
            for records in read_between(reader, starts, ends, 3 * self._settings.broker_timeout):
                for record in records:
                    self._take(record)
                    self._read[record.topic, record.partition] = record.offset + 1
                    if self._size >= POLL_BYTES:
                        self._commit()
        self._read = ends
        self._commit()
        return self._replayed

    def _take(self, record: Record) -> None:
        letter, at = letter_in(record, self._complain), (record.topic, record.partition)
        if not letter or letter.reason not in self._bookmarks or record.offset < self._bookmarks[letter.reason][at]:
            return
        if letter.group and letter.group != self._group:
            self._replayed.of_other_groups[letter.group] += 1
            return
        origin = f"{letter.topic}[{letter.partition}] offset {letter.offset}"
        if (original := self._at_origin(letter) if letter.truncated else letter) is None:
            self._complain(f"Only a prefix of {origin} was kept, and the original has expired or was aborted.")
            self._replayed.unsent += 1
            return
        # One that was rejected on the routed topic already names its origin, if it needs to.
        headers = original.headers if letter.topic == self._routed.name else with_origin(original.headers, letter.topic)
        write = original.key, original.value, headers
        if isinstance(original, Oversized):
            way_out = " Try --client kafka-python." if self._settings.client == "confluent" else ""
            self._keep(record, f"{origin} stays a dead letter: it is too large to decompress.{way_out}")
        elif size_of(*write) > self._routed.largest_record:
            self._keep(record, f"{origin} stays a dead letter: raise the max.message.bytes of {self._routed.name}.")
        else:
            self._add((self._routed.name, letter.partition % self._routed.partitions), write)

    def _keep(self, letter: Record, why: str) -> None:
        """Written again behind the bookmark, so that a later replay finds it."""
        self._complain(why)
        self._replayed.unsent += 1
        self._add((letter.topic, letter.partition), (letter.key, letter.value, letter.headers))

    def _at_origin(self, letter: DeadLetter) -> Record | None:
        admin, origin = self._admin, (letter.topic, letter.partition)
        facts = admin.describe([letter.topic]).get(letter.topic)
        if not facts or letter.partition >= facts.partitions or letter.offset >= admin.end_offsets([origin])[origin]:
            return None
        if letter.topic_id and letter.topic_id != admin.identify([letter.topic]).get(letter.topic):
            return None
        with closing(self._client.input_reader(self._group)) as reader, suppress(OffsetGone):
            stretch = {origin: letter.offset}, {origin: letter.offset + 1}
            for record in chain.from_iterable(read_between(reader, *stretch, self._settings.broker_timeout)):
                if isinstance(record, Oversized) or _is_original(record, letter):
                    return record
        return None

    def _add(self, partition: Partition, write: Write) -> None:
        self._writes[partition].append(write)
        self._size += size_of(*write)

    def _commit(self) -> None:
        sent = sum(len(writes) for (topic, _), writes in self._writes.items() if topic == self._routed.name)
        entry = partial(position_entry, self._group)
        self._writes[self._changelog.name, _BOOKMARKS_HOME] = [
            (*entry(f"replay-{reason}", self._letters, at[1], max(offset, self._read.get(at, 0))), ())
            for reason, marks in self._bookmarks.items()
            for at, offset in marks.items()
        ]
        commit(self._producer, self._settings.broker_timeout, self._writes)
        self._replayed.sent += sent
        self._writes, self._size = defaultdict(list), 0
