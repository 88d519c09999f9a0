"""Marks code, logs and patches. Only unmistakable runs count, since a sentence in their midst must survive."""

import re

from dfutag.mail.lines import Lines, Mark, ZoneKind

_FENCED = Mark(ZoneKind.NON_PROSE, "fenced as code")
_PATCH = Mark(ZoneKind.NON_PROSE, "a patch")
_MACHINE = Mark(ZoneKind.NON_PROSE, "code, markup or log lines")
_ARMOUR = Mark(ZoneKind.NON_PROSE, "PGP armour")

SHORTEST_RUN = 3

_FENCE = re.compile(r"```[\w+-]*$|\{(?:code(?::\w+)?|noformat)\}$")
_PATCH_START = re.compile(r"diff -|Index: \S+$|@@ -\d|--- \S+.*\d\d:\d\d|--- (?:a/|Diff: )")
_PATCH_LINE = re.compile(r"[-+ \\@]|diff -|[Ii]ndex[ :]|={20}|(?:new|deleted) file|similarity |rename |\s*$")
_LIST_ITEM = re.compile(r"- [A-Za-z]")
_MACHINE_LINE = re.compile(
    r"at [\w$.<>/]+ ?\(|at$|[\w$]+(?:\.[\w$<>]+){2,}(?:\(|:|$)|Caused by: "
    r"|\.\.\. \d+ more|File \".*\", line \d|Traceback \("
    r"|\[?(?:INFO|WARN(?:ING)?|ERROR|DEBUG|TRACE|FATAL)[\]: ]"
    r"|(?:\S+ - \S+ )?\[?(?:\d{4}-\d\d-\d\d[ T]|\d\d/\w{3}/\d{4}:|(?:\w{3} ){1,2}[ \d]\d )\d\d:\d\d:\d\d"
    r"|</?[\w:?!-]+(?:\s.*|/?>.*)?>$|<[\w:]+ [\w:]+=|[\w:]+=\"[^\"]*\"(?: |/?>|$)|\"[\w.-]+\" ?:|[\])}{\[]+[,;]?$"
    r"|(?:import|package) [\w.*]+;|#include |[A-Za-z0-9+/]{60,}={0,2}$"
)


def mark_non_prose(lines: Lines) -> None:
    texts = lines.texts
    run: list[int] = []
    fence = None
    for number in lines.open_numbers():
        if lines.marks[number]:
            continue
        text = texts[number]
        if (text[0] in "`{" and _FENCE.match(text)) or text.endswith("PGP SIGNATURE-----"):
            if fence is not None:
                lines.mark(fence, number + 1, _ARMOUR if text[0] == "-" else _FENCED)
            fence = number if fence is None else None
        elif text == "-----BEGIN PGP SIGNED MESSAGE-----":
            lines.mark(number, number + 1 + (texts[number + 1 : number + 2] > ["Hash:"]), _ARMOUR)
        elif _PATCH_START.match(text):
            lines.mark(number, _end_of_patch(lines, number), _PATCH)
        elif text.endswith(("{", ");")) or (text[-1] == ";" and "=" in text) or _MACHINE_LINE.match(text):
            run.append(number)
        elif run and " " not in text and not text.rstrip(".,?!").isalpha():
            run.append(number)  # the rest of a wrapped line
        else:
            _mark_run(lines, run)
    _mark_run(lines, run)


def _end_of_patch(lines: Lines, start: int) -> int:
    indent = len(lines.raw[start]) - len(lines.raw[start].lstrip())
    for number in range(start + 1, len(lines)):
        # After a blank line, "- Please..." is a list item and not a line that the patch removes.
        is_item = not lines.raw[number - 1].strip("\r") and _LIST_ITEM.match(lines.texts[number])
        if is_item or not _PATCH_LINE.match(lines.raw[number][indent:]):
            return number
    return len(lines)


def _mark_run(lines: Lines, run: list[int]) -> None:
    if len(run) >= SHORTEST_RUN:
        lines.mark(run[0], run[-1] + 1, _MACHINE)
    run.clear()
