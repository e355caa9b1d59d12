"""Precision, recall and F1, from counts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, Protocol

from ...data.records import Record
from .verdicts import RIGHT, Verdict

Counts = Counter[tuple[str, str]]  # ("gold", "predicted" or "correct", label)
Scores = dict[str, Any]
MILLIONTHS = 10**6  # Fractions are counted in these: whole numbers add up alike in any order.


class Scorer(Protocol):
    """It watches the (gold, predicted) records go by, and then has its scores."""

    def watch(self, pairs: Iterable[tuple[Record, Record]]) -> Iterator[tuple[Record, Record]]: ...
    def scores(self) -> Scores: ...


def tally(gold: Iterable[str], predicted: Iterable[str], correct: Iterable[str]) -> Counts:
    kinds = {"gold": gold, "predicted": predicted, "correct": correct}
    return Counter((kind, label) for kind, labels in kinds.items() for label in labels)


def count(verdicts: Sequence[Verdict]) -> Counts:
    """Counts, because they add up over records and devices, as scores do not."""
    return tally(
        [gold["label"] for _, gold, _ in verdicts if gold],
        [predicted["label"] for _, _, predicted in verdicts if predicted],
        [gold["label"] for kind, gold, _ in verdicts if gold and kind == RIGHT],
    )


def count_kinds(verdicts: Sequence[Verdict]) -> Counts:
    """For a task without labels."""
    return Counter((verdict.kind, "") for verdict in verdicts)


def outcomes_of(verdicts: Iterable[Verdict]) -> list[tuple[float, bool]]:
    """Each predicted answer's score, and whether it was right."""
    return [(predicted["score"], kind == RIGHT) for kind, _, predicted in verdicts if predicted]


def micro(counts: Counts) -> Scores:
    """Over all labels together."""
    totals: Counter[str] = Counter()
    for (kind, _), amount in counts.items():
        totals[kind] += amount
    return _scores(totals["gold"], totals["predicted"], totals["correct"])


def per_label(counts: Counts) -> dict[str, Scores]:
    return {
        label: _scores(counts["gold", label], counts["predicted", label], counts["correct", label])
        for label in sorted({label for _, label in counts})
    }


def macro_f1(counts: Counts) -> float:
    return fmean([scores["f1"] for scores in per_label(counts).values()] or [0.0])


def headline(scores: Scores) -> dict[str, str]:
    """The overall scores as people read them: fractions in points, and a loss as it is."""
    overall = {name: value for name, value in scores.items() if isinstance(value, float)}
    return {n: f"{v:.4f}" if n == "loss" else f"{100 * v:.2f}" for n, v in overall.items()}


def _scores(gold: int, predicted: int, correct: int) -> Scores:
    return {
        "precision": correct / max(1, predicted),
        "recall": correct / max(1, gold),
        "f1": 2 * correct / max(1, gold + predicted),
        "support": gold,
    }
