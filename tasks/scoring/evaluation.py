"""Scores with what it takes to trust them: their intervals, and the model's calibration."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from ...data.records import Record
from ..task import Task
from .calibration import Outcome, reliability
from .metrics import Counts, Scores, outcomes_of

RESAMPLES, COVERAGE = 1000, 0.95

Tally = frozenset[tuple[tuple[str, str], int]]  # one record's counts


def evaluate(task: Task, pairs: Iterable[tuple[Record, Record]]) -> Scores:
    """From (gold, predicted) records, which are read once and not kept."""
    total: Counts = Counter()
    tallies: Counter[Tally] = Counter()
    outcomes: list[Outcome] = []
    for gold, predicted in pairs:
        verdicts = task.judge(gold, predicted)
        counts = task.count(verdicts)
        total.update(counts)
        tallies[frozenset(counts.items())] += 1
        outcomes += outcomes_of(verdicts)

    overall, by_label = [], defaultdict(list)
    for drawn in map(task.score, _resample(tallies)):
        overall.append(drawn[task.main_metric])
        for label, own in drawn.get("per_label", {}).items():
            by_label[label].append(own["f1"])
    scores = task.score(total)
    for label, own in scores.get("per_label", {}).items():
        own["interval"] = _interval(by_label[label])
    return scores | {"interval": _interval(overall), "calibration": reliability(outcomes)}


def _resample(tallies: Counter[Tally]) -> Iterable[Counts]:
    """The bootstrap: as many records again, drawn with replacement.

    Whole records, because the entities of one sentence tend to be right or wrong together.
    Records with the same counts are interchangeable, so only how many of each kind is drawn.
    """
    kinds = sorted(tallies, key=sorted)
    keys = sorted({key for kind in kinds for key, _ in kind})
    columns = {key: number for number, key in enumerate(keys)}
    cells = [(row, columns[key], n) for row, kind in enumerate(kinds) for key, n in kind]
    row, column, amount = np.array(cells, dtype=int).reshape(-1, 3).T
    shares = np.array([tallies[kind] for kind in kinds]) / tallies.total()
    generator = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        drawn = generator.multinomial(tallies.total(), shares)
        sums = np.bincount(column, drawn[row] * amount, len(keys)).tolist()
        yield Counter({key: int(n) for key, n in zip(keys, sums, strict=True) if n})


def _interval(values: list[float]) -> list[float]:
    return np.quantile(values, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]).tolist()
