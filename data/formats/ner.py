"""NER records from column files, brat folders, and the JSON of corpora and labelling tools."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record, Span, entity
from ..sources import Source
from ..tagging import TagReader, parse_tag
from . import brat, columns, label_studio
from .cells import as_list
from .column_layout import has_a_sentence_a_line
from .containers import Container, Row
from .entity_layouts import annotations, lists_entities
from .headers import TEXT_NAMES, find_column
from .spans import SpanChecker

_TEXT_NAMES = ("tokens words chars", *TEXT_NAMES, "originaltext data")
_ANSWER_NAMES = (
    "nertags",
    "entities",
    "label labels",
    "tags ner bio bioanno spans entitylist annotations 实体 标签",
)
_HAN = re.compile(r"[\u2e80-\u9fff\uff00-\uffef]")


def read_ner(source: Source, options: Reading, notes: Notes) -> Iterator[Record]:
    container = Container(source, options, notes, plain_text="columns")
    tag_reader, checker = TagReader(notes), SpanChecker(notes)
    guessed_columns = (options.format, container.format) == ("auto", "columns")
    if guessed_columns and has_a_sentence_a_line(container.text):
        container.format = "table"
    if container.format in ("columns", "weibo"):
        for tokens, tags in columns.sentences(container.text, options, notes):
            yield _from_tokens(tokens, tag_reader.spans(tags))
    elif container.format == "brat":
        for text, listed in brat.documents(source, notes):
            yield checker.record(text, listed)
    else:
        for row in label_studio.flatten(container.rows(), "labels", notes):
            if row.get("answer") in ("reject", "ignore"):
                notes.add("records that were rejected in Prodigy, skipped")
                continue
            yield _from_row(row, options, tag_reader, checker)
    checker.finish()


def _from_row(row: Row, options: Reading, tags: TagReader, checker: SpanChecker) -> Record:
    if tuple(row) == ("1", "2") and not options.text_column:  # a table without a header
        row = {"text": row["1"], "label": row["2"]}
    answer = as_list(_answer(row, options))
    column = find_column(tuple(row), options.text_column, _TEXT_NAMES, "--text-column")
    if column is None:
        raise Malformed(f"found no text among {list(row)}. Give --text-column.")
    text = row[column]
    if isinstance(answer, str):
        answer = answer.replace("\x02", " ").split()
        if len(answer) == 1 and not parse_tag(answer[0]):
            raise Malformed(
                f"{answer[0][:40]!r} is no entity. Is this a file for the classify task?"
            )
    if isinstance(answer, list) and answer and not isinstance(answer[0], list | tuple | dict):
        return _from_tag_list(text, answer, tags)
    if isinstance(text, list) and "text" in row:  # Prodigy lists its tokens beside the text.
        text = row["text"]
    if not isinstance(text, str) and text != []:
        raise Malformed("expected a text with its entities, or tokens with a tag each.")
    return checker.record(text or "", list(annotations(answer)))


def _answer(row: Row, options: Reading) -> Any:
    def find(names: Iterable[str], chosen: str | None = None) -> str | None:
        return find_column(tuple(names), chosen, _ANSWER_NAMES, "--label-column")

    if "annotator" in row:
        # Label Studio's JSON-MIN: a project names the key, and omits it where nothing was marked.
        keys = [options.label_column] if options.label_column else row
        cells = (as_list(row.get(key)) for key in keys)
        return [item for cell in cells if lists_entities(cell) for item in cell]
    column = find(row, options.label_column)
    if column is None:
        raise Unlabelled(f"found no entities or tags among {list(row)}. Give --label-column.")
    if row[column] in (None, [], {}) and not options.label_column:
        return row.get(find(name for name in row if row[name]) or "", [])
    return [] if row[column] is None else row[column]


def _from_tag_list(tokens: Any, tags: list[Any], reader: TagReader) -> Record:
    if all(tag is None for tag in tags):
        raise Unlabelled("the tags are hidden.")
    if not all(isinstance(tag, str) for tag in tags):
        raise Malformed("the tags are numbers, with no names. Write them as O, B-PER and so on.")
    tokens = as_list(tokens)
    if isinstance(tokens, str) and "\x02" in tokens:  # PaddleNLP's separator
        tokens = tokens.split("\x02")
    elif isinstance(tokens, str):
        tokens = list(tokens) if len(tokens) == len(tags) else tokens.split()
    spans = reader.spans(tags)
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise Malformed("the tokens must be a list of strings.")
    if len(tokens) != len(tags):
        raise Malformed(f"there are {len(tokens)} tokens and {len(tags)} tags.")
    return _from_tokens([token or " " for token in tokens], spans)


def _from_tokens(tokens: Sequence[str], spans: list[Span]) -> Record:
    """Chinese joins with nothing between tokens; words in Latin letters get their spaces back."""
    text = "".join(tokens)
    if len(text) > len(tokens):
        is_chinese = _HAN.search(text)
        gaps = [_needs_space(a, b, bool(is_chinese)) for a, b in pairwise(tokens)] + [False]
        spaced = [token + " " * gap for token, gap in zip(tokens, gaps, strict=True)]
        text, starts = "".join(spaced), list(accumulate(map(len, spaced), initial=0))
        spans = [Span(starts[s], starts[e] - gaps[e - 1], label) for s, e, label in spans]
    return {"text": text, "entities": [entity(text, span) for span in spans]}


def _needs_space(left: str, right: str, is_chinese: bool) -> bool:
    if left[-1].isspace() or right[0].isspace():
        return False
    edges = left[-1] + right[0]
    return not is_chinese or (len(left + right) > 2 and edges.isascii() and edges.isalpha())
