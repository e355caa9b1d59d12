"""Working out a column file's layout from its first lines."""

import csv
import re
from collections import Counter
from itertools import islice, pairwise
from typing import NamedTuple

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..tagging import parse_tag
from .headers import USUAL_NAMES, plain_name
from .text import TextFile

_BLANKS = re.compile(r"[ \t]+")
_TOKEN_NAMES = {"token", "tokens", "word", "words", "char", "字", "词", "字符"}
_TAG_NAMES = USUAL_NAMES | {"tags", "ner", "nertag", "nertags"}
_SENTENCE_NAMES = {"sentence", "sentence#", "sentenceid", "sentid", "sent", "句子编号"}
_CHUNK_TYPES = {"NP", "VP", "PP"}  # CoNLL-2003 has a column of these before its entities.
# Weibo writes a character and then its place in its word: "科0", "技1", and "10" for the digit 1.
WEIBO_TOKEN = re.compile(r"([^0-9]+|[0-9])([0-9]+)")


class Layout(NamedTuple):
    separator: str  # " " stands for any run of spaces and tabs
    width: int
    token: int
    tag: int
    sentence: int | None = None  # a column of sentence ids, instead of empty lines
    header_line: int = 0
    has_positions: bool = False

    def cells(self, line: str) -> list[str] | None:
        """None unless the line has the right number of cells, and a tag in its place."""
        cells = split(line, self.separator)
        if len(cells) == self.width - 1 and self.token == 0 and line[:1] in (" ", "\t"):
            cells.insert(0, " ")  # The token is a space, which the separator swallowed.
        elif self.width == 2 and cells[:-1] == ["", ""] and self.separator != "\t":
            cells = [self.separator, cells[-1]]  # The token is the separator itself.
        while len(cells) > self.width and not cells[-1]:
            cells.pop()
        return cells if len(cells) == self.width and parse_tag(cells[self.tag].strip()) else None


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return _BLANKS.split(line.strip(" \t"))
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            pass  # The token is itself a quote.
    return line.split(separator)


def has_a_sentence_a_line(file: TextFile) -> bool:
    """A table of texts, each with a run of tags or a list of entities, is no column file."""
    lines = [re.split(r'[\s\x02,;"]+', line) for line in _sample(file)[:200]]
    counts = Counter(sum(map(bool, map(parse_tag, words))) for words in lines)
    if set(counts) <= {0}:
        return any({*map(plain_name, words)} & _TAG_NAMES for words in lines[:20])
    several = sum(lines for tags, lines in counts.items() if tags > 1)
    usual, lines_with_usual = counts.most_common(1)[0]
    return 2 * several >= len(lines) and (usual > 3 or lines_with_usual < 0.8 * len(lines))


def find_layout(file: TextFile, options: Reading, notes: Notes) -> Layout:
    """The separator under which most lines have a column of tags, and the columns under it."""
    sample = _sample(file)
    tables = {separator: _tagged_rows(sample, separator) for separator in " \t,;"}
    separator = max(tables, key=lambda separator: len(tables[separator]))
    if not tables[separator]:
        raise Unlabelled(
            "found no tags such as O or B-PER in a column of their own. docs/data.md lists the "
            "NER formats. Is this a file for the classify task?"
        )
    columns = [[cell.strip() for cell in cells] for cells in zip(*tables[separator], strict=True)]
    tag = _chosen(options.label_column, "--label-column", len(columns))
    tag = _tag_column(columns) if tag is None else tag
    others = [index for index in range(len(columns)) if index != tag]
    token = next((i for i in others if not all(map(str.isdecimal, columns[i]))), others[0])
    layout = _with_header(Layout(separator, len(columns), token, tag), file, notes)
    if (chosen := _chosen(options.text_column, "--text-column", len(columns))) is not None:
        layout = layout._replace(token=chosen)
    weibo = options.format == "auto" and _has_positions(columns[layout.token])
    return layout._replace(has_positions=weibo or options.format == "weibo")


def _sample(file: TextFile) -> list[str]:
    lines = (line.rstrip("\n")[:10_000] for line in file.lines())
    return list(islice((line for line in lines if line.strip() and line[0] != "#"), 3000))


def _tagged_rows(sample: list[str], separator: str) -> list[list[str]]:
    rows = [split(line, separator) for line in sample]
    rows = [row for row in rows if len(row) > 1 and any(parse_tag(cell.strip()) for cell in row)]
    widths = Counter(map(len, rows)).most_common(1)
    return [row for row in rows if len(row) == widths[0][0]]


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
    positions = [int(match[2][:9]) for match in map(WEIBO_TOKEN.fullmatch, tokens) if match]
    orderly = sum(now in (0, before + 1) for before, now in pairwise([0, *positions]))
    return 0 in positions and orderly >= 0.9 * len(tokens)


def _with_header(layout: Layout, file: TextFile, notes: Notes) -> Layout:
    for number, line in enumerate(islice(file.lines(), 20), 1):
        if layout.cells(line.rstrip("\n")):
            break
        names = [plain_name(cell) for cell in split(line.rstrip("\n"), layout.separator)]
        if len(names) == layout.width and names[layout.tag] in _TAG_NAMES:
            notes.add("headers, skipped with any lines above them", at=f":{number}")
            token = next((i for i, n in enumerate(names) if n in _TOKEN_NAMES), layout.token)
            ids = (i for i, name in enumerate(names) if name in _SENTENCE_NAMES and i != token)
            return layout._replace(token=token, sentence=next(ids, None), header_line=number)
    return layout
