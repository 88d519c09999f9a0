"""Refuses text that would take too long to tag, before any work is spent on it."""

import re
from collections.abc import Sequence
from itertools import islice

from dfutag.schemas.limits import MAX_DISTINCT_TOKENS, MAX_TAGGED_CHARS, MAX_TAGGED_TOKENS, check_limit

# Far quicker than the tokeniser, and finds about as many tokens as it does, or more.
_TOKEN = re.compile(r"[^\W\d_]+|\d+|\S")
_SURELY_SHORT = 100_000  # characters


def check_length(texts: Sequence[str]) -> None:
    chars = sum(map(len, texts))
    if chars > _SURELY_SHORT:
        check_limit(chars, MAX_TAGGED_CHARS, "characters to tag")
        tokens = [token[0] for token in islice(_TOKEN.finditer(" ".join(texts)), MAX_TAGGED_TOKENS + 1)]
        check_limit(len(tokens), MAX_TAGGED_TOKENS, "words and marks to tag")
        check_limit(len(set(tokens)), MAX_DISTINCT_TOKENS, "different words to tag")
