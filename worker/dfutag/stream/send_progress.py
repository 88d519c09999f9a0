"""How far a `send` has come, in a form that a later run can check its own input against."""

from xxhash import xxh3_64

from dfutag.stream.clients.protocols import Mark


class Progress:
    """A count of events and a hash of them. The hashes at 1, 2, 4, 8... events let other input be told apart early."""

    def __init__(self) -> None:
        self.count = 0
        self._hash = xxh3_64()
        self._checkpoints: list[str] = []

    def add(self, event: bytes) -> None:
        self._hash.update(event)
        self.count += 1
        if self.count.bit_count() == 1:
            self._checkpoints.append(self._hash.hexdigest())

    def mark(self) -> Mark:
        return Mark(self.count, " ".join([*self._checkpoints, self._hash.hexdigest()]))

    def could_lead_to(self, mark: Mark) -> bool:
        if self.count == mark.offset:
            return self.mark() == mark
        return self.count.bit_count() > 1 or mark.note.startswith(" ".join(self._checkpoints))
