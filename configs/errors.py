import os
from pathlib import Path


class UserError(Exception):
    """A problem the user can fix. The message gives the cause, the place and the remedy."""


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UserError(f"{path} already exists, and is never overwritten. Choose another name.")
