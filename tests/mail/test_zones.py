import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfutag import Email, read_event, zones_of
from dfutag.mail.zones import cut_email

NEW, OLD = "Please sign the form.", "Please send the old draft."
OUTLOOK = "From: Ana Example\nSent: Monday, 11 January 2027 09:02\nTo: Bo Example\nSubject: Budget"
DISCLAIMER = (
    "This email and any attachments are confidential and may be privileged. If you are not\n"
    "the intended recipient, please notify the sender and delete it."
)


def units(text=None, **fields):
    return cut_email(Email(text=text, **fields))[0]


@pytest.mark.parametrize(
    "attribution",
    [
        "On Mon, 11 Jan 2027 at 09:02, Ana <ana@example.com> wrote:",
        "On Mon, Jan 11, 2027 at 9:02 AM Ana Example <\nana@example.com> wrote:",
        "On Jan 11, 2027,\nat 09:02,\nAna <ana@example.com>\nwrote:",
        "2027-01-11 9:02 GMT+01:00 Ana <ana@example.com>:",
        "Am 11.01.2027 um 09:02 schrieb Ana:",
        "Le lun. 11 janv. 2027 à 09:02, Ana <ana@example.com> a écrit :",
        "El lun, 11 ene 2027 a las 9:02, Ana (<ana@example.com>) escribió:",
        "Op 11 jan. 2027 om 09:02 schreef Ana <ana@example.com>:",
        "пн, 11 янв. 2027 г. в 09:02, Ana <ana@example.com>:",
        "在 2027年1月11日 09:02，Ana <ana@example.com> 写道：",
        "---- On Mon, 11 Jan 2027 09:02:00 +0100 ana@example.com wrote ----",
    ],
)
@pytest.mark.parametrize("prefix", ["> ", ""], ids=["marked", "unmarked"])
def test_top_posts(attribution, prefix):
    assert units(f"{NEW}\n\n{attribution}\n\n{prefix}{OLD}\n") == [NEW]


@pytest.mark.parametrize(
    "heading",
    [
        OUTLOOK,
        f"-----Original Message-----\n{OUTLOOK}",
        f"________________________________\n{OUTLOOK}",
        "*From:* Ana <ana@example.com>\n*Sent:* 11 January 2027\n*Subject:* Budget",
        "Von: Ana\nGesendet: Montag, 11. Januar 2027 09:02\nAn: Bo",
        "De : Ana <ana@example.com>\nEnvoyé le : lundi 11 janvier\nÀ : Bo\nObjet : Budget",
        "Date: Mon, 11 Jan 2027 09:02:00 +0000\nSubject: Budget\nFrom: ana@example.com\nTo: bo@example.com",
        "Ana Example\n01/11/2027 09:02 AM\nTo: Bo Example/HQ@Example, Cy\nExample/HQ@Example\ncc:\nSubject: Budget",
        '"Ana" <ana@example.com> on 01/11/2027\n09:02:00 AM\nTo: Bo\ncc:\n\nSubject: Budget',
        "---------- Forwarded message ---------\nFrom: Ana <ana@example.com>",
        "------------ Forwarded by Bo Example/HQ on 01/11/2027\n09:02 AM ------------",
        "Begin forwarded message:",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_history_under_a_heading(heading, newline):
    assert units(f"{NEW}\n\n{heading}\n\n{OLD}\n".replace("\n", newline)) == [NEW]


@pytest.mark.parametrize(
    "text",
    [
        f"Ana wrote:\n> {OLD}\n\n{NEW}",
        f"Ana wrote:\n| {OLD}\n\n{NEW}",
        f"> {OLD}\n{NEW}\n> {OLD}",
        f"-----Original Message-----\n{OUTLOOK}\n\n> {OLD}\n\n{NEW}",
        f"> {'A quoted line so long that the next client had to wrap it once more, and'}\nagain\n> {OLD}\n\n{NEW}",
        f"----- Forwarded message from Ana -----\n{OLD}\n----- End forwarded message -----\n{NEW}",
        f"{NEW}\n-- \nBo Example\nWhy is the sky blue?",
        f"{NEW}\n\nBo Example\nSenior Engineer, Example Ltd\n+44 20 7946 0000\nhttps://example.com",
        f"{NEW}\n\nSent from my iPhone",
        f"{NEW}\n\nGet Outlook for Android<https://example.com/app>",
        f"{NEW}\n{DISCLAIMER}",
        f"{NEW}\n\n----------\nTo unsubscribe, e-mail: list-off@example.com\nFor additional commands, e-mail: x@y",
        f"{NEW}\n\n__________\ndev mailing list\ndev@example.com\nhttps://example.com/mailman/listinfo/dev",
        f"{NEW}\n\n----------\nThis is an automated message from the tracker.\nTo respond, please log on.",
        f"{NEW}\n\n << File: plan.xls >>",
        f"```\nsend the file now\n```\n{NEW}",
        f"java.io.IOException: gone\n\tat a.b.C.d(C.java:1)\n\tat a.b.C.e(C.java:2)\n{NEW}",
        f"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-Please stop.\n+Please go.\n\n{NEW}",
    ],
)
def test_only_the_senders_request_is_left(text):
    assert units(text) == [NEW]


@pytest.mark.parametrize(
    "above",
    [
        "Three things:\n-- check the totals\n-- print it",
        "Thanks,\n\nOne more thing.",
        "The trip:\nFrom: London\nTo: Paris\nDate: 3 May 2027 10:00",
        "To: All staff\nFrom: Facilities\nDate: 3 May\nSubject: Parking",
        "From: the look of it, we are done.\nTo: be fair, it was easy.",
        "On Monday the auditor wrote:\n\nall is well.",
        "Part one.\n\n--\n\nThis is part two, and it is not a signature.",
        "Part one.\n\n__________",
        "Best regards,\nBo\n-- \nBo Example\n+44 20 7946 0000\n\nP.S.",
        "Done.\n-- \nBo Example\n",
        "Sent from my desk, where the printer is broken.",
        "This email is confidential, so do not pass it on.",
        "You can write to the dev mailing list\nif it fails.",
        ">50 people came.",
        "On Mon, 11 Jan 2027 at 09:02, Ana <ana@example.com> wrote:\nan unmarked quote\n",
        f"See my answers inline.\n\n{OUTLOOK}\n\n{OLD}\n[Bo] No.",
    ],
)
def test_what_only_looks_like_the_end_of_a_message_loses_nothing(above):
    assert NEW in units(f"{above}{' ' if above.endswith('No.') else chr(10)}{NEW}\n")[-1]


@pytest.mark.parametrize(
    ("text", "request_"),
    [
        ("Done.\n\nBest,\nAna\n\n{}\nhttps://example.com/4", "Book the room for Monday"),
        ("Regards,\nBo Example\nEngineer\n{}", "Also send the invoice to accounts@example.com"),
        ("ok\n--\n{}\n", "send the contract to legal today"),
        ("This message is confidential. {}", "Delete the draft and notify the sender, as disclosure is prohibited."),
        ("{}", "To unsubscribe from the paper edition, call the office before Friday."),
        ("Sent from my iPhone so keep it short. {}", "Approve the order."),
        ("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n\n- {}", "Review it by Friday"),
        ("{}\n> old", "Please forward this to bo@example.com:"),
        ("Hi\n{}\n- the contract", "Meet on 5 Jan 2027 at 10:00 with ana@example.com and bring:"),
        ("Hi,\n\nFrom: a@example.com\nTo: b@example.com\nSubject: x\n\nis how it should look. {}", "Fix it."),
        ("> " + "a long quoted line " * 4 + "\n{}\n> more", "please resend the file"),
    ],
)
def test_a_request_in_an_unlikely_place_is_kept(text, request_):
    assert any(request_ in unit for unit in units(text.format(request_)))


def test_closings_and_names_are_authored_and_so_is_an_address_that_is_passed_on():
    assert units(f"{NEW}\n\nKind regards,\nBo Example\nDirector\n+44 20 7946 0000")[1:] == [
        "Kind regards,",
        "Bo Example",
    ]
    assert units("Please send it to:\n\nCy Example\nExample Ltd\n+44 20 7946 0000")[-1] == "+44 20 7946 0000"


def test_each_zone_has_its_kind():
    body = f"{NEW}\n\n```\nx\n```\n\nAna wrote:\n> {OLD}\n\n-- \nBo\n\nSent from my iPad\n\n{DISCLAIMER}\n"
    body += f"\nBegin forwarded message:\n{OLD}"
    kinds = "authored non-prose attribution quoted signature footer disclaimer attribution forwarded"
    assert [zone.kind for zone in zones_of(body)] == kinds.split()


@pytest.mark.parametrize(
    "quote",
    [
        f'<div class="gmail_quote"><div>On Mon, 11 Jan 2027, Ana &lt;a@example.com&gt; wrote:<br></div>'
        f'<blockquote class="gmail_quote" style="border-left:1px solid">{OLD}</blockquote></div>',
        f'<div><blockquote type="cite"><div>On 11 Jan 2027, at 09:02, Ana wrote:</div><div>{OLD}</div></blockquote>',
        f'<div class="moz-cite-prefix">On 11/01/2027 09:02, Ana wrote:<br></div><blockquote type="cite">{OLD}',
        f'<hr><div id="divRplyFwdMsg">{OUTLOOK.replace(chr(10), "<br>")}</div><p>{OLD}</p>',
        f'<div class="yahoo_quoted"><div>Ana wrote:</div><div>{OLD}</div></div>',
    ],
    ids=["gmail", "apple", "thunderbird", "outlook", "yahoo"],
)
def test_html_quoting(quote):
    assert units(html=f"<head><style>p {{}}</style></head><p>Please <b>sign</b>\n the&nbsp;form.</p>{quote}") == [NEW]


def test_html_indents_and_lists_are_authored_and_hidden_text_is_not():
    html = f'<div style="display: none">{OLD}</div><blockquote style="margin:0 0 0 40px;border:none">{NEW}</blockquote>'
    assert units(html=html + "<ul><li><p>one</p></li><li>two</li></ul>") == [NEW, "one", "two"]


LINES = [NEW, "", "> q", "-- ", "Ana wrote:", "```", "Bo Example", "+44 20 7946 0000", *OUTLOOK.split("\n"), "@@ -1"]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=20), max_size=25).map("\n".join))
def test_zones_cover_the_body_from_end_to_end(body):
    assert "".join(body[zone.start : zone.end] for zone in zones_of(body)) == (body if body.strip() else "")


def test_real_clients_replies(data):
    folder = data / "replies" / "talon"
    for path in (folder / "standard_replies").glob("*.eml"):
        assert cut_email(read_event(path.read_bytes()))[0] == ["Hello"], path.name
    for path in (folder / "html_replies").glob("*.html"):
        assert units(html=path.read_text()) == ["Hi.", "I am fine.", "Thanks,", "Alex"], path.name
