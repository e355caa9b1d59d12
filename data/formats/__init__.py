"""Readers. A container (JSON, a table, ...) yields rows; a task's reader makes records of them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ...configs.errors import UserError
from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import MAX_TEXT_LENGTH, Record, texts_of
from ..sources import Source

Reader = Callable[[Source, Reading, Notes], Iterator[Record]]


class NoLabels(UserError):
    """The file has texts and no answers."""


def knowing(reader: Reader, labels: Iterable[str]) -> Reader:
    """A small dev file may not show by itself what joins its labels. Train's labels do."""
    if isinstance(reader, partial) and "known" in reader.keywords:
        return partial(reader, known=sorted(labels))
    return reader


def read(source: Source, reader: Reader, options: Reading, notes: Notes) -> Iterator[Record]:
    """Run a reader, and turn its complaints into errors that start with `file:line`."""
    count = 0
    try:
        for record in reader(source, options, notes):
            text = "".join(texts_of(record))
            if len(text) > MAX_TEXT_LENGTH:
                raise Malformed(f"the text is over the limit of {MAX_TEXT_LENGTH:,} characters.")
            if text.strip():
                count += 1
                yield record
            else:
                notes.add("empty texts, skipped")
    except Malformed as error:
        kind = NoLabels if isinstance(error, Unlabelled) and not count else UserError
        raise kind(f"{source.path}{notes.at}: {error}") from error
    if not count:
        reasons = "".join(f"\n{line}" for line in notes.lines(str(source.path)))
        raise UserError(f"{source.path} has no records.{reasons}")
