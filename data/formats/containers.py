"""Telling by its content what kind of file a source is, and opening it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from ...configs.settings import Reading
from ..notes import Malformed, Notes
from ..sources import Source
from . import arrow, delimited, json_rows, workbook
from .headers import SAMPLE_ROWS, name_rows
from .text import TextFile

Row = dict[str, Any]

# A column file may start with the character "{", and a text with "[图片]".
_JSON_START = re.compile(r'\{\s*["}]|\[\s*(\{|\[\s*["\[]|\]\s*$)')


class Container:
    def __init__(self, source: Source, options: Reading, notes: Notes, plain_text: str) -> None:
        """`plain_text` is the format that the task expects of text that is not JSON."""
        self.source, self.options, self.notes = source, options, notes
        self.format: str = options.format
        if self.format == "auto" or source.path.is_dir():
            self.format = self._recognise() or plain_text

    @cached_property
    def text(self) -> TextFile:
        return TextFile(self.source.path, self.notes)

    def rows(self) -> Iterator[Row]:
        """Each row's cells by name. `notes.at` follows the row."""
        match self.format:
            case "json":
                return json_rows.rows(self.text, self.notes)
            case "parquet":
                return arrow.rows(self.source, self.notes)
            case "xlsx":
                lines = workbook.lines(self.source.path, self.notes)
                return name_rows(lines, self.options, self.notes)
            case "table":
                return name_rows(delimited.lines(self.text, self.notes), self.options, self.notes)
        raise Malformed(f"this task does not read the {self.format} format.")

    def _recognise(self) -> str | None:
        first = self.source.files[0]
        if first.suffix == ".ann":
            return "brat"
        with first.open("rb") as stream:
            signature = stream.read(4)
        if signature == b"PAR1" or self.source.path.is_dir():
            return "parquet"
        if signature == b"PK\x03\x04":
            return "xlsx"
        if signature.startswith((b"\x1f\x8b", b"Rar!", b"7z\xbc\xaf")):
            raise Malformed("the file is compressed. Unpack it first.")
        if signature == b"\xd0\xcf\x11\xe0":
            raise Malformed("this is an old or encrypted Office file. Save it as xlsx or CSV.")
        if not signature or not self.text.head:
            raise Malformed("the file is empty.")
        named_json = first.suffix.lower() in (".json", ".jsonl") and re.search(
            r'[{\[]\s*"', self.text.head
        )
        return "json" if named_json or _JSON_START.match(self.text.head) else None


def columns_in(sample: Iterable[Row]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for row in sample for name in row))


def sampled[Item](
    rows: Iterable[Item], notes: Notes, count: int = SAMPLE_ROWS
) -> tuple[list[tuple[str, Item]], Iterator[tuple[str, Item]]]:
    """The opening rows, to settle the layout by, and the rest. Each comes with its place."""
    placed = ((notes.at, row) for row in rows)
    sample = list(islice(placed, count))
    if sample:
        notes.at = sample[0][0]
    return sample, placed
