"""A training split as the model's examples, made once and kept in the cache."""

import inspect
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..data.batching import Example
from ..data.cache import cached, key_of, open_table, write_table
from ..data.notes import Notes
from ..data.records import in_chunks
from ..data.splits import Split
from .task import Task

# Few enough to be gone before the garbage collector's slow, full passes take an interest.
CHUNK = 128


def training_examples(task: Task, split: Split) -> tuple[Sequence[Example], Notes]:
    """Each example also has the `place` of its record in the file."""
    files = {Path(inspect.getfile(type(task))), *Path(__file__).parent.glob("*.py")}
    code = [file.read_bytes() for file in sorted(files)]
    about = (task.name, task.head, task.labels, task.max_length, task.tokenizer.to_json())
    key = key_of(split.key, code, about)
    folder = cached("features", key, lambda into: _store(task, split, into))
    return open_table(folder), Notes(**json.loads((folder / "notes.json").read_bytes()))


def _store(task: Task, split: Split, folder: Path) -> None:
    notes = Notes()

    def batches() -> Iterator[dict[str, Any]]:
        for chunk in in_chunks(split, lambda record: len(record["text"]), CHUNK):
            rows = []
            for encoded in task.encode(chunk):
                notes.at = place = encoded.record["place"]
                rows += [example | {"place": place} for example in task.examples(encoded, notes)]
            yield {name: [row[name] for row in rows] for name in rows[0]}

    write_table(folder, batches())
    (folder / "notes.json").write_text(json.dumps(asdict(notes)))
