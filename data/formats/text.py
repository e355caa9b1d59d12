"""A text file, in whichever encoding and with whichever line ends it was saved."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

import charset_normalizer

from ..notes import Malformed, Notes
from ..sources import refuse_too_large

ENCODINGS = ["utf_8", "gb18030", "utf_16"]  # the likeliest first
MAX_LINE_LENGTH = 2**26
OPENING_BYTES = 2**24  # They settle the encoding, so that a file is never held whole.


class TextFile:
    def __init__(self, path: Path, notes: Notes) -> None:
        self.path, self.notes = path, notes
        content = _opening(path)
        # No threshold: the library would refuse text that looks messy, as posts and tags do.
        matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1e9)
        match = min(matches, key=lambda m: ENCODINGS.index(m.encoding), default=None)
        text = "" if match is None else str(match)
        if match is None or _is_garbled(text[:4096], match.encoding):
            notes.at += self._bad_line(ENCODINGS[:2]) if match is None else ""
            raise Malformed(
                "this is not text in UTF-8, GBK or UTF-16. It is binary, cut off in the middle "
                "of a character, or in another encoding, such as Big5; if so, save it as UTF-8."
            )
        self.encoding, self.has_mark = match.encoding, match.bom and match.encoding != "utf_16"
        self.head = text[:4096].lstrip() or text.lstrip()[:4096]
        # In a file that has line feeds, a lone CR is part of a text.
        self._newline = "\n" if "\n" in text else None
        notes.encoding = match.encoding.replace("_", "-").upper()

    def whole(self, newline: str | None = None) -> str:
        refuse_too_large(self.path.stat().st_size)
        with self._open(newline) as stream:
            return stream.read()

    def lines(self) -> Iterator[str]:
        """Each ends in a line feed at most. U+2028 is text here, as it is not to `splitlines`."""
        with self._open(self._newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_LENGTH + 1), "")):
                if len(line) > MAX_LINE_LENGTH:
                    self.notes.at = f":{number + 1}"
                    raise Malformed(
                        f"the line is over the limit of {MAX_LINE_LENGTH:,} characters."
                    )
                yield line.rstrip("\r\n") + "\n" if "\r" in line else line

    @contextmanager
    def _open(self, newline: str | None) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self.encoding, newline=newline) as stream:
                stream.read(self.has_mark)
                yield stream
        except UnicodeDecodeError as error:
            self.notes.at = self._bad_line([self.encoding]) if self.encoding != "utf_16" else ""
            raise Malformed(
                f"the file starts as {self.notes.encoding}, and this is not. It is cut off in the "
                "middle of a character, or was joined from files in different encodings."
            ) from error

    def _bad_line(self, encodings: list[str]) -> str:
        """The line by which all of these have failed."""
        decoders, number = [codecs.getincrementaldecoder(name)() for name in encodings], 1
        with self.path.open("rb") as stream:
            for part in iter(partial(stream.readline, OPENING_BYTES), b""):
                for decoder in list(decoders):
                    try:
                        decoder.decode(part)
                    except UnicodeDecodeError:
                        decoders.remove(decoder)
                if not decoders:
                    break
                number += part.endswith(b"\n")
        return f":{number}"


def _opening(path: Path) -> bytes:
    """It ends between characters."""
    with path.open("rb") as stream:
        content = stream.read(OPENING_BYTES)
    if len(content) < OPENING_BYTES:
        return content
    marks = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
    if wide := marks.get(content[:2]):
        return content.decode(wide, errors="ignore").encode(wide)
    return content[: 1 + max(map(content.rfind, b'\n\r"'))] or content


def _is_garbled(start: str, encoding: str) -> bool:
    """Nearly any bytes are valid GB18030, but those of other encodings land in its private use."""
    odd = re.findall(r"[\0\ue000-\uf8ff]" if encoding == "gb18030" else r"\0", start)
    return len(odd) > 1 + len(start) // 50
