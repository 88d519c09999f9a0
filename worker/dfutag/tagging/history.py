"""Lets a tagger that works on whole batches use its own earlier predictions."""

from collections.abc import Callable

import numpy as np

from dfutag.tagging.batch import Batch
from dfutag.text.symbols import Indices, Symbols

Choose = Callable[[Indices, Symbols], Indices]
"""Tags some units, given the acts of the units before each: (DEPTH, units)."""


def settle(batch: Batch, act_symbols: Symbols, first_guess: Indices, choose: Choose) -> Indices:
    """The acts that tagging one unit at a time would give, found a whole batch at a time.

    Units whose history turns out wrong are tagged again, until none does. A unit depends only on earlier ones, so this
    ends, and at the one consistent answer; it takes few rounds because a corrected act seldom changes the next.
    """
    acts, held = first_guess.copy(), batch.node_acts(act_symbols[first_guess])
    is_free = np.ones(len(acts), np.bool_)
    is_free[list(batch.given_acts)] = False

    stale = batch.units
    while len(stale):
        chosen = choose(stale, held.take(batch.behind.take(stale, axis=1)))
        revised = stale[(chosen != acts[stale]) & is_free[stale]]
        acts[stale] = chosen
        if not len(revised):
            break
        held[revised + batch.first_node] = act_symbols[acts[revised]]
        was_revised = np.zeros(len(held), np.bool_)
        was_revised[revised + batch.first_node] = True
        stale = np.logical_or.reduce(was_revised[batch.behind]).nonzero()[0]
    return acts
