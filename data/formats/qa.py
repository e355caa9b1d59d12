"""Questions on a passage: SQuAD 1.1 and 2.0, CMRC 2018's own layout, and a row for each."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record
from ..sources import Source
from .cells import as_list, as_object, as_text
from .containers import Container, Row, sampled
from .headers import ANSWER_NAMES, CONTEXT_NAMES, QUESTION_NAMES, cell_of, column_of, text_in
from .spans import offset

_START_NAMES = "answerstart start"


def read_questions(
    source: Source, options: Reading, notes: Notes, labelled: bool = True
) -> Iterator[Record]:
    rows = one_a_question(Container(source, options, notes, plain_text="table").rows(), notes)
    sample, rest = sampled(rows, notes)
    for number, (notes.at, row) in enumerate(chain(sample, rest), 1):
        name = as_text(cell_of(row, "id queryid qid questionid")) or str(number)
        context = _passage(row, options)
        record = {
            "id": name,
            "context": context,
            "question": text_in(row, column_of(row, QUESTION_NAMES)),
        }
        if not labelled:
            yield record
            continue
        if number == 1 and not any(_stated(r, options) or _impossible(r) for _, r in sample):
            raise Unlabelled("no question has an answer.")
        if context.strip() and record["question"].strip():
            stated = _stated(row, options)
            yield record | {"answers": [_located(context, *answer, notes) for answer in stated]}
        else:
            notes.add("questions that are empty, or whose passage is, skipped")


def one_a_question(rows: Iterable[Row], notes: Notes) -> Iterator[Row]:
    """Articles hold paragraphs, and those hold questions."""
    for row in rows:
        key = next((key for key in ("paragraphs", "qas", "questions") if key in row), None)
        if key is None:
            yield row
            continue
        if not isinstance(row[key], list) or not all(type(item) is dict for item in row[key]):
            raise Malformed(f"{key!r} must be a list of objects. Is the task right?")
        shared, start = {k: v for k, v in row.items() if k not in (key, "id", "title")}, notes.at
        for number, item in enumerate(row[key], 1):
            noun = "paragraph" if key == "paragraphs" else "question"
            notes.at = start + (f" ({noun} {number})" if len(row[key]) > 1 else "")
            yield from one_a_question([shared | item], notes)


def _passage(row: Row, options: Reading) -> str:
    return text_in(row, column_of(row, CONTEXT_NAMES, options.text_column, "--text-column"))


def _impossible(row: Row) -> bool:
    return as_text(cell_of(row, "isimpossible")).strip().lower() in ("true", "1")


def _stated(row: Row, options: Reading) -> list[tuple[str, Any, Any]]:
    """Each answer's text, start and end, as far as the file gives them."""
    if _impossible(row):
        return []
    cell = row[column_of(row, ANSWER_NAMES, options.label_column, "--label-column")]
    answers = _as_objects(cell, _passage(row, options), row)
    if any(
        isinstance(a.get("text"), list | dict) or not a.keys() & {"text", "end"} for a in answers
    ):
        raise Malformed('an answer must be a text, or an object with "text" and "start".')
    stated = [(as_text(a.get("text")), cell_of(a, _START_NAMES), a.get("end")) for a in answers]
    return [(text, start, end) for text, start, end in stated if text.strip() or end is not None]


def _as_objects(cell: Any, passage: str, row: Row) -> list[Row]:
    # In a table "[1]" is a list, unless the passage has those very characters.
    is_quoted = isinstance(cell, str) and cell != "[]" and cell in passage
    match cell if is_quoted else as_list(as_object(cell)):
        case {"text": list(texts)} as lists:  # the Hub's: an object of lists
            return _with_starts(texts, dict(lists))
        case dict(answer):
            return [answer]
        case list(answers):
            return _with_starts(answers, row)
    return _with_starts([cell], row)


def _with_starts(answers: list[Any], beside: Row) -> list[Row]:
    starts = as_list(cell_of(beside, _START_NAMES))
    each = chain(starts if isinstance(starts, list) else [starts], repeat(None))
    return [
        answer if isinstance(answer, dict) else {"text": answer, "start": start}
        for answer, start in zip(answers, each, strict=False)
    ]


def _located(context: str, text: str, start: Any, end: Any, notes: Notes) -> Record:
    """The text is the truth. An offset only says which of its occurrences is meant."""
    given = None if as_text(start).strip() in ("", "-1", "-1.0") else offset(start)
    if not text:
        if given is None or not 0 <= given < offset(end) <= len(context):
            raise Malformed(f"the answer at {start} to {end} is empty, or outside its passage.")
        text = context[given : offset(end)]
    if given is None or given < 0 or not context.startswith(text, given):
        text, near = text.strip(), max(0, given or 0)
        found = (context.rfind(text, 0, near + len(text)), context.find(text, near))
        if max(found) < 0:
            notes.add("answers that are not in their passage, scored on and not trained on")
            return {"start": None, "end": None, "text": text}
        notes.add(
            "answers without an offset, put at their first occurrence"
            if given is None
            else "answers with a wrong offset, moved to the nearest occurrence"
        )
        given = min((place for place in found if place >= 0), key=lambda place: abs(place - near))
    return {"start": given, "end": given + len(text), "text": text}
