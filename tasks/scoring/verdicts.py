"""Setting each predicted answer beside the gold one that it got right, or nearly did."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from ...data.records import Record

RIGHT, WRONG_BOUNDARY, WRONG_TYPE, MISSED, SPURIOUS, PARTLY_RIGHT, WRONG = KINDS = (
    "right",
    "wrong boundary",
    "wrong type",
    "missed",
    "spurious",
    "partly right",
    "wrong",
)


class Verdict(NamedTuple):
    """An answer has a `label`; an entity has its place too, and a predicted one its `score`."""

    kind: str
    gold: Record | None
    predicted: Record | None


def judge_entities(gold: list[Record], predicted: list[Record]) -> list[Verdict]:
    """Each entity is in exactly one verdict, the first of these that it can be in.

    Right; wrong type (the same span); wrong boundary (the same type, and a shared character);
    missed or spurious.
    """
    unmatched = [{_identity(e): e for e in side} for side in (gold, predicted)]
    rounds: list[tuple[str, Callable[[Record], Hashable]]] = [
        (RIGHT, _identity),
        (WRONG_TYPE, lambda e: (e["start"], e["end"])),
        (WRONG_BOUNDARY, lambda e: e["label"]),
    ]
    verdicts = []
    for kind, shared in rounds:
        groups: dict[Hashable, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
        for side, entities in enumerate(unmatched):
            for _, entity in sorted(entities.items(), reverse=True):
                groups[shared(entity)][side].append(entity)
        for group in groups.values():
            for ours, theirs in _overlapping_pairs(*group):
                verdicts.append(Verdict(kind, ours, theirs))
                del unmatched[0][_identity(ours)], unmatched[1][_identity(theirs)]
    verdicts += [Verdict(MISSED, entity, None) for entity in unmatched[0].values()]
    return verdicts + [Verdict(SPURIOUS, None, entity) for entity in unmatched[1].values()]


def _identity(entity: Record) -> tuple[int, int, str]:
    return entity["start"], entity["end"], entity["label"]


def _overlapping_pairs(
    gold: list[Record], predicted: list[Record]
) -> Iterator[tuple[Record, Record]]:
    """Both lists have their earliest entity last, and are used up."""
    while gold and predicted:
        if gold[-1]["end"] <= predicted[-1]["start"]:
            gold.pop()
        elif predicted[-1]["end"] <= gold[-1]["start"]:
            predicted.pop()
        else:
            yield gold.pop(), predicted.pop()
