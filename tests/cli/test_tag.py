import json
import subprocess

import pytest

from tests.support.rig import DFUTAG, offline
from tests.support.samples import as_jsonl, mail, traffic

MESSAGES = [
    mail("Please sign it, Zoë.\n", Message_ID="<a@x>"),
    mail("I will.\n", Message_ID="<b@x>", References="<a@x>"),
]


def units(result):
    assert (result.returncode, result.stderr) == (0, "")
    return [json.loads(line) for line in result.stdout.encode().splitlines()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", ["lines", "blank-lines", "array"])
def test_events_as_people_save_them(cli, tmp_path, encoding, layout):
    events = [*traffic(20), {"type": "turn", "thread_id": "线", "text": "Привет\u2028мир."}]
    lines = [json.dumps(event, ensure_ascii=False) for event in events]
    text = {
        "lines": "\n".join(lines),
        "blank-lines": "\n \n".join(["", *lines, ""]),
        "array": json.dumps(events, indent=1),
    }
    (tmp_path / "events.txt").write_text(text[layout], encoding=encoding, newline="\r\n")
    assert units(cli("tag", tmp_path / "events.txt")) == offline(events)


@pytest.mark.parametrize("form", ["eml", "mbox", "utf-16 mbox", "CR mbox", "maildir", "folder"])
def test_mail_in_every_container(cli, tmp_path, form):
    names = {"maildir": ["cur/9.host:2,S", "new/10.host"]}.get(form, ["1.eml", "2.EML"])
    for name, raw in zip([*names, "tmp/half-written"], [*MESSAGES, b"junk"], strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + raw.replace(b"\n", b"\r\n"))
    (tmp_path / "Inbox").write_bytes(b"".join(b"From a@x Mon Jan 11 09:02:00 2027\n%b\n" % raw for raw in MESSAGES))
    if form == "utf-16 mbox":
        form = "mbox"
        (tmp_path / "Inbox").write_text((tmp_path / "Inbox").read_text("utf-8"), "utf-16")
    if form == "CR mbox":
        form = "mbox"
        (tmp_path / "Inbox").write_bytes(b"\r".join((tmp_path / "Inbox").read_bytes().splitlines()))
    paths = {"eml": [tmp_path / name for name in names], "mbox": [tmp_path / "Inbox"]}.get(form, [tmp_path])
    assert units(cli("tag", *paths)) == offline(MESSAGES)


def test_a_bad_line_is_named_and_the_others_are_tagged(cli, tmp_path):
    events = traffic(4)
    too_long = {"type": "turn", "thread_id": "a", "text": "Go. " * 10_001}
    (tmp_path / "e.jsonl").write_text(as_jsonl(events[:2]) + "{oops\n" + as_jsonl([too_long, *events[2:]]))
    result = cli("tag", tmp_path / "e.jsonl")
    assert result.returncode == 1
    assert [json.loads(line) for line in result.stdout.splitlines()] == offline(events)
    assert "e.jsonl, line 3: not UTF-8 JSON" in result.stderr
    assert "e.jsonl, line 4: the message has 10,001 units; the limit is 10,000" in result.stderr


def test_a_live_pipe_is_answered_line_by_line():
    with subprocess.Popen([*DFUTAG, "tag", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for index in range(2):
            print('{"type": "turn", "thread_id": "a", "text": "Hello."}', file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["message_index"] == index
    assert process.returncode == 0


@pytest.mark.parametrize("command", [["tag", "--format", "text"], ["tag", "--show-zones"], ["explain"]])
def test_text_cannot_command_the_terminal(cli, tmp_path, command):
    trick = "[red]x[/red] \x1b]0;title\x07 \x9b2J \u202e :smile:"
    event = {"type": "email", "thread_id": trick, "sender": trick, "subject": trick, "text": trick}
    (tmp_path / "e.jsonl").write_text(as_jsonl([event]))
    shown = cli(*command, tmp_path / "e.jsonl").stdout
    assert "[red]x[/red]" in shown
    assert ":smile:" in shown
    assert not {*"\x1b\x07\x9b\u202e"} & {*shown}


@pytest.mark.parametrize(
    "arguments",
    [
        ["tag", "{}/a.jsonl"],
        ["tag", "{}/empty"],
        ["tag", "{}/missing"],
        ["tag", "{}/a.jsonl", "--config", "{}/a.jsonl"],
        ["tag", "{}/a.jsonl", "--turn-model", "{}"],
        ["train", "{}/a.jsonl", "--out", "{}"],
        ["tail", "{}"],
    ],
)
def test_a_files_name_cannot_command_the_terminal(cli, tmp_path, arguments):
    folder = tmp_path / "odd\x1b]0;title\x07\x9b2J\u202e"
    (folder / "empty").mkdir(parents=True)
    (folder / "a.jsonl").write_text("{oops\n")
    result = cli(*(argument.format(folder) for argument in arguments))
    assert "odd" in result.stderr
    assert not {*"\x1b\x07\x9b\u202e"} & {*result.stdout + result.stderr}


def test_show_zones_says_what_was_left_out_and_why(cli, tmp_path):
    (tmp_path / "m.eml").write_bytes(mail("Done.\n\n> Please sign.\n"))
    assert "quoted: starts with a quote mark\n  > Please sign." in cli("tag", "--show-zones", tmp_path / "m.eml").stdout


def test_help_names_the_licence_and_imports_nothing_heavy():
    script = "import sys; from dfutag.cli import dfutag; dfutag(['--help'], standalone_mode=False); print(*sys.modules)"
    shown = subprocess.check_output([DFUTAG[0], "-c", script], text=True).split()
    assert "non-commercial" in shown
    assert not {"numpy", "pydantic", "spacy", "kafka", "rich"} & {*shown}
