"""How sure a multi-label model must be of a label, chosen for the best F1 on dev."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ...data.records import Pairs, labels_of

CANDIDATES = np.arange(1, 20) / 20
FEWEST_ANSWERS = 50  # to choose by. A rarer label's own threshold would only fit dev's luck.


def choose_thresholds(dev: Pairs, labels: Sequence[str], abstains: bool) -> dict[str, float]:
    """One for all labels, and its own for each label that dev has enough of."""
    support = Counter(label for gold, _ in dev for label in labels_of(gold))
    if support.total() < FEWEST_ANSWERS:
        return {}
    outcomes = defaultdict(list)
    for gold, predicted in dev:
        for rank, (label, score) in enumerate(predicted["scores"].items()):
            always_given = rank == 0 and not abstains
            outcomes[label].append((1.0 if always_given else score, label in labels_of(gold)))
    shared = _best([o for own in outcomes.values() for o in own], support.total(), 0.5)
    return {
        label: _best(outcomes[label], support[label], shared)
        if support[label] >= FEWEST_ANSWERS
        else shared
        for label in labels
    }


def _best(outcomes: list[tuple[float, bool]], support: int, fallback: float) -> float:
    """Of equally good thresholds, the nearest to `fallback`."""
    scores, right = np.array(outcomes, dtype=float).reshape(-1, 2).T

    def merit(threshold: float) -> tuple[float, float]:
        given = scores >= threshold
        return right[given].sum() / (given.sum() + support), -abs(threshold - fallback)

    return float(max(CANDIDATES, key=merit))
