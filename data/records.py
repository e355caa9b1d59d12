"""Records: what every reader yields and every task predicts.

    ner       {"text", "entities": [{"start", "end", "label", "text"}]}
    classify  {"text", "label"}, or {"text", "labels": [...]} for several labels

Offsets count code points in the untouched text, and the end is exclusive.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

Record = dict[str, Any]
Pairs = list[tuple[Record, Record]]  # gold and predicted
Item = TypeVar("Item")

MAX_TEXT_LENGTH = 10_000_000


class Span(NamedTuple):
    start: int
    end: int
    label: str


def entity(text: str, span: Span) -> Record:
    start, end, label = span
    return {"start": start, "end": end, "label": label, "text": text[start:end]}


def spans_of(record: Record) -> list[Span]:
    return [Span(e["start"], e["end"], e["label"]) for e in record["entities"]]


def answers_of(record: Record) -> list[Record]:
    """The parts of a prediction that each have a label and a score."""
    return record.get("entities", [record])


def labels_of(record: Record) -> list[str]:
    if "entities" in record:
        return [e["label"] for e in record["entities"]]
    return record["labels"] if "labels" in record else [record["label"]]


_ENCODER = json.JSONEncoder(ensure_ascii=False)


def to_json(record: Record) -> str:
    """One line, also for readers that break lines at Unicode's separators."""
    line = _ENCODER.encode(record)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def in_chunks(
    items: Iterable[Item], size: Callable[[Item], int], most: int = 2048
) -> Iterator[list[Item]]:
    """Enough at a time to batch well, and little enough that memory does not follow the file."""
    chunk: list[Item] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += size(item) + 1
        if len(chunk) >= most or characters >= 100_000:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
