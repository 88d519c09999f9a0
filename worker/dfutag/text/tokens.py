"""spaCy's English tokens, one whitespace-free chunk at a time, so that the answer can be cached."""

import re

_LONGEST_CHUNK = 48  # spaCy's patterns are quadratic, and anything longer is a link, a path or a blob
_TRAILING = re.compile(r"[.,;:!?)\]>\"']{1,3}$")
_TYPOGRAPHY = str.maketrans(
    {"‘": "'", "’": "'", "´": "'", "“": '"', "”": '"', "–": "-", "—": "--", "…": "...", "？": "?", "！": "!"}
    | dict.fromkeys("\ufeff\u200b\u200c\u200d\u200e\u200f\u00ad", "")
)
_DIGITS = re.compile(r"\d+")


class ChunkTokenizer:
    """Holds every string that it has seen, as spaCy does: replace it to free them."""

    def __init__(self) -> None:
        from spacy.lang.en import English
        from spacy.tokenizer import Tokenizer
        from spacy.util import compile_infix_regex, compile_prefix_regex, compile_suffix_regex
        from spacy.vocab import Vocab

        rules = English.Defaults
        self._exceptions = rules.tokenizer_exceptions
        # A bare Vocab skips the lexical attributes, which cost more than the tokens do.
        self._tokenize = Tokenizer(
            Vocab(),
            rules=self._exceptions,
            prefix_search=compile_prefix_regex(rules.prefixes or ()).search,
            suffix_search=compile_suffix_regex(rules.suffixes or ()).search,
            infix_finditer=compile_infix_regex(rules.infixes or ()).finditer,
            url_match=rules.url_match,
        )

    def __call__(self, chunk: str) -> list[str]:
        if len(chunk) > _LONGEST_CHUNK or chunk.startswith(("http://", "https://")):
            trailing = _TRAILING.search(chunk[-3:])
            marks = trailing[0] if trailing else ""
            return [chunk.removesuffix(marks)[:_LONGEST_CHUNK], *marks]
        if not chunk.isascii():
            chunk = chunk.translate(_TYPOGRAPHY)
        elif chunk not in self._exceptions:
            # Most new chunks are a plain word, perhaps with a mark after it, and spaCy is slow to call.
            if chunk.isalpha():
                return [chunk]
            word, mark = chunk[:-1], chunk[-1]
            if (
                mark in ".,?!:;"
                and word.isalpha()
                and word[-2:].islower()
                and len(word) > 2
                and word not in self._exceptions
            ):
                return [word, mark]
        return [token.text for token in self._tokenize(chunk)]


def normal_form(word: str) -> str:
    """The word as features see it: lower case, and without the addresses and numbers that could identify someone."""
    if word.isalpha():
        return word.lower()
    if "://" in word or word.startswith("www."):
        return "<url>"
    if "@" in word[1:]:
        return "<address>"
    return _DIGITS.sub("0", word.lower())
