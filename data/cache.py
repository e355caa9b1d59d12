"""Work done once and kept on disk, under a key made of everything that went into it."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from ..configs.errors import UserError

if TYPE_CHECKING:
    from datasets import Dataset


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "zhbert"
    return Path(os.environ.get("ZHBERT_CACHE") or default).expanduser().absolute()


def key_of(*ingredients: object) -> str:
    """The code that reads data is an ingredient too: people edit it."""
    return hashlib.sha256(ascii((_data_code(), ingredients)).encode()).hexdigest()[:32]


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills. One process builds it; others wait, and never see half."""
    folder = cache_folder() / kind / key
    unfinished = folder.with_suffix(".unfinished")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.parent.chmod(0o700)  # It holds copies of the user's corpora.
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                try:
                    build(unfinished)
                    unfinished.rename(folder)
                finally:
                    shutil.rmtree(unfinished, ignore_errors=True)
    except OSError as error:
        raise UserError(
            f"Cannot write the cache in {cache_folder()}: {error}\n"
            "Make room there, or set ZHBERT_CACHE to another folder."
        ) from error
    return folder


def write_table(folder: Path, batches: Iterable[dict[str, Any]]) -> None:
    """Batches of columns; the first one's types stand for all."""
    import pyarrow as pa

    writer = None
    with (folder / "table.arrow").open("wb") as file:
        for columns in batches:
            batch = pa.record_batch(columns)
            writer = writer or pa.ipc.new_stream(file, batch.schema)
            writer.write_batch(batch)
        file.flush()
        os.fsync(file.fileno())


def open_table(folder: Path) -> "Dataset":
    """Memory-mapped, so that processes share one copy and only a path travels between them."""
    from datasets import Dataset

    try:
        return Dataset.from_file(str(folder / "table.arrow"))
    except (OSError, ValueError) as error:
        raise UserError(f"The cache entry {folder} is damaged. Delete it, and retry.") from error


@cache
def _data_code() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
