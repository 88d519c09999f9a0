"""Process-wide tuning, which a command may do and a library may not."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Imports and batches make many objects and few cycles; by default each 700 would start a collection."""
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)  # spares the last collection, of all that the libraries loaded
