"""The class names in a cell, and the sign that joins several."""

from collections.abc import Iterable
from typing import Any

from ..notes import Malformed
from .headers import as_list, as_text

_MISSING = {"", "NULL", "nan", "NaN", "#N/A"}  # as databases, pandas and Excel write no value
_JOINERS = ",;，；、#/ "


def labels_in(cell: Any, separator: str = "|") -> list[str]:
    cell = as_list(cell)
    parts = cell if isinstance(cell, list) else [cell]
    if isinstance(cell, str) and separator != "none":
        parts = cell.split(separator)
    if any(isinstance(part, list | tuple | dict) for part in parts):
        raise Malformed("a label must be a name or a number. Is this a file for the ner task?")
    names = (without_decimals(as_text(part).strip()) for part in parts)
    return list(dict.fromkeys(name for name in names if name not in _MISSING))


def separator_of(cells: Iterable[Any]) -> str:
    """`|`, or another sign if most of the cells with it consist of labels that also stand alone."""
    names = {cell.strip() for cell in cells if isinstance(cell, str)}
    for sign in _JOINERS if not any("|" in name for name in names) else "":
        joined = [set(labels_in(name, sign)) <= names for name in names if sign in name]
        if 2 * sum(joined) > len(joined):
            return sign
    return "|"


def without_decimals(name: str) -> str:
    """A data frame writes 1 as 1.0."""
    is_whole = name.endswith(".0") and name[:-2].lstrip("-").isdecimal()
    return name[:-2] if is_whole else name
