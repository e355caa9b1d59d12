"""The tables of the report, from one split's gold and predicted records."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..data.records import Pairs
from ..tasks.scoring.evaluation import evaluate
from ..tasks.scoring.metrics import Scores, count, headline, micro
from ..tasks.scoring.verdicts import MISSED, RIGHT, SPURIOUS, WRONG_BOUNDARY, Verdict
from ..tasks.task import Task
from .passages import ranked_passages
from .seen import SeenEntities

MOST_LABELS_IN_MATRIX = 30


class Confusion(NamedTuple):
    labels: list[str]
    by_label: Counter[tuple[str, str]]  # (gold, predicted), for the same span or text
    by_kind: Counter[tuple[str, str]]  # (kind, label), for entities with no such partner


@dataclass
class Analysis:
    records: int
    has_spans: bool
    scores: Scores
    headline: dict[str, str]
    kinds: Counter[str]
    familiarity: dict[str, Scores]
    confusion: Confusion
    listing: dict[str, Any]  # for the page's script


def analyse(task: Task, file: str, pairs: Pairs, seen: SeenEntities) -> Analysis:
    judged = [(pair[0]["place"], task.shown(pair[0]), task.judge(*pair)) for pair in pairs]
    verdicts = [verdict for *_, own in judged for verdict in own]
    scores = evaluate(task, pairs)
    labels = list(scores.get("per_label", ()))
    return Analysis(
        records=len(pairs),
        has_spans="entities" in pairs[0][0],
        scores=scores,
        headline=headline(scores),
        kinds=Counter(verdict.kind for verdict in verdicts),
        familiarity=_by_familiarity(verdicts, seen) if seen else {},
        confusion=_confusion(verdicts if labels else [], labels),
        listing=ranked_passages(judged, labels) | {"file": file},
    )


def _by_familiarity(verdicts: list[Verdict], seen: SeenEntities) -> dict[str, Scores]:
    """Gold and predicted entities each go by their own text."""
    groups: dict[bool, list[Verdict]] = {True: [], False: []}
    for kind, gold, predicted in verdicts:
        if gold:
            groups[seen.has(gold)].append(Verdict(kind, gold, None))
        if predicted:
            groups[seen.has(predicted)].append(Verdict(kind, None, predicted))
    return {"seen in training": micro(count(groups[True])), "unseen": micro(count(groups[False]))}


def _confusion(verdicts: list[Verdict], labels: list[str]) -> Confusion:
    matrix, errors = Confusion([], Counter(), Counter()), Counter[str]()
    for kind, *answers in verdicts:
        names = [answer["label"] for answer in answers if answer]
        if kind in (WRONG_BOUNDARY, MISSED, SPURIOUS):
            matrix.by_kind[kind, names[0]] += 1
        else:
            matrix.by_label[names[0], names[1]] += 1
        errors.update(names * (kind != RIGHT))
    worst = sorted(labels, key=lambda label: -errors[label])[:MOST_LABELS_IN_MATRIX]
    return matrix._replace(labels=sorted(worst))
