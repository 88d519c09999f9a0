"""Reads the UD English Web Treebank, and trains the part-of-speech tagger on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.svm import LinearSVC

from dfutag.text.english import END, OFFSETS, START, English, best_tags, traits
from dfutag.text.tokens import normal_form

_NEIGHBOUR_TRAITS = 4  # a neighbour shows only its first few traits
_USUAL_AFTER = 3  # rarer words train the tagger as unknown ones, which it will meet


@dataclass
class Sentence:
    text: str = ""
    opens_paragraph: bool = False
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)


def read_documents(treebank: Path, split: str, genre: str = "") -> Iterator[list[Sentence]]:
    for name in (treebank / f"files.{split}").read_text().split():
        if name.startswith(genre):
            blocks = (treebank / name).read_text(encoding="utf-8").strip().split("\n\n")
            yield [_read_sentence(block) for block in blocks]


def _read_sentence(block: str) -> Sentence:
    sentence = Sentence()
    for line in block.splitlines():
        columns = line.split("\t")
        if line.startswith("# text = "):
            sentence.text = line.removeprefix("# text = ")
        elif line.startswith("# newpar"):
            sentence.opens_paragraph = True
        elif columns[0].isdigit():
            sentence.words.append(columns[1])
            sentence.tags.append(columns[4])
    return sentence


def _end_to_end(sentences: list[Sentence]) -> tuple[list[str], np.ndarray, np.ndarray, list[str]]:
    """The distinct words, the padded run of their numbers, the places of the real words in it, and their tags."""
    run = [END, *(word for sentence in sentences for word in (START, *sentence.words, END)), START]
    distinct, numbers = np.unique(np.array(run, dtype=object), return_inverse=True)
    places = np.flatnonzero([word not in (START, END) for word in run])
    return list(distinct), numbers, places, [tag for sentence in sentences for tag in sentence.tags]


def train_english(sentences: list[Sentence], lemmas: dict[str, str]) -> English:
    words, run, places, tags = _end_to_end(sentences)
    forms = [normal_form(word) for word in words]
    seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word, tag in zip(run[places], tags, strict=True):
        seen[forms[word]][tag] += 1
    usual_tags = {
        form: "|".join(sorted(tag for tag, count in counts.items() if count > 0.1 * counts.total()))
        for form, counts in seen.items()
        if counts.total() >= _USUAL_AFTER
    }
    trait_rows: dict[str, int] = {}
    word_traits = [traits(*pair, usual_tags) for pair in zip(words, forms, strict=True)]
    rows = np.array([[trait_rows.setdefault(trait, len(trait_rows) + 1) for trait in some] for some in word_traits])

    def one_hot(offset: int) -> csr_array:
        shown = rows[run[places + offset], : _NEIGHBOUR_TRAITS if offset else None].astype(np.int32)
        bounds = np.arange(0, shown.size + 1, shown.shape[1], dtype=np.int32)
        return csr_array((np.ones(shown.size), shown.ravel(), bounds), shape=(len(places), len(trait_rows) + 1))

    svm = LinearSVC(C=0.05, multi_class="crammer_singer", fit_intercept=False, tol=0.05, random_state=0)
    svm.fit(hstack([one_hot(offset) for offset in OFFSETS], format="csr"), tags)
    weights = svm.coef_.reshape(len(svm.classes_), len(OFFSETS), -1).transpose(2, 1, 0)
    rounded = np.rint(weights * 127 / np.abs(weights).max()).astype(np.int8)
    return English(svm.classes_.tolist(), trait_rows, np.ascontiguousarray(rounded), usual_tags, lemmas)


def tag_accuracy(english: English, sentences: list[Sentence]) -> float:
    """The share of gold tokens that get their Penn tag."""
    words, run, places, tags = _end_to_end(sentences)
    votes = english.votes(words, [normal_form(word) for word in words]).swapaxes(0, 1).copy()
    return float(np.mean(np.array(english.tags)[best_tags(votes, run)[places - 2]] == tags))
