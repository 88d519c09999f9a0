"""What mail clients write around quoted history, in the languages that they commonly write it in."""

import re


def _any_of(words: str) -> str:
    return "(?:" + "|".join(word.strip() for word in words.split(",")) + ")"


_FIELDS = {
    "from": "from,von,de,da,van,fra,från,od,от,від,lähettäjä,feladó,kimden,发件人,寄件者,差出人,보낸 사람,από",
    "date": "sent,date,gesendet,datum,envoyé,envoyé le,message du,enviado,enviado el,enviada em,enviada,fecha,data,"
    "inviato,verzonden,sendt,dato,skickat,wysłano,odesláno,отправлено,дата,lähetetty,tarih,发送时间,日期,时间,"
    "送信日時,보낸 날짜",
    "to": "to,an,à,a,para,pour,aan,til,till,do,komu,кому,vastaanottaja,kime,收件人,收件者,宛先,받는 사람",
    "cc": "cc,bcc,copie à,kopie,kopia,kopi,копия,抄送,reply-to,importance,attachments,sent by",
    "subject": "subject,betreff,objet,sujet,asunto,assunto,oggetto,onderwerp,emne,ämne,temat,předmět,тема,aihe,konu,"
    "主题,主旨,件名,제목",
}
FIELD = re.compile(
    r"[*\u200e]{0,2}(?:" + "|".join(f"(?P<{field}>{_any_of(names)})" for field, names in _FIELDS.items()) + r")"
    r"\*{0,2}\s{0,8}[:：]",
    re.IGNORECASE,
)

_ORIGINAL = _any_of(
    "original message,original appointment,original e-?mail,reply message,reply separator,ursprüngliche nachricht,"
    "original-?nachricht,message d['’]origine,mail original,mensaje original,mensagem original,messaggio originale,"
    "oorspronkelijk bericht,origineel bericht,oprindelig (?:besked|meddelelse),opprinnelig melding,"
    "ursprungligt meddelande,alkuperäinen viesti,wiadomość oryginalna,исходное сообщение,"
    "原始邮件,邮件原件,元のメッセージ,"
    "(?:please )?(?:reply|type your reply|write) above this line"
)
_FORWARDED = _any_of(
    "forwarded (?:message|by|mail),weitergeleitete nachricht,message transféré,mensaje reenviado,"
    "mensagem encaminhada,messaggio inoltrato,doorgestuurd bericht,пересылаемое сообщение,转发的?邮件"
)
SEPARATOR = re.compile(
    rf"[-_=*#—]{{2,}}+[ -]{{0,2}}(?:{_ORIGINAL}|(?P<forwarded>{_FORWARDED}))"
    rf"|(?P<begun>begin forwarded message|anfang der weitergeleiteten nachricht|début du message "
    r"(?:transféré|réexpédié)|inicio del mensaje reenviado) ?:",
    re.IGNORECASE,
)
END_OF_HISTORY = re.compile(r"-{2,}+ ?end (?:of )?(?:forwarded|original) message", re.IGNORECASE)

_WROTE = (
    "wrote,writes,said,a écrit,escribió,escreveu,ha scritto,ha escrit,kirjoitti,írta,napisał,napisał(a),napisała,"
    "pisze,napsal,napsal(a),написал,написал(а),написала,пишет,пише,yazdı,έγραψε,a scris,menulis,"
    "写道,寫道,작성,書きました,geschreven"
)
_WROTE_LAST = tuple(_WROTE.split(","))
_WROTE_EARLIER = (
    " schrieb",
    " schreef",
    " skrev",
    " wrote in ",
    " wrote on ",
    " wrote at ",
    " quoting ",
    " zitat von ",
)
ATTRIBUTION_ENDS = (":", "：", "--", "wrote", "writes", "wrote...")


def says_wrote(text: str) -> bool:
    lowered = f" {text.lower()}"
    return lowered.endswith(ATTRIBUTION_ENDS) and (
        lowered.rstrip(" \xa0:：-.").endswith(_WROTE_LAST) or any(map(lowered.__contains__, _WROTE_EARLIER))
    )


OPENER = re.compile(
    r"(?:-{2,}+ ?)?(?:(?:On|At|Le|Am|El|Il|Op|Em|Den|På|Dne|Dnia|W dniu|In data|In a message dated|Στις|В|在)\s"
    r"[^\d]{0,32}\d|(?:\w{2,9}\.?,? ){0,2}\d{1,4}(?:[-./:年]\s?\d|\.? \w{3,10}\.?,? \d{4}|\. \w))"
)

ADDRESS = re.compile(r"[\w.'\"]@[\w-]")
TIME = re.compile(r"\d\u200e?[:h]\u200e?\d\d|\d\.\d\d\b(?![./])")
DATE = re.compile(r"\b(?:19|20)\d\d(?!\d)|\d[-./]\d\d?[-./]\d\d")

ASKS = re.compile(r"\b(?:please|pls|(?:can|could|would|will) you|let me know|I need|we need)\b", re.IGNORECASE)
"""The sender's own voice, which overrules any rule that rests on weak signs."""
