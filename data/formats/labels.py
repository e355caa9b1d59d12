"""The class names in a cell, and the sign that joins several."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any

from ..notes import Malformed, Notes
from .cells import as_list, as_text
from .headers import column_of

_MISSING = {"", "NULL", "nan", "NaN", "#N/A"}  # as databases, pandas and Excel write no value
_JOINERS = "|,;、#/ "
_WIDE = {"|": "｜", ",": "，", ";": "；"}  # One key types either, so a file often has both.


def labels_in(cell: Any, separator: str = "|") -> list[str]:
    cell = as_list(cell)
    parts = cell if isinstance(cell, list) else [cell]
    if isinstance(cell, str) and separator != "none":
        parts = cell.replace(_WIDE.get(separator, separator), separator).split(separator)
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
    if separator:
        narrow = (sign for sign, wide in _WIDE.items() if set(separator) in ({wide}, {sign, wide}))
        return partial(labels_in, separator=next(narrow, separator))
    if (sign := _separator_of(cells, known)) not in ("none", "|"):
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
    if any("|" in name for name in names):
        return "|"
    alone, new = names.union(known), names.difference(known)
    for sign in _JOINERS:
        having = (name for name in new if sign in name or _WIDE.get(sign, sign) in name)
        joined = [set(labels_in(name, sign)) <= alone for name in having]
        if 2 * sum(joined) > len(joined):
            return sign
    return "none"


def with_flags_gathered(row: dict[str, Any], columns: str) -> dict[str, Any]:
    """For `--label-column A,B,C`: a column for each label, with a 1 where the text has it."""
    if "," not in columns or columns in row:
        return row
    names = [column_of(row, (), name, "--label-column") for name in columns.split(",")]
    flags = {name: without_decimals(as_text(row[name]).strip().lower()) for name in names}
    if not set(flags.values()) <= {"", "0", "1", "false", "true"}:
        raise Malformed(f"each of the columns {names} must hold a 0 or a 1.")
    labels = [name for name, flag in flags.items() if flag in ("1", "true")]
    # Emptied and not removed, so that the other columns keep their numbers.
    return row | dict.fromkeys(flags, "") | {columns: labels}


def without_decimals(name: str) -> str:
    """A data frame writes 1 as 1.0."""
    is_whole = name.endswith(".0") and name[:-2].lstrip("-").isdecimal()
    return name[:-2] if is_whole else name
