"""Texts to predict on: one a line, or the texts of any file that has named columns."""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from ...configs.errors import UserError
from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record
from ..sources import Source
from . import Reader
from .cells import as_text
from .containers import Container, Row, columns_in, sampled
from .headers import TEXT_NAMES, find_column, plain_name

TITLES = ("title", "headline", "标题", "新闻标题")
FEW_ROWS = 10  # A row can hold a book.


@contextmanager
def open_inputs(
    name: str, reader: Reader, options: Reading, say: Callable[[str], None]
) -> Iterator[Iterator[Record]]:
    """Empty texts stay, so that answers line up. `-` is standard input, which is put on disk."""

    def records(source: Source) -> Iterator[Record]:
        notes = Notes()
        try:
            yield from reader(source, options, notes) if source.files[0].stat().st_size else ()
        except Malformed as error:
            raise UserError(f"{name}{notes.at}: {error}") from error
        for line in notes.lines(name):
            say(line)

    with tempfile.NamedTemporaryFile() as spool:
        if name == "-":
            shutil.copyfileobj(sys.stdin.buffer, spool)
            spool.flush()
        yield records(Source.at(spool.name if name == "-" else name))


def read_texts(source: Source, options: Reading, notes: Notes) -> Iterator[Record]:
    container = lines_or_rows(source, options, notes)
    if container.format == "lines":
        for number, line in enumerate(container.text.lines(), 1):
            notes.at = f":{number}"
            yield {"text": line.removesuffix("\n")}
        return
    try:
        rows = (r["data"] if isinstance(r.get("data"), dict) else r for r in container.rows())
        sample, rest = sampled(rows, notes, FEW_ROWS)
        refuse_a_heading([row for _, row in sample], options)
        for notes.at, row in chain(sample, rest):
            yield {"text": text_of(row, options)}
    except Unlabelled as error:
        raise Malformed(f"{error} For one text a line: --format lines") from error


def lines_or_rows(source: Source, options: Reading, notes: Notes) -> Container:
    is_table = options.text_column or source.path.suffix.lower() in (".csv", ".tsv")
    return Container(source, options, notes, "table" if is_table else "lines")


def refuse_a_heading(
    sample: Sequence[Row], options: Reading, headings: Collection[str] = TITLES
) -> None:
    """A title has a usual name for a text. It must not win over a body that has an unusual one."""
    names = columns_in(sample)
    if options.text_column or not any(plain_name(name) in headings for name in names):
        return
    text = find_column(names, None, TEXT_NAMES, "--text-column")
    prose: Counter[str] = Counter()
    for name, cell in chain.from_iterable(row.items() for row in sample):
        if isinstance(cell, str) and (name == text or not cell.isascii() or cell.count(" ") > 4):
            prose[name] += len(cell)
    for longest, size in prose.most_common(1):
        if text and plain_name(text) in headings and size > 2 * prose[text]:
            raise Malformed(
                f"the text could be {text!r} or {longest!r}. Choose with --text-column."
            )


def text_of(row: Row, options: Reading) -> str:
    column = find_column(tuple(row), options.text_column, TEXT_NAMES, "--text-column")
    if column is None and list(row) == ["1"]:  # one column, without a header
        column = "1"
    if column is None or isinstance(row[column], list | dict):
        raise Malformed(
            f"found no text among {list(row)}. Give --text-column, or for one text a line, "
            "--format lines."
        )
    return as_text(row[column])
