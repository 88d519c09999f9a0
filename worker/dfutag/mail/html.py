"""Renders an HTML body as the plain text that its mail client would have sent, with quotes marked by ">"."""

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree

from dfutag.schemas.errors import Reason, Rejected
from dfutag.schemas.limits import MAX_BODY_CHARS, MAX_BODY_LINES, MAX_HTML_DEPTH, MAX_HTML_TAGS, check_limit

_UNSEEN = frozenset(("script", "style", "title", "template", "xml", "svg", "select"))
_PARAGRAPHS = frozenset(("p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "table", "blockquote", "pre"))
_LINES = frozenset(("div", "li", "tr", "dt", "dd", "hr", "section", "article", "header", "footer", "address", "center"))
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_NO_BORDER = re.compile(r"border\s*:\s*(?:none|0)", re.IGNORECASE)
_QUOTE_CLASS = re.compile(r"yahoo_quoted|protonmail_quote|zmail_extra")
_SPACES = re.compile(r"[ \t\r\n\f]+")


def html_to_text(html: str) -> str:
    check_limit(html.count("<"), MAX_HTML_TAGS, "HTML tags")
    # Tokens stream through a target, so no tree is built and too deep a document is refused at once.
    renderer: Any = _Renderer()
    parser = etree.HTMLParser(target=renderer, encoding="utf-8", huge_tree=True)
    parser.feed(html.replace("\0", "").encode() or b" ")
    text: str = parser.close()
    check_limit(len(text), MAX_BODY_CHARS, "characters")
    return text


def _is_quote(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag != "blockquote":
        return bool(_QUOTE_CLASS.search(attributes.get("class", "")))
    # The indent button of Gmail and Apple Mail makes a blockquote too, but one without the bar.
    style = attributes.get("style", "")
    return attributes.get("type") == "cite" or "border-left" in style or not _NO_BORDER.search(style)


class _Renderer:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._words: list[str] = []
        self._open: list[tuple[bool, bool, bool]] = [(False, False, False)]  # hidden, quoted, preformatted

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self._open) > MAX_HTML_DEPTH:
            raise Rejected(Reason.OVER_LIMIT, f"its HTML nests deeper than the limit of {MAX_HTML_DEPTH:,}")
        hidden, quoted, preformatted = self._open[-1]
        quote = _is_quote(tag, attributes)
        if tag == "br" and not hidden:
            self._end_line(even_if_empty=True)
        self._break_at("div" if quote else tag)
        style = attributes.get("style", "")
        hidden = hidden or tag in _UNSEEN or bool(_HIDDEN.search(style))
        self._open.append((hidden, quoted or quote, preformatted or tag == "pre" or "pre-wrap" in style))
        if tag in ("li", "td", "th", "hr") and not hidden:
            self._words.append({"li": "- ", "hr": "_" * 32}.get(tag, " "))

    def end(self, tag: str) -> None:
        if len(self._open) > 1:
            self._break_at("div" if self._open[-1][1] != self._open[-2][1] else tag)
            self._open.pop()

    def data(self, text: str) -> None:
        hidden, _, preformatted = self._open[-1]
        if hidden:
            return
        first, *rest = text.split("\n") if preformatted else [text]
        self._words.append(first)
        if rest:
            check_limit(len(self._lines) + len(rest), MAX_BODY_LINES, "lines")
        for line in rest:
            self._end_line(even_if_empty=True)
            self._words.append(line)

    def close(self) -> str:
        self._end_line()
        return "\n".join(self._lines).strip("\n")

    def _break_at(self, tag: str) -> None:
        if tag in _LINES or tag in _PARAGRAPHS:
            self._end_line()
        if tag in _PARAGRAPHS and self._lines and self._lines[-1]:
            self._lines.append("")

    def _end_line(self, even_if_empty: bool = False) -> None:
        _, quoted, preformatted = self._open[-1]
        line = "".join(self._words)
        if line == "- " and not even_if_empty:
            return  # a list item's text may sit in a block of its own
        line = (line if preformatted else _SPACES.sub(" ", line).lstrip(" ")).replace("\xa0", " ")
        self._words.clear()
        if line.strip() or even_if_empty:
            self._lines.append(f"> {line}" if quoted else line)
