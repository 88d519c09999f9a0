"""Seeded, made-up traffic and corpora."""

import json
import random
from email.message import EmailMessage

from dfutag.schemas.corpus import LabelledThread

THINGS = ("the report", "the invoice", "our budget", "the contract", "that patch", "the slides", "my ticket")
WHEN = ("today", "by Friday", "next week", "tomorrow", "before the call", "in March")
VERBS = ("send", "sign", "review", "update", "print", "check")

EMAIL_SENTENCES = {
    "REQUEST_ACTION": ("Please {verb} {thing} {when}.", "Could you {verb} {thing}?", "You must {verb} {thing} now."),
    "REQUEST_INFORMATION": ("Where is {thing}?", "Who will {verb} {thing} {when}?"),
    "COMMIT": ("I will {verb} {thing} {when}.",),
    "CONVENTIONAL": ("Thanks for {thing}.", "Have a good weekend.", "Sorry for the delay."),
    "INFORM": ("We lost {thing}.", "They saw {thing} {when}.", "It looks like {thing} is fine.", "That was {thing}."),
}
# What "Yeah." and "Okay." mean turns on the act before, so lost history shows as a different label.
TURNS = (
    *("Yeah.", "Yeah.", "Okay.", "Right.", "Uh-huh.", "No.", "Oh, really?", "That's true."),
    *("Did you {verb} {thing}?", "What about {thing}?", "I think {thing} is too long.", "We {verb} {thing} {when}."),
    *("Yeah, I saw {thing}. Do you want it {when}?", "Well, and, uh,"),
)


def fill(template, rng):
    return template.format(verb=rng.choice(VERBS), thing=rng.choice(THINGS), when=rng.choice(WHEN))


def labelled_sentence(rng):
    act = rng.choices(list(EMAIL_SENTENCES), weights=(2, 2, 1, 3, 6))[0]
    text = fill(rng.choice(EMAIL_SENTENCES[act]), rng)
    return {"text": text, "act": act, "overt_power": "must" in text}


def email_corpus(threads=60, seed=0, noise=0.0):
    rng = random.Random(seed)

    def unit():
        return labelled_sentence(rng) | ({"act": rng.choice(list(EMAIL_SENTENCES))} if rng.random() < noise else {})

    def thread(number):
        messages = [{"units": [unit() for _ in range(rng.randint(1, 5))]} for _ in range(rng.randint(1, 3))]
        return LabelledThread(thread_id=f"t{number}", messages=messages)

    return [thread(number) for number in range(threads)]


def dialog_corpus(threads=40, seed=0):
    """A "Yeah." answers a question and acknowledges a statement, so only history can label it."""
    rng, corpus = random.Random(seed), []
    for number in range(threads):
        messages = []
        for _ in range(8):
            asks = rng.random() < 0.4
            opening = fill("Did you {verb} {thing}?" if asks else "We {verb} {thing} {when}.", rng)
            messages.append({"speaker": "A", "units": [{"text": opening, "act": "qy" if asks else "sd"}]})
            messages.append({"speaker": "B", "units": [{"text": "Yeah.", "act": "ny" if asks else "b"}]})
        corpus.append(LabelledThread(thread_id=f"d{number}", messages=messages))
    return corpus


def write_corpus(corpus, path):
    path.write_text("".join(thread.model_dump_json() + "\n" for thread in corpus))
    return path


def traffic(count, threads=40, seed=0, first=0):
    """Turns and emails, among them duplicates, replies, events with no id, silences and threads that end."""
    rng, events = random.Random(seed), []
    for number in range(first, first + count):
        thread = rng.randrange(threads)
        if events and rng.random() < 0.02:
            events.append(rng.choice(events[-5:]))
        elif thread % 8:
            event = {"type": "turn", "thread_id": f"call-{thread}", "speaker": rng.choice(("A", "B", "B", None))}
            event["text"] = "" if rng.random() < 0.02 else fill(rng.choice(TURNS), rng)
            event |= {"message_id": f"m{number}"} if rng.random() < 0.9 else {}
            events.append(event | ({"end_of_thread": True} if rng.random() < 0.01 else {}))
        else:
            text = " ".join(labelled_sentence(rng)["text"] for _ in range(rng.randint(1, 3)))
            ids = {
                "message_id": f"<{number}@example.com>",
                "in_reply_to": f"<{number - rng.randint(1, 99)}@example.com>",
            }
            events.append({"type": "email", "thread_id": f"mail-{thread}", "text": f"Hi,\n\n{text}\n", **ids})
    return events


def as_jsonl(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def mail(body, attachment=None, **headers):
    message = EmailMessage()
    for name, value in {"From": "ana@example.com", "Subject": "Budget", **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content(body)
    if attachment:
        message.add_attachment(attachment, maintype="application", subtype="octet-stream", filename="data.bin")
    return message.as_bytes()
