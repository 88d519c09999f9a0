import json
import os
import re
import subprocess

import pytest

from dfutag.models import load_bundle
from dfutag.schemas.corpus import LabelledThread, units_of
from tests.conftest import program
from tests.support.samples import dialog_corpus, email_corpus, write_corpus


@pytest.mark.parametrize(
    ("flags", "shows"),
    [
        (["--search", "quick"], ["fires, chosen", "words"]),
        (["--system", "bas"], ["the most probable"]),
        (["--search", "none", "--system", "dac-mp", "--order", "REQUEST_ACTION"], ["the first to fire"]),
        (["--learner", "memory"], ["neighbour", "please sign", "REQUEST_ACTION:"]),
        (["--learner", "memory", "--bigrams", "slots", "--slots", "20", "--hash", "xor", "-k", "2"], ["distance"]),
    ],
)
def test_train_then_evaluate_and_explain(cli, tmp_path, flags, shows):
    train, test = (write_corpus(email_corpus(seed=seed), tmp_path / f"{seed}.jsonl") for seed in (0, 1))
    assert cli("train", train, "--out", tmp_path / "mine", *flags).stdout.startswith("Saved mine@")
    result = json.loads(cli("evaluate", test, "--model", tmp_path / "mine", "--format", "json").stdout)
    assert result["accuracy"] > 0.9
    assert sum(map(sum, result["confusion"])) == result["units"] == len(units_of(email_corpus(seed=1)))
    explained = cli("explain", "Please sign the report by Friday.", "--email-model", tmp_path / "mine").stdout
    assert all(words in explained for words in ["REQUEST_ACTION", *shows]), explained


def test_a_users_labels_are_added_to_a_base_corpus(cli, tmp_path):
    base = write_corpus(email_corpus(), tmp_path / "base.jsonl")
    rows = [
        f"{n},Ana,This is an outrage number {n}!,COMPLAINT\n{n},Bo,Where is it?,request_information" for n in range(6)
    ]
    (tmp_path / "own.csv").write_text("\n".join(["thread,speaker,text,act", *rows]))
    cli("train", tmp_path / "own.csv", "--base", base, "--out", tmp_path, "--search", "none")
    manifest = load_bundle(tmp_path).manifest
    assert (len(manifest.acts), manifest.uses_speakers) == (6, False)
    assert "COMPLAINT (COMPLAINT)" in cli("explain", "This is an outrage!", "--email-model", tmp_path).stdout


@pytest.mark.parametrize(
    ("corpus", "flags", "words"),
    [
        (email_corpus(1, seed=3), [], "one thread"),
        (email_corpus(), ["--order", "NOPE"], "no act NOPE"),
        (email_corpus(), ["--slots", "5"], "--slots is not an option of the svm learner"),
        (email_corpus(), ["--learner", "memory", "--slots", "5"], "--slots is not an option of --bigrams set"),
        (email_corpus(), ["--learner", "forest"], "It has svm and memory"),
        (email_corpus(), ["--learner", "memory", "--bigrams", "none", "--no-history"], "nothing to compare"),
    ],
)
def test_training_that_cannot_work_says_why(cli, tmp_path, corpus, flags, words):
    assert words in cli("train", write_corpus(corpus, tmp_path / "c.jsonl"), "--out", tmp_path, *flags).stderr


def test_evaluating_a_model_on_other_acts_says_so(cli, tmp_path):
    corpus = write_corpus(dialog_corpus(2), tmp_path / "c.jsonl")
    assert "knows none" in cli("evaluate", corpus, "--model", "email").stderr


def test_the_report_renders_in_a_browser_and_text_stays_text(cli, tmp_path):
    trick = "Please <script>document.title='run'</script> sign <img src=x> now."
    units = [{"text": trick, "act": r"<b>$\x$"}]
    corpus = write_corpus(
        [*email_corpus(5), LabelledThread(thread_id='"><i>', messages=[{"units": units}])], tmp_path / "c.jsonl"
    )
    assert "Accuracy" in cli("evaluate", corpus, "--report", tmp_path / "report.html").stdout
    # A page around the report reads what the browser made of it.
    (tmp_path / "probe.html").write_text(
        '<iframe src="report.html" onload="const d = this.contentDocument; document.body.textContent = JSON.stringify('
        "[d.title, [...d.images].map(i => i.naturalWidth), d.querySelectorAll('script, b, i').length,"
        "d.body.innerText])"
        '"></iframe>'
    )
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    options = ["--headless", "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'browser'}", *quiet]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [program("chromium"), *options, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    title, image_widths, injected, text = json.loads(re.search(r"<body>(.*)</body>", page)[1])
    assert title.startswith("email@")
    assert len(image_widths) == 2
    assert min(image_widths) > 100
    assert injected == 0
    assert "sign &lt;img src=x&gt; now." in text


def test_reproduce_prints_the_cascade_papers_tables(cli, tmp_path):
    corpus = write_corpus(email_corpus(90, noise=0.05), tmp_path / "c.jsonl")
    tables = cli("reproduce", corpus, "--search", "none", "--samples", "1").stdout
    assert re.search(r"\| DAC-CMP \| 9\d\.\d \[\d+\.\d, \d+\.\d\] \| .* \| 92\.2 \|", tables)
    assert all(title in tables for title in ("Each act", "Overt displays", "heaviest features", "paper's size"))


def test_reproduce_prints_the_memory_papers_tables(cli, tmp_path):
    for number, thread in enumerate(dialog_corpus(12)):
        lines = (f"{m.units[0].act} {m.speaker}.{n} utt1: {m.units[0].text} /\n" for n, m in enumerate(thread.messages))
        (tmp_path / f"sw_0_{number}.utt").write_text("".join(lines))
    (tmp_path / "splits.json").write_text(json.dumps({"train": [*map(str, range(10))], "test": ["10", "11"]}))
    tables = cli("reproduce", tmp_path, "--samples", "2", "--out", tmp_path).stdout
    accuracy = {row[0]: float(row[1]) for row in re.findall(r"\| (k=1|bigrams only) \| ([\d.]+)", tables)}
    assert accuracy["k=1"] > accuracy["bigrams only"]
    assert "2 samples" in tables
    assert b"<svg" in (tmp_path / "collisions.svg").read_bytes()
