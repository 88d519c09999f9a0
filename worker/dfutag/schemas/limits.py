"""Every limit on input. Each is set above real traffic, and docs/contract.md lists them."""

MAX_RECORD_BYTES = 50 * 2**20  # a raw message with its attachments, or one JSON event
MAX_BODY_CHARS = 4_000_000  # `text`, `html` or all of `units`, quoted history included
MAX_UNITS = 10_000  # in one message
MAX_UNIT_CHARS = 20_000  # a longer run of text is cut at a space; a longer item of `units` is rejected
MAX_NAME_CHARS = 2_000  # an id, a speaker or a sender
MAX_ACT_CHARS = 64
MAX_METADATA_BYTES = 8 * 2**10
MAX_HEADER_BYTES = 512 * 2**10  # a raw message's whole header block
MAX_MIME_DEPTH = 256  # set by the MIME parser
MAX_HTML_DEPTH = 1_000
