"""Column files: a token and its tag on each line, and an empty line after each sentence."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..tagging import parse_tag
from .headers import USUAL_NAMES, plain_name
from .text import TextFile

_BLANKS = re.compile(r"[ \t]+")
_HEADER_NAMES = USUAL_NAMES | {"token", "word", "char", "tags", "ner", "nertag", "字", "词", "字符"}
_CHUNK_TYPES = {"NP", "VP", "PP"}  # CoNLL-2003 has a column of these before its entities.
# Weibo writes a character and then its place in its word: "科0", "技1", and "10" for the digit 1.
_WEIBO_TOKEN = re.compile(r"([^0-9]+|[0-9])([0-9]+)")


class Layout(NamedTuple):
    separator: str  # " " stands for any run of spaces and tabs
    width: int
    token: int
    tag: int


def sentences(
    file: TextFile, options: Reading, notes: Notes
) -> Iterator[tuple[list[str], list[str]]]:
    """Each sentence's tokens and tags."""
    lines = (line.rstrip("\n") for line in file.lines())
    sample = list(islice((line for line in lines if line.strip() and line[0] != "#"), 3000))
    layout = _layout(sample, options)
    pairs = filter(None, (_parse(line, layout) for line in sample))
    weibo = options.format == "weibo" or (
        options.format == "auto" and _has_positions([token for token, _ in pairs])
    )
    notes.format = "column file" + (" with Weibo's positions" if weibo else "")
    header = _header_line(file, layout, notes)

    parsed: dict[str, tuple[str, str]] = {}  # Most lines of a corpus have been seen before.
    tokens: list[str] = []
    tags: list[str] = []
    start = 0
    for number, line in islice(enumerate(file.lines(), 1), header, None):
        pair = parsed.get(line)
        if pair is None and line != "\n":
            notes.at = f":{number}"
            if line.startswith("#") and not _parse(line.rstrip("\n"), layout):
                if not line.strip("#\n \t") or re.match(r"#\s+[BIMESLU]-", line):
                    _refuse(line, layout)
                continue
            pair = _token_and_tag(line.rstrip("\n"), layout, weibo)
            if pair and len(parsed) < 200_000:
                parsed[line] = pair
        if pair:
            start = start if tokens else number
            tokens.append(pair[0])
            tags.append(pair[1])
        elif tokens:
            notes.at = f":{start}"
            yield tokens, tags
            tokens, tags = [], []
    if tokens:
        notes.at = f":{start}"
        yield tokens, tags


def _token_and_tag(line: str, layout: Layout, weibo: bool) -> tuple[str, str] | None:
    """None for a line between sentences."""
    line = line.removeprefix("\ufeff") if line[1:2].strip() else line  # from joining two files
    if not line.replace(layout.separator, "").strip() or line.startswith("-DOCSTART-"):
        return None
    token, tag = _parse(line, layout) or _refuse(line, layout)
    if not weibo:
        return token, tag
    if match := _WEIBO_TOKEN.fullmatch(token):
        return match[1], tag
    raise Malformed(f"{token!r} lacks the position digits that the other tokens have.")


def _refuse(line: str, layout: Layout) -> tuple[str, str]:
    raise Malformed(
        f"expected {layout.width} columns, with a tag such as O or B-PER in column "
        f"{layout.tag + 1}, and found {line.rstrip()[:60]!r}."
    )


def _parse(line: str, layout: Layout) -> tuple[str, str] | None:
    cells = _cells(line, layout.separator)
    if len(cells) == layout.width - 1 and layout.token == 0 and line[0] in " \t":
        cells.insert(0, " ")  # The token is a space, which the separator swallowed.
    elif len(cells) > layout.width == 2 and layout.tag == 1 and line[0] == layout.separator != "\t":
        cells = [layout.separator, cells[-1]] if not any(cells[:-1]) else cells
    while len(cells) > layout.width and not cells[-1]:
        cells.pop()
    if len(cells) != layout.width or not parse_tag(tag := cells[layout.tag].strip()):
        return None
    return cells[layout.token].strip(" ") or " ", tag


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return _BLANKS.split(line.strip(" \t"))
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            pass  # The token is itself a quote.
    return line.split(separator)


def _layout(sample: list[str], options: Reading) -> Layout:
    """The separator under which most lines have a column of tags, and the columns under it."""

    def table(separator: str) -> list[list[str]]:
        rows = [_cells(line, separator) for line in sample]
        rows = [row for row in rows if len(row) > 1 and any(parse_tag(c.strip()) for c in row)]
        widths = Counter(map(len, rows)).most_common(1)
        return [row for row in rows if len(row) == widths[0][0]]

    separator, rows = max(((s, table(s)) for s in " \t,;"), key=lambda pair: len(pair[1]))
    if not rows:
        raise Unlabelled(
            "found no tags. An NER file is JSON, or has a token and a tag such as O or B-PER on "
            "each line. Is this a file for the classify task?"
        )
    columns = [[cell.strip() for cell in column] for column in zip(*rows, strict=True)]
    tag = _chosen(options.label_column, "--label-column", len(columns))
    if tag is None:
        tag = _tag_column(columns)
    token = _chosen(options.text_column, "--text-column", len(columns))
    if token is None:
        others = [index for index in range(len(columns)) if index != tag]
        token = next((i for i in others if not all(map(str.isdecimal, columns[i]))), others[0])
    return Layout(separator, len(columns), token, tag)


def _tag_column(columns: list[list[str]]) -> int:
    tags = [list(filter(None, map(parse_tag, column))) for column in columns]
    most = max(map(len, tags))
    types = {i: {t for _, t in found if t} for i, found in enumerate(tags) if len(found) == most}
    typed = [index for index, names in types.items() if names and not names & _CHUNK_TYPES]
    if len(typed) > 1:
        numbers = " and ".join(str(index + 1) for index in typed)
        raise Malformed(f"columns {numbers} all hold tags. Choose one with --label-column.")
    return typed[0] if typed else max(types)


def _chosen(column: str | None, flag: str, width: int) -> int | None:
    if column is not None and not (column.isdecimal() and 1 <= int(column) <= width):
        raise Malformed(f"{flag} {column}: in a column file, give a number from 1 to {width}.")
    return None if column is None else int(column) - 1


def _has_positions(tokens: list[str]) -> bool:
    matches = [_WEIBO_TOKEN.fullmatch(token) for token in tokens]
    positions = [int(match[2][:9]) for match in matches if match]
    orderly = sum(now in (0, before + 1) for before, now in pairwise([0, *positions]))
    return 0 in positions and orderly >= 0.9 * len(tokens)


def _header_line(file: TextFile, layout: Layout, notes: Notes) -> int:
    """The number of the line that names the columns, or 0."""
    for number, line in enumerate(islice(file.lines(), 20), 1):
        if _parse(line.rstrip("\n") or " ", layout):
            break
        cells = _cells(line.rstrip("\n"), layout.separator)
        if len(cells) == layout.width and plain_name(cells[layout.tag]) in _HEADER_NAMES:
            notes.add("headers, skipped with any lines above them", at=f":{number}")
            return number
    return 0
