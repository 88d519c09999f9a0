"""The copy of its positions that a worker commits as its group's offsets."""

from dfutag.stream.clients.protocols import Mark


def copy_of(offset: int) -> Mark:
    return Mark(offset, f"dfutag changelog {offset}")


def is_copy(mark: Mark) -> bool:
    """As against an offset that an operator has set."""
    return mark == copy_of(mark.offset)
