"""Notes for the person who runs a job. They go to standard error, apart from the results."""

import os
import sys
from contextlib import suppress


def speaks() -> bool:
    """Under torchrun every process runs the same code, and one on each machine reports."""
    return os.environ.get("LOCAL_RANK", "0") == "0" or "WORLD_SIZE" not in os.environ


def say(message: str) -> None:
    """A closed terminal, or a `tee` that Ctrl-C has killed, must not stop a checkpoint."""
    if speaks():
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)
