"""The nearest-neighbour search against TiMBL itself, and against a brute-force reading of its rules."""

from collections import Counter
from functools import reduce
from operator import xor

import numpy as np
import pytest

from dfutag.schemas.corpus import LabelledThread, units_of
from dfutag.schemas.manifest import MemoryOptions
from dfutag.tagging.bigrams import EMPTY, Queries, bigrams_of
from dfutag.tagging.memory import MemoryTagger, instances_in, numbers_in, value_keys
from dfutag.tagging.neighbours import MEMBER_STEPS, NeighbourIndex
from dfutag.text.symbols import symbols
from dfutag.training.corpora import read_corpus
from dfutag.training.examples import batch_of
from dfutag.training.memory import gain_ratio, remember, store
from tests.conftest import program
from tests.support.samples import dialog_corpus, email_corpus
from tests.support.timbl import never_matching, timbl

NO_SET = np.empty(0, np.uint64)


@pytest.fixture
def _needs_timbl():
    program("timbl")


def tie_heavy(seed):
    """Few values, few classes and few instances, with some features repeated or constant."""
    rng = np.random.default_rng(seed)
    table = rng.integers(1, rng.integers(3, 6), (int(rng.integers(60, 400)), int(rng.integers(2, 7))), np.uint64)
    labels = (table[:, 0] * (rng.random(len(table)) < 0.5) + rng.integers(0, 3, len(table), np.uint64)) % 4
    table = np.hstack([table, table[:, :1] if seed % 2 else np.ones_like(table[:, :1])])
    first_seen = {label: number for number, label in enumerate(dict.fromkeys(labels.tolist()))}
    return table[:-40], np.array([first_seen[label] for label in labels[:-40].tolist()]), table[-40:]


@pytest.mark.usefixtures("_needs_timbl")
@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_predictions_equal_timbls_on_tie_heavy_data(k):
    for seed in range(15):
        train, labels, test = tie_heavy(seed)
        arrays, _ = store(train, [NO_SET] * len(train), labels)
        index = NeighbourIndex(instances_in(arrays), k)
        ours = [
            index.vote(index.nearest(row, NO_SET.astype(int)))[0]
            for row in numbers_in(arrays["value_keys"], value_keys(test))
        ]
        assert ours == timbl(train.tolist(), labels, test.tolist(), k)[0], seed


def assert_equals_timbl(train, test, options):
    bundle = remember(train, "mine", options)
    known, unknown = (batch_of(corpus, True, gold_history=True) for corpus in (train, test))
    tagger = MemoryTagger(bundle)
    ours = tagger.tag(unknown).acts.tolist()
    tables = [Queries(batch, options).table(batch.units) for batch in (known, unknown)]
    queries = tables[1].tolist() if options.empty_slots_match else never_matching(tables[1], EMPTY)
    labels = [bundle.manifest.acts.index(unit.act) for unit in units_of(train)]
    assert ours == timbl(tables[0].tolist(), labels, queries, options.k)[0]


@pytest.mark.usefixtures("_needs_timbl")
@pytest.mark.parametrize("empty_slots_match", [False, True])
def test_predictions_equal_timbls_on_a_switchboard_sample(data, empty_slots_match):
    train, test = read_corpus(data / "swda", "dev"), read_corpus(data / "swda", "test")[:3]
    assert_equals_timbl(train, test, MemoryOptions(bigrams="slots", empty_slots_match=empty_slots_match))


@pytest.mark.usefixtures("_needs_timbl")
@pytest.mark.parametrize(
    "options", [{"slots": 13}, {"slots": 20, "hash": "xor"}, {"history": False}, {"bigrams": "none"}]
)
def test_predictions_equal_timbls_with_each_option(options):
    train = dialog_corpus(10) + email_corpus(80, noise=0.3)
    for message in (message for thread in train for message in thread.messages):
        message.speaker = message.speaker or "A"
    assert_equals_timbl(train, dialog_corpus(3, seed=1), MemoryOptions(**{"bigrams": "slots"} | options))


def test_the_set_search_finds_what_brute_force_does():
    options = MemoryOptions(k=2, least_votes=10)
    tagger = MemoryTagger(remember(email_corpus(400, noise=0.3), "mine", options))
    batch, arrays, stored = batch_of(email_corpus(10, seed=1), False), tagger.bundle.arrays, tagger.instances
    batch = batch.assuming(symbols(tagger.bundle.manifest.acts)[tagger.tag(batch).acts])
    features = Queries(batch, options)
    values = numbers_in(arrays["value_keys"], value_keys(features.table(batch.units)))
    for unit in batch.units:
        found = tagger.neighbours(features.table(np.array([unit])), features.sets[unit])
        wanted = np.isin(arrays["member_keys"], features.sets[unit]) * stored.member_weights / MEMBER_STEPS
        distances = ((stored.values != values[unit]) @ stored.weights + wanted.sum() - stored.sets @ wanted).round(9)
        levels = np.unique(distances)[1:]
        reach = next(level for level in levels if stored.votes[distances <= level].sum() >= 10)
        assert sorted(found.instances[: found.voters]) == np.flatnonzero(distances <= reach).tolist()


@pytest.mark.parametrize(("name", "combine"), [("sum", sum), ("xor", lambda codes: reduce(xor, codes))])
def test_a_bigram_goes_to_the_slot_of_its_character_codes_and_a_later_one_overwrites(name, combine):
    words = ["<s>", "we", "saw", "it", "and", "it", "saw", "us", "</s>"]
    thread = LabelledThread(thread_id="a", messages=[{"units": [{"text": " ".join(words[1:-1]), "act": "sd"}]}])
    batch, expected = batch_of([thread], False), [EMPTY] * 7
    for first, second, key in zip(words, words[1:], bigrams_of(batch)[1], strict=False):
        expected[combine([*map(ord, first + second)]) % 7] = key
    options = MemoryOptions(bigrams="slots", slots=7, hash=name, history=False)
    assert Queries(batch, options).table(batch.units).tolist() == [expected]


def test_gain_ratio_is_information_gain_over_the_entropy_of_the_values():
    def entropy(items):
        return -sum(count / len(items) * np.log2(count / len(items)) for count in Counter(items).values())

    values, labels = [0, 0, 0, 1, 1, 2, 2, 2], [0, 0, 1, 1, 1, 0, 2, 2]
    gain = entropy(labels) + entropy(values) - entropy(list(zip(values, labels, strict=True)))
    assert gain_ratio(np.array(values), np.array(labels)) == pytest.approx(gain / entropy(values))
    assert gain_ratio(np.zeros(8), np.array(labels)) == 0
