"""Marks what software added: legal disclaimers, list and device footers, and attachment stubs."""

import re

from dfutag.mail.lines import Lines, Mark, ZoneKind

_DISCLAIMER = Mark(ZoneKind.DISCLAIMER, "legal wording about the message itself")
_DEVICE = Mark(ZoneKind.FOOTER, "names the device or app")
_SERVICE = Mark(ZoneKind.FOOTER, "added by a mailing list or mail service")
_STUB = Mark(ZoneKind.FOOTER, "stands in for an attachment")

_MESSAGE = r"(?:e-?mail|message|communication|transmission|transmittal|correspondence)"
_LEGAL_HINTS = ("confiden", "privileg", "intended", "in error", "virus", "liab", "monitor")
_LEGAL_OPENING = re.compile(
    rf"(?:this|the information\b.{{0,40}}\bthis|contents? of this) (?:\w+ ){{0,2}}{_MESSAGE}|^\W*(?:confidential|"
    r"disclaimer|(?:important |legal )?notice|privileged|if you (?:are not|have received|received))"
)
_LEGAL_PHRASES = re.compile(
    r"(confidential|proprietary)|(privileged)|(intended (?:only |solely )?(?:for the|recipient|addressee))"
    r"|(in error|by mistake)|(prohibited|unlawful|unauthori[sz]ed)|(disclos|disseminat)|(notify|contact the sender)"
    r"|(any attachments|files transmitted)|(liability|liable)|(viruses)|(monitored|regulatory)|(delete|destroy)"
)
_EVERYDAY_PHRASES = {1, 5, 6, 7, 12}  # by their groups above
_DEVICE_LINE = re.compile(
    r"(?:(?:Sent|Envoyé|Gesendet|Enviado|Inviato|Verzonden|Verstuurd|Skickat|Sendt|Отправлено) "
    r"(?:from|with|via|using|on|de|depuis|à partir de|von|mit|desde|do|da|dal|vanaf|från|fra|с|из) "
    r"(?:(?:my|the|a|an|mon|meinem|mi|meu|mio|mijn|min) )?(?:(?:[\w&®™-]+ ){0,2}(?:i[Pp]hone|iPad|[Pp]hone|[Mm]obile|"
    r"device|smartphone|tablet|Android|Black[Bb]erry|Galaxy|Samsung|Outlook|\w*Mail|\w+App)\b(?:(?!\. )[^,?]){0,50}"
    r"|(?<=my )[A-Z]\w*(?: [A-Z\d]\w*){0,3}\.?|[A-Z]\w+ ?[<(]http\S+)(?:[.,] (?:[Pp]lease )?"
    r"(?:[Ee]xcuse|[Ff]orgive).*)?"
    r"|Get Outlook for .{0,60}|Von meinem .{0,40} gesendet\.?|发自我的.{0,20})$"
)
_SERVICE_LINE = re.compile(
    r"(?:to unsubscribe(?:,| from| send| e-?mail| click| visit|:)|unsubscribe(?::| \|)|for additional commands,"
    r"|you(?: are|'re)? receiv(?:ed|ing) this (?:\w+ )?because you(?: are|'re| have)? (?:subscribed|signed up|were)"
    r"|to (?:view this discussion|post to this group|stop receiving)|[\w.-]+ mailing list(?: --.*)?$"
    r"|https?://\S+/(?:mailman/)?listinfo/\S+$|view this message in context:|sent from(?::| the .* mailing list)"
    r"|this (?:e-?mail|message) (?:has been|was) (?:checked|scanned) (?:for|by)|do you yahoo!\?"
    r"|this message was sent by atlassian|reply to this email directly|please consider the environment"
    r"|get your (?:free|private)\b.{0,60}https?://|your use of yahoo! groups)"
)
_AUTOMATED = re.compile(r"This is an automat(?:ed|ically generated) (?:message|e-?mail)")
_STUB_LINE = re.compile(
    r"(?:(?:<<[^<>]{1,200}>>|\(See attached file: [^)]{1,200}\)|\[(?:cid|image):[^\]]{1,200}\]|\[IMAGE\])\s*)+$"
    r"|- [^\s/][^/:]{0,80}\.(?i:docx?|xlsx?|pdf|pptx?|vcf|jpe?g|gif|zip|rtf|wpd|htm)$"
)
_LINK = re.compile(r"@|https?:|www\.|[Cc]lick")
_RULE = re.compile(r"[-_=*~]{2,}$")


def mark_boilerplate(lines: Lines) -> None:
    after_disclaimer = False
    for start, end in list(lines.paragraphs()):
        after_disclaimer = _mark_disclaimer(lines, start, end, after_disclaimer)
        for number in range(start, end):
            text = lines.texts[number]
            if lines.marks[number]:
                continue
            if _DEVICE_LINE.match(text):
                lines.marks[number] = _DEVICE
            elif _STUB_LINE.match(text) and not (text[0] == "-" and _ends_with_colon(lines, start - 1, start)):
                lines.marks[number] = _STUB
            elif _AUTOMATED.match(text) and number and _RULE.match(lines.texts[number - 1]):
                lines.mark(number, len(lines) if len(lines) - number < 15 else end, _SERVICE)
            elif _SERVICE_LINE.match(text.lower()) and _stands_apart(lines, start, number):
                lines.mark(number, min(end, number + 8), _SERVICE)


def _ends_with_colon(lines: Lines, *numbers: int) -> bool:
    return any(lines.texts[number].endswith(":") for number in numbers if number >= 0)


def _stands_apart(lines: Lines, start: int, number: int) -> bool:
    """A footer opens its paragraph or follows a rule; the same words further down are the sender's."""
    if number and _RULE.match(lines.texts[number - 1]):
        return True
    nearby = " ".join(lines.texts[number : number + 3])
    is_instruction = nearby.lower().startswith("to ") and not _LINK.search(nearby)
    return (number == start or lines.marks[number - 1] is not None) and not is_instruction


def _mark_disclaimer(lines: Lines, start: int, end: int, after_disclaimer: bool) -> bool:
    paragraph = "\n".join(lines.raw[start:end]).lower()
    if not any(map(paragraph.__contains__, _LEGAL_HINTS)):
        return False
    lowered = [line.strip() for line in paragraph.split("\n")]
    first = 0 if after_disclaimer else next((n for n, line in enumerate(lowered) if _opens_legally(line)), None)
    if first is None:
        return False
    phrases = {phrase.lastindex for phrase in _LEGAL_PHRASES.finditer(" ".join(lowered[first:]))}
    # Anyone may call a message confidential and ask for it to be deleted; only lawyers go on from there.
    if not phrases or (not after_disclaimer and (len(phrases) < 3 or phrases <= _EVERYDAY_PHRASES)):
        return False
    lines.mark(start + first, end, _DISCLAIMER)
    return True


def _opens_legally(line: str) -> bool:
    """Only at the start of a line, so that a sentence before it on the same line is never lost."""
    opening = _LEGAL_OPENING.search(line, 0, 120)
    return opening is not None and not re.search(r"\w[.?!] ", line[: opening.start()])
