"""Column files: a token and its tag on each line, and an empty line after each sentence."""

import re
from collections.abc import Iterator
from itertools import islice

from ...configs.settings import Reading
from ..notes import Malformed, Notes
from .column_layout import WEIBO_TOKEN, Layout, find_layout
from .text import TextFile

Entry = tuple[str, str, str]  # the token, its tag, and its sentence's id if there is one


def sentences(
    file: TextFile, options: Reading, notes: Notes
) -> Iterator[tuple[list[str], list[str]]]:
    """Each sentence's tokens and tags."""
    layout = find_layout(file, options, notes)
    notes.format = "column file" + (" with Weibo's positions" if layout.has_positions else "")
    parsed: dict[str, Entry] = {}  # Most lines of a corpus have been seen before.
    tokens: list[str] = []
    tags: list[str] = []
    start, sentence_id = 0, ""
    for number, line in islice(enumerate(file.lines(), 1), layout.header_line, None):
        entry = parsed.get(line)
        if entry is None and line != "\n":
            notes.at = f":{number}"
            if _is_comment(line.rstrip("\n"), layout):
                continue
            entry = _entry(line.rstrip("\n"), layout)
            if entry and len(parsed) < 200_000:
                parsed[line] = entry
        if tokens and (not entry or (entry[2] and entry[2] != sentence_id)):
            notes.at = f":{start}"
            yield tokens, tags
            tokens, tags = [], []
        if entry:
            if not tokens:
                start, sentence_id = number, entry[2]
            tokens.append(entry[0])
            tags.append(entry[1])
    if tokens:
        notes.at = f":{start}"
        yield tokens, tags


def _is_comment(line: str, layout: Layout) -> bool:
    """`# O` is the character #, and `# B-` is that character with a broken tag."""
    broken = re.match(r"#\s*$|#\s+[BIMESLU]-", line)
    return line.startswith("#") and not broken and not layout.cells(line)


def _entry(line: str, layout: Layout) -> Entry | None:
    """None for a line between sentences."""
    line = line.removeprefix("\ufeff") if line[1:2].strip() else line  # from joining two files
    if not line.replace(layout.separator, "").strip() or line.startswith("-DOCSTART-"):
        return None
    cells = layout.cells(line)
    if cells is None:
        raise Malformed(
            f"expected {layout.width} columns, with a tag such as O or B-PER in column "
            f"{layout.tag + 1}, and found {line[:60]!r}."
        )
    token = cells[layout.token].strip(" ") or " "
    if layout.has_positions:
        match = WEIBO_TOKEN.fullmatch(token)
        if not match:
            raise Malformed(f"{token!r} lacks the position digits that the other tokens have.")
        token = match[1]
    return (
        token,
        cells[layout.tag].strip(),
        "" if layout.sentence is None else cells[layout.sentence],
    )
