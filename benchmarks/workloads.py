"""What the benchmarks feed in: real text from the public corpora, in order, so that caches start cold."""

import json
import re
from itertools import cycle, islice

from dfutag.intake.mailboxes import split_mbox
from dfutag.training.corpora import read_corpus

_ID = re.compile(rb"<([^<>\s]+@[^<>\s]+)>")


def _encoded(events):
    return [(event["thread_id"].encode(), json.dumps(event).encode()) for event in events]


def turns(data, count, threads=1_000, utterances=False):
    """Switchboard, as whole turns that have to be cut or as single utterances, dealt out to this many live threads."""
    corpus = read_corpus(data / "swda", "train")
    messages = (message for thread in corpus for message in thread.messages)
    if utterances:
        spoken = ((message.speaker, unit.text) for message in messages for unit in message.units)
    else:
        spoken = ((message.speaker, " ".join(unit.text for unit in message.units)) for message in messages)
    spoken, length = list(islice(cycle(spoken), count)), -(-count // threads)
    places = (thread * length + step for step in range(length) for thread in range(threads))
    return _encoded(
        {
            "type": "turn",
            "thread_id": f"call-{n // length}",
            "message_id": f"m{n}",
            "speaker": spoken[n][0],
            "text": spoken[n][1],
        }
        for n in places
        if n < count
    )


def json_emails(data, count):
    """The messages of email-acts, a unit a line."""
    corpus = read_corpus(data / "email-acts", "train")
    messages = [(number, message) for number, thread in enumerate(corpus) for message in thread.messages]
    return _encoded(
        {
            "type": "email",
            "thread_id": f"mail-{n // len(messages)}-{thread}",
            "message_id": f"<{n}@example.com>",
            "text": "\n".join(unit.text for unit in message.units),
        }
        for n, (thread, message) in enumerate(islice(cycle(messages), count))
    )


def raw_mail(data, count):
    """The list archives. Each further pass has new ids, so that nothing is a duplicate."""
    messages = []
    for path in sorted((data / "mailboxes").glob("*.mbox")):
        with path.open("rb") as file:
            messages += split_mbox(file)
    records = []
    for number, raw in enumerate(islice(cycle(messages), count)):
        head, blank, body = raw.partition(b"\n\n")
        records.append((None, _ID.sub(rb"<%d.\1>" % (number // len(messages)), head) + blank + body))
    return records
