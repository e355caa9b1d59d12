"""Turning a file's offsets into ours, with the stored surfaces as the check."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from ..notes import Malformed, Notes
from ..records import Record, Span, entity

DISAGREEING = "entities whose stored text differs from their offsets, kept at their offsets"
# More than this is no slip of the hand: the offsets are counted in some way that we don't know.
MOST_DISAGREEING = 0.01

Convention = Callable[[int, int], tuple[int, int]]


class Annotation(NamedTuple):
    """An entity as a file states it. The end is exclusive."""

    start: int
    end: int
    label: str
    surface: str | None = None
    at: str | None = None  # if it has a line of its own


def annotation(start: Any, end: Any, label: Any, surface: Any = None, shift: int = 0) -> Annotation:
    """From the values of a JSON file. `shift` is 1 where a format's end is inclusive."""
    if not isinstance(label, str | int) or not str(label).strip():
        raise Malformed(f"an entity's label must be a name, and is {label!r:.60}.")
    surface = surface if isinstance(surface, str) and surface else None
    return Annotation(offset(start), offset(end) + shift, str(label).strip(), surface)


class SpanChecker:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.checked = 0
        self.first_disagreement = ""

    def record(self, text: str, annotations: Sequence[Annotation]) -> Record:
        spans: set[Span] = set()
        for start, end, label, surface, at in self._repaired(text, annotations):
            if not 0 <= start < end <= len(text):
                self.notes.at = at or self.notes.at
                raise Malformed(
                    f"the {label} entity at {start} to {end} is empty, or outside its text of "
                    f"{len(text)} characters. Offsets start at 0, and the end is exclusive."
                )
            self.checked += 1
            if not _agrees(surface, text[start:end]):
                self.notes.add(DISAGREEING, at)
                self.first_disagreement = self.first_disagreement or (
                    f"the entity is stored as {surface!r:.60}, but its offsets {start} to {end} "
                    f"hold {text[start:end]!r:.60}"
                )
            if (start, end, label) in spans:
                self.notes.add("entities listed twice, kept once", at)
            spans.add(Span(start, end, label))
        return {"text": text, "entities": [entity(text, span) for span in sorted(spans)]}

    def finish(self) -> None:
        count = self.notes.counts.get(DISAGREEING, 0)
        if count > MOST_DISAGREEING * self.checked:
            self.notes.at = self.notes.places[DISAGREEING][0]
            raise Malformed(
                f"{self.first_disagreement}. {count} of {self.checked} entities disagree like "
                "this, for no cause that is certain. Was the text edited after labelling?"
            )

    def _repaired(self, text: str, annotations: Sequence[Annotation]) -> Sequence[Annotation]:
        """A cause is certain when it makes every surface in the record fit."""
        if all(
            _agrees(a.surface, text[a.start : a.end]) and a.end <= len(text) for a in annotations
        ):
            return annotations
        if not all(a.surface for a in annotations):
            return annotations
        for cause, convert in _conventions(text):
            moved = [Annotation._make((*convert(a.start, a.end), *a[2:])) for a in annotations]
            if all(_fits(a, text) for a in moved):
                self.notes.add(f"records with offsets that {cause}, repaired")
                return moved
        return annotations


def _conventions(text: str) -> Iterator[tuple[str, Convention]]:
    def counting(widths: list[int]) -> Convention:
        """For a tool that counts each character as so many units."""
        positions = list(accumulate(widths, initial=0))
        ends = {units: index for index, units in reversed(list(enumerate(positions)))}
        starts = {units: index for index, units in enumerate(positions)}
        return lambda start, end: (starts.get(start, -1), ends.get(end, -1))

    yield "count UTF-16 units", counting([1 + (character > "\uffff") for character in text])
    yield "count CRLF as one character", counting([character != "\r" for character in text])
    yield "count a line break as CRLF", counting([1 + (character == "\n") for character in text])
    yield "count UTF-8 bytes", counting([len(c.encode(errors="surrogatepass")) for c in text])
    yield "include their end", lambda start, end: (start, end + 1)
    yield "exclude an end that their format includes", lambda start, end: (start, end - 1)
    yield "start at 1, or count a byte order mark", lambda start, end: (start - 1, end - 1)
    yield "start at 1 and include their end", lambda start, end: (start - 1, end)

    def trimmed(start: int, end: int) -> tuple[int, int]:
        inside = text[start:end]
        return end - len(inside.lstrip()), start + len(inside.rstrip())

    yield "include a blank beside the stored text", trimmed


def _fits(moved: Annotation, text: str) -> bool:
    inside = 0 <= moved.start < moved.end <= len(text)
    return inside and _agrees(moved.surface, text[moved.start : moved.end])


def _agrees(surface: str | None, actual: str) -> bool:
    """Tools write a line break in a surface as a space or as a backslash and an n."""
    if surface is None or surface == actual:
        return True
    return re.sub(r"(\s|\\n)+", " ", surface) == re.sub(r"\s+", " ", actual)


def offset(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, float | str) and str(value).removesuffix(".0")[:18].isdecimal():
        return int(str(value).removesuffix(".0")[:18])
    raise Malformed(f"a start or an end must be a whole number, and one is {value!r:.60}.")
