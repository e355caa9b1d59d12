"""The rows of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..notes import Malformed, Notes
from ..sources import refuse_too_large
from .cells import as_text
from .headers import Line, names_columns


def lines(path: Path, notes: Notes) -> Iterator[Line]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    notes.format = "xlsx"
    try:
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            refuse_too_large(sum(part.file_size for part in zipfile.ZipFile(stream).infolist()))
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            filled = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some writers misstate them.
                if sheet.sheet_state == "visible" and any(map(any, sheet.values)):
                    filled.append(sheet)
            if len(filled) > 1 and len(headed := list(filter(_has_header, filled))) == 1:
                notes.add(f"workbooks with other sheets, read from {headed[0].title!r} only")
                filled = headed
            if len(filled) > 1:
                titles = ", ".join(sheet.title for sheet in filled)
                raise Malformed(f"several sheets have data: {titles}. Save each as its own file.")
            width = 0
            for number, row in enumerate(filled[0].values if filled else (), 1):
                width = max(width, len(row))  # A row ends with its last filled cell.
                yield number, [unescape(as_text(c)) for c in row] + [""] * (width - len(row))
    except (zipfile.BadZipFile, KeyError, OSError, ValueError, SyntaxError) as error:
        raise Malformed(
            f"this is not a whole xlsx workbook ({error}). If it is a zip, unpack it."
        ) from error


def _has_header(sheet: Any) -> bool:
    return any(names_columns(map(as_text, row)) for row in islice(sheet.values, 20))
