import pytest
import spacy

from dfutag.text import lexicon as lexicon_module
from dfutag.text.english import shipped_english
from dfutag.text.lexicon import Lexicon
from dfutag.text.tokens import ChunkTokenizer, normal_form
from dfutag.training.treebank import read_documents, tag_accuracy


def spelled(lexicon, texts, kind):
    tokens = lexicon.read(texts)
    return " ".join(tokens.spellings[value] for value in getattr(tokens, kind).tolist())


def test_tokens_are_spacys():
    text = "I can't, won't (e.g. gonna) pay $5.50 for Bo's e-mail... cannot! :-) U.S. www.example.com/a?b"
    tokenize = ChunkTokenizer()
    assert [token for chunk in text.split() for token in tokenize(chunk)] == [t.text for t in spacy.blank("en")(text)]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("words", "<s> she was sending the reports . </s>"),
        ("lemmas", "<s> she be send the report . </s>"),
        ("tags", "<s> PRP VBD VBG DT NNS . </s>"),
        ("mixed", "<s> she VBD VBG the NNS . </s>"),
    ],
)
def test_words_lemmas_and_tags(kind, expected):
    assert spelled(Lexicon(), ["She was sending the reports."], kind) == expected


@pytest.mark.parametrize("word", ["ana@example.com", "https://example.com/a", "202-555-0100"])
def test_addresses_and_numbers_never_become_features(word):
    assert normal_form(word) in ("<address>", "<url>", "0-0-0")


def test_curly_quotes_read_as_straight_ones():
    lexicon = Lexicon()
    assert spelled(lexicon, ["I’ll “go”"], "words") == spelled(lexicon, ['I\'ll "go"'], "words")


def test_the_cache_is_bounded_and_never_changes_an_answer(monkeypatch):
    monkeypatch.setattr(lexicon_module, "MAX_WORDS", 50)
    lexicon, text = Lexicon(), "Please book the room."
    expected = spelled(Lexicon(), [text], "tags")
    for number in range(30):
        novel = " ".join(f"w{number}x{word}" for word in range(40))
        assert spelled(lexicon, [novel, text, novel], "tags").count(expected) == 1
        assert len(lexicon._chunks.table) < 150


def test_penn_tags_on_the_treebanks_test_files(data):
    sentences = [sentence for document in read_documents(data / "ewt", "test") for sentence in document]
    assert tag_accuracy(shipped_english(), sentences) >= 0.93
