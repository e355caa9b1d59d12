import os
from pathlib import Path


class UserError(Exception):
    """A problem the user can fix. The message gives the cause, the place and the remedy."""


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UserError(f"{path} already exists, and is never overwritten. Choose another name.")


def refuse_unwritable(folder: Path, what: object) -> None:
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"{what}: {folder} is not a folder that you can write in.")
