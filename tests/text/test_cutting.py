import pytest

from dfutag.schemas.limits import MAX_UNIT_CHARS
from dfutag.text.prose import cut_prose
from dfutag.text.turns import cut_turn

WRAPPED = (
    "We looked at the figures that you sent over last week and found that\nMarch is missing from the second table."
)


def prose(text):
    return [text[start:end] for start, end in cut_prose(text, 0, len(text))]


def turn(text):
    return [text[start:end] for start, end in cut_turn(text)]


@pytest.mark.parametrize(
    "units",
    [
        "Yeah,|okay.|Where do you live?",
        "Oh, yeah,|that's true.",
        "We have two dogs,|and they bark all night.",
        "We have cats, dogs, and a horse.",
        "Yes, please.",
        "I saw Dr. Lee at 3.30 in St. Louis.|It went well.",
        "yeah|i think so",
        "where is it?|i need it",
    ],
)
def test_turns(units):
    assert turn(units.replace("|", " ")) == units.split("|")


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("Hi Bo,\nplease sign it.\nThanks,\nAna", ["Hi Bo,", "please sign it.", "Thanks,", "Ana"]),
        ("Hi Bo, can you sign it?", ["Hi Bo,", "can you sign it?"]),
        (WRAPPED, [WRAPPED]),
        (WRAPPED.replace("\n", "\r\n"), [WRAPPED.replace("\n", "\r\n")]),
        (
            "To do:\n- book a room\n- print the\n  agenda\n2) Call Bo",
            ["To do:", "book a room", "print the\n  agenda", "Call Bo"],
        ),
        ("Server: web1\nStatus: down", ["Server: web1", "Status: down"]),
        ("Use e.g. v1.2 of example.com. It works.", ["Use e.g. v1.2 of example.com.", "It works."]),
        ("We sell to Acme Inc. and others, etc. Call me.", ["We sell to Acme Inc. and others, etc.", "Call me."]),
        ("See No. 5. He said no. We left.", ["See No. 5.", "He said no.", "We left."]),
        ('She said "go." We went. :-) ok? yes!', ['She said "go."', "We went. :-)", "ok?", "yes!"]),
        ("Well... maybe not... We will see.", ["Well... maybe not...", "We will see."]),
        ("J. R. Smith called.\n\n-----\n\n👍", ["J. R. Smith called.", "👍"]),
        ("请签字。谢谢！", ["请签字。", "谢谢！"]),
    ],
)
def test_prose(text, units):
    assert prose(text) == units


@pytest.mark.parametrize("cut", [prose, turn])
@pytest.mark.parametrize("text", ["word " * 9000, "x" * 45_000, "a" + " " * 45_000 + "b"], ids=["words", "blob", "gap"])
def test_endless_text_is_cut_at_the_limit_and_nothing_is_lost(cut, text):
    units = cut(text)
    assert max(map(len, units)) <= MAX_UNIT_CHARS
    assert "".join("".join(units).split()) == "".join(text.split())
