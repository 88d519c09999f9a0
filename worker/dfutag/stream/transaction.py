"""The one way in which anything is written to Kafka."""

from contextlib import suppress

from dfutag.schemas.errors import DfutagError
from dfutag.stream.clients.protocols import Marks, Offsets, Producer, Writes
from dfutag.stream.clients.waiting import within

_ABORT_SECONDS = 2.0


def commit(
    producer: Producer, timeout: float, writes: Writes, offsets: Marks | None = None, membership: object = None
) -> Offsets:
    """Make the writes and the offsets visible together, or not at all, and return where the writes went.

    On an error the outcome is unknown and the producer is spent: close it, and learn the truth from the broker.
    """

    def steps() -> Offsets:
        # 1. Write, and wait until the broker has every record: a failed send alone may not stop a commit.
        producer.begin()
        written = producer.write(writes)
        # 2. Add the offsets. The broker refuses them from a worker that the group has replaced.
        if offsets:
            producer.write_offsets(offsets, membership)
        # 3. Commit.
        producer.commit()
        return written

    try:
        return within(timeout, "committing", steps)
    except DfutagError:
        # Only a courtesy to readers, who would otherwise wait for the transaction to be fenced or to time out.
        with suppress(DfutagError):
            within(_ABORT_SECONDS, "aborting", producer.abort)
        raise


def rehearse(producer: Producer, timeout: float, offsets: Marks, membership: object) -> None:
    """Raise what committing these offsets would, and change nothing. On an error the producer is spent."""

    def steps() -> None:
        producer.begin()
        producer.write_offsets(offsets, membership)
        producer.abort()

    within(timeout, "committing", steps)
