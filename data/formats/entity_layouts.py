"""The ways in which JSON files list their entities."""

from collections.abc import Iterator
from typing import Any

from ..notes import Malformed
from .spans import Annotation, annotation

# The keys of a start and an end, and 1 where that end is inclusive.
_OFFSET_KEYS = [
    ("start", "end", 0),  # ours, Label Studio, Prodigy
    ("start_offset", "end_offset", 0),  # doccano
    ("start_idx", "end_idx", 1),  # CMeEE
    ("start_pos", "end_pos", 0),  # CCKS
]
_LABEL_KEYS = ("label", "labels", "type", "label_type", "entity_type", "tag", "category")
_SURFACE_KEYS = ("text", "entity", "mention", "word", "entity_text", "span", "name", "value")


def lists_entities(cell: Any) -> bool:
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and "start" in first and "labels" in first


def annotations(answer: Any) -> Iterator[Annotation]:
    match answer:
        case list(items) | {"entities": list(items)}:
            for item in items:
                yield from _item(item)
        case dict() if all(isinstance(surfaces, dict) for surfaces in answer.values()):
            yield from _cluener(answer)
        case _:
            raise Malformed(f"expected a list of entities, and found {answer!r:.60}.")


def _item(item: Any) -> list[Annotation]:
    if isinstance(item, list | tuple) and len(item) == 3:  # doccano, spaCy
        return [annotation(*item)]
    for start, end, shift in _OFFSET_KEYS if isinstance(item, dict) else ():
        if start in item and end in item:
            label, surface = _first(item, _LABEL_KEYS), _first(item, _SURFACE_KEYS)
            labels = label if isinstance(label, list) and label else [label]
            return [annotation(item[start], item[end], each, surface, shift) for each in labels]
    raise Malformed(f"an entity needs a start, an end and a label, and is {item!r:.80}.")


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in item:
            return item[key]
    return None


def _cluener(answer: dict[str, dict[str, Any]]) -> Iterator[Annotation]:
    """{label: {surface: [[start, inclusive end]]}}"""
    for label, surfaces in answer.items():
        for surface, places in surfaces.items():
            for place in places if isinstance(places, list) else [places]:
                if not isinstance(place, list) or len(place) != 2:
                    raise Malformed(f"expected [start, end], and found {place!r:.60}.")
                yield annotation(place[0], place[1], label, surface, shift=1)
