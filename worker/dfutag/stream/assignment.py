"""Taking over partitions: fence the owners before, restore their state, and find where they left off."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from dfutag.stream.clients.protocols import BrokerTrouble, Offsets, Ownership, Partition, Producer
from dfutag.stream.positions import home_of, starting_points
from dfutag.stream.restore import Restore
from dfutag.stream.session import Session
from dfutag.stream.store import Store
from dfutag.stream.topics import batch_bytes

log = logging.getLogger(__name__)


class Assignment:
    """The partitions of one generation of the group, and the clients that are opened for them."""

    def __init__(
        self, session: Session, ownership: Ownership, kept: Mapping[int, Store], timeout: float, opened: ExitStack
    ) -> None:
        """`opened` closes the clients. `timeout` is the longest that a transaction may take."""
        self.session, self.ownership, self.timeout = session, ownership, timeout
        self._began, topics, group = time.monotonic(), session.topics, session.settings.group_id
        self._thread_homes = sorted(number for topic, number in ownership.partitions if topic == topics.events.name)
        self.inputs = ownership.partitions | {(topics.routed.name, number) for number in self._thread_homes}
        self.kept_inputs = self.inputs & {partition for store in kept.values() for partition in store.inputs}

        self.producer = opened.enter_context(closing(self._fence()))
        self.reader = opened.enter_context(closing(session.client.input_reader(group)))
        # Before the changelog's end is taken: the broker withholds these until no transaction could change them.
        self._marks = self.reader.committed(self.inputs)
        self._restoring = opened.enter_context(ExitStack())
        changelog_reader = self._restoring.enter_context(closing(session.client.reader(group)))
        patience = 3 * session.settings.broker_timeout
        self.restore = Restore(self._empty_stores(), kept, topics.changelog, session.admin, changelog_reader, patience)

    def _fence(self) -> Producer:
        """Abort whatever earlier owners left open, which would otherwise block readers until it timed out.

        A worker's transactional id is named after the first of its partitions. Each new owner opens the ids of all of
        its own, so between them they open every id that was in use.
        """
        session, topics = self.session, self.session.topics
        widest = max(topics.events, topics.inbox, key=lambda topic: topic.partitions).name
        numbers = sorted(number for topic, number in self.ownership.partitions if topic == widest)
        if not numbers or any(number >= topics.inputs[topic].partitions for topic, number in self.inputs):
            raise BrokerTrouble("A topic has gained partitions.")  # the next session checks them
        size = batch_bytes(topics.routed, topics.units, topics.dead_letters, topics.changelog)

        def open_producer(number: int) -> Producer:
            return session.client.producer(f"{session.settings.group_id}-{number}", size, self.timeout)

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda number: open_producer(number).close(), numbers[1:]))
        return open_producer(numbers[0])

    def _empty_stores(self) -> dict[int, Store]:
        changelog = self.session.topics.changelog
        homes: defaultdict[int, set[Partition]] = defaultdict(set)
        for partition in sorted(self.inputs):
            homes[home_of(partition, changelog)].add(partition)
        return {
            number: Store(changelog.id, frozenset(inputs), holds_threads=number in self._thread_homes)
            for number, inputs in homes.items()
        }

    def finish_restoring(self) -> Offsets:
        """Once `restore` is done: where to carry on in each input."""
        self._restoring.close()
        session, stores, inputs = self.session, self.restore.stores, sorted(self.inputs)
        firsts, ends = session.admin.first_offsets(inputs), session.admin.end_offsets(inputs)
        starts = starting_points(stores, self._marks, firsts, ends, session.topics, session.settings)
        threads, took = sum(store.live_threads for store in stores.values()), round(time.monotonic() - self._began, 3)
        log.info("Restored", extra={"partitions": self._thread_homes, "threads": threads, "seconds": took})
        return starts
