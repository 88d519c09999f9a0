"""Whatever users wrote, in a message or in a file's name, reaches a terminal only as text."""

import re
import sys

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that cannot move the cursor or change the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", " ".join(text.split()))


def complain(message: str) -> None:
    print(f"dfutag: {printable(message)}", file=sys.stderr)
