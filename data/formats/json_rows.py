"""The objects of a JSON lines file or a JSON array, each with its line."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..notes import Malformed, Notes
from .text import TextFile

MAX_NESTING = 100
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_NESTING} levels."
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


def rows(file: TextFile, notes: Notes) -> Iterator[dict[str, Any]]:
    one_a_line = _opens_with_a_whole_object(file)
    notes.format = "JSON lines" if one_a_line else "JSON"
    for value in _by_line(file, notes) if one_a_line else _whole(file, notes):
        match value:
            case dict():
                yield from _unwrap(value, notes)
            case str():
                yield {"text": value}
            case [str(text), dict(answer)]:  # spaCy
                yield {"text": text, **answer}
            case [list(lines), list(questions), *_]:  # C3
                yield {"context": lines, "questions": questions}
            case _:
                raise Malformed('a record must be a JSON object, such as {"text": ...}.')


def _opens_with_a_whole_object(file: TextFile) -> bool:
    if not re.match(r'\{[ \t]*["}]', file.head):
        return False
    return next(filter(None, map(str.strip, file.lines())))[-1] not in ",[{:"


def _by_line(file: TextFile, notes: Notes) -> Iterator[Any]:
    for number, line in enumerate(file.lines(), 1):
        if line := line.strip().lstrip("\ufeff"):
            notes.at = f":{number}"
            value, end = _decode(line, 0)
            if line[end:].strip(" ,"):
                raise Malformed(f"there is more after the JSON object, from column {end + 1}.")
            yield value


def _whole(file: TextFile, notes: Notes) -> Iterator[Any]:
    """An array's items one at a time, or objects that each take several lines."""
    text = file.whole()
    position, counted, line, in_array = 0, 0, 1, False
    count = previous_line = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        counted, notes.at = position, f":{line}"
        if line == previous_line:
            notes.at += f" (record {count + 1})"
        if text[position] == ("]" if in_array else "["):
            in_array, position = not in_array, position + 1
        elif text[position] == ",":
            position += 1
        else:
            value, position = _decode(text, position)
            count, previous_line = count + 1, line
            yield value
    if in_array:
        raise Malformed("the file ends before the array's closing ]. It was cut off.")


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        cause = error.msg.removesuffix(" at")
        raise Malformed(
            f"this JSON is broken or cut off: {cause} at {line}column {error.colno}."
        ) from error
    except RecursionError:
        raise Malformed(_TOO_DEEP) from None
    except ValueError as error:
        raise Malformed(f"this JSON cannot be read: {error}") from error
    if end - start > 2 * MAX_NESTING and _is_too_deep(value):
        raise Malformed(_TOO_DEEP)
    return value, end


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = list(chain.from_iterable(i.values() if isinstance(i, dict) else i for i in level))
    return True


def _unwrap(value: dict[str, Any], notes: Notes) -> Iterator[dict[str, Any]]:
    """Some files put their records under one key: {"version": 1, "data": [...]}."""
    for key in ("data", "records", "examples", "items"):
        inner = value.get(key)
        if isinstance(inner, list) and "text" not in value and all(type(i) is dict for i in inner):
            start = notes.at
            for number, row in enumerate(inner, 1):
                notes.at = f"{start} (record {number})"
                yield row
            return
    yield value
