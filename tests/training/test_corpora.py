from collections import Counter

import pytest

from dfutag import DfutagError
from dfutag.schemas.corpus import units_of
from dfutag.training.corpora import read_corpus
from dfutag.training.switchboard import cluster

CSV = 'thread,message,speaker,text,act\nt,1,Zoë,"Hi, Bo.",HI\nt,1,Zoë,Sign it.,ASK\nt,2,Bo,Hi.,HI\nt,2,Bo,--,NONE\n'
JSONL = (
    '{"thread_id": "t", "messages": [{"speaker": "Zoë", "units": [{"text": "Hi, Bo.", "act": "HI"}, '
    '{"text": "Sign it.", "act": "ASK"}]}, {"speaker": "Bo", "units": [{"text": "Hi.", "act": "HI"}]}]}\n'
)
UTT = """FILENAME: made up
=========

qy^d@     A.1 utt1: {D So, } [ you, + you ] grow {F uh, } beans --
 x        B.2 utt1: <Laughter>.
b^r       @B.2 utt2: # Uh-huh. # /
+         A.3 utt1: -- at home <noise>? / *[[listen]]
ny^e,sd   B.4 utt1: (( We )) do, -/
"""


def flat(corpus):
    return [(m.speaker, unit.text, unit.act) for thread in corpus for m in thread.messages for unit in m.units]


def read(tmp_path, name, text, encoding="utf-8", **options):
    (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    return read_corpus(tmp_path / name, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.jsonl", f"\n{JSONL}\n"),
        ("c.jsonl", JSONL.replace('"act"', '"Act"').replace('"Hi.", "Act": "HI"', '"Hi.", "Act": " hi"')),
        ("c.csv", CSV),
        ("c.CSV", "My labels\n\n" + CSV.replace(",", ";").replace("Hi; Bo", "Hi, Bo") + ";;;;\n"),
        (
            "c.tsv",
            CSV.replace(",", "\t").replace("Hi\t Bo", "Hi, Bo").replace("thread\tmessage", "Thread ID\tMessage_ID"),
        ),
    ],
)
def test_every_format_and_saving_gives_the_same_corpus(tmp_path, name, text, encoding):
    [thread] = read(tmp_path, name, text, encoding)
    assert flat([thread]) == [("Zoë", "Hi, Bo.", "HI"), ("Zoë", "Sign it.", "ASK"), ("Bo", "Hi.", "HI")]
    assert len(thread.messages) == 2


@pytest.mark.parametrize(
    ("name", "text", "encoding", "words"),
    [
        ("c.csv", CSV.replace('"', ""), "utf-8", "line 2: more cells than columns"),
        ("c.csv", CSV.replace("ASK", ""), "utf-8", "line 3: no act"),
        ("c.csv", CSV.replace('Bo."', "Bo."), "utf-8", "line 5"),
        ("c.csv", CSV, "cp1252", "line 2: not UTF-8"),
        ("c.csv", "a,b\n1,2\n", "utf-8", "no header line"),
        ("c.jsonl", JSONL + '{"thread_id": "u"}', "utf-8", "line 2: messages: Field required"),
        ("c.jsonl", "", "utf-8", "no labelled units"),
    ],
)
def test_a_faulty_corpus_is_named_with_its_line(tmp_path, name, text, encoding, words):
    with pytest.raises(DfutagError, match=words):
        read(tmp_path, name, text, encoding)


def test_mrda_gives_its_basic_tags(tmp_path):
    assert flat(read(tmp_path, "m.txt", "me1|is it on?|Q|qy|qy\n\nfe2|yes.|S|s|aa\n")) == [
        ("me1", "is it on?", "Q"),
        ("fe2", "yes.", "S"),
    ]


@pytest.mark.parametrize(
    ("continuations", "first", "later"),
    [("merge", " at home?", []), ("drop", "", []), ("keep", "", ["+"]), ("inherit", "", ["qy^d"])],
)
def test_switchboard(tmp_path, continuations, first, later):
    assert flat(read(tmp_path, "sw.utt", UTT, continuations=continuations)) == [
        ("A", f"So, you, you grow uh, beans{first}", "qy^d"),
        ("B", "Uh-huh.", "b"),
        *(("A", "at home?", act) for act in later),
        ("B", "We do,", "na"),
    ]


@pytest.mark.parametrize(
    ("tag", "act"),
    [("sd(^q)^t", "sd"), ("^q^r", "^q"), ("qr", "qy"), ("qy^g", "qy"), ("nn^e", "ng"), ("bc", "fo"), ("b^m", "b^m")],
)
def test_tags_cluster_as_in_the_manual(tag, act):
    assert cluster(tag) == act


def test_the_switchboard_test_split_matches_the_widely_used_copy(data):
    counts = Counter(unit.act for unit in units_of(read_corpus(data / "swda", "test")))
    assert [counts[act] for act in ("sd", "sv", "qy", "fc")] == [1317, 718, 84, 81]
    assert counts.total() == pytest.approx(4078, rel=0.005)
