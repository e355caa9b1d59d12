"""The figure that NER papers quote: seqeval's default mode, which follows the CoNLL script."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ...data.records import Record, spans_of
from ...data.tagging import longest_first, without_overlaps
from .metrics import Counts, Scores, micro, tally


class Conll:
    """It reads one tag a character, so of entities that overlap it sees the surest or longest."""

    def __init__(self) -> None:
        self.counts: Counts = Counter()
        self.numbers: dict[str, int] = {}  # seqeval would misread a label with a hyphen in it

    def watch(self, pairs: Iterable[tuple[Record, Record]]) -> Iterator[tuple[Record, Record]]:
        for pair in pairs:
            gold, found = map(self._chunks, pair)
            self.counts.update(tally(*([""] * len(side) for side in (gold, found, gold & found))))
            yield pair

    def scores(self) -> Scores:
        return micro(self.counts)

    def _chunks(self, record: Record) -> set[tuple[str, int, int]]:
        from seqeval.metrics.sequence_labeling import get_entities

        tags = ["O"] * len(record["text"])
        scores = {
            s: e.get("score", 0) for s, e in zip(spans_of(record), record["entities"], strict=True)
        }
        for start, end, label in without_overlaps(
            sorted(longest_first(scores), key=lambda span: -scores[span])
        ):
            number = self.numbers.setdefault(label, len(self.numbers))
            tags[start:end] = [f"B-{number}", *[f"I-{number}"] * (end - start - 1)]
        return set(get_entities(tags))
