"""Texts to predict on: one a line, or the texts of any file that has named columns."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...configs.errors import UserError
from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record
from ..sources import Source
from . import Reader
from .containers import Container, Row
from .headers import TEXT_NAMES, as_text, find_column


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
        for row in container.rows():
            cells = row["data"] if isinstance(row.get("data"), dict) else row
            yield {"text": text_of(cells, options)}
    except Unlabelled as error:
        raise Malformed(f"{error} For one text a line: --format lines") from error


def lines_or_rows(source: Source, options: Reading, notes: Notes) -> Container:
    is_table = options.text_column or source.path.suffix.lower() in (".csv", ".tsv")
    return Container(source, options, notes, "table" if is_table else "lines")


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
