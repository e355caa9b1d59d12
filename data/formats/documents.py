"""Documents to pre-train on: plain text, poems as chinese-poetry stores them, or a text column."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from ...configs.settings import Reading
from ..notes import Malformed, Notes
from ..records import Record, in_chunks
from ..sources import Source
from .containers import sampled
from .headers import QUESTION_NAMES, cell_of
from .texts import FEW_ROWS, TITLES, lines_or_rows, refuse_a_heading, text_of

OPENING_LINES, LONGEST_PARAGRAPH = 5000, 200  # lines
_LISTS = "sentences paragraphs"
_HEADINGS = (*TITLES, *" ".join(QUESTION_NAMES).split())
# With the marks, quotes and spaces that follow its end. A full stop needs a space after it.
_SENTENCE = re.compile(r".+?(?:(?:[。！？!?]|\.(?=\s))[。！？!?”’」』）\"')]*\s*|$)")


def read_documents(source: Source, options: Reading, notes: Notes) -> Iterator[Record]:
    container = lines_or_rows(source, options, notes)
    if container.format == "lines":
        yield from _from_lines(container.text.lines(), options, notes)
        return
    sample, rest = sampled(container.rows(), notes, FEW_ROWS)
    refuse_a_heading([r for _, r in sample if cell_of(r, _LISTS) is None], options, _HEADINGS)
    for notes.at, row in chain(sample, rest):
        listed = None if options.text_column else cell_of(row, _LISTS)
        if listed is None:
            yield {"sentences": _sentences(text_of(row, options).split("\n"))}
        elif isinstance(listed, list) and all(isinstance(line, str) for line in listed):
            yield {"sentences": [line for line in listed if line.strip()]}
        else:
            raise Malformed("a document's sentences must be a list of texts. Is the task right?")


def _from_lines(lines: Iterator[str], options: Reading, notes: Notes) -> Iterator[Record]:
    """Empty lines part the documents. In a file with hardly any, each line is a document."""
    opening = list(islice(lines, OPENING_LINES))
    runs = [filled for filled, _ in groupby(bool(line.strip()) for line in opening)]
    gaps = sum(runs) - 1
    by_paragraph = options.format != "lines" and gaps * LONGEST_PARAGRAPH >= len(opening)
    notes.format = "text, a document for each " + ("paragraph" if by_paragraph else "line")
    numbered = enumerate(chain(opening, lines), 1)
    for filled, group in groupby(numbered, key=lambda line: bool(line[1].strip())):
        # A paragraph of any length is held only a part at a time.
        for part in in_chunks(group, lambda line: len(line[1]), 2048 if by_paragraph else 1):
            if filled:
                notes.at = f":{part[0][0]}"
                yield {"sentences": _sentences(line for _, line in part)}


def _sentences(lines: Iterable[str]) -> list[str]:
    return [found.strip() for line in lines for found in _SENTENCE.findall(line.strip())]
