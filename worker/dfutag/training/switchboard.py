"""Reads the Switchboard Dialog Act Corpus's .utt files."""

import re
from collections.abc import Iterator
from typing import Literal

from dfutag.schemas.corpus import LabelledUnit

Continuations = Literal["merge", "keep", "drop", "inherit"]
"""What becomes of an utterance tagged `+`: joined to the one that it continues, left as an act of its own, left out,
or left where it was spoken with the act of the one that it continues."""

UTTERANCE = re.compile(r"^[ \t]*(\S+)[ \t]+@*([AB])\.\d+[ \t]+utt\d+:(.*)$", re.MULTILINE)

_CLUSTERS = ("qy qr", "ba fe", "oo co cc", "sv fx", 'fo o fw " by bc', "aap am", "arp nd", "ng nn^e", "na ny^e")
_FIRST_MEMBER = {member: cluster.split()[0] for cluster in _CLUSTERS for member in cluster.split()}
_KEPT_WHOLE = ("qy^d", "qw^d", "b^m", "nn^e", "ny^e")

_COMMENT = re.compile(r"\*\[\[.*|<+[^>]*>+")
_MARK = re.compile(r"\{[A-Z]\s|-\s*/|--+|\(\(|\)\)|[\[\]{}+#/*]")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,?!](?: |$))")


def cluster(tag: str) -> str:
    """Map one of the coders' tags to its class among the manual's 42; of a double tag, the first counts."""
    tag = re.sub(r"\(\^q\)|[@*]", "", re.split("[,;]", tag)[0])
    if tag not in _KEPT_WHOLE:
        tag = tag[:1] + tag[1:].partition("^")[0]
    return _FIRST_MEMBER.get(tag, tag)


def spoken_words(transcript: str) -> str:
    """Remove the disfluency marks and comments, keeping every word that was said."""
    words = " ".join(_MARK.sub(" ", _COMMENT.sub(" ", transcript)).split())
    return _SPACE_BEFORE_PUNCTUATION.sub("", words).lstrip(".,?! ")


def read_utterances(transcript: str, continuations: Continuations) -> Iterator[tuple[str, LabelledUnit]]:
    """Each utterance with its speaker. Non-verbal ones (`x`) are left out."""
    utterances: list[tuple[str, LabelledUnit]] = []
    latest: dict[str, LabelledUnit] = {}
    for tag, speaker, marked in UTTERANCE.findall(transcript):
        act, text = cluster(tag.lower()), spoken_words(marked)
        if act == "+" and continuations != "keep":
            if continuations == "drop" or speaker not in latest:
                continue
            if continuations == "merge":
                latest[speaker].text = f"{latest[speaker].text} {text}".strip()
                continue
            act = latest[speaker].act
        if act != "x":
            latest[speaker] = LabelledUnit(text=text, act=act)
            utterances.append((speaker, latest[speaker]))
    return ((speaker, unit) for speaker, unit in utterances if unit.text)
