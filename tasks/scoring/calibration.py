"""Making a score of 0.8 mean that eight of ten such answers are right.

A fine-tuned BERT is surer than it should be. Two numbers, fitted on dev, correct that (Platt
scaling). The correction only ever rises with the score, so it changes no answer, and swaps none.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from ...data.records import Record, answers_of

Outcome = tuple[float, bool]  # an answer's score, and whether it was right

BINS = 10
FEWEST_ANSWERS = 50  # to fit on
SLOPES = (0.02, 3.0)  # Above zero, so that the order of the scores holds.
SUREST = 1 - 1e-12  # Beyond this, a score's digits are rounding.


class Calibration(NamedTuple):
    slope: float = 1.0
    shift: float = 0.0

    def correct(self, predictions: Iterable[Record]) -> None:
        if self != UNCALIBRATED:
            for answer in chain.from_iterable(map(answers_of, predictions)):
                answer["score"] = float(
                    _sigmoid(self.slope * log_odds(answer["score"]) + self.shift)
                )

    @classmethod
    def fit(cls, outcomes: Sequence[Outcome]) -> Self:
        """Logistic regression, with a slight pull towards no change, in case all are right."""
        if len(outcomes) < FEWEST_ANSWERS:
            return cls()
        odds = np.array([log_odds(score) for score, _ in outcomes])
        right = np.array([is_right for _, is_right in outcomes], dtype=float)

        def excess(slope: float, shift: float) -> np.ndarray:
            return _sigmoid(slope * odds + shift) - right

        # The loss is convex, so each number is best where the loss's derivative by it is zero.
        def best_shift(slope: float) -> float:
            return _zero_of(lambda shift: excess(slope, shift).sum() + shift, -100, 100)

        slope = _zero_of(lambda s: excess(s, best_shift(s)) @ odds + s - 1, *SLOPES)
        return cls(slope, best_shift(slope))


UNCALIBRATED = Calibration()


def reliability(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Answers in ten bins by score. The error is the mean gap between score and share right."""
    scores, right = np.array(outcomes, dtype=float).reshape(-1, 2).T
    numbers = np.minimum(scores * BINS, BINS - 1).astype(int)
    bins = [
        {"count": int(m.sum()), "score": float(scores[m].mean()), "right": float(right[m].mean())}
        for m in (numbers == number for number in np.unique(numbers))
    ]
    gaps = sum(b["count"] * abs(b["score"] - b["right"]) for b in bins)
    return {"error": gaps / max(1, len(outcomes)), "bins": bins}


def log_odds(score: float) -> float:
    score = min(max(score, 1 - SUREST), SUREST)
    return math.log(score / (1 - score))


def _sigmoid(odds: Any) -> Any:
    return 1 / (1 + np.exp(-odds))


def _zero_of(rising: Callable[[float], float], low: float, high: float) -> float:
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2
