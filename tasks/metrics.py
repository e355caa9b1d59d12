"""Precision, recall and F1, from counts."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

Counts = Counter[tuple[str, str]]  # ("gold", "predicted" or "correct", label)
Scores = dict[str, Any]


def tally(gold: Iterable[str], predicted: Iterable[str], correct: Iterable[str]) -> Counts:
    kinds = {"gold": gold, "predicted": predicted, "correct": correct}
    return Counter((kind, label) for kind, labels in kinds.items() for label in labels)


def micro(counts: Counts) -> Scores:
    """Over all labels together."""
    totals: Counter[str] = Counter()
    for (kind, _), count in counts.items():
        totals[kind] += count
    return _scores(totals["gold"], totals["predicted"], totals["correct"])


def per_label(counts: Counts) -> dict[str, Scores]:
    return {
        label: _scores(counts["gold", label], counts["predicted", label], counts["correct", label])
        for label in sorted({label for _, label in counts})
    }


def headline(scores: Scores) -> dict[str, float]:
    """The overall fractions, without the counts and the labels' own scores."""
    return {name: value for name, value in scores.items() if isinstance(value, float)}


def _scores(gold: int, predicted: int, correct: int) -> Scores:
    return {
        "precision": correct / max(1, predicted),
        "recall": correct / max(1, gold),
        "f1": 2 * correct / max(1, gold + predicted),
        "support": gold,
    }
