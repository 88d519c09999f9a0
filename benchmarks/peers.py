"""The pipelines that the worker is measured against, each a process of its own.

python -m benchmarks.peers NAME ADDRESS PREFIX MODELS

Both tagging peers validate events with dfutag's own schema, cut them with spaCy's sentencizer, skip duplicates, keep
per-thread history in a changelog, and publish the same fields in exactly-once transactions.
"""

import email
import gc
import hashlib
import sys
import tempfile
from collections import defaultdict
from email.utils import parseaddr
from itertools import chain

import joblib

from benchmarks.peer_models import EMPTY_HISTORY, history_features, make_nlp, text_features
from dfutag.schemas.events import EVENT, Email
from dfutag.tagging.acts import ACT_NAMES

BATCH = 5_000


def copy_with_kafka_python(address, prefix, _):
    """The floor: the client's public API and nothing else, tuned as the worker's is."""
    from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata

    shared = {"bootstrap_servers": address, "metrics_enabled": False}
    reading = {"enable_auto_commit": False, "isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    consumer = KafkaConsumer(f"{prefix}.events", group_id=prefix, fetch_max_bytes=8 * 2**20, **shared, **reading)
    producer = KafkaProducer(transactional_id=prefix, batch_size=2**19, linger_ms=100, retry_backoff_ms=2, **shared)
    producer.init_transactions()
    while True:
        if polled := consumer.poll(250, BATCH):
            producer.begin_transaction()
            for record in chain.from_iterable(polled.values()):
                producer.send(f"{prefix}.units", record.value, record.key, partition=record.partition)
            producer.flush()
            offsets = {at: OffsetAndMetadata(records[-1].offset + 1, "", -1) for at, records in polled.items()}
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


def confluent_loop(address, prefix, topic, handle):
    from confluent_kafka import Consumer, Producer

    shared = {"bootstrap.servers": address, "log_level": 0}
    reading = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer(shared | reading | {"group.id": prefix})
    writing = {"linger.ms": 100, "batch.size": 2**19, "retry.backoff.ms": 2, "queue.buffering.max.messages": 0}
    producer = Producer(shared | writing | {"transactional.id": prefix, "partitioner": "murmur2_random"})
    producer.list_topics(timeout=30)
    producer.init_transactions()
    consumer.subscribe([f"{prefix}.{topic}"])
    while True:
        if first := consumer.poll(0.25):
            producer.begin_transaction()
            handle([first, *consumer.consume(BATCH - 1, 0)], producer.produce)
            producer.flush()
            offsets = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            producer.commit_transaction()


def copy_with_confluent(address, prefix, _):
    def handle(messages, produce):
        for message in messages:
            produce(f"{prefix}.units", message.value(), message.key(), message.partition())

    confluent_loop(address, prefix, "events", handle)


def new_state():
    return {"count": 0, "seen": [], "history": EMPTY_HISTORY}


def accept(event, state):
    """The event's digest, or None for a duplicate."""
    digest = hashlib.blake2b(f"{event.thread_id}{event.message_id}{event.text}".encode(), digest_size=8).hexdigest()
    if event.message_id and digest in state["seen"]:
        return None
    state["seen"] = [*state["seen"][-31:], digest]
    state["count"] += 1
    return digest


def speaker_of(event):
    return event.speaker if event.type == "turn" else event.sender


def unit_record(event, digest, position, place, count, sentence, act, confidence, previous):
    return {
        "schema_version": 1,
        "id": f"{digest}-{place}",
        "type": event.type,
        "timestamp": event.timestamp,
        "thread_id": event.thread_id,
        "message_id": event.message_id,
        "message_index": position,
        "unit_index": place,
        "unit_count": count,
        "speaker": speaker_of(event),
        "text": sentence.text,
        "start": sentence.start_char,
        "end": sentence.end_char,
        "act": act,
        "act_name": ACT_NAMES.get(act, act),
        "confidence": round(confidence, 3),
        "decided_by": "highest",
        "previous_act": previous,
        "overt_power": None,
        "model": "peer@000000",
        "metadata": event.metadata,
    }


def quix(address, prefix, models):
    """What a user would write: a message at a time."""
    from quixstreams import Application

    nlp, models = make_nlp(), joblib.load(models)

    def tag(value, store):
        event, state, units = EVENT.validate_python(value), store.get("thread") or new_state(), []
        if digest := accept(event, state):
            model, sentences = models[event.type], list(nlp(event.text).sents)
            for place, sentence in enumerate(sentences):
                words = [token.lower_ for token in sentence]
                features, history = history_features(words, speaker_of(event), state["history"])
                scores = model.pipeline.decision_function([text_features(words, place, len(sentences)) + features])
                [act], [confidence] = model.decide(scores)
                where = state["count"] - 1, place, len(sentences)
                units.append(unit_record(event, digest, *where, sentence, act, confidence, state["history"][0][0]))
                state["history"] = history(act)
            store.set("thread", state)
        return units

    options = {"auto_offset_reset": "earliest", "processing_guarantee": "exactly-once", "commit_interval": 0.25}
    app = Application(address, consumer_group=prefix, state_dir=tempfile.mkdtemp(), loglevel="ERROR", **options)
    frame = app.dataframe(app.topic(f"{prefix}.events"))
    frame.apply(tag, stateful=True, expand=True).to_topic(app.topic(f"{prefix}.units"))
    app.run()


def read_mail(raw):
    from email_reply_parser import EmailReplyParser

    message = email.message_from_bytes(raw)
    part = next((part for part in message.walk() if part.get_content_type() == "text/plain"), None)
    body = part.get_payload(decode=True).decode(part.get_content_charset() or "utf-8", "replace") if part else ""
    ids = f"{message['References'] or ''} {message['In-Reply-To'] or ''} {message['Message-ID']}".split()
    sender, text = parseaddr(str(message["From"]))[1], EmailReplyParser.parse_reply(body)
    return Email(thread_id=ids[0], message_id=ids[-1], sender=sender, text=text)


def expert(address, prefix, models, topic="events", read=EVENT.validate_json):
    """What an expert would write: spaCy and scikit-learn once a batch, and history across all threads in step."""
    import orjson

    nlp, models, states = make_nlp(), joblib.load(models), defaultdict(new_state)
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)

    def handle(messages, produce):
        events = [read(message.value()) for message in messages]
        model, waiting, features = models[events[0].type], defaultdict(list), []
        for event, document in zip(events, nlp.pipe(event.text for event in events), strict=True):
            if digest := accept(event, state := states[event.thread_id]):
                sentences = list(document.sents)
                for place, sentence in enumerate(sentences):
                    words, where = [token.lower_ for token in sentence], (state["count"] - 1, place, len(sentences))
                    waiting[event.thread_id].append((len(features), words, event, digest, where, sentence))
                    features.append(text_features(words, place, len(sentences)))
        from_text = model.weigh(features) + model.bias
        for step in range(max(map(len, waiting.values()), default=0)):
            units = [queue[step] for queue in waiting.values() if step < len(queue)]
            histories = [history_features(u[1], speaker_of(u[2]), states[u[2].thread_id]["history"]) for u in units]
            scores = from_text[[unit[0] for unit in units]] + model.weigh([found for found, _ in histories])
            for unit, (_, history), act, confidence in zip(units, histories, *model.decide(scores), strict=True):
                _, _, event, digest, where, sentence = unit
                state = states[event.thread_id]
                record = unit_record(event, digest, *where, sentence, act, confidence, state["history"][0][0])
                produce(f"{prefix}.units", orjson.dumps(record), event.thread_id)
                state["history"] = history(act)
        for thread_id in waiting:
            produce(f"{prefix}.{prefix}.changelog", orjson.dumps(states[thread_id]), thread_id)

    confluent_loop(address, prefix, topic, handle)


def expert_mail(address, prefix, models):
    """In one hop, which spares it the worker's routing but is right only while a single process runs."""
    expert(address, prefix, models, "inbox", read_mail)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
