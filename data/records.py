"""Records: what every reader yields and every task predicts.

    ner       {"text", "entities": [{"start", "end", "label", "text"}]}
    classify  {"text", "label"}, or {"text", "labels": [...]} for several labels
    pair      {"text", "text_pair", "label"}
    qa        {"id", "context", "question", "answers": [{"start", "end", "text"}]}
    choice    {"context", "question", "choices": [...], "label"}, the right choice's text
    pretrain  {"sentences": [...]}, one document

Offsets count code points in the untouched text, and the end is exclusive.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

Record = dict[str, Any]
Pairs = list[tuple[Record, Record]]  # gold and predicted

MAX_TEXT_LENGTH = 10_000_000  # of a record's texts together
MOST_CHOICES = 26


class Span(NamedTuple):
    start: int
    end: int
    label: str


def entity(text: str, span: Span) -> Record:
    start, end, label = span
    return {"start": start, "end": end, "label": label, "text": text[start:end]}


def spans_of(record: Record) -> list[Span]:
    return [Span(e["start"], e["end"], e["label"]) for e in record["entities"]]


def texts_of(record: Record) -> list[str]:
    """All that the model reads."""
    if "text" in record:
        return [record["text"], record["text_pair"]] if "text_pair" in record else [record["text"]]
    if "sentences" in record:
        return list(record["sentences"])
    return [record["context"], record["question"], *record.get("choices", ())]


def size_of(record: Record) -> int:
    return sum(map(len, texts_of(record)))


def answers_of(record: Record) -> list[Record]:
    """The parts of a prediction that each have a score."""
    return record["masks"] if "masks" in record else record.get("entities", [record])


def labels_of(record: Record) -> list[str]:
    if "entities" in record:
        return [e["label"] for e in record["entities"]]
    if "label" in record and "choices" not in record:  # A choice's text is no class.
        return [record["label"]]
    return record.get("labels", [])


def with_any_answer(record: Record, labels: list[str]) -> Record:
    """For a text that has none, where the form of one is needed and its content is ignored."""
    first = record.get("choices", labels)[:1]
    return record | {"entities": [], "answers": [], "label": "".join(first)}


_ENCODER = json.JSONEncoder(ensure_ascii=False)


def to_json(record: Record) -> str:
    """One line, also for readers that break lines at Unicode's separators."""
    line = _ENCODER.encode(record)
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")


def in_chunks[Item](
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
