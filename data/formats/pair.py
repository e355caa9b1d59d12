"""Sentence pairs from the rows of any container."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from ..records import Record
from ..sources import Source
from .cells import as_text
from .containers import Container, Row, columns_in, sampled
from .headers import LABEL_NAMES, PAIR_NAMES, find_column, is_index, plain_name, recur, text_in
from .labels import labels_in, without_decimals

_LABEL_NAMES = ("goldlabel", LABEL_NAMES[0], "isduplicate ismatch target relation 是否相似 关系")
MOST_GRADES = 12  # With more decimals than this, they are a similarity score and no classes.


def read_pairs(
    source: Source, options: Reading, notes: Notes, labelled: bool = True
) -> Iterator[Record]:
    sample, rest = sampled(Container(source, options, notes, plain_text="table").rows(), notes)
    if not sample:
        return
    first, second, column = _columns([row for _, row in sample], options)
    notes.format += f", texts in {first!r} and {second!r}, label in {column!r}"
    written = [as_text(row.get(column or "")).strip() for _, row in sample]
    if labelled:
        _refuse_unless_classes(set(written))
    opening = Counter(map(without_decimals, written))
    # On the Hub, inference data has three classes, and -1 for the few pairs that have none.
    is_from_hub = opening.keys() - {"-1"} == {"0", "1", "2"} and 20 * opening["-1"] < len(sample)
    undecided = [["-"], ["-1"]] if is_from_hub else [["-"]]
    for notes.at, row in chain(sample, rest):
        record = {"text": text_in(row, first), "text_pair": text_in(row, second)}
        cell = row.get(column or "", "")
        if not labelled:
            yield record
        elif cell is None or (labels := labels_in(cell, "none")) in undecided:
            notes.add("pairs without an agreed label, skipped")
        elif not all(text.strip() for text in record.values()):
            notes.add("pairs with an empty text, skipped")
        elif len(labels) == 1:
            yield record | {"label": labels[0]}
        else:
            raise Malformed(
                "a pair needs one label, or - to be skipped. If it is a title, remove it."
            )


def _refuse_unless_classes(labels: set[str]) -> None:
    if labels <= {"", "-"}:
        raise Unlabelled("found no labels beside the two texts. Give --label-column.")
    if sum(bool(re.fullmatch(r"-?\d*\.\d+", label)) for label in labels) > MOST_GRADES:
        raise Malformed("the labels are scores, and pair learns classes. Round them to a few.")


def _columns(sample: list[Row], options: Reading) -> tuple[str, str, str | None]:
    names = columns_in(sample)
    label = find_column(names, options.label_column, _LABEL_NAMES, "--label-column")
    if options.text_column:
        chosen = [
            find_column(names, n, (), "--text-column") for n in options.text_column.split(",")
        ]
        texts = [name for name in chosen if name]
    else:
        by_plain = {plain_name(name): name for name in names if name != label}
        known = next((pair for pair in PAIR_NAMES if set(pair) <= by_plain.keys()), ())
        texts = [by_plain[name] for name in known]

    cells = {name: [as_text(row.get(name)).strip() for row in sample] for name in names}
    free = [name for name in names if name not in (label, *texts) and any(cells[name])]
    wanted = (0 if texts else 2) + (label is None)
    if len(free) > wanted or texts or len(sample) >= 10:
        free = [name for name in free if not is_index(name, cells[name])]
    if label is None and len(free) == wanted:
        likeliest = min(reversed(free), key=lambda name: _unlike_labels(cells[name]))
        if recur(cells[likeliest]) or _are_numbers(cells[likeliest]):
            free.remove(label := likeliest)
    if len(texts := texts or free) != 2:
        raise Malformed(
            f"cannot tell which two of the columns {list(names)} are the texts. Choose them with "
            "--text-column A,B, and the label with --label-column."
        )
    return texts[0], texts[1], label


def _unlike_labels(values: list[str]) -> tuple[bool, bool, int, int]:
    """Labels are numbers or words, and recur. So can one query, beside many candidates."""
    words = all(" " not in value and (value.isascii() or len(value) <= 4) for value in values)
    return not _are_numbers(values), not words, len(set(values)), sum(map(len, values))


def _are_numbers(values: list[str]) -> bool:
    return all(re.fullmatch(r"[-.\d]*", value) for value in values)
