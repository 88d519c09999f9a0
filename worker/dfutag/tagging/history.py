"""Lets a tagger that works on whole batches use its own earlier predictions."""

from collections.abc import Callable

import numpy as np

from dfutag.tagging.batch import ACT, Batch
from dfutag.text.symbols import Indices, Symbols, symbol


def settle(batch: Batch, act_symbols: Symbols, first_guess: Indices, choose: Callable[[Indices], Indices]) -> Indices:
    """The acts that tagging one unit at a time would give, found a whole batch at a time.

    `choose` tags some units from the history that the batch holds. Units whose history then turns out wrong are tagged
    again, until none does. A unit depends only on earlier ones, so this ends, and at the one consistent answer; it
    takes few rounds because a corrected act seldom changes the next.
    """
    acts, held = first_guess.copy(), batch.own[ACT]
    held[:] = act_symbols[acts]
    is_free = np.ones(len(acts), np.bool_)
    if batch.given_acts:
        is_free[list(batch.given_acts)] = False
        held[list(batch.given_acts)] = [symbol(act) for act in batch.given_acts.values()]

    stale = batch.units
    while len(stale):
        chosen = choose(stale)
        revised = stale[(chosen != acts[stale]) & is_free[stale]]
        acts[stale] = chosen
        if not len(revised):
            break
        held[revised] = act_symbols[acts[revised]]
        was_revised = np.zeros(len(batch.previous), np.bool_)
        was_revised[revised + batch.first_node] = True
        stale = np.logical_or.reduce(was_revised[batch.behind]).nonzero()[0]
    return acts
