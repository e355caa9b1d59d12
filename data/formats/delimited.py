"""Splitting CSV, TSV and their kin into cells: which separator, and are quotes syntax or text?"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, product

from ..notes import Malformed, Notes
from .headers import Line, names_columns
from .text import MAX_LINE_LENGTH, TextFile

# The rarest in ordinary text first: a tab is a separator even on a line full of commas.
SEPARATORS = ["_!_", "\t", ",", ";", "|"]


def lines(file: TextFile, notes: Notes) -> Iterator[Line]:
    csv.field_size_limit(MAX_LINE_LENGTH)
    separator = _separator(file)
    notes.format = f"table separated by {separator!r}"
    if separator == "_!_" or (separator == "\t" and _quotes_are_text(file)):
        return _split(file, separator)
    return _split_quoted(file, separator, notes)


def _split(file: TextFile, separator: str) -> Iterator[Line]:
    for number, line in enumerate(file.lines(), 1):
        yield number, line.removesuffix("\n").split(separator)


def _split_quoted(file: TextFile, separator: str, notes: Notes) -> Iterator[Line]:
    # Typed by hand, a file has `, "text"`: there the space belongs to the separator.
    spaced = separator != "\t" and file.head.partition(separator)[2].startswith(" ")
    reader = csv.reader(file.lines(), delimiter=separator, strict=True, skipinitialspace=spaced)
    start = 1
    try:
        for cells in reader:
            if reader.line_num > start and _swallows_rows(cells, separator):
                notes.add("quoted cells whose lines look like rows; check the quotes", f":{start}")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        notes.at = f":{start}"
        if "new-line" in str(error):
            raise Malformed(
                "a text holds a carriage return, and is not in double quotes."
            ) from error
        raise Malformed(
            f"a quoted cell is not closed properly ({error}). The file is cut off, or a text "
            'starts with a quote: quote that text and double its own quotes: """Hi"" there".'
        ) from error


def _swallows_rows(cells: list[str], separator: str) -> bool:
    inner = [line for cell in cells for line in cell.split("\n")[1:-1]]
    return bool(inner) and all(line.count(separator) == len(cells) - 1 for line in inner)


def _separator(file: TextFile) -> str:
    """The header's, or else the one that gives most lines the same number of cells."""
    sample = list(
        islice((line[:20_000].replace("\r", "") for line in file.lines() if line.strip()), 500)
    )
    if sample and (declared := re.fullmatch(r"sep=(.)\n?", sample[0])):
        return declared[1]
    for line, separator in product(sample[:20], SEPARATORS):
        if names_columns(line.split(separator)):
            return separator  # A header settles it.

    def agreement(separator: str) -> float:
        if separator in ("_!_", "\t"):
            widths = [line.count(separator) + 1 for line in sample]
            if 2 * sum(width > 1 for width in widths) > len(widths):
                return 1
        if separator == "_!_":
            return 0
        widths = [len(cells) for cells in csv.reader(sample, delimiter=separator)]
        counts = Counter(width for width in widths if width > 1)
        return max(counts.values(), default=0) / max(1, len(widths))

    shares = {separator: agreement(separator) for separator in SEPARATORS}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else ","


def _quotes_are_text(file: TextFile) -> bool:
    """Spreadsheets quote cells in a TSV; scripts just join them, and a text may start with a quote.

    Read as syntax, such a quote swallows the lines up to the next one.
    """
    widths: set[int] = set()
    has_quotes = has_bare_quotes = False
    for _, cells in _split(file, "\t"):
        if widths or len(cells) > 1:  # not a title
            widths.add(len(cells) if any(cells) else 0)
        for cell in cells:
            if '"' in cell:
                has_quotes = True
                has_bare_quotes |= not re.fullmatch(r'"(?:[^"]++|"")*+"', cell)
    if not has_quotes or len(widths - {0}) == 1:
        return has_bare_quotes or not has_quotes
    try:
        rows = (cells for _, cells in _split_quoted(file, "\t", Notes()))
        return len({len(cells) for cells in rows if len(cells) > 1 and any(cells)}) > 1
    except Malformed:
        return True
