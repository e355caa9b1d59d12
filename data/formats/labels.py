"""The class names in a cell, and the sign that joins several."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

from ..notes import Malformed, Notes
from .cells import as_list, as_text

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


def label_reader(
    cells: Sequence[Any], separator: str | None, known: Collection[str], notes: Notes
) -> Callable[[Any], list[str]]:
    """For a column of these cells. `known` are the training file's labels, if this is another."""
    if are_flags(cells):
        notes.add("label columns of 0s and 1s, whose labels are named by their places from 0")
        return _flagged
    sign = separator or _separator_of(cells, known)
    if sign not in (separator, "|"):
        notes.add(f"label columns split at {sign!r}, unless --label-separator is none")
    return partial(labels_in, separator=sign)


def are_flags(cells: Sequence[Any]) -> bool:
    """Lists of one length, with a 0 or a 1 for each label."""
    lists = [as_list(cell) for cell in cells]
    return all(_are_flags(flags) and len(flags) == len(lists[0]) > 1 for flags in lists)


def _are_flags(flags: Any) -> bool:
    return isinstance(flags, list) and all(flag in (0, 1) for flag in flags)


def _flagged(cell: Any) -> list[str]:
    if not _are_flags(flags := as_list(cell)):
        raise Malformed("the labels must be a list of 0s and 1s, as in the rows before.")
    return [str(place) for place, flag in enumerate(flags) if flag]


def _separator_of(cells: Iterable[Any], known: Collection[str]) -> str:
    """`|`, or another sign if most of the cells with it consist of labels that also stand alone."""
    names = {cell.strip() for cell in cells if isinstance(cell, str)}
    alone = names.union(known)
    for sign in _JOINERS if not any("|" in name for name in names) else "":
        joined = [set(labels_in(name, sign)) <= alone for name in names - {*known} if sign in name]
        if 2 * sum(joined) > len(joined):
            return sign
    return "|"


def without_decimals(name: str) -> str:
    """A data frame writes 1 as 1.0."""
    is_whole = name.endswith(".0") and name[:-2].lstrip("-").isdecimal()
    return name[:-2] if is_whole else name
