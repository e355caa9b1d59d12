"""A text file, in whichever encoding and with whichever line ends it was saved."""

import re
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
        content = path.read_bytes()
        # No threshold: the library would refuse text that looks messy, as posts and tags do.
        matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1e9)
        match = min(matches, key=lambda m: ENCODINGS.index(m.encoding), default=None)
        text = "" if match is None else str(match)
        if match is None or _is_garbled(text[:4096], match.encoding):
            notes.at += _first_bad_line(content)
            raise Malformed(
                "this is not text in UTF-8, GBK or UTF-16. It is binary, cut off in the middle "
                "of a character, or in another encoding, such as Big5; if so, save it as UTF-8."
            )
        self.encoding, self.has_mark = match.encoding, match.bom and match.encoding != "utf_16"
        self.head = text[:4096].lstrip() or text.lstrip()[:4096]
        self._has_returns = "\r" in text
        # In a file that has line feeds, a lone CR is part of a text.
        self._newline = "\n" if "\n" in text else None
        notes.encoding = match.encoding.replace("_", "-").upper()

    def open(self, newline: str | None = None) -> TextIO:
        stream = self.path.open(encoding=self.encoding, newline=newline)
        stream.read(self.has_mark)
        return stream

    def lines(self) -> Iterator[str]:
        """Each ends in a line feed at most. U+2028 is text here, as it is not to `splitlines`."""
        with self.open(self._newline) as stream:
            for number, line in enumerate(stream, 1):
                if len(line) > MAX_LINE_LENGTH:
                    self.notes.at = f":{number}"
                    raise Malformed(
                        f"the line is over the limit of {MAX_LINE_LENGTH:,} characters."
                    )
                yield line.rstrip("\r\n") + "\n" if self._has_returns else line


def _is_garbled(start: str, encoding: str) -> bool:
    """Nearly any bytes are valid GB18030, but those of other encodings land in its private use."""
    odd = re.findall(r"[\0\ue000-\uf8ff]" if encoding == "gb18030" else r"\0", start)
    return len(odd) > 1 + len(start) // 50


def _first_bad_line(content: bytes) -> str:
    reached = 0
    for encoding in ENCODINGS[:2]:
        try:
            content.decode(encoding)
        except UnicodeDecodeError as error:
            reached = max(reached, error.start)
    return f":{content.count(10, 0, reached) + 1}" if reached else ""
