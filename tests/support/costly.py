"""The costliest records that we can devise, on both sides of each limit, and what one costs a real worker."""

import json
import random
import re
import string
from pathlib import Path
from typing import NamedTuple

import psutil

from dfutag.schemas import limits
from tests.support.rig import wait_for
from tests.support.samples import mail

BODY, FIELDS, RECORD = limits.MAX_BODY_CHARS, limits.MAX_FIELD_BYTES, limits.MAX_RECORD_BYTES - 1_000
MULTIPART = b"From: a@example.com\nContent-Type: multipart/mixed; boundary=b\n\n"


def repeated(piece, length):
    return piece * (length // len(piece))


def words(count, distinct, length=4):
    rng = random.Random(0)
    known = ["".join(rng.choices(string.ascii_lowercase, k=length)) for _ in range(distinct)]
    return " ".join(known[n % distinct] + "." * (n % 22 == 21) for n in range(count))


def joined_words(count):
    return " ".join(f"(x{n % 301},y{n}):" for n in range(count))


def attribution(number):
    initials = "".join(string.ascii_lowercase[int(digit)] for digit in str(number))
    return f"Am 1.1.2020 10:00 schrieb Ana\nSmith:\n{initials}> x\n"


def event(kind="email", **fields):
    return json.dumps({"type": kind, "thread_id": "costly", **fields}, ensure_ascii=False).encode()


def nested(depth, content):
    for level in range(depth):
        opening = b"Content-Type: multipart/mixed; boundary=b%03d\n\n--b%03d\n" % (level, level)
        content = opening + content + b"\n--b%03d--\n" % level
    return b"From: a@example.com\n" + content


RECORDS = {
    "4 MB of a,a,a": lambda: event(text=repeated("a,", BODY)),
    "4 MB of a,a,a as a turn": lambda: event("turn", text=repeated("a,", BODY)),
    "4 MB of ids": lambda: event(text=words(BODY // 10, BODY // 10, length=8)),
    "4 M emoji": lambda: event(text=repeated("😀", BODY)),
    "4 MB of punctuation": lambda: event(text=repeated("!?(", BODY)),
    "the most marks": lambda: event(text=repeated("a,a,a,a,a ", 220_000)),
    "the most emoji": lambda: event("turn", text=repeated("😀😀😀😀 ", 240_000)),
    "the most words": lambda: event(text=words(190_000, 45_000)),
    "the most words that spaCy must split": lambda: event(text=joined_words(21_000)),
    "the most units of one turn": lambda: event("turn", text="Yeah. Okay. Right. " * 3_300),
    "the most units and metadata": lambda: event(text="Please sign. " * 9_900, metadata={"m": "x" * 1_600}),
    "48 KB with 8 KB of metadata": lambda: event(text="Go. " * 10_000, metadata={"m": "x" * 8_000}),
    "the most quoted lines": lambda: event(text="Hello.\n" + "> On Monday, Ana Smith wrote:\n" * 99_000),
    "the most attributions": lambda: event(text="".join(map(attribution, range(33_000)))),
    "the most headings": lambda: event(text="--original message\n--end original message\n" * 45_000),
    "the most encoded words": lambda: (b"Subject:" + b" =?" * 2_000 + b" x" * 48_000 + b"?=x\n") * 4 + b"\nHello.",
    "the most HTML": lambda: event(html="<p>" + "<b>Go</b> <i>on</i> " * 49_000),
    "two million null references": lambda: event(text="Hello.", references=[None] * 2_000_000),
    "50 MB of empty lists": lambda: event(text="Hello.", other=[[]] * (RECORD // 4)),
    "50 MB of text and one emoji": lambda: event(text="😀" + "a" * RECORD),
    "the same as metadata": lambda: event(text="Hello.", metadata={"m": "😀" + "a" * RECORD}),
    "the same as an unknown field": lambda: event(text="Hello.", other="😀\n" + "a" * RECORD),
    "the same as a field's name": lambda: event(text="Hello.", **{"😀\n" + "a" * RECORD: 1}),
    "the same in 25,000 names": lambda: event(text="Hi.", **{f"😀{n}".ljust(1_990, "a"): 1 for n in range(25_000)}),
    "50 MB of quotation marks": lambda: b"{" + b'"' * RECORD,
    "26 MB of the same as metadata": lambda: event(text="Hi.", metadata={"m": "😀\n" + "a" * (FIELDS - 100)}),
    "50 MB of junk": lambda: b"\xff" * RECORD,
    "70 MB of junk": lambda: b"\xff" * 70_000_000,
    "a 50 MB attachment": lambda: mail("Please sign.\n", attachment=b"\0" * 38_000_000),
    "a 50 MB text part": lambda: b"From: a@example.com\n\n" + "😀".encode() + repeated(b"word word\n", RECORD),
    "50 MB of empty parts": lambda: MULTIPART + repeated(b"--b\n\n", RECORD),
    "50 MB of headers": lambda: b"From: a@example.com\n" + repeated(b"X: y\n", RECORD) + b"\nHello.\n",
    "45 MB nested 200 deep": lambda: nested(200, b"Content-Type: image/png\n\n" + repeated(b"AAAA\n", 45_000_000)),
}


class Cost(NamedTuple):
    outcome: str
    cpu_seconds: float
    peak_megabytes: float


def cost_of(records, rig, worker, **config):
    """From the inbox to their end. The peak is that of the whole process, with whatever it has kept from before."""
    process, status = psutil.Process(worker.process.pid), Path(f"/proc/{worker.process.pid}")

    def counts():
        assert worker.process.poll() is None, worker.log()
        return [worker.metric(f"dfutag_{name}_total") for name in ("events", "dead_letters")]

    (status / "clear_refs").write_text("5")  # resets the peak
    before, cpu = counts(), sum(process.cpu_times()[:2])
    process.suspend()
    rig.send_records("inbox", [(None, record) for record in records], **config)
    process.resume()
    wait_for(lambda: sum(counts()) == sum(before) + len(records), 200, every=0.25)
    peak = int(re.search(r"VmHWM:\s+(\d+)", (status / "status").read_text())[1]) * 1024 / 1e6
    return Cost("tagged" if counts()[0] > before[0] else "dead letter", sum(process.cpu_times()[:2]) - cpu, peak)


def in_one_batch(codec):
    """A producer's settings."""
    return {"compression.type": codec, "message.max.bytes": 10**9, "batch.size": 10**9, "linger.ms": 2_000}


def backlog_costs(rig, worker):
    """A compressed mail takes some kilobytes in Kafka, so one fetch could bring them all."""
    mails, junk = [mail("Please sign.\n", attachment=b"\0" * 18_500_000)] * 60, [b"\xff" * RECORD] * 6
    return {
        "a backlog of 60 compressed 25 MB mails": cost_of(mails, rig, worker, **{"compression.type": "zstd"}),
        "a backlog of 6 times 50 MB of junk": cost_of(junk, rig, worker),
    }
