"""Rebuilds the turn model: python -m dfutag_models.swda.recipe DATA/swda"""

import sys
from collections import Counter
from pathlib import Path

from dfutag.schemas.corpus import units_of
from dfutag.tagging.unit_features import HISTORY_TEMPLATES
from dfutag.training.corpora import read_corpus
from dfutag.training.search import ngrams
from dfutag.training.svm import SvmOptions, train_svm

# Parts of speech added a tenth of a point and nearly doubled the features in a unit. Nothing here knows the size of a
# message, so an utterance gets the same act whether it comes alone or with the rest of its turn.
TEMPLATES = ngrams(["words"], 3) | {
    *("unit_size", "gist", "opening_ending", "opening_length", "speaker_run", "speaker_gist", "echo"),
    *("previous_opening", "previous_ending", "previous_ending_gist", "previous_opening_gist"),
    *HISTORY_TEMPLATES,
}


def rebuild(switchboard: Path) -> None:
    corpus = read_corpus(switchboard, "train")
    # Held out, these thresholds gained 0.7 of macro F1 for 0.1 of accuracy.
    counts = Counter(unit.act for unit in units_of(corpus))
    thresholds = {act: 0.3 if count < 1_300 else 0.4 for act, count in sorted(counts.items()) if count < 6_000}
    options = SvmOptions(search="none", templates=TEMPLATES, spoken_copies=True, thresholds=thresholds)
    train_svm(corpus, "swda", options).bundle.save(Path(__file__).parent)


if __name__ == "__main__":
    rebuild(Path(sys.argv[1]))
