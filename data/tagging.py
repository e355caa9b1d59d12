"""Between spans and per-token tags: the schemes that corpora use, and BIOES for the model."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from .notes import Malformed, Notes
from .records import Span

# BMES and BILOU are BIOES in other letters.
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_ROLE_FIRST = re.compile(r"(?P<role>[BIMELSU])[-_](?P<label>\S.*)", re.IGNORECASE)
_ROLE_LAST = re.compile(r"(?P<label>\S.*)[-_](?P<role>[BIMELSU])")


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str] | None:
    """`M-ORG` -> ("I", "ORG"); `O` -> ("O", ""); None for what is not a tag."""
    if tag in ("O", "o"):
        return "O", ""
    if len(tag) > 200:
        return None
    match = _ROLE_FIRST.fullmatch(tag) or _ROLE_LAST.fullmatch(tag)
    if not match or not tag.isprintable():
        return None
    if " " in tag and any(map(parse_tag, tag.split()[1:])):  # a whole sentence's tags
        return None
    return _ROLES[match["role"].upper()], match["label"]


class TagReader:
    """Reads one file's tag sequences, with one rule for the illegal ones, which is conlleval's.

    A tag that cannot continue the open entity closes it, and starts its own unless it is O.
    """

    def __init__(
        self, notes: Notes, parse: Callable[[str], tuple[str, str] | None] = parse_tag
    ) -> None:
        self.notes, self.parse = notes, parse
        self.marks_ends = False

    def spans(self, tags: Sequence[str]) -> list[Span]:
        """The entities, counted in tokens."""
        spans = []
        start, open_label, unclosed = 0, "", 0
        for index, tag in enumerate([*tags, "O"]):
            if tag == "O" and not open_label:
                continue
            parsed = self.parse(tag)
            if parsed is None:
                raise Malformed(f"{tag[:40]!r} is not a tag. Tags look like O, B-PER and I-PER.")
            role, label = parsed
            continues = role == "I" or role == "E"
            if open_label and not (continues and label == open_label):
                spans.append(Span(start, index, open_label))
                open_label, unclosed = "", unclosed + 1
            if label and not open_label:
                start, open_label = index, label
                if continues:
                    self.notes.add("entities without a B- tag, started at their first tag")
            if role == "E" or role == "S":
                spans.append(Span(start, index + 1, label))
                open_label, self.marks_ends = "", True
        for _ in range(unclosed if self.marks_ends else 0):
            self.notes.add("entities without an E- tag, ended at their last tag")
        return spans


def longest_first(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: span.start - span.end)


def without_overlaps(spans: Sequence[Span]) -> list[Span]:
    """A token has one tag, so of two entities that overlap the first in the list stays."""
    kept, taken = [], bytearray(max((span.end for span in spans), default=0))
    for span in spans:
        if taken.find(1, span.start, span.end) < 0:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return kept


class Bioes:
    """The model's tags: O, then Begin, Inside, End and Single for each label."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.tags = [("O", "")] + [(role, label) for label in labels for role in "BIES"]
        self.names = [f"{role}-{label}" if label else role for role, label in self.tags]
        self.ids = {tag: number for number, tag in enumerate(self.tags)}
        # Not `parse_tag`: a label from a JSON file may hold what a column file's tag may not.
        self._parse = dict(zip(self.names, self.tags, strict=True)).get

    def encode(self, spans: Iterable[Span], length: int) -> list[int]:
        """The spans are counted in tokens, and must not overlap."""
        ids = [0] * length
        for start, end, label in spans:
            ids[start:end] = [self.ids["I", label]] * (end - start)
            ids[start] = self.ids["B", label]
            ids[end - 1] = self.ids["E" if end - start > 1 else "S", label]
        return ids

    def decode(self, ids: Sequence[int]) -> list[Span]:
        return TagReader(Notes(), self._parse).spans([self.names[number] for number in ids])

    def may_follow(self, previous: int, following: int) -> bool:
        """A text starts as if after an O, and ends as if before one."""
        (role, label), (next_role, next_label) = self.tags[previous], self.tags[following]
        if role in "BI":
            return next_role in "IE" and next_label == label
        return next_role in "OBS"
