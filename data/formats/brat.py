"""brat's standoff format: NAME.txt holds a document, and NAME.ann its annotations."""

import re
from collections.abc import Iterator

from ..notes import Malformed, Notes
from ..sources import Source
from .spans import Annotation
from .text import TextFile

_ENTITY = re.compile(r"T\S*\s+(\S+) (\d{1,18} \d{1,18}(?:;\d{1,18} \d{1,18})*)(?:\s(.*))?")


def documents(source: Source, notes: Notes) -> Iterator[tuple[str, list[Annotation]]]:
    notes.format = "brat"
    in_folder = source.path.is_dir()
    for path in sorted(source.path.rglob("*.txt")) if in_folder else ():
        if not path.with_suffix(".ann").exists():
            notes.add("texts without an .ann file, skipped", f"/{path.relative_to(source.path)}")
    for path in (file for file in source.files if file.suffix == ".ann"):
        name = notes.at = f"/{path.relative_to(source.path)}" if in_folder else ""
        if not path.with_suffix(".txt").exists():
            raise Malformed(f"its text, {path.stem}.txt, is missing.")
        text = TextFile(path.with_suffix(".txt"), notes).whole(newline="")
        annotations = []
        for number, line in enumerate(TextFile(path, notes).lines(), 1):
            notes.at = f"{name}:{number}"
            if line.startswith("T"):
                annotations.append(_entity(line.rstrip("\n"), text, notes))
            elif line.strip():
                notes.add("relations, events and other lines that are not entities, ignored")
        notes.at = name
        yield text, annotations


def _entity(line: str, text: str, notes: Notes) -> Annotation:
    match = _ENTITY.fullmatch(line)
    if not match:
        raise Malformed("expected an entity, as in: T1<tab>PER 0 2<tab>林岚")
    offsets = sorted(map(int, re.findall(r"\d+", match[2])))
    surface = match[3]
    if len(offsets) > 2:  # mostly one name that a line break runs through
        notes.add("entities in several pieces, read from the first piece's start to the last's end")
        pieces = [text[start:end] for start, end in zip(offsets[::2], offsets[1::2], strict=True)]
        surface = text[offsets[0] : offsets[-1]] if surface == " ".join(pieces) else surface
    return Annotation(offsets[0], offsets[-1], match[1], surface, notes.at)
