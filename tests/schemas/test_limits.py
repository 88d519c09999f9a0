"""Each limit refuses what is past it, and names itself. tests/stream/test_costly_records.py has what is within."""

import pytest

from dfutag import Rejected
from tests.support.costly import MULTIPART, RECORDS, event, words

HTML = b"Content-Type: text/html\n\n"
PAST_THE_LIMIT = {
    "100,000 JSON values": lambda: event(text="Hi.", other=[0] * 100_000),
    "100,000 lines": lambda: event(text="Hi." + "\n" * 100_000),
    "1,000,000 characters to tag": lambda: event("turn", text="incomprehensible " * 59_000),
    "200,000 words and marks": lambda: event("turn", text="a, " * 100_001),
    "50,000 different words": lambda: event("turn", text=words(51_000, 51_000, length=8)),
    "16,777,216 bytes of metadata and ids": RECORDS["48 KB with 8 KB of metadata"],
    "references: .* 10000 items": lambda: event(text="Hi.", references=["a"] * 10_001),
    "102,400 bytes in a header's line": lambda: b"Subject: " + b"a" * 103_000 + b"\n\nHi.",
    "10,000 encoded words": lambda: b"Subject:" + b" =?" * 10_001 + b"\n\nHi.",
    "10,000 MIME parts": lambda: MULTIPART + b"--b\n\n" * 10_001,
    "once for each multipart": RECORDS["45 MB nested 200 deep"],
    "8,000,000 characters of HTML": lambda: HTML + b" " * 8_000_001,
    "200,000 HTML tags": lambda: HTML + b"<b></b>" * 100_001,
}


@pytest.mark.parametrize("limit", PAST_THE_LIMIT)
def test_a_record_past_a_limit_is_refused_by_its_name(tagger, limit):
    with pytest.raises(Rejected, match=limit) as refused:
        tagger.tag(PAST_THE_LIMIT[limit]())
    assert refused.value.reason == "over_limit"
