"""How well text is divided, beside other libraries."""

import json
import re
from collections import Counter
from itertools import accumulate

import numpy as np
from email_reply_parser import EmailReplyParser
from mailparser_reply import EmailReplyParser as MailParserReply

from benchmarks.peer_models import make_nlp
from dfutag import Email, zones_of
from dfutag.mail.zones import cut_email
from dfutag.papers.tables import Table, percent
from dfutag.text.prose import cut_prose
from dfutag.training.evaluation import boundaries
from dfutag.training.treebank import read_documents

# The corpus counts list footers, disclaimers, code and logs as authored. This finds them without dfutag's own rules.
_NOT_PROSE = re.compile(
    r"Nabble|intended recipient|confidential and|^\s*at [\w$]+\.[\w$.]+\(|</\w+>|[{};]\s*$|\b(?:INFO|WARN|ERROR)\b",
    re.M,
)


def _mail_parser_reply(text):
    replies = MailParserReply(languages=["en"]).read(text).replies
    return replies[0].body if replies else ""


def _as_the_corpus_defines_it(text):
    kept = (zone for zone in zones_of(text) if zone.kind in ("authored", "non-prose", "footer", "disclaimer"))
    return " ".join(text[zone.start : zone.end] for zone in kept)


_PARSERS = {
    "dfutag": lambda text: " ".join(cut_email(Email(text=text))[0]),
    "dfutag, with code, footers and disclaimers": _as_the_corpus_defines_it,
    "email-reply-parser": EmailReplyParser.parse_reply,
    "mail-parser-reply": _mail_parser_reply,
}


def _precision_and_recall(found, authored):
    ours, theirs = (Counter(re.findall(r"\w+", text)) for text in (found, authored))
    return [(ours & theirs).total() / bag.total() if bag else 1.0 for bag in (ours, theirs)]


def authored(data, _):
    rows = []
    for name in ("enron", "apache"):
        messages = [json.loads(line) for line in (data / "authored-text" / f"{name}.jsonl").read_text().splitlines()]
        prose_only = np.array([not _NOT_PROSE.search(message["authored"]) for message in messages])
        for parser, parse in _PARSERS.items():
            scores = np.array([_precision_and_recall(parse(m["text"]), m["authored"]) for m in messages])
            parts = scores, scores[1::2], scores[prose_only]
            cells = (cell for p in parts for cell in (percent(np.mean(p.min(axis=1) >= 0.9)), f"{p[:, 1].mean():.3f}"))
            rows.append((f"{name} ({len(messages)}; {prose_only.sum()} prose only)", parser, *cells))
    header = ("Mailbox", "Parser", "Clean, all", "Recall", "Clean, held out", "Recall", "Clean, prose only", "Recall")
    yield Table("Authored text", header, rows)


def sentences(data, _):
    """Paragraphs are given one at a time, their sentences joined by a space, so only boundaries inside them count."""
    paragraphs = []
    for sentence in (sentence for document in read_documents(data / "ewt", "test", "email") for sentence in document):
        paragraphs += [[]] * sentence.opens_paragraph
        paragraphs[-1] = [*paragraphs[-1], sentence.text]
    true = {(n, at) for n, texts in enumerate(paragraphs) for at in accumulate(len(text) + 1 for text in texts[:-1])}
    nlp, rows = make_nlp(), []
    cutters = {
        "dfutag": lambda text: [start for start, _ in cut_prose(text, 0, len(text))],
        "spaCy's sentencizer": lambda text: [sentence.start_char for sentence in nlp(text).sents],
    }
    for name, cut in cutters.items():
        scores = boundaries({(n, at) for n, texts in enumerate(paragraphs) for at in cut(" ".join(texts))[1:]}, true)
        rows.append((name, *map(percent, (scores.precision, scores.recall, scores.f1))))
    yield Table(
        f"Sentence boundaries in EWT's email test files ({len(true)})", ("Cutter", "Precision", "Recall", "F1"), rows
    )
