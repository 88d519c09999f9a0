"""The experiments of Omuya, Prabhakaran and Rambow (NAACL 2013): four systems under five-fold cross-validation.

Everything that is learned, the feature search and the calibration too, is learned again inside each fold.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dfutag.schemas.corpus import Corpus, LabelledMessage, LabelledThread, units_of
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.tagging_settings import System, TaggingSettings
from dfutag.tagging.rules import Rule, highest
from dfutag.tagging.svm import SvmTagger
from dfutag.text.symbols import Indices
from dfutag.training.classifier import Flags, margins_of
from dfutag.training.examples import batch_of, folds_of
from dfutag.training.overt_power import POWER_TEMPLATES, fit_power
from dfutag.training.search import PAPER_CATEGORIES, Search
from dfutag.training.svm import SvmOptions, Trained, train_svm

ACTS = ("CONVENTIONAL", "INFORM", "REQUEST_ACTION", "REQUEST_INFORMATION")  # sorted, as a bundle has them
MINORITY = "REQUEST_ACTION"
SYSTEMS: tuple[System, ...] = ("bas", "dac", "dac-mp", "dac-cmp")
POWER_INPUTS = ("none", "bas", "dac-cmp", "gold")

_FOLDS = 5
PAPER_UNITS, PAPER_REQUESTS = 1_406, 35


@dataclass(frozen=True)
class Predictions:
    """For each unit, from the fold that held it out."""

    threads: Indices
    labels: Indices  # into ACTS
    acts: dict[str, Indices]  # by system
    is_power: Flags
    power: dict[str, Flags]  # by the acts that the overt-power tagger was given


def in_four_acts(corpus: Corpus) -> Corpus:
    for unit in units_of(corpus):
        unit.act = "INFORM" if unit.act == "COMMIT" else unit.act
    if {unit.act for unit in units_of(corpus)} != {*ACTS}:
        raise DfutagError(f"The cascade's tables need a corpus in the acts {', '.join(ACTS)} (and COMMIT).")
    return [thread for thread in corpus if units_of([thread])]


def paper_sized_sample(corpus: Corpus, seed: int) -> Corpus:
    """Random threads, with their requests for action thinned to the paper's 2.5%."""
    generator, counts = np.random.default_rng(seed), Counter(unit.act == MINORITY for unit in units_of(corpus))
    room = {True: PAPER_REQUESTS, False: PAPER_UNITS - PAPER_REQUESTS}
    chance = {True: room[True] / counts[True] * counts[False] / room[False], False: 1.0}
    sample = []
    for number in generator.permutation(len(corpus)):
        messages = []
        for message in corpus[number].messages:
            messages.append(LabelledMessage(units=[]))
            for unit in message.units:
                if room[is_request := unit.act == MINORITY] and generator.random() < chance[is_request]:
                    messages[-1].units.append(unit)
                    room[is_request] -= 1
        sample.append(LabelledThread(thread_id=corpus[number].thread_id, messages=messages))
    return [thread for thread in sample if units_of([thread])]


def train_as_the_paper(corpus: Corpus, search: Search) -> Trained:
    trained = train_svm(corpus, "paper", SvmOptions(search=search, categories=PAPER_CATEGORIES))
    if tuple(trained.examples.acts) != ACTS:
        raise DfutagError("The corpus is too small: a fold has no example of one of the acts.")
    return trained


def cross_validate(corpus: Corpus, search: Search, with_power: bool) -> Predictions:
    units = units_of(corpus)
    threads = np.arange(len(corpus)).repeat([len(units_of([thread])) for thread in corpus])
    labels = np.array([ACTS.index(unit.act) for unit in units])
    acts: dict[str, Indices] = {system: np.zeros_like(labels) for system in SYSTEMS}
    power = {given: np.zeros(len(units), np.bool_) for given in POWER_INPUTS if with_power}
    folds = folds_of(np.arange(len(corpus)), _FOLDS, seed=2)
    for fold in np.unique(folds):
        trained = train_as_the_paper([corpus[number] for number in (folds != fold).nonzero()[0]], search)
        batch = batch_of([corpus[number] for number in (folds == fold).nonzero()[0]], trained.examples.uses_speakers)
        held = folds[threads] == fold
        for system in SYSTEMS:
            settings = TaggingSettings(system=system, order=[MINORITY] if system == "dac-mp" else [])
            acts[system][held] = SvmTagger(trained.bundle, settings).tag(batch).acts
        columns = trained.design.columns(POWER_TEMPLATES)
        for given in power:
            held_acts = {"none": labels * 0, "gold": labels, **acts}[given][held]
            weights, by_act = fit_power(
                trained.design.matrix[:, columns],
                _training_acts(trained, given),
                len(ACTS),
                trained.examples.overt_power,
                trained.folds,
            )
            held_matrix = trained.design.matrix_for(batch, POWER_TEMPLATES)[:, columns]
            power[given][held] = margins_of(held_matrix, weights) + by_act[held_acts] > 0
    return Predictions(threads, labels, acts, np.array([bool(unit.overt_power) for unit in units]), power)


def _training_acts(trained: Trained, given: str) -> Indices:
    """Predicted acts are held-out ones, so that the overt-power tagger learns from acts as fallible as it will get."""
    labels = trained.examples.labels
    rarest_first = [ACTS[act] for act in np.argsort(trained.examples.counts, kind="stable")]
    cascade = Rule.of("dac-cmp", list(ACTS), rarest_first, {}).choose(trained.own.held_out)
    return {"none": np.zeros_like(labels), "bas": highest(trained.shared.held_out), "dac-cmp": cascade}.get(
        given, labels
    )
