"""Keeping freed memory for the next step.

glibc hands a large block back to the system as soon as it is freed. A step on the CPU frees
hundreds of megabytes and asks for them again, and then pays for every page anew.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4  # mallopt's names for them
KEEPING = {MMAP_MAX: 0, TRIM_THRESHOLD: -1}
# Where glibc's own, moving thresholds end up once a process has freed a large tensor.
USUAL = {MMAP_MAX: 65536, MMAP_THRESHOLD: 2**25, TRIM_THRESHOLD: 2**26}


@contextmanager
def reusing_memory(device: torch.device) -> Iterator[None]:
    """On leaving, the memory is handed back: the process may be someone's notebook."""
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc = ctypes.CDLL(None)
    for setting in KEEPING.items():
        glibc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in USUAL.items():
            glibc.mallopt(*setting)
        glibc.malloc_trim(0)
