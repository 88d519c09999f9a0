"""The Python API, the command line, and the memory-based tagger beside TiMBL."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dfutag
from benchmarks import workloads
from dfutag.papers.tables import Table
from dfutag.schemas.corpus import units_of
from dfutag.schemas.manifest import MemoryOptions
from dfutag.tagging.bigrams import EMPTY, Queries
from dfutag.tagging.memory import MemoryTagger
from dfutag.training.corpora import read_corpus
from dfutag.training.examples import batch_of, examples_of
from dfutag.training.memory import remember
from tests.support.rig import DFUTAG
from tests.support.samples import mail
from tests.support.timbl import never_matching, timbl

# Reports its own peak, since a child's resource usage starts from its parent's.
_PEAK = "import atexit, re, sys; from dfutag.cli import main; status = '/proc/self/status'; " + (
    r"atexit.register(lambda: print(re.search(r'VmHWM:\s+(\d+)', open(status).read())[1], file=sys.stderr)); main()"
)


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def command_seconds(*arguments):
    return seconds(lambda: subprocess.run([*DFUTAG, *arguments], check=True, stdout=subprocess.DEVNULL))


def peak_megabytes(*arguments):
    command = [sys.executable, "-c", _PEAK, *arguments]
    return int(subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr) / 1000


def api(data, _):
    loads = {
        "turns": workloads.turns(data, 110_000),
        "utterances": workloads.turns(data, 180_000, utterances=True),
        "JSON emails": workloads.json_emails(data, 3_400),
        "raw list mail": workloads.raw_mail(data, 4_270),
    }
    rows = []
    for name, records in loads.items():
        values, rates = [value for _, value in records], []
        for _ in range(3):
            tagger = dfutag.Tagger()
            tagger.tag(values[0])
            batches = [values[start : start + 2_000] for start in range(1, len(values), 2_000)]
            rates.append(len(values) / sum(seconds(lambda t=tagger, b=batch: t.tag(b)) for batch in batches))
        tagger = dfutag.Tagger()
        alone = statistics.median(seconds(lambda t=tagger, v=value: t.tag(v)) for value in values[:3_000])
        with tempfile.NamedTemporaryFile() as file:
            separator = b"From a@example.com Mon Jan 11 09:00:00 2027\n" if "raw" in name else b""
            file.writelines(separator + value + b"\n" for value in values)
            file.flush()
            whole = len(values) / command_seconds("tag", file.name)
        rows.append((name, f"{statistics.median(rates):,.0f}", f"{1000 * alone:.2f}", f"{whole:,.0f}"))
    header = ("Workload", "API in batches, events/s", "API, one alone, ms", "`dfutag tag` with start-up, events/s")
    yield Table("Without a broker, from bytes to units", header, rows)

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "one.eml").write_bytes(mail("Hi Bo,\n\nPlease sign the form.\n"))
        commands = {"dfutag --help": ["--help"], "dfutag tag one.eml": ["tag", path]}
        rows = [
            (f"`{n}`", f"{statistics.median(command_seconds(*c) for _ in range(5)):.2f}") for n, c in commands.items()
        ]
    yield Table("Start-up", ("Command", "Seconds"), rows)


def mailbox(data, _):
    """The same messages again and again, so that thread state does not grow and only the reading is measured."""
    rows, archive = [], b"".join(path.read_bytes() + b"\n" for path in sorted((data / "mailboxes").glob("*.mbox")))
    for passes in (38, 380):
        with tempfile.NamedTemporaryFile() as file:
            file.writelines([archive] * passes)
            file.flush()
            rows.append((f"{file.tell() / 1e6:,.0f}", f"{peak_megabytes('tag', file.name):.0f}"))
    yield Table("`dfutag tag` on a large mbox", ("Mailbox, MB", "Peak memory, MB"), rows)


def memory(data, _):
    train, test = read_corpus(data / "swda", "train", "drop"), read_corpus(data / "swda", "test", "drop")
    options, examples = MemoryOptions(bigrams="slots", slots=30, k=3), examples_of(train)
    tagger, batch, count = (
        MemoryTagger(remember(train, "slots", options)),
        batch_of(test, True, True),
        len(units_of(test)),
    )
    ours = tagger.tag(batch).acts
    rates = [count / seconds(lambda g=gold: tagger.tag(batch_of(test, True, g))) for gold in (True, False)]

    sample, acts = batch.units[::10], tagger.bundle.manifest.acts
    known = Queries(examples.batch, options).table(examples.batch.units).tolist()
    labels = [acts.index(unit.act) for unit in units_of(train)]
    theirs, took = timbl(known, labels, never_matching(Queries(batch, options).table(sample), EMPTY), options.k)
    with tempfile.TemporaryDirectory() as folder:
        tagger.bundle.save(Path(folder))
        (events := Path(folder) / "events.jsonl").write_bytes(b"\n".join(v for _, v in workloads.turns(data, 2_000)))
        size = peak_megabytes("tag", events, "--turn-model", folder)
    base = len(sample) / took
    rows = [
        ("TiMBL, gold history", f"{base:.1f}", "1", ""),
        ("dfutag, gold history", f"{rates[0]:,.0f}", f"{rates[0] / base:.0f}", ""),
        ("dfutag, its own history", f"{rates[1]:,.0f}", f"{rates[1] / base:.0f}", f"{size:.0f}"),
    ]
    title = (
        f"30 slots, k=3, {len(labels):,} instances; {sum(ours[sample] == theirs)} of {len(sample)} predictions equal"
    )
    yield Table(title, ("Tagger", "Utterances/s", "÷ TiMBL", "Peak memory of `dfutag tag`, MB"), rows)
