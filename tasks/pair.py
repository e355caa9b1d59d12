"""Sentence pairs: similarity and inference. It is classification of two texts read together."""

from collections.abc import Sequence

from ..data.records import Record
from ..data.windows import cover
from .classify import Classify
from .task import Encoded


class Pair(Classify):
    name = "pair"
    heads = ("softmax",)
    reads = ("text", "text_pair")

    def encode(self, records: Sequence[Record]) -> list[Encoded]:
        """A short text stays whole beside each window of a long one. Two long ones go in step."""
        firsts, seconds = (self.tokenize([r[name] for r in records]) for name in self.reads)
        room, encoded = self.max_length - 3, []
        for record, first, second in zip(records, firsts, seconds, strict=True):
            share = min(len(first.ids), max(room // 2, room - len(second.ids)))
            left = cover(record["text"], first, share)
            right = cover(record["text_pair"], second, room - share)
            windows, inputs = max(left, right, key=len), []
            for number in range(len(windows)):
                a, b = (side[number * len(side) // len(windows)] for side in (left, right))
                ids = first.ids[a.start : a.end], second.ids[b.start : b.end]
                inputs.append(self.tokenizer.frame(*ids))
            encoded.append(Encoded(record, first, windows, inputs))
        return encoded
