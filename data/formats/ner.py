"""NER records from column files, brat folders, and the JSON of corpora and labelling tools."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record, Span, entity
from ..sources import Source
from ..tagging import TagReader, parse_tag
from . import brat, columns, label_studio
from .containers import Container, Row
from .headers import TEXT_NAMES, find_column
from .spans import Annotation, SpanChecker, annotation

_TEXT_NAMES = ("tokens words chars", *TEXT_NAMES, "originaltext data")
_ANSWER_NAMES = (
    "nertags",
    "entities",
    "label labels",
    "tags ner spans entitylist annotations 实体 标签",
)
_HAN = re.compile(r"[\u2e80-\u9fff\uff00-\uffef]")


def read_ner(source: Source, options: Reading, notes: Notes) -> Iterator[Record]:
    container = Container(source, options, notes, plain_text="columns")
    tag_reader, checker = TagReader(notes), SpanChecker(notes)
    if container.format in ("columns", "weibo"):
        for tokens, tags in columns.sentences(container.text, options, notes):
            yield _from_tokens(tokens, tag_reader.spans(tags))
    elif container.format == "brat":
        for text, annotations in brat.documents(source, notes):
            yield checker.record(text, annotations)
    else:
        for row in label_studio.flatten(container.rows(), "labels", notes):
            yield _from_row(row, options, tag_reader, checker)
    checker.finish()


def _from_row(row: Row, options: Reading, tags: TagReader, checker: SpanChecker) -> Record:
    text = row.get(_text_column(row, options))
    answer_column = find_column(tuple(row), options.label_column, _ANSWER_NAMES, "--label-column")
    # Label Studio's JSON-MIN leaves the key out where nothing was marked.
    if answer_column is None and "annotator" not in row:
        raise Unlabelled(f"found no entities or tags among {list(row)}. Give --label-column.")
    answer = row.get(answer_column or "")
    answer = [] if answer is None else answer
    if isinstance(answer, str):
        if len(answer.split()) == 1 and not parse_tag(answer.strip()):
            raise Malformed(f"{answer[:40]!r} is no entity. Is this a file for the classify task?")
        answer = answer.split()
    if isinstance(answer, list) and answer and not isinstance(answer[0], list | dict):
        return _from_tag_list(text, answer, tags)
    if isinstance(text, list) and "text" in row:  # Prodigy lists its tokens beside the text.
        text = row["text"]
    if not isinstance(text, str) and text != []:
        raise Malformed("expected a text with its entities, or tokens with a tag each.")
    return checker.record(text or "", list(_annotations(answer)))


def _text_column(row: Row, options: Reading) -> str:
    column = find_column(tuple(row), options.text_column, _TEXT_NAMES, "--text-column")
    if column is None:
        raise Malformed(f"found no text among {list(row)}. Give --text-column.")
    return column


def _from_tag_list(tokens: Any, tags: list[Any], reader: TagReader) -> Record:
    if all(tag is None for tag in tags):
        raise Unlabelled("the tags are hidden.")
    if not all(isinstance(tag, str) for tag in tags):
        raise Malformed("the tags are numbers, with no names. Write them as O, B-PER and so on.")
    if isinstance(tokens, str):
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


def _annotations(answer: Any) -> Iterator[Annotation]:
    match answer:
        case {"entities": list(items)} | list(items):
            for item in items:
                yield from _item(item)
        case dict() if all(isinstance(surfaces, dict) for surfaces in answer.values()):  # CLUENER
            for label, surfaces in answer.items():
                for surface, places in surfaces.items():
                    for place in places if isinstance(places, list) else [places]:
                        if not isinstance(place, list) or len(place) != 2:
                            raise Malformed(f"expected [start, end], and found {place!r:.60}.")
                        yield annotation(place[0], place[1], label, surface, shift=1)
        case _:
            raise Malformed(f"expected a list of entities, and found {answer!r:.60}.")


def _item(item: Any) -> Iterator[Annotation]:
    match item:
        case {"start": start, "end": end, "labels": [_, *_] as labels}:  # Label Studio
            yield from (annotation(start, end, label, item.get("text")) for label in labels)
        case (
            {"start": start, "end": end, "label": label}  # ours
            | {"start": start, "end": end, "type": label}
            | {"start_offset": start, "end_offset": end, "label": label}  # doccano
        ):
            yield annotation(start, end, label, item.get("text", item.get("entity")))
        case {"start_idx": start, "end_idx": end, "type": label}:  # CMeEE
            yield annotation(start, end, label, item.get("entity"), shift=1)
        case [start, end, label]:  # doccano
            yield annotation(start, end, label)
        case _:
            raise Malformed(f"an entity needs a start, an end and a label, and is {item!r:.80}.")
