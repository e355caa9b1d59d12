"""Texts to predict on: one a line, or the texts of any file that has named columns."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from ...configs.errors import UserError
from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..sources import Source
from .containers import Container, Row
from .headers import TEXT_NAMES, as_text, find_column


@contextmanager
def read_texts(name: str, options: Reading) -> Iterator[Iterator[str]]:
    """`-` is standard input, which is read to its end first."""
    with tempfile.NamedTemporaryFile() as spool:
        if name == "-":
            shutil.copyfileobj(sys.stdin.buffer, spool)
            spool.flush()
        yield _texts(Source.at(spool.name if name == "-" else name), name, options)


def _texts(source: Source, name: str, options: Reading) -> Iterator[str]:
    notes = Notes()
    is_table = options.text_column or source.path.suffix.lower() in (".csv", ".tsv")
    try:
        if not source.files[0].stat().st_size:
            return
        container = Container(source, options, notes, "table" if is_table else "lines")
        if container.format == "lines":
            yield from (line.removesuffix("\n") for line in container.text.lines())
            return
        for row in container.rows():
            yield _text(row["data"] if isinstance(row.get("data"), dict) else row, options)
    except Unlabelled as error:
        raise UserError(f"{name}{notes.at}: {error} For one text a line: --format lines") from error
    except Malformed as error:
        raise UserError(f"{name}{notes.at}: {error}") from error


def _text(row: Row, options: Reading) -> str:
    column = find_column(tuple(row), options.text_column, TEXT_NAMES, "--text-column")
    if column is None and list(row) == ["1"]:  # one column, without a header
        column = "1"
    if column is None or isinstance(row[column], list | dict):
        raise Malformed(
            f"found no text among {list(row)}. Give --text-column, or for one text a line, "
            "--format lines."
        )
    return as_text(row[column])
