"""Multiple-choice questions: C3, SWAG, and rows with a list of choices or a column for each."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import MOST_CHOICES, Record
from ..sources import Source
from .cells import as_list, as_object, as_text
from .containers import Container, Row, sampled
from .headers import (
    ANSWER_NAMES,
    CONTEXT_NAMES,
    QUESTION_NAMES,
    cell_of,
    column_of,
    find_column,
    plain_name,
    text_in,
)
from .labels import without_decimals
from .qa import one_a_question

_CHOICE_COLUMN = re.compile(r"(?:ending|choice|option|选项)(\d{1,2}|[a-z])|([a-z])")
_LIST_NAMES = "choices choice options endings 选项"
_NO_CONTEXT = " ".join([_LIST_NAMES, *QUESTION_NAMES, *ANSWER_NAMES, "explanation 解析"]).split()


class Question(NamedTuple):
    record: Record
    by_mark: dict[str, str]  # the choices by their columns' letters or numbers, if they have any
    answer: str

    @property
    def mark(self) -> str:
        return without_decimals(self.answer.lower())


def _counted_from(first: str) -> Callable[[Question], str | None]:
    def meaning(question: Question) -> str | None:
        # An empty column keeps its place in the count.
        choices, mark = [*question.by_mark.values()] or question.record["choices"], question.mark
        marks = (
            str(int(first) + n) if first.isdigit() else chr(97 + n) for n in range(len(choices))
        )
        return dict(zip(marks, choices, strict=True)).get(mark)

    return meaning


# How a file may name the right choice. The first that fits all its opening questions is taken.
_CONVENTIONS: dict[str, Callable[[Question], str | None]] = {
    "its text": lambda q: next((c for c in q.record["choices"] if c.strip() == q.answer), None),
    "its column": lambda q: q.by_mark.get(q.mark),
    "a letter": _counted_from("a"),
    "a number from 0": _counted_from("0"),
    "a number from 1": _counted_from("1"),
}


def _counts_either_way(question: Question) -> bool:
    return all(_counted_from(first)(question) for first in "01")


def read_choices(
    source: Source, options: Reading, notes: Notes, labelled: bool = True
) -> Iterator[Record]:
    rows = one_a_question(Container(source, options, notes, plain_text="table").rows(), notes)
    questions = (_question(row, options, labelled) for row in rows)
    if not labelled:
        yield from (question.record for question in questions)
        return
    sample, rest = sampled(questions, notes)
    if sample and not any(question.answer for _, question in sample):
        raise Unlabelled("no question has an answer.")
    if all(_counts_either_way(question) for _, question in sample):  # as if sorted by answer
        for placed in rest:
            sample.append(placed)
            if not _counts_either_way(placed[1]):
                break
    fits = {name: sum(bool(way(q)) for _, q in sample) for name, way in _CONVENTIONS.items()}
    name = max(fits, key=fits.__getitem__)
    if name == "a number from 0" and fits["a number from 1"] == len(sample):
        raise Malformed("the answers could count from 0 or from 1. Give them as letters or texts.")
    notes.format += f", the right choice given by {name}"
    for notes.at, question in chain(sample, rest):
        if not (label := _CONVENTIONS[name](question)):
            raise Malformed(
                f"the answer {question.answer!r:.60} is none of the choices. This file gives the "
                f"right choice by {name}."
            )
        if len(set(question.record["choices"])) < len(question.record["choices"]):
            notes.add("questions that list a choice twice, kept")
        yield question.record | {"label": label}


def _question(row: Row, options: Reading, labelled: bool) -> Question:
    marks = ((_CHOICE_COLUMN.fullmatch(plain_name(name)), name) for name in row)
    columns = {found[1] or found[2]: name for found, name in marks if found}
    in_order = sorted(columns, key=lambda mark: (len(mark), mark))
    # The letters run on from A. A column called Q or y is something else.
    run = [mark for n, mark in enumerate(in_order) if mark.isdigit() or mark == chr(97 + n)]
    by_mark = {mark: as_text(row[columns[mark]]) for mark in run}
    choices = as_list(as_object(cell_of(row, _LIST_NAMES)))
    if choices is not None:
        by_mark = {}
    if isinstance(choices, dict) and "text" not in choices:  # {"A": ..., "B": ...}
        by_mark, choices = {mark.lower(): as_text(text) for mark, text in choices.items()}, None
    if choices is None:
        choices = [text for text in by_mark.values() if text.strip()]
    if not isinstance(choices, list) or any(isinstance(c, list | dict) for c in choices):
        raise Malformed("the choices must be a list of texts.")
    if not 2 <= len(choices) <= MOST_CHOICES:
        raise Malformed(
            f"a question needs 2 to {MOST_CHOICES} choices, and this has {len(choices)}. They are "
            "a list called choices, or columns called A, B, ... or ending0, ending1, ..."
        )

    context = _context(row, options, {columns[mark] for mark in run})
    record = {
        "context": "\n".join(map(as_text, context if isinstance(context, list) else [context])),
        "question": text_in(row, column_of(row, QUESTION_NAMES)),
        "choices": list(map(as_text, choices)),
    }
    if not labelled:
        return Question(record, by_mark, "")
    answer = row[column_of(row, ANSWER_NAMES, options.label_column, "--label-column")]
    return Question(record, by_mark, as_text(answer).strip())


def _context(row: Row, options: Reading, choice_columns: set[str]) -> Any:
    """A question may have none. But a passage must not be lost for its column's name."""
    if options.text_column == "none":
        return ""
    if column := find_column(tuple(row), options.text_column, CONTEXT_NAMES, "--text-column"):
        return row[column]
    for name in row.keys() - choice_columns - {options.label_column}:
        text = as_text(row[name])
        is_prose = len(text.encode(errors="replace")) >= 15 and (" " in text or not text.isascii())
        if is_prose and plain_name(name) not in _NO_CONTEXT:
            raise Malformed(f"is {name!r} the passage? Give it as --text-column, or else none.")
    return ""
