"""Finds the parts of a raw message one at a time, within limits.

Given a whole message, the MIME parser builds every part and copies every attached message at once, and a crafted one
makes it ask for gigabytes. So it is given only a part's headers, and then the text parts that are wanted.
"""

import re
from collections import Counter
from collections.abc import Iterator
from email.message import Message

from fast_mail_parser import parse_email_tree

from dfutag.schemas import limits
from dfutag.schemas.limits import check_limit

END_OF_HEADERS = re.compile(rb"\n\r?\n")

_LONGEST_CONTENT_TYPE = 2_000  # reading its parameters takes quadratic time


class Part:
    """The stretch of a raw message from `start` to `end`."""

    def __init__(self, raw: bytes, start: int, end: int, parent: "Part | None" = None) -> None:
        self._raw, self._start, self._end = raw, start, end
        self._depth: int = parent._depth + 1 if parent else 0
        self._totals: Counter[str] = parent._totals if parent else Counter()
        check_limit(self._depth, limits.MAX_MIME_DEPTH, "levels of MIME nesting")
        self.count(1, limits.MAX_MIME_PARTS, "MIME parts")

        blank = END_OF_HEADERS.search(raw, max(start - 1, 0), end)  # a part may have no headers at all
        self._body = blank.end() if blank else end
        self.count(self._body - start, limits.MAX_HEADER_BYTES, "bytes of headers")
        head = raw[start : self._body]
        if len(head) > limits.MAX_HEADER_LINE_BYTES:
            check_limit(max(map(len, head.split(b"\n"))), limits.MAX_HEADER_LINE_BYTES, "bytes in a header's line")

        parsed = parse_email_tree(head, mode="lazy")
        self.headers = {name.strip().lower(): values[0] for name, values in reversed(parsed.headers.items())}
        self.is_attachment = (parsed.disposition or "").lower() == "attachment"
        in_digest = parent is not None and parent.kind == "multipart/digest" and "content-type" not in self.headers
        self.kind: str = "message/rfc822" if in_digest else parsed.content_type.lower()

    def count(self, amount: int, limit: int, what: str) -> None:
        """Against a limit that all the parts of a message share."""
        self._totals[what] += amount
        check_limit(self._totals[what], limit, what)

    def content(self) -> bytes:
        """Of a part that is not a multipart, with its transfer encoding undone."""
        return parse_email_tree(self._raw[self._start : self._end], mode="lazy").content or b""

    def children(self) -> Iterator["Part"]:
        """Of a multipart; none if its boundary is missing or wrong."""
        raw, end, declared = self._raw, self._end, Message()
        declared["content-type"] = self.headers["content-type"][:_LONGEST_CONTENT_TYPE]
        if (boundary := declared.get_boundary()) is None:
            return
        self.count(end - self._body, limits.MAX_NESTED_BYTES, "bytes, counted once for each multipart around them")
        delimiter = b"\n--" + boundary.encode(errors="replace")
        found = raw.find(delimiter, self._body - 1, end)
        while found >= 0 and not raw.startswith(b"--", found + len(delimiter), end):
            if not (start := raw.find(b"\n", found + len(delimiter), end) + 1):
                return
            found = raw.find(delimiter, start - 1, end)
            # The line break before a delimiter belongs to it.
            stop = end if found < 0 else max(found - raw.endswith(b"\r", start, found), start)
            yield Part(raw, start, stop, self)
