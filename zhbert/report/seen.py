"""Which entities a run was trained on. A model finds those far more easily than new ones."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from ..data.records import Record
from ..tasks.trainer.saving.storage import write_text

FILE = "seen-entities.txt"


class SeenEntities(frozenset[str]):
    """Hashes of their texts: short whatever the entity, and no list of names to read off."""

    @classmethod
    def among(cls, records: Iterable[Record]) -> Self:
        return cls(map(_hash, {e["text"] for r in records for e in r.get("entities", ())}))

    @classmethod
    def load(cls, run: Path) -> Self:
        path = run / FILE
        return cls(path.read_text(errors="replace").split() if path.exists() else ())

    def save(self, run: Path) -> None:
        if self:
            write_text(run / FILE, "".join(f"{digest}\n" for digest in sorted(self)))

    def has(self, entity: Record) -> bool:
        return _hash(entity["text"]) in self


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
