"""Rebuilds the part-of-speech tagger and lemma table: python -m dfutag_models.english.recipe DATA/ewt"""

import sys
from pathlib import Path

from spacy.util import load_language_data, registry

from dfutag.training.treebank import read_documents, tag_accuracy, train_english


def rebuild(treebank: Path) -> None:
    # spacy-lookups-data is a 94 MB download; its English lemma table is all that tagging needs of it.
    table = dict(load_language_data(registry.lookups.get("en")["lemma_lookup"]))
    lemmas = {form: lemma for form, lemma in table.items() if form.islower()}
    splits = {
        split: [sentence for document in read_documents(treebank, split) for sentence in document]
        for split in ("train", "dev", "test")
    }
    english = train_english(splits.pop("train"), lemmas)
    english.save(Path(__file__).with_name("english.npz"))
    for split, sentences in splits.items():
        print(f"Penn tag accuracy, {split}: {tag_accuracy(english, sentences):.2%}")


if __name__ == "__main__":
    rebuild(Path(sys.argv[1]))
