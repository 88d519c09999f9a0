import base64
import io
import random
from email.message import EmailMessage

import pytest

from dfutag import Email, Rejected, body_of
from dfutag.intake.mailboxes import split_mbox
from dfutag.intake.raw_mail import parse_message
from dfutag.mail.threads import thread_of
from dfutag.schemas.limits import MAX_BODY_CHARS, MAX_RECORD_BYTES
from tests.support.samples import mail


def with_body(content_type, body, more=""):
    return f"From: a@x\nContent-Type: {content_type}\n{more}\n".encode() + body


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ("; charset=ISO-8859-1", "cp1252", "Café “now”"),
        ('; charset="iso-8859-8-i"', "iso-8859-8", "שלום"),
        ("; charset=ks_c_5601-1987", "cp949", "안녕"),
        ("; charset=gb2312", "gbk", "請簽字"),
        ("; charset=iso-2022-jp", "iso-2022-jp", "こんにちは"),
        ("; charset=koi8-r", "koi8-r", "Привет"),
        ("; charset=x-unheard-of", "ascii", "Please sign."),
        ("", "utf-8", "Привет, café"),
    ],
)
def test_charsets(declared, codec, text):
    encoded = base64.b64encode(text.encode(codec))
    assert (
        parse_message(with_body(f"text/plain{declared}", encoded, "Content-Transfer-Encoding: base64\n")).text == text
    )


def test_headers_are_decoded_whatever_their_case_and_oddities():
    raw = (
        b"\xef\xbb\xbf\r\nSUBJECT: =?utf-8?q?Caf=C3=A9?=\r\n  menu\r\nX-Folded: without\r\nan indent\r\n"
        b"from: =?utf-8?q?Example=2C_Ana?= <ana@example.com>\r\nmessage-id: <[odd]@[1.2.3.4]>\r\n"
        b"Date: not a date\r\nReferences: junk <a@x>,\r\n <b@\r\n x>\r\n\r\nHello.\r\n"
    )
    assert parse_message(raw) == Email(
        subject="Café menu",
        sender="ana@example.com",
        message_id="<[odd]@[1.2.3.4]>",
        references=["<a@x>", "<b@x>"],
        text="Hello.\n",
    )


def test_flowed_lines_are_rejoined_within_their_quote_depth():
    body = b"> old and \n> wrapped \nPlease si \ngn it.\n From here\n-- \nBo\n"
    text = parse_message(with_body("text/plain; format=flowed; delsp=yes", body)).text
    assert text == "> old andwrapped\nPlease sign it.\nFrom here\n-- \nBo\n"


def test_the_plain_alternative_is_read_unless_blank_and_attachments_never_are():
    def message(plain):
        made = EmailMessage()
        made.set_content(plain)
        made.add_alternative("<p>From <b>HTML</b>.</p>", subtype="html")
        made.add_attachment("Attached words.", filename="notes.txt")
        made.add_attachment(EmailMessage())
        return made.as_bytes().replace(b"Attached words.", b"\xff not even valid")

    assert [parse_message(message(plain)).text.strip() for plain in ("Plain.", " ")] == ["Plain.", "From HTML."]


def test_text_on_both_sides_of_an_inline_picture_is_kept():
    parts = b"--b\n\nBefore.\n--b\nContent-Type: image/png\n\nxx\n--b\nContent-Type: text/html\n\n<p>After.\n--b--\n"
    assert parse_message(with_body("multipart/mixed; boundary=b", parts)).text.split() == ["Before.", "After."]


@pytest.mark.parametrize(
    ("parameters", "boundary"),
    [
        ('BOUNDARY = "a; b"', "a; b"),
        ('boundary="<ab>"', "<ab>"),
        ("boundary=----=_Part_1.2 ;", "----=_Part_1.2"),
        ('charset=utf-8"; boundary="ab"', "ab"),
        ("boundary=ab; name*=a; name*0=b", "ab"),
        ("boundary*0=a; boundary*1=b", "ab"),
        ("boundary*=idna''a%20b", "a b"),
    ],
)
def test_a_boundary_is_found_however_it_is_declared(parameters, boundary):
    body = f"--{boundary}\n\nPlease sign.\n--{boundary}--\n".encode()
    assert parse_message(with_body(f"multipart/mixed; {parameters}", body)).text == "Please sign."


@pytest.mark.parametrize("seed", range(40))
def test_the_text_parts_of_any_tree_are_those_that_the_standard_library_finds(seed):
    rng = random.Random(seed)

    def part(depth):
        made = EmailMessage()
        if depth == 0 or (depth < 4 and rng.random() < 0.4):
            made.make_mixed()
            for _ in range(rng.randint(1, 3)):
                made.attach(part(depth + 1))
        else:
            text, how = f"Café {rng.random()}.\n--\n\nEnd.\n", rng.choice(["8bit", "base64", "quoted-printable"])
            made.set_content(text, cte=how, disposition=rng.choice([None, "inline", "attachment"]))
        return made

    message = part(0)
    texts = [one.get_content() for one in message.walk() if not one.is_multipart() and not one.is_attachment()]
    raw = message.as_bytes().replace(b"\n", rng.choice([b"\n", b"\r\n"]))
    assert parse_message(raw).text == "\n".join(texts)


def test_an_attachment_that_has_lost_its_blank_line_does_not_cost_the_text():
    body = b"--b\n\nPlease sign.\n--b\nContent-Type: application/pdf\n" + b"AAAAAAAA\n" * 100_000 + b"--b--\n"
    assert parse_message(with_body("multipart/mixed; boundary=b", body)).text == "Please sign."


def test_text_that_has_lost_its_blank_line_is_read_whole():
    assert parse_message(b"From: a@x\nPlease sign it.\n\nThanks.\n").text == "Please sign it.\n\nThanks.\n"


def test_inline_images_do_not_count_against_the_limit_on_html():
    html = b'<p>Please sign.</p><img src="data:image/png;base64,%b">' % (b"AAAAAAAAAAA&#43;" * 600_000)
    assert parse_message(with_body("text/html", html)).text.strip() == "Please sign."


def nested(depth):
    layers = (f"Content-Type: multipart/mixed; boundary=b{level}x\n\n--b{level}x\n" for level in range(depth))
    return ("From: a@x\n" + "".join(layers) + "\nDeep.").encode()


@pytest.mark.parametrize(
    ("make", "reason", "words"),
    [
        (lambda: b"just some words", "invalid_mail", "no From"),
        (lambda: with_body("multipart/mixed; boundary=b", b"Lost words."), "invalid_mail", "boundary"),
        (
            lambda: with_body("text/plain", b"!!!", "Content-Transfer-Encoding: base64\n"),
            "invalid_mail",
            "cannot be read",
        ),
        (lambda: b"To: a@x\n" * 70_000 + b"\nHello.", "over_limit", "headers"),
        (lambda: nested(300), "over_limit", "256"),
        (lambda: with_body("text/html", b"<div>" * 70_000), "over_limit", "1,000"),
        (lambda: with_body("text/plain", b"x" * (MAX_BODY_CHARS + 1)), "over_limit", "4,000,000"),
        (lambda: with_body("image/png", b"x" * MAX_RECORD_BYTES), "over_limit", "52,428,800"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(make, reason, words):
    with pytest.raises(Rejected, match=words) as refused:
        parse_message(make())
    assert refused.value.reason == reason


def test_nesting_under_the_limits_is_read():
    assert parse_message(nested(250)).text.strip() == "Deep."
    assert body_of(Email(html="<div>" * 900 + "Deep.")) == "Deep."


@pytest.mark.parametrize(
    ("fields", "thread"),
    [
        ({"thread_id": "given", "references": ["<root@x>"]}, "given"),
        ({"references": ["<root@x>", "<b@x>"], "in_reply_to": "<b@x>"}, "<root@x>"),
        ({"references": "<> root@x b@x"}, "<root@x>"),
        ({"in_reply_to": "Ana's message of Monday <b@x>", "message_id": "<c@x>"}, "<b@x>"),
        ({"in_reply_to": "", "message_id": "c@x"}, "<c@x>"),
    ],
)
def test_the_thread_rule(fields, thread):
    assert thread_of(Email(text="", **fields)) == thread


def test_mail_without_ids_is_a_thread_of_its_own():
    threads = [thread_of(parse_message(mail(body))) for body in ("One.", "One.", "Two.")]
    assert threads[0] == threads[1] != threads[2]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_an_mbox_splits_only_at_separators(newline):
    first = b"Subject: a\n\nFrom now on, sign it.\n>From here too.\n"
    mbox = b"From a@x Mon Jan 11 09:02:00 2027\n" + first + b"\nFrom - Mon Jan  4 10:00:00 2027\nSubject: b\n\nTwo.\n"
    messages = [raw.replace(newline, b"\n") for raw in split_mbox(io.BytesIO(mbox.replace(b"\n", newline)))]
    assert messages == [first.replace(b">", b""), b"Subject: b\n\nTwo.\n"]
