"""The report's list of texts, with the disagreements that the model is surest of first."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..data.records import Record
from ..data.windows import SENTENCE_ENDS
from ..tasks.scoring.verdicts import KINDS, RIGHT, Verdict

PASSAGE_LENGTH = 300
LONGEST_SHOWN = 2000  # of a text that is answered as a whole, and so cannot be split
MOST_PASSAGES = 100_000


def ranked_passages(
    judged: Iterable[tuple[str, str, list[Verdict]]], labels: list[str]
) -> dict[str, Any]:
    """Lists, not objects, to keep the page small. `report.js` names their parts."""
    numbers = {label: number for number, label in enumerate(labels)}

    def brief(answer: Record | None, offset: int) -> list[int] | None:
        if answer is None:
            return None
        place = [answer[edge] - offset for edge in ("start", "end") if edge in answer]
        return [numbers.setdefault(answer["label"], len(numbers)), *place]

    rows = []
    for line, text, verdicts in judged:
        for offset, passage, own in _passages(text, verdicts):
            # A missed entity has no score, so it ranks below every wrong prediction.
            doubt = max((_score(v) for v in own if v.kind != RIGHT), default=-1)
            listed = [
                [
                    KINDS.index(v.kind),
                    brief(v.gold, offset),
                    brief(v.predicted, offset),
                    round(_score(v), 3),
                ]
                for v in own
            ]
            rows.append((doubt, [line, offset, passage, listed]))
    rows.sort(key=lambda row: -row[0])
    shown = [row for _, row in rows[:MOST_PASSAGES]]
    return {
        "labels": list(numbers),
        "kinds": KINDS,
        "rows": shown,
        "leftOut": len(rows) - len(shown),
    }


def _score(verdict: Verdict) -> float:
    return verdict.predicted["score"] if verdict.predicted else 0


def _passages(text: str, verdicts: list[Verdict]) -> Iterator[tuple[int, str, list[Verdict]]]:
    """A document is cut between verdicts, after a sentence where possible."""
    if any("start" not in (verdict.gold or verdict.predicted or {}) for verdict in verdicts):
        yield 0, text[:LONGEST_SHOWN] + "…" * (len(text) > LONGEST_SHOWN), verdicts
        return
    waiting, start = sorted(verdicts, key=_extent, reverse=True), 0
    while start < len(text):
        end = start + PASSAGE_LENGTH
        if end < len(text):
            end = 1 + max(text.rfind(mark, start, end) for mark in SENTENCE_ENDS) or end
        own = []
        while waiting and _extent(waiting[-1])[0] < end:
            own.append(waiting.pop())
            end = max(end, _extent(own[-1])[1])
        yield start, text[start:end], own
        start = end


def _extent(verdict: Verdict) -> tuple[int, int]:
    entities = [entity for entity in (verdict.gold, verdict.predicted) if entity]
    return min(e["start"] for e in entities), max(e["end"] for e in entities)
