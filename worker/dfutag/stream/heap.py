"""Has glibc hand freed memory back to the system. It would keep it, and the peaks of large records would add up."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def map_large_blocks() -> None:
    """For the whole process: a block of 16 MiB goes back as soon as it is freed. A lower bound slows tagging."""
    if _glibc:
        _glibc.mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)


def release_free_memory() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
