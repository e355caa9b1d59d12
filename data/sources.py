"""From what a user names to the files of each split."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..configs.errors import UserError
from . import corpora
from .notes import Malformed

SAMPLES = Path(__file__).resolve().parent / "samples"
MAX_WHOLE_BYTES = 2**30  # of a file that cannot be read a line at a time

_SPLIT_NAMES = {
    "train": r"train|training|训练",
    "dev": r"dev|development|val|valid|validation|eval|验证|开发",
    "test": r"test|testing|测试",
}
_NOT_DATA = (".py", ".sh", ".md", ".log", ".yaml", ".yml", ".ipynb", ".zip", ".gz", ".pkl", ".pt")


@dataclass(frozen=True)
class Source:
    """One split's data: a file, a brat folder, a saved data set, or Parquet shards."""

    path: Path
    files: tuple[Path, ...]

    @classmethod
    def at(cls, name: str | Path) -> Self:
        path = Path(name).expanduser()
        if not path.exists():
            raise UserError(f"{path}: there is no such file.")
        if not path.is_dir() and not path.is_file():
            raise UserError(f"{path} is a pipe or a device. Save the data to a file first.")
        files = [path]
        if path.is_dir():
            annotations = sorted(filter(_is_data, path.rglob("*.ann")))
            texts = [file.with_suffix(".txt") for file in annotations]
            files = annotations + [file for file in texts if file.exists()]
            files = files or sorted([*path.glob("*.arrow"), *path.glob("*.parquet")])
            files += [info for info in [path / "dataset_info.json"] if files and info.exists()]
        elif path.suffix == ".ann" and path.with_suffix(".txt").exists():
            files.append(path.with_suffix(".txt"))
        if not files:
            raise UserError(
                f"{path} is a folder with no brat files, Parquet files or saved data set in it. "
                "Name a file, or give --data a folder with train, dev and test files."
            )
        return cls(path, tuple(files))

    def digest(self) -> str:
        """A single file's is its SHA-256."""
        digest = hashlib.sha256()
        for file in self.files:
            try:
                with file.open("rb") as stream:
                    hashlib.file_digest(stream, lambda: digest)
            except OSError as error:
                raise UserError(f"{file} cannot be read: {error.strerror}.") from error
        return digest.hexdigest()


def refuse_too_large(size: int) -> None:
    if size > MAX_WHOLE_BYTES:
        raise Malformed(
            "this format is read whole, and the data is over its limit of 1 GiB. JSON lines, text "
            "and CSV have no limit."
        )


def find_splits(name: str | Path, say: Callable[[str], None]) -> dict[str, Source]:
    """The splits of a folder, a named corpus or a Hub data set. A lone file is a train split."""
    path = Path(name).expanduser()
    if not path.exists():
        path = corpora.download(str(name), say)
    if path.is_dir() and not any(path.glob("*.ann")):  # brat's documents can have any names
        for folder in (path, path / "data"):
            entries = sorted(filter(_is_data, folder.glob("*")))
            found = {split: _find(split, entries) for split in _SPLIT_NAMES}
            if any(found.values()):
                return {split: source for split, source in found.items() if source}
    return {"train": Source.at(path)}


def _find(split: str, entries: list[Path]) -> Source | None:
    word = rf"(?<![a-z])({_SPLIT_NAMES[split]})(data|set)?(?![a-z])"
    matches = [entry for entry in entries if re.search(word, entry.name.lower())]
    if len(matches) > 1:
        if all(re.search(r"-\d+-of-\d+.*\.parquet$", match.name) for match in matches):
            return Source(matches[0], tuple(matches))
        raise UserError(
            f"{matches[0].parent} has several {split} files: "
            f"{', '.join(match.name for match in matches[:6])}. "
            "Name the ones to use with --train, --dev and --test."
        )
    if matches and sum(bool(re.search(w, matches[0].name.lower())) for w in ("train", "test")) > 1:
        raise UserError(f"{matches[0]} could be either split. Use --train, --dev and --test.")
    return Source.at(matches[0]) if matches else None


def _is_data(path: Path) -> bool:
    return not path.name.startswith((".", "~$")) and path.suffix.lower() not in _NOT_DATA
