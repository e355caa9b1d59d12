"""A text file, in whichever encoding and with whichever line ends it was saved."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import charset_normalizer

from ..notes import Malformed, Notes

ENCODINGS = ["utf_8", "gb18030", "utf_16"]  # the likeliest first
MAX_LINE_LENGTH = 2**26


class TextFile:
    def __init__(self, path: Path, notes: Notes) -> None:
        self.path, self.notes = path, notes
        # No threshold: the library would refuse text that looks messy, as posts and tags do.
        matches = charset_normalizer.from_bytes(
            path.read_bytes(), cp_isolation=ENCODINGS, threshold=1e9
        )
        match = min(matches, key=lambda m: ENCODINGS.index(m.encoding), default=None)
        start = "" if match is None else str(match)[:4096]
        if match is None or start.count("\0") > 2 + len(start) // 20:
            raise Malformed(
                "this is not text in UTF-8, GBK or UTF-16. It is binary, cut off in the middle "
                "of a character, or in another encoding; if so, save it as UTF-8."
            )
        self.encoding, self.has_mark = match.encoding, match.bom and match.encoding != "utf_16"
        self.head = start.lstrip() or str(match).lstrip()[:4096]
        notes.encoding = match.encoding.replace("_", "-").upper()

    def open(self, newline: str | None = None) -> TextIO:
        stream = self.path.open(encoding=self.encoding, newline=newline)
        stream.read(self.has_mark)
        return stream

    def lines(self, newline: str | None = None) -> Iterator[str]:
        """With their ends. U+2028 and its kin are text here, as they are not to `splitlines`."""
        with self.open(newline) as stream:
            for number, line in enumerate(stream, 1):
                if len(line) > MAX_LINE_LENGTH:
                    self.notes.at = f":{number}"
                    raise Malformed(
                        f"the line is over the limit of {MAX_LINE_LENGTH:,} characters."
                    )
                yield line
