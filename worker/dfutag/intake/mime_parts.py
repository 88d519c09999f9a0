"""Finds the parts of a raw message one at a time, within limits.

Given a whole message, the MIME parser builds every part and copies every attached message at once, and a crafted one
makes it ask for gigabytes. So it is given only a part's headers, and then the text parts that are wanted.
"""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from fast_mail_parser import parse_email_tree

from dfutag.schemas import limits
from dfutag.schemas.limits import check_limit

END_OF_HEADERS = re.compile(rb"\n\r?\n")

_PARAMETER = r';\s*+{name}(\*\d*+\*?)?\s*+=\s*+(?:"([^"]*+)"|([^;]*+))'
_PART_HEADER_BYTES = 16 * 2**10  # a part that seems to have more has lost the blank line above its content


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
        self._head_end = self._body
        if parent and self._body - start > _PART_HEADER_BYTES:
            self._head_end = max(raw.rfind(b"\n", start, start + _PART_HEADER_BYTES) + 1, start)

        parsed = parse_email_tree(self._checked_headers(start, self._head_end), mode="lazy")
        self.headers = {name.strip().lower(): values[0] for name, values in reversed(parsed.headers.items())}
        self.is_attachment = (parsed.disposition or "").lower() == "attachment"
        in_digest = parent is not None and parent.kind == "multipart/digest" and "content-type" not in self.headers
        self.kind: str = "message/rfc822" if in_digest else parsed.content_type.lower()

    def count(self, amount: int, limit: int, what: str) -> None:
        """Against a limit that all the parts of a message share."""
        self._totals[what] += amount
        check_limit(self._totals[what], limit, what)

    def _checked_headers(self, start: int, end: int) -> bytes:
        self.count(end - start, limits.MAX_HEADER_BYTES, "bytes of headers")
        head = self._raw[start:end]
        self.count(head.count(b"=?"), limits.MAX_ENCODED_WORDS, "encoded words in headers")
        if len(head) > limits.MAX_HEADER_LINE_BYTES:
            check_limit(max(map(len, head.split(b"\n"))), limits.MAX_HEADER_LINE_BYTES, "bytes in a header's line")
        return head

    def parameter(self, name: str) -> str | None:
        """Of the Content-Type. The standard library's reading takes quadratic time, and raises on others' faults."""
        matches = re.findall(_PARAMETER.format(name=name), self.headers.get("content-type", ""), re.IGNORECASE)
        found: list[tuple[str, str]] = [(star, quoted or bare.strip()) for star, quoted, bare in matches]
        if plain := [value for star, value in found if not star]:
            return plain[-1]
        # In pieces, or after a charset and a language (RFC 2231).
        return unquote("".join(value for _, value in found).split("'", 2)[-1]) if found else None

    def content(self) -> bytes:
        """Of a part that is not a multipart, with its transfer encoding undone."""
        self._checked_headers(self._head_end, self._body)
        return parse_email_tree(self._raw[self._start : self._end], mode="lazy").content or b""

    def children(self) -> Iterator["Part"]:
        """Of a multipart; none if its boundary is missing or wrong."""
        raw, end = self._raw, self._end
        if (boundary := self.parameter("boundary")) is None:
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
