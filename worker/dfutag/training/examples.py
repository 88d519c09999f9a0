"""A corpus as one batch with its labels, for training and for measuring under other than live conditions."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfutag.schemas.corpus import Corpus, LabelledThread, has_speakers, units_of
from dfutag.schemas.errors import DfutagError
from dfutag.tagging.batch import ACT, Batch, Messages, speaker_symbol
from dfutag.text.lexicon import Lexicon
from dfutag.text.symbols import Indices, symbols

_PUNCTUATION = re.compile(r"[^\w\s'’-]|(?<!\w)[-'’]|[-'’](?!\w)")


@dataclass(frozen=True)
class Examples:
    batch: Batch  # holds the gold acts until told otherwise
    acts: list[str]
    labels: Indices  # (units,) into `acts`
    threads: Indices  # (units,) copies of a thread share its number
    overt_power: NDArray[np.bool_]  # (units,)
    uses_speakers: bool

    @property
    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.labels, minlength=len(self.acts)).tolist()
        return counts

    def assume(self, acts: Indices) -> None:
        """Let history features see these acts."""
        self.batch.own[ACT] = symbols(self.acts)[acts]


def batch_of(corpus: Corpus, uses_speakers: bool, gold_history: bool = False) -> Batch:
    messages = Messages()
    for thread in corpus:
        history = None
        for position, message in enumerate(thread.messages):
            if message.units:
                speaker = speaker_symbol(message.speaker, position, uses_speakers)
                history = messages.add([unit.text for unit in message.units], position, speaker, history)
    if gold_history:
        messages.given_acts = dict(enumerate(unit.act for unit in units_of(corpus)))
    return Batch(messages, Lexicon())


def examples_of(corpus: Corpus) -> Examples:
    units = units_of(corpus)
    acts, labels = np.unique([unit.act for unit in units], return_inverse=True)
    if len(acts) < 2:
        raise DfutagError("The corpus has only one act, so there is nothing to learn. Label at least two.")
    sizes = [sum(len(message.units) for message in thread.messages) for thread in corpus]
    threads = np.unique([thread.thread_id for thread in corpus], return_inverse=True)[1].repeat(sizes)
    uses_speakers = has_speakers(corpus)
    power = np.array([bool(unit.overt_power) for unit in units])
    examples = Examples(batch_of(corpus, uses_speakers), acts.tolist(), labels, threads, power, uses_speakers)
    examples.assume(labels)
    return examples


def folds_of(threads: Indices, count: int, seed: int = 0) -> Indices:
    """Each unit's fold. A thread is never divided, since its units resemble each other."""
    distinct, numbers = np.unique(threads, return_inverse=True)
    if len(distinct) < 2:
        raise DfutagError("The corpus has one thread, but calibration holds threads out. Divide it into several.")
    return (np.random.default_rng(seed).permutation(len(distinct)) % count)[numbers]


def as_recognised(thread: LabelledThread) -> LabelledThread:
    """The thread as a speech recogniser or a hasty typist would give it: lower case, and no punctuation."""
    messages = []
    for message in thread.messages:
        texts = (" ".join(_PUNCTUATION.sub(" ", unit.text.lower()).split()) for unit in message.units)
        units = [unit.model_copy(update={"text": text}) for unit, text in zip(message.units, texts, strict=True)]
        messages.append(message.model_copy(update={"units": units}))
    return thread.model_copy(update={"messages": messages})
