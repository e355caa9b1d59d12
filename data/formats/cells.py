"""What a cell holds, however a spreadsheet or a data frame printed it."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?\d*+"""
_UNPARSED = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def as_text(cell: Any) -> str:
    """Spreadsheets and data frames turn the label 1 into 1.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None or cell != cell else str(cell)


def as_list(cell: Any) -> Any:
    """A table holds a list as text: as JSON, Python or numpy print it. Others pass through."""
    if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
        if re.fullmatch(rf"\[\s*(?:(?:{_ITEM})(?:\s+|(?=\])))++\]", cell):  # numpy has no commas
            cell = f"[{','.join(re.findall(_ITEM, cell))}]"
        for parse in (json.loads, ast.literal_eval):
            with suppress(*_UNPARSED):
                return parse(cell)
    return cell


def as_object(cell: Any) -> Any:
    """The same for an object, whose lists a data frame prints as array([...], dtype=...)."""
    if isinstance(cell, str) and cell.startswith("{") and cell.endswith("}"):
        for parse in (json.loads, _without_arrays):
            with suppress(*_UNPARSED):
                if isinstance(parsed := parse(cell), dict):
                    return parsed
    return cell


def _without_arrays(printed: str) -> Any:
    tree = ast.parse(printed, mode="eval").body
    if isinstance(tree, ast.Dict):
        tree.values = [v.args[0] if isinstance(v, ast.Call) and v.args else v for v in tree.values]
    return ast.literal_eval(tree)
