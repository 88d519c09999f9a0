"""Every limit on input. Each is set above real traffic, and docs/contract.md lists them.

Together they keep the costliest record within 700 MB and 5 s; `make bench ONLY=worst_records` measures that.
"""

from dfutag.schemas.errors import Reason, Rejected

MAX_RECORD_BYTES = 50 * 2**20  # a raw message with its attachments, or one JSON event
MAX_FIELD_BYTES = 25 * 2**20  # of that JSON, without the fields that are ignored; any body within its limit fits
MAX_JSON_VALUES = 100_000  # in one event, unknown fields included

MAX_BODY_CHARS = 4_000_000  # `text`, `html` or all of `units`, quoted history included
MAX_BODY_LINES = 100_000
MAX_TAGGED_CHARS = 1_000_000  # of a body, once quotes and boilerplate are left out
MAX_TAGGED_TOKENS = 200_000  # words, numbers and marks in that text
MAX_DISTINCT_TOKENS = 50_000  # a new word costs far more than a known one
MAX_UNITS = 10_000  # in one message
MAX_SEARCHED_UNITS = 500  # in one message for a memory model, which searches its training set for each
MAX_UNIT_CHARS = 20_000  # a longer run of text is cut at a space; a longer item of `units` is rejected
MAX_COPIED_BYTES = 16 * 2**20  # metadata, ids and speaker, times the units that each carry a copy

MAX_NAME_CHARS = 2_000  # an id, a speaker or a sender
MAX_REFERENCES = 10_000
MAX_ACT_CHARS = 64
MAX_METADATA_BYTES = 8 * 2**10

MAX_HEADER_BYTES = 512 * 2**10  # of a raw message and its parts together
MAX_HEADER_LINE_BYTES = 100 * 2**10
MAX_ENCODED_WORDS = 10_000  # in those headers; decoding them takes quadratic time
MAX_MIME_PARTS = 10_000
MAX_MIME_DEPTH = 256
MAX_NESTED_BYTES = 10 * MAX_RECORD_BYTES  # each byte counts once for every multipart that holds it
MAX_HTML_CHARS = 8_000_000  # of a raw message, without its inline images
MAX_HTML_TAGS = 200_000
MAX_HTML_DEPTH = 1_000


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise Rejected(Reason.OVER_LIMIT, f"the message is over the limit of {limit:,} {what}")
