"""`settle` against tagging one unit at a time."""

import random

import numpy as np
import pytest

from dfutag.tagging.batch import ACT, CONTEXT_BYTES, DEPTH, Batch, Messages
from dfutag.tagging.history import settle
from dfutag.text.lexicon import Lexicon
from dfutag.text.symbols import symbol, symbols

ACTS = ["a", "b", "c", "d", "e"]


def random_messages(rng):
    """Chains and branches, some of which begin at a stored context, with a few acts given."""
    sizes = [rng.randint(1, 4) for _ in range(rng.randint(1, 40))]
    follows = [None]
    for number in range(1, len(sizes)):
        follows.append(rng.choice([None, rng.randbytes(CONTEXT_BYTES), rng.randrange(number), *[number - 1] * 6]))
    given = {unit: rng.choice([*ACTS, "foreign"]) for unit in range(sum(sizes)) if rng.random() < 0.1}
    return Messages(["word"] * sum(sizes), sizes, range(len(sizes)), [1] * len(sizes), follows, given)


def fickle(unit, earlier_acts):
    """Any change in the history is likely to change this act, and so the next."""
    return hash((unit, *earlier_acts)) % len(ACTS)


def one_at_a_time(messages):
    acts, left = [], []
    for size, follows in zip(messages.sizes, messages.follows, strict=True):
        if isinstance(follows, bytes):
            history = np.frombuffer(follows, "<u4").reshape(DEPTH, -1)[::-1, ACT].tolist()
        else:
            history = [0] * DEPTH if follows is None else left[follows]
        for unit in range(len(acts), len(acts) + size):
            acts.append(fickle(unit, history))
            history = [symbol(messages.given_acts.get(unit, ACTS[acts[-1]])), *history[:-1]]
        left.append(history)
    return acts


@pytest.mark.parametrize("seed", range(40))
def test_settling_a_batch_equals_tagging_one_unit_at_a_time(seed):
    messages = random_messages(random.Random(seed))
    batch = Batch(messages, Lexicon())

    def choose(units, earlier_acts):
        return np.array([*map(fickle, units.tolist(), earlier_acts.T.tolist())])

    first_guess = np.random.default_rng(seed).integers(len(ACTS), size=len(batch.units))
    assert settle(batch, symbols(ACTS), first_guess, choose).tolist() == one_at_a_time(messages)
