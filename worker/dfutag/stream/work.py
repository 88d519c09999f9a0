"""All that one transaction is to write, gathered record by record."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec import Struct

from dfutag.pipeline.pipeline import Tagged
from dfutag.schemas.errors import Reason
from dfutag.schemas.state import ThreadState
from dfutag.stream.clients.protocols import Offsets, Partition, Record, Write
from dfutag.stream.observe.metrics import Route, Tally


class Effect(Struct, frozen=True, gc=False):
    """What comes of one record: it is tagged, routed or rejected, or it is a duplicate and nothing is written."""

    record: Record
    outcome: Tagged | Route | Reason | None
    destination: Partition
    writes: list[Write]
    size: int


@dataclass
class Work:
    writes: defaultdict[Partition, list[Write]] = field(default_factory=lambda: defaultdict(list))
    size: int = 0  # of the writes, in bytes
    offsets: Offsets = field(default_factory=dict)
    # By partition and key: each thread's new state, or None to free it.
    states: dict[tuple[int, bytes], ThreadState | None] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)

    def add(self, effect: Effect) -> None:
        record, outcome, tally = effect.record, effect.outcome, self.tally
        self.offsets[record.topic, record.partition] = record.offset + 1
        tally.records.append(record)
        if outcome is None:
            tally.duplicates += 1
            return
        self.writes[effect.destination] += effect.writes
        self.size += effect.size
        if isinstance(outcome, Tagged):
            self.states[record.partition, record.key or b""] = outcome.state
            tally.units += outcome.units
        elif isinstance(outcome, Reason):
            tally.rejects.append((record, outcome))
        else:
            tally.routed[outcome] += 1
