"""What a user hands to `predict`, as the records that a task reads."""

from collections.abc import Mapping, Sequence
from typing import Any

from .configs.errors import UserError
from .data.records import MAX_TEXT_LENGTH, MOST_CHOICES, Record, size_of

Query = str | Mapping[str, Any] | Sequence[Any]  # a text; or its parts, by name or in order


def is_one_query(reads: Sequence[str], given: object) -> bool:
    """As against a collection of them."""
    parts = len(reads) > 1 and isinstance(given, tuple | list) and given and type(given[0]) is str
    return isinstance(given, str | Mapping) or bool(parts)


def as_record(reads: Sequence[str], number: int, query: Query) -> Record:
    if isinstance(query, str):
        query = {reads[0]: query}
    elif isinstance(query, tuple | list) and len(query) == len(reads) > 1:
        query = dict(zip(reads, query, strict=True))
    if not isinstance(query, Mapping) or not all(_fits(name, query.get(name)) for name in reads):
        form = "strings" if len(reads) == 1 else f"({', '.join(reads)}), or a dict of those"
        choices = f" The choices are a list of 2 to {MOST_CHOICES} strings." * ("choices" in reads)
        raise UserError(f"Input {number} is {query!r:.80}; predict takes {form}.{choices}")
    record = {name: query[name] for name in ("id", *reads) if name in query}
    if size_of(record) > MAX_TEXT_LENGTH:
        raise UserError(f"Input {number} is over the limit of {MAX_TEXT_LENGTH:,} characters.")
    return record


def from_arguments(reads: Sequence[str], texts: Sequence[str]) -> Sequence[Query]:
    """The last part may come several times: as more questions, or as the choices."""
    if len(texts) < len(reads):
        raise UserError(f"This model needs {' '.join(reads).upper()}, each as an argument.")
    shared, rest = texts[: len(reads) - 1], texts[len(reads) - 1 :]
    lasts = [list(rest)] if reads[-1] == "choices" else rest
    return [dict(zip(reads, [*shared, last], strict=True)) for last in lasts]


def _fits(name: str, value: object) -> bool:
    if name != "choices":
        return isinstance(value, str)
    listed = isinstance(value, list | tuple) and 2 <= len(value) <= MOST_CHOICES
    return listed and all(isinstance(choice, str) for choice in value)  # type: ignore[attr-defined]
