"""Making a score of 0.8 mean that eight of ten such answers are right.

A fine-tuned BERT is surer than it should be. Two numbers, fitted on dev, correct that (Platt
scaling). The correction only ever rises with the score, so it changes no answer and no ranking.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.records import Record, answers_of

Outcome = tuple[float, bool]  # an answer's score, and whether it was right

BINS = 10
SUREST = 1 - 1e-12  # Beyond this, a score's digits are rounding.


class Calibration(NamedTuple):
    slope: float = 1.0
    shift: float = 0.0

    def correct(self, predictions: Iterable[Record]) -> None:
        if self != UNCALIBRATED:
            for answer in chain.from_iterable(map(answers_of, predictions)):
                answer["score"] = _sigmoid(self.slope * _log_odds(answer["score"]) + self.shift)

    @classmethod
    def fit(cls, outcomes: Sequence[Outcome]) -> Self:
        """Logistic regression, with a pull towards no change so that a few answers move little."""
        inputs = np.array([(_log_odds(score), 1.0) for score, _ in outcomes]).reshape(-1, 2)
        right = np.array([is_right for _, is_right in outcomes], dtype=float)
        unchanged = np.array(UNCALIBRATED)

        def cost(weights: np.ndarray) -> float:
            odds, pull = inputs @ weights, ((weights - unchanged) ** 2).sum() / 2
            return (np.logaddexp(0, odds) - right * odds).sum() + pull if weights[0] > 0 else np.inf

        weights = unchanged
        for _ in range(30):  # Newton's method, with each step shortened until it does most good
            chances = np.exp(-np.logaddexp(0, -inputs @ weights))
            gradient = inputs.T @ (chances - right) + weights - unchanged
            curvature = (inputs.T * chances * (1 - chances)) @ inputs + np.eye(2)
            step = np.linalg.solve(curvature, gradient)
            weights = min([weights, *(weights - step / 4**n for n in range(6))], key=cost)
        return cls(*weights.tolist())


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


def _log_odds(score: float) -> float:
    score = min(max(score, 1 - SUREST), SUREST)
    return math.log(score / (1 - score))


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
