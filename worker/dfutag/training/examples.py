"""A corpus as one batch with its labels, for training and for measuring under other than live conditions."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dfutag.pipeline.admit import admit
from dfutag.pipeline.cut import Cut
from dfutag.pipeline.label import gather
from dfutag.pipeline.link import link
from dfutag.schemas.corpus import Corpus, LabelledThread, has_speakers, units_of
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.events import GivenUnit, Turn
from dfutag.tagging.batch import Batch
from dfutag.text.lexicon import Lexicon
from dfutag.text.symbols import Indices, symbols

_PUNCTUATION = re.compile(r"[^\w\s'’-]|(?<!\w)[-'’]|[-'’](?!\w)")


@dataclass(frozen=True)
class Examples:
    batch: Batch  # with the gold acts, unless others are assumed
    acts: list[str]
    labels: Indices  # (units,) into `acts`
    threads: Indices  # (units,) copies of a thread share its number
    overt_power: NDArray[np.bool_]  # (units,)
    uses_speakers: bool

    @property
    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.labels, minlength=len(self.acts)).tolist()
        return counts

    def assuming(self, acts: Indices) -> Self:
        """The same examples, with these acts for history features to see."""
        return replace(self, batch=self.batch.assuming(symbols(self.acts)[acts]))


def batch_of(corpus: Corpus, uses_speakers: bool, gold_history: bool = False) -> Batch:
    """Through the pipeline's own steps, so that a model learns from units linked as they will be live."""
    cuts = []
    for number, thread in enumerate(corpus):
        for message in thread.messages:
            given: list[str | GivenUnit] = [GivenUnit(text=u.text, act=u.act) for u in message.units if gold_history]
            # Unchecked, since the limits on an event do not bind a corpus.
            turn = Turn.model_construct(thread_id=str(number), speaker=message.speaker, units=given)
            cuts.append(Cut(turn, turn.thread_id, [unit.text for unit in message.units], spans=None))
    messages = [message for message in admit(cuts, {}) if message]
    lane = {number: message for number, message in enumerate(messages) if message.cut.texts}
    return gather(lane, link(messages, {}), uses_speakers, Lexicon())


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
    return examples.assuming(labels)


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
