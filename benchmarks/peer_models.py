"""The peers' scikit-learn models. Their features are those of the shipped turn model, in plain Python.

They use the same for email, where the shipped model also tags parts of speech and has five times as many.
"""

from itertools import pairwise

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

# The last three acts, their speakers, the last unit's first and last word, and the units since the speaker changed.
EMPTY_HISTORY = [[None] * 3, [None] * 3, "", "", 0]


def make_nlp():
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    return nlp


def gist(words):
    one, two, *_ = (*(word for word in words[:4] if word[0].isalnum()), "", "")
    return one, two, min(len(words), 50).bit_length()


def text_features(words, place, count):
    padded, (one, two, size) = ["<s>", *words, "</s>"], gist(words)
    bigrams = [f"{a} {b}" for a, b in pairwise(padded)]
    trigrams = [f"{a} {b}" for a, b in zip(bigrams, padded[2:], strict=False)]
    edges = [f"g {one} {two} {words[-1]}", f"e {one} {words[-1]}", f"l {one} {size}", f"s {size}"]
    return [*padded, *bigrams, *trigrams, *edges, f"p {min(place, 3)} {min(count - place, 3)}"]


def history_features(words, speaker, history):
    """The features, and a function from the unit's act to the history after it."""
    (a1, a2, a3), speakers, opening, ending, run = history
    (s1, s2, s3), (one, two, size) = (speaker == earlier for earlier in speakers), gist(words)
    run = run + 1 if s1 else 0
    features = [
        *(f"1 {a1} {s1}", f"2 {a2} {s2} {s1}", f"3 {a3} {s3}", f"12 {a1} {s1} {a2} {s2}", f"1l {a1} {s1} {size}"),
        *(f"1o {a1} {s1} {one}", f"1g {a1} {s1} {one} {two}", f"2o {a2} {s2} {one}", f"r {min(run, 8)}"),
        *(f"sg {s1} {one} {two}", f"po {s1} {opening}", f"pe {s1} {ending} {size}", f"pg {s1} {ending} {one} {two}"),
        *(f"og {s1} {opening} {one}", f"ec {s1} {opening == words[0]} {size}"),
    ]
    return features, lambda act: [[act, a1, a2], [speaker, *speakers[:2]], words[0], words[-1], run]


class PeerModel:
    def __init__(self, corpus):
        nlp, rows, acts = make_nlp(), [], []
        for thread in corpus:
            history = EMPTY_HISTORY
            for message in thread.messages:
                for place, unit in enumerate(message.units):
                    words = [token.lower_ for token in nlp.tokenizer(unit.text)] or ["."]
                    features, after = history_features(words, message.speaker, history)
                    rows.append(text_features(words, place, len(message.units)) + features)
                    acts.append(unit.act)
                    history = after(unit.act)
        self._hasher, svm = FeatureHasher(2**18, input_type="string"), LinearSVC(C=0.02, tol=0.5)
        self.pipeline = make_pipeline(self._hasher, svm).fit(rows, acts)
        # Left as it is, scikit-learn would copy the whole matrix at every call.
        svm.coef_ = np.asfortranarray(svm.coef_)
        self._weights, self.bias, self._acts = svm.coef_.T, svm.intercept_, svm.classes_

    def weigh(self, rows):
        return self._hasher.transform(rows) @ self._weights

    def decide(self, scores):
        return self._acts[scores.argmax(axis=1)].tolist(), (1 / (1 + np.exp(-4 * scores.max(axis=1)))).tolist()
