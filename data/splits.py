"""A file's records, read once into the cache together with what is worth knowing about them."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..configs.errors import UserError
from ..configs.settings import Reading
from .cache import cached, key_of, open_table, write_table
from .formats import NoLabels, Reader, knowing, read
from .notes import Notes
from .records import Record, in_chunks, labels_of, texts_of, to_json
from .sources import Source

if TYPE_CHECKING:
    from datasets import Dataset

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 5000
MOST_HELD_OUT_CHARACTERS = 300_000  # of documents, which can each be as long as a book
NO_TEXTS = np.zeros(0, dtype=np.int64)


@dataclass
class Profile:
    """Counts over a whole file."""

    labels: Counter[str] = field(default_factory=Counter)
    characters: Counter[str] = field(default_factory=Counter)
    overlapping: int = 0  # entities that overlap one that starts earlier
    multi_label: int = 0
    documents: int = 0
    unanswered: int = 0  # questions without an answer, and empty lists of labels
    longest_answer: int = 0  # in characters

    def add(self, record: Record) -> None:
        self.labels.update(labels_of(record))
        self.documents += "sentences" in record
        self.multi_label += "labels" in record
        self.unanswered += record.get("answers", record.get("labels")) == []
        if "answers" in record:
            lengths = (len(answer["text"]) for answer in record["answers"])
            self.longest_answer = max([self.longest_answer, *lengths])
        reached = 0
        for earlier, later in pairwise(record.get("entities", ())):
            reached = max(reached, earlier["end"])
            self.overlapping += later["start"] < reached

    @property
    def overlap_share(self) -> float:
        return self.overlapping / max(1, self.labels.total())

    def add_characters(self, text: str) -> None:
        codes = np.frombuffer(text.encode("utf-32-le", errors="surrogatepass"), dtype=np.uint32)
        distinct, counts = np.unique(codes, return_counts=True)
        self.characters.update(dict(zip(map(chr, distinct.tolist()), counts.tolist(), strict=True)))


@dataclass(frozen=True)
class Split:
    name: str
    digest: str  # of the file's bytes
    key: str  # of these records
    table: "Dataset"
    kept: np.ndarray  # which of the table's rows belong to this split
    notes: Notes
    profile: Profile

    @classmethod
    def load(cls, source: Source, reader: Reader, options: Reading) -> Self:
        digest = source.digest()
        chosen = [getattr(options, setting.name) for setting in fields(Reading)]
        names = [file.name for file in source.files] if source.path.is_dir() else source.path.suffix
        key = key_of(digest, names, _name_of(reader), chosen)
        folder = cached("records", key, lambda into: _store(source, reader, options, into))
        table, about = open_table(folder), json.loads((folder / "about.json").read_bytes())
        counts: dict[str, Any] = {
            k: Counter(v) if isinstance(v, dict) else v for k, v in about["profile"].items()
        }
        kept = np.ones(len(table), dtype=bool)
        return cls(
            str(source.path), digest, key, table, kept, Notes(**about["notes"]), Profile(**counts)
        )

    def __len__(self) -> int:
        return int(self.kept.sum())

    def __iter__(self) -> Iterator[Record]:
        """Each record also has its `place` in the file."""
        done = 0
        for batch in self.table.data.to_batches():
            rows = batch.filter(self.kept[done : done + len(batch)])
            done += len(batch)
            for line, place in zip(
                *rows.select(["record", "place"]).to_pydict().values(), strict=True
            ):
                yield json.loads(line) | {"place": place}

    def column(self, name: str) -> np.ndarray:
        """`length`, `first_hash`, `text_hash` or `answer_hash`, for every row of the file."""
        return np.asarray(self.table.data.column(name).to_numpy())

    def places(self, rows: Iterable[int]) -> list[str]:
        return [self.table[int(row)]["place"] for row in rows]

    def text_hashes(self) -> np.ndarray:
        return np.unique(self.column("text_hash")[self.kept])

    def divide(self, text_hashes: np.ndarray) -> tuple[Self, Self]:
        """The records with these texts, and the others."""
        among = np.isin(self.column("text_hash"), text_hashes)
        return self._only(among), self._only(~among)

    def hold_out(self, seed: int, learned: np.ndarray = NO_TEXTS) -> tuple[Self, Self]:
        """Into train and dev, which gets no `learned` text. Equal first texts stay together."""
        hashes = self.column("first_hash")
        if self.profile.documents or len(np.unique(hashes)) < 1 / HELD_OUT_SHARE:
            hashes = self.column("text_hash")  # They only share a heading, or a few queries.
        texts = np.unique(hashes)
        if len(texts) < 2:
            raise UserError(f"{self.name} has one text, too few to hold any out. Give --dev FILE.")
        count = min(max(1, round(HELD_OUT_SHARE * len(texts))), MOST_HELD_OUT)
        if self.profile.documents:
            count = min(count, max(1, int(MOST_HELD_OUT_CHARACTERS / self.column("length").mean())))
        new = np.setdiff1d(texts, hashes[np.isin(self.column("text_hash"), learned)])
        if len(new) < count / 2:
            raise UserError(
                f"Give --dev FILE: an earlier run trained this model on nearly all of {self.name}, "
                "so too little is left to hold out."
            )
        chosen = np.random.default_rng(seed).choice(new, min(count, len(new)), replace=False)
        held = np.isin(hashes, chosen)
        return self._only(~held), self._only(held)

    def _only(self, rows: np.ndarray) -> Self:
        kept = self.kept & rows
        return replace(self, kept=kept, key=key_of(self.key, np.packbits(kept).tobytes()))


def load_splits(
    found: Mapping[str, Source],
    reader: Reader,
    options: Reading,
    say: Callable[[str], None],
    named: Collection[str] = (),
) -> dict[str, Split]:
    """Benchmarks often ship a test split without answers. One that the user `named` needs them."""
    splits = {}
    for name, source in sorted(found.items(), key=lambda split: split[0] != "train"):
        try:
            splits[name] = Split.load(source, reader, options)
        except NoLabels:
            if name != "test" or name in named:
                raise
            say(f"{source.path} has no labels, so it is left out.")
        if name == "train":
            reader = knowing(reader, splits[name].profile.labels)
    if {"train", "test"} <= splits.keys() and "test" not in named:
        known, test = splits["train"].profile.labels, splits["test"]
        if known and not any(label in known for label in test.profile.labels):
            say(f"{splits.pop('test').name} has none of train's labels, so it is left out.")
    return splits


def _store(source: Source, reader: Reader, options: Reading, folder: Path) -> None:
    notes, profile = Notes(), Profile()

    def rows() -> Iterator[tuple[str, str, str, bytes, bytes]]:
        for record in read(source, reader, options, notes):
            profile.add(record)
            texts, line = texts_of(record), _encode(to_json(record))
            nameless = _encode(to_json(record | {"id": ""})) if "id" in record else line
            yield "\n".join(texts), next(filter(None, texts)), notes.at, line, nameless

    def batches() -> Iterator[dict[str, Any]]:
        for chunk in in_chunks(rows(), lambda row: len(row[0])):
            texts, firsts, places, lines, nameless = zip(*chunk, strict=True)
            profile.add_characters("".join(texts))
            hashes = [_hash(_encode(text)) for text in texts]
            yield {
                "record": lines,
                "place": places,
                "length": list(map(len, texts)),
                "text_hash": hashes,
                "first_hash": hashes if firsts == texts else [_hash(_encode(t)) for t in firsts],
                "answer_hash": list(map(_hash, nameless)),
            }

    write_table(folder, batches())
    (folder / "about.json").write_text(
        json.dumps({"notes": asdict(notes), "profile": vars(profile)})
    )


def _name_of(reader: Reader) -> object:
    function = getattr(reader, "func", reader)
    return function.__module__, function.__qualname__, getattr(reader, "keywords", None)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)
