"""Creates topics, as near to the settings that dfutag would choose as the broker allows."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.limits import MAX_RECORD_BYTES
from dfutag.stream.clients.protocols import LARGEST_RECORD, AccessRefused, Admin, TopicRefused

log = logging.getLogger(__name__)

# In the order of creation: no routed topic is made for a group whose changelog could not be.
Role = Literal["inbox", "events", "units", "dead_letters", "changelog", "routed"]

_DAY_MS = 86_400_000


@dataclass(frozen=True)
class _Wish:
    """A setting that dfutag can do without, as it must on managed Kafka."""

    name: str
    value: int
    least: int  # below this, the broker's default is as good
    otherwise: str


def _size(value: int) -> _Wish:
    return _Wish("max.message.bytes", value, 2**20, "larger records will not fit")


def _segment(name: str, value: int) -> _Wish:
    # Kafka never compacts the newest segment, so small segments keep a restore short.
    return _Wish(name, value, value, "state is compacted later, so a restore may take longer")


_WISHES: dict[Role, Sequence[_Wish]] = {
    "inbox": [_size(LARGEST_RECORD)],
    "events": [_size(MAX_RECORD_BYTES + 2**20)],
    "units": [],
    "dead_letters": [_size(LARGEST_RECORD), _Wish("retention.ms", 30 * _DAY_MS, _DAY_MS, "letters expire sooner")],
    "changelog": [_segment("segment.bytes", 50 * 2**20), _segment("segment.ms", 3_600_000)],
    "routed": [_size(LARGEST_RECORD)],  # a replay sends whole mail through it
}


def create_topic(admin: Admin, name: str, role: Role, partitions: int, replication: int | None) -> None:
    def create(config: Mapping[str, str], trial: bool = False) -> None:
        admin.create(name, 1 if role == "dead_letters" else partitions, replication or -1, config, trial)

    def allows(config: Mapping[str, str]) -> bool:
        try:
            create(config, trial=True)
        except TopicRefused:
            return False
        return True

    config = {"cleanup.policy": "compact"} if role == "changelog" else {}
    try:
        try:
            create(config | {wish.name: str(wish.value) for wish in _WISHES[role]})
        except TopicRefused:
            create(config, trial=True)
            for wish in _WISHES[role]:
                config |= _granted(wish, name, config, allows)
            create(config)
    except TopicRefused as refusal:
        raise DfutagError(
            f"Kafka will not create {name}: {str(refusal).rstrip('.')}. Set partitions and replication_factor to what "
            "it allows, or create the topic as docs/operations.md says."
        ) from None
    except AccessRefused as error:
        raise DfutagError(f"{name} is missing or hidden, and cannot be created. {error}") from None


def _granted(
    wish: _Wish, topic: str, config: dict[str, str], allows: Callable[[Mapping[str, str]], bool]
) -> dict[str, str]:
    """The setting at the highest value that is allowed, or nothing. Policies do not say theirs in any set form."""
    if allows(wished := config | {wish.name: str(wish.value)}):
        return wished
    values = range(wish.least, wish.value)
    allowed = values[: bisect_left(values, True, key=lambda value: not allows(config | {wish.name: str(value)}))]
    facts = {"topic": topic, "setting": wish.name, "wanted": wish.value, "got": allowed[-1] if allowed else "default"}
    log.warning("Kafka does not allow a topic setting", extra=facts | {"so": wish.otherwise})
    return {wish.name: str(allowed[-1])} if allowed else {}


def await_topics(admin: Admin, names: Sequence[str], patience: float) -> None:
    """Brokers learn of a new topic, and then of its settings, a moment after it is created."""
    deadline = time.monotonic() + patience
    while sum(bool(facts.config) for facts in admin.describe(names).values()) < len(names):
        if time.monotonic() > deadline:
            return
        time.sleep(0.02)
