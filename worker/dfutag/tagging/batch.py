"""A batch of units, each linked to the unit before it in its conversation.

Past and present share one numbering, so that a tagger never asks whether a unit came in this batch. Node 0 is the void
before a thread begins. Then come the remembered units, `DEPTH` for each stored context, and then the batch's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from dfutag.schemas.state import History
from dfutag.text.lexicon import Lexicon
from dfutag.text.symbols import Indices, Symbols, symbol

DEPTH = 3
MAX_RUN = 255

# A context is what a message leaves for the next one: for each of its last DEPTH units, oldest first, these
# little-endian 32-bit numbers. Thread state stores contexts, so their layout is part of its format.
ACT, SPEAKER, OPENING, ENDING, RUN = range(5)
_FIELDS = 5
_STORED = np.dtype("<u4")
CONTEXT_BYTES = DEPTH * _FIELDS * _STORED.itemsize


@lru_cache(maxsize=4096)
def speaker_symbol(speaker: str | None, position: int, uses_speakers: bool) -> int:
    """Who speaks, as far as a model may know: never more than its corpus showed. Unnamed speakers take turns."""
    if not uses_speakers:
        return 1 + position  # 0 is nobody
    return symbol(speaker) if speaker else 1 + position % 2


@dataclass
class Messages:
    """Messages on their way into a batch. Each has at least one unit."""

    texts: list[str] = field(default_factory=list)  # (units,)
    given_acts: dict[int, str] = field(default_factory=dict)  # by unit
    rows: list[int] = field(default_factory=list)  # for each message: size, position, speaker, what it follows
    contexts: list[bytes] = field(default_factory=list)
    histories: dict[History, int] = field(default_factory=dict)  # after each message, with its last unit

    def add(self, texts: Sequence[str], position: int, speaker: int, before: History | None) -> History:
        """Add a message, and return the history after it: blank until it is tagged, but a later one may follow it."""
        if before is None:
            link = 0
        elif before.context:
            self.contexts.append(before.context)
            link = DEPTH * len(self.contexts)
        else:
            link = ~self.histories[before]
        self.texts += texts
        self.rows += (len(texts), position, speaker, link)
        after = History(b"", "")
        self.histories[after] = len(self.texts) - 1
        return after


class Batch:
    """Arrays with one entry for each unit, unless they say otherwise."""

    def __init__(self, messages: Messages, lexicon: Lexicon) -> None:
        self.texts = messages.texts
        self.given_acts = messages.given_acts
        self.tokens = tokens = lexicon.read(messages.texts)
        self.memo: dict[object, Any] = {}  # for what several feature templates share
        self.units = np.arange(len(messages.texts))
        self.first_node = 1 + DEPTH * len(messages.contexts)

        sizes, positions, speakers, links = np.array(messages.rows).reshape(-1, 4).T
        self.last_units = sizes.cumsum() - 1  # (messages,)
        first_units = self.last_units - sizes + 1
        self.message_sizes, self.message_positions = sizes.repeat(sizes), positions.repeat(sizes)
        self.places = self.units - first_units.repeat(sizes)
        self.lengths = tokens.ends - tokens.starts - 1

        self.previous = np.arange(-1, self.first_node + len(self.units) - 1)  # (nodes,)
        self.previous[0] = self.previous[1 : self.first_node : DEPTH] = 0
        self.previous[self.first_node + first_units] = np.where(links < 0, self.first_node + ~links, links)

        self.nodes: Symbols = np.zeros((_FIELDS, len(self.previous)), np.uint64)  # (fields, nodes)
        self.nodes[:, 1 : self.first_node] = np.frombuffer(b"".join(messages.contexts), _STORED).reshape(-1, _FIELDS).T
        self.own = self.nodes[:, self.first_node :]  # (fields, units); a tagger fills in ACT
        self.own[SPEAKER] = speakers.repeat(sizes)
        self.own[OPENING] = tokens.words[tokens.starts + 1]
        self.own[ENDING] = tokens.words[tokens.ends - 1]

        latest = self.previous[self.first_node :]
        self.behind: Indices = np.array([latest, self.previous[latest], self.previous[self.previous[latest]]])
        self.same_speaker = self.nodes[SPEAKER][self.behind] == self.own[SPEAKER]  # (DEPTH, units)
        self._count_runs()

    def _count_runs(self) -> None:
        """Count the units since the speaker changed, doubling the reach of every link each round."""
        runs, continues = self.nodes[RUN], np.zeros_like(self.previous)
        self.own[RUN] = self.same_speaker[0]
        continues[self.first_node :] = self.behind[0] * self.same_speaker[0]
        while continues.any():
            runs += runs[continues]
            continues = continues[continues]
        np.minimum(runs, MAX_RUN, out=runs)

    @cached_property
    def gists(self) -> tuple[Symbols, Symbols]:
        """The first two words of each unit, punctuation aside; </s> stands in for any that it lacks."""
        tokens = self.tokens
        kept = tokens.is_word.copy()
        kept[tokens.ends] = True
        places = kept.nonzero()[0]
        first = places.searchsorted(tokens.starts)
        second = np.minimum(places.take(first + 1, mode="clip"), tokens.ends)
        return tokens.words[places[first]], tokens.words[second]

    def contexts(self) -> list[bytes]:
        """The context that each message leaves, once its units are tagged."""
        last = self.last_units
        recent = np.array([self.behind[1, last], self.behind[0, last], last + self.first_node]).T
        packed = self.nodes.T[recent].astype(_STORED, order="C").reshape(len(last), -1)
        contexts: list[bytes] = packed.view(f"V{CONTEXT_BYTES}").ravel().tolist()
        return contexts
