"""Process-wide tuning, which a command may do and a library may not."""

import gc


def collect_garbage_rarely() -> None:
    """A batch makes thousands of short-lived objects and no cycles; by default each 700 would start a collection."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
