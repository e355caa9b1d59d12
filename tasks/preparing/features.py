"""A training split as the model's examples, made once and kept in the cache."""

import inspect
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...configs.errors import UserError
from ...data.batching import Example
from ...data.cache import cached, key_of, open_table, write_table
from ...data.notes import Notes
from ...data.records import in_chunks, size_of, with_any_answer
from ...data.splits import Split
from ..task import Task

# Few enough to be gone before the garbage collector's slow, full passes take an interest.
CHUNK = 128


@dataclass
class WithUnlabelled(Sequence[Example]):
    """The examples of both kinds, each marked as what it is."""

    labelled: Sequence[Example]
    unlabelled: Sequence[Example]

    def __len__(self) -> int:
        return len(self.labelled) + len(self.unlabelled)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        if index < len(self.labelled):
            return self.labelled[index] | {"labelled": 1}
        return self.unlabelled[index - len(self.labelled)] | {"labelled": 0}


def training_examples(
    task: Task, split: Split, labelled: bool = True
) -> tuple[Sequence[Example], Notes]:
    """Each example also has the `place` of its record in the file."""
    files = {Path(inspect.getfile(type(task))), *Path(__file__).parents[1].rglob("*.py")}
    code = [file.read_bytes() for file in sorted(files)]
    key = key_of(split.key, code, task.name, task.describe(), task.tokenizer.to_json())
    folder = cached("features", key, lambda into: _store(task, split, labelled, into))
    return open_table(folder), Notes(**json.loads((folder / "notes.json").read_bytes()))


def _store(task: Task, split: Split, labelled: bool, folder: Path) -> None:
    notes = Notes()
    records = split if labelled else (with_any_answer(record, task.labels) for record in split)

    def batches() -> Iterator[dict[str, Any]]:
        total = 0
        for chunk in in_chunks(records, size_of, CHUNK):
            rows = []
            for encoded in task.encode(chunk):
                notes.at = encoded.record["place"]
                place = notes.at if labelled else f"{notes.at} of the unlabelled file"
                rows += [example | {"place": place} for example in task.examples(encoded, notes)]
            total += len(rows := task.combine(rows))
            if rows:
                yield {name: [row[name] for row in rows] for name in rows[0]}
        if not total:
            raise UserError("\n".join(["There is nothing to train on.", *notes.lines(split.name)]))

    write_table(folder, batches())
    (folder / "notes.json").write_text(json.dumps(asdict(notes)))
