"""A batch of units, each linked to the unit before it in its conversation.

Earlier units and the batch's own are all numbered as nodes, so that a tagger never asks whether a unit came in this
batch. With one stored context and two new units:

    node 0          nodes 1 to 3                         nodes 4 and 5
    "nothing yet"   the DEPTH units of that context      the batch's units 0 and 1
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, Self

import numpy as np

from dfutag.text.lexicon import Lexicon
from dfutag.text.symbols import Indices, Symbols, symbol, symbols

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


@dataclass(frozen=True)
class Messages:
    """What a batch is made from. Each message has at least one unit."""

    texts: list[str]  # (units,)
    sizes: Sequence[int]  # (messages,) in units
    positions: Sequence[int]  # (messages,) in their threads
    speakers: Sequence[int]  # (messages,)
    follows: Sequence[bytes | int | None]  # (messages,) a stored context, an earlier one of these messages, or nothing
    given_acts: Mapping[int, str]  # by unit


class Batch:
    """Arrays with one entry for each unit, unless they say otherwise. Of its own acts it knows only those given."""

    def __init__(self, messages: Messages, lexicon: Lexicon) -> None:
        contexts = [earlier for earlier in messages.follows if isinstance(earlier, bytes)]
        self.texts = messages.texts
        self.given_acts = messages.given_acts
        self.tokens = tokens = lexicon.read(messages.texts)
        self.memo: dict[object, Any] = {}  # for what several feature templates share
        self.units = np.arange(len(messages.texts))
        self.first_node = 1 + DEPTH * len(contexts)

        sizes, positions, speakers = np.array([messages.sizes, messages.positions, messages.speakers])
        self.last_units = sizes.cumsum() - 1  # (messages,)
        first_units = self.last_units - sizes + 1
        self.message_sizes, self.message_positions = sizes.repeat(sizes), positions.repeat(sizes)
        self.places = self.units - first_units.repeat(sizes)
        self.lengths = tokens.ends - tokens.starts - 1

        self.previous = np.arange(-1, self.first_node + len(self.units) - 1)  # (nodes,)
        self.previous[0] = self.previous[1 : self.first_node : DEPTH] = 0
        self.previous[self.first_node + first_units] = self._nodes_followed(messages.follows)

        self.nodes: Symbols = np.zeros((_FIELDS, len(self.previous)), np.uint64)  # (fields, nodes)
        self.nodes[:, 1 : self.first_node] = np.frombuffer(b"".join(contexts), _STORED).reshape(-1, _FIELDS).T
        self.own[ACT, list(self.given_acts)] = symbols(list(self.given_acts.values()))
        self.own[SPEAKER] = speakers.repeat(sizes)
        self.own[OPENING] = tokens.words[tokens.starts + 1]
        self.own[ENDING] = tokens.words[tokens.ends - 1]

        latest = self.previous[self.first_node :]
        self.behind: Indices = np.array([latest, self.previous[latest], self.previous[self.previous[latest]]])
        self.same_speaker = self.nodes[SPEAKER][self.behind] == self.own[SPEAKER]  # (DEPTH, units)
        self._count_runs()

    @property
    def own(self) -> Symbols:
        """The nodes of the batch's own units: (fields, units)."""
        return self.nodes[:, self.first_node :]

    def _nodes_followed(self, follows: Sequence[bytes | int | None]) -> list[int]:
        """For each message, the node of the last unit before it."""
        last_nodes, context_ends = (self.last_units + self.first_node).tolist(), count(DEPTH, DEPTH)
        return [
            0 if earlier is None else last_nodes[earlier] if isinstance(earlier, int) else next(context_ends)
            for earlier in follows
        ]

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

    def node_acts(self, acts: Symbols) -> Symbols:
        """A new array of every node's act, if the batch's units have these. A given act stands whatever they say."""
        held: Symbols = np.concatenate([self.nodes[ACT, : self.first_node], acts])
        if given := [self.first_node + unit for unit in self.given_acts]:
            held[given] = self.nodes[ACT, given]
        return held

    def assuming(self, acts: Symbols) -> Self:
        """The same batch, with its units taken to have these acts."""
        other = copy(self)
        other.nodes = self.nodes.copy()
        other.nodes[ACT] = self.node_acts(acts)
        return other

    def contexts(self) -> list[bytes]:
        """The context that each message leaves."""
        last = self.last_units
        recent = np.array([self.behind[1, last], self.behind[0, last], last + self.first_node]).T
        packed = self.nodes.T[recent].astype(_STORED, order="C").reshape(len(last), -1)
        contexts: list[bytes] = packed.view(f"V{CONTEXT_BYTES}").ravel().tolist()
        return contexts
