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
    "ursprungligt meddelande,alkuperäinen viesti,wiadomość oryginalna,исходное сообщение,原始邮件,邮件原件,元のメッセージ,"
    "(?:please )?(?:reply|type your reply|write) above this line"
)
_FORWARDED = _any_of(
    "forwarded (?:message|by|mail),weitergeleitete nachricht,message transféré,mensaje reenviado,"
    "mensagem encaminhada,messaggio inoltrato,doorgestuurd bericht,пересылаемое сообщение,转发的?邮件"
)
SEPARATOR = re.compile(
    rf"[-_=*#—]{{2,}}+[ -]{{0,2}}(?:{_ORIGINAL}|(?P<forwarded>{_FORWARDED}))"
    rf"|(?P<begun>begin forwarded message|anfang der weitergeleiteten nachricht|début du message (?:transféré|réexpédié)"
    r"|inicio del mensaje reenviado) ?:",
    re.IGNORECASE,
)
END_OF_HISTORY = re.compile(r"-{2,}+ ?end (?:of )?(?:forwarded|original) message", re.IGNORECASE)

_WROTE_LAST = _any_of(
    r"wrote,writes,said,a écrit,escribió,escreveu,ha scritto,ha escrit,kirjoitti,írta,napisał(?:\(a\)|a)?,pisze,"
    r"napsal(?:\(a\))?,написал(?:\(а\)|а)?,пишет,пише,yazdı,έγραψε,a scris,menulis,写道,寫道,작성,書きました,geschreven"
)
WROTE = re.compile(
    rf"{_WROTE_LAST}(?: (?:in message|in article|on|at) [^:]{{0,60}}(?::\d\d[^:]{{0,12}}){{0,2}})?\s?(?:[:：]|-{{2,}}|\.\.\.)?$"
    r"|\b(?:schrieb|schreef|skrev|Quoting|Zitat von|Citando)\b.{0,200}:$",
    re.IGNORECASE,
)
OPENER = re.compile(
    r"(?:-{2,}+ ?)?(?:(?:On|At|Le|Am|El|Il|Op|Em|Den|På|Dne|Dnia|W dniu|In data|In a message dated|Στις|В|在)\s"
    r"[^\d]{0,32}\d|(?:\w{2,9}\.?,? ){0,2}\d{1,4}(?:[-./:年]\s?\d|\.? \w{3,10}\.?,? \d{4}|\. \w))"
)

ADDRESS = re.compile(r"[\w.'\"]@[\w-]")
TIME = re.compile(r"\d\u200e?[:h]\u200e?\d\d|\d\.\d\d\b(?![./])")
DATE = re.compile(r"\b(?:19|20)\d\d(?!\d)|\d[-./]\d\d?[-./]\d\d")
