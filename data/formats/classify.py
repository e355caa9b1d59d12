"""Classification records from the rows of any container."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record
from ..sources import Source
from . import label_studio
from .cells import as_text
from .containers import Container, Row, columns_in, sampled
from .headers import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    TEXT_NAMES,
    find_column,
    is_index,
    plain_name,
    recur,
    text_in,
)
from .labels import are_flags, label_reader, labels_in, with_flags_gathered
from .texts import refuse_a_heading

_SECOND_TEXTS = {"textb", "textpair", "sentence2", "hypothesis"}


def read_classify(
    source: Source,
    options: Reading,
    notes: Notes,
    several: bool = False,
    known: Collection[str] = (),
) -> Iterator[Record]:
    """`several` says that a text has any number of labels, even if no row has more than one."""
    sample, rest = sampled(_rows(source, options, notes), notes)
    if not sample:
        return
    text_column, label_column = _columns([row for _, row in sample], options, notes)
    notes.format += f", text in {text_column!r}, label in {label_column!r}"
    cells = [row.get(label_column) for _, row in sample]
    # In a file sorted by label, the opening rows tell little.
    if len(sample) == SAMPLE_ROWS and not are_flags(cells):
        cells += _distinct_cells(source, options, label_column)
    labels_of = label_reader(cells, options.label_separator, known, notes)
    most = max(len(labels_of(cell)) for cell in cells)
    is_prediction = isinstance(sample[0][1].get("scores"), dict)
    several |= "," in label_column and isinstance(cells[0], list)  # a column for each label
    several = (several and most > 0) or most > 1 or is_prediction or are_flags(cells)
    for notes.at, row in chain(sample, rest):
        text, labels = text_in(row, text_column), labels_of(row.get(label_column))
        if several or len(labels) > 1:
            if not labels:
                notes.add("texts with an empty label cell or list, taken to have no label")
            yield {"text": text, "labels": labels}
        elif labels or not text.strip():
            yield {"text": text, "label": "".join(labels)}
        elif not most:
            raise Unlabelled(f"the column {label_column!r} is empty.")
        elif row.get(label_column) == [] or "annotator" in row:  # doccano, Label Studio
            notes.add("texts that nobody has labelled, skipped")
        else:
            raise Malformed(
                "this row has no label. Add one; if the row is a title, remove it. If a text may "
                "have none, train with --head sigmoid."
            )


def _rows(source: Source, options: Reading, notes: Notes) -> Iterator[Row]:
    container = Container(source, options, notes, plain_text="table")
    rows = label_studio.flatten(container.rows(), "choices", notes)
    return (with_flags_gathered(row, options.label_column or "") for row in rows)


def _distinct_cells(source: Source, options: Reading, column: str) -> list[Any]:
    """Up to the first fault, which the pass that follows reports at its line."""
    cells: dict[str, Any] = {}
    with suppress(Malformed):
        for row in _rows(source, options, Notes()):
            if (key := str(cell := row.get(column))) not in cells:
                labels_in(cell)  # It refuses a cell that cannot hold labels.
                cells[key] = cell
    return list(cells.values())


def _columns(sample: list[Row], options: Reading, notes: Notes) -> tuple[str, str]:
    names = columns_in(sample)
    if options.text_column is None and _SECOND_TEXTS & set(map(plain_name, names)):
        raise Malformed(f"the columns {list(names)} hold sentence pairs. Use the pair task.")
    text = find_column(names, options.text_column, TEXT_NAMES, "--text-column")
    label = find_column(names, options.label_column, LABEL_NAMES, "--label-column")
    if text is not None and text == label:
        raise Malformed(f"the column {text!r} cannot be both the text and the label.")
    cells = {name: [as_text(row.get(name)).strip() for row in sample] for name in names}
    size = {name: sum(map(len, values)) for name, values in cells.items()}
    refuse_a_heading([{n: row[n] for n in row if n != label} for row in sample], options)
    if text is not None and label is not None:
        return text, label

    if "_!_" in notes.format and names == tuple("12345"):
        # Toutiao: id, code, name, title, keywords
        return text or "4", label or "3"
    free = [name for name in names if name not in (text, label) and any(cells[name])]
    wanted = 2 if text is None and label is None else 1
    if len(free) > wanted or text is not None:
        free = [name for name in free if not is_index(name, cells[name])]
    if len(free) < wanted and label is None:
        raise Unlabelled(
            f"found no label among the columns {list(names)}. In a text file, separate each text "
            "from its label by a tab, a comma, a semicolon, | or _!_."
        )
    if len(free) != wanted:
        raise Malformed(
            f"cannot tell which of the columns {list(names)} are the text and the label. "
            "Choose with --text-column and --label-column. If each label has its own column of 0s "
            "and 1s: --label-column A,B,C"
        )
    # Labels recur and are short.
    free.sort(key=lambda name: (len(set(cells[name])), size[name]))
    if label is None and not recur(cells[free[0]]):
        raise Unlabelled(f"no column of {list(names)} looks like labels. Give --label-column.")
    if label is None and text is not None and not free[0].isdecimal():
        notes.add(f"columns with an unusual name taken for the label, {free[0]!r}")
    return text or free[-1], label or free[0]
