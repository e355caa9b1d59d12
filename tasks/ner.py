"""Named entity recognition: a tag for each token, decoded to spans of the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from ..data.batching import NO_LABEL, Example
from ..data.notes import Notes
from ..data.records import Record, Span, entity, spans_of
from ..data.tagging import Bioes
from ..data.tokenizer import Tokens
from ..model import BertConfig
from ..model.heads import TokenClassifier
from .metrics import Counts, Scores, micro, per_label, tally
from .tag_decoding import best_spans
from .task import Encoded, Task


class Ner(Task):
    name = "ner"
    main_metric = "f1"

    @cached_property
    def scheme(self) -> Bioes:
        return Bioes(self.labels)

    def build_model(self, config: BertConfig) -> TokenClassifier:
        return TokenClassifier(config, len(self.scheme.tags))

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        if self.tokenizer.spells_by_character:
            return [self.tokenizer.characters(text) for text in texts]
        return super().tokenize(texts)

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        tags = self.scheme.encode(_token_spans(encoded, notes), len(encoded.tokens.ids))
        for (start, end, own_start, own_end), inputs in zip(
            encoded.windows, encoded.inputs, strict=True
        ):
            before, after = [NO_LABEL] * (1 + own_start - start), [NO_LABEL] * (end - own_end + 1)
            yield inputs | {"labels": before + tags[own_start:own_end] + after}

    def loss_terms(self, example: Example) -> int:
        return len(example["labels"]) - example["labels"].count(NO_LABEL)

    def decode(self, encoded: Sequence[Encoded], outputs: Sequence[list[Tensor]]) -> list[Record]:
        # Windows are joined before decoding, so an entity that crosses an edge comes out whole.
        emissions = [_join_windows(*pair) for pair in zip(encoded, outputs, strict=True)]
        predicted = []
        for item, found in zip(encoded, best_spans(emissions, self.scheme), strict=True):
            text, (_, starts, ends) = item.record["text"], item.tokens
            entities = [
                entity(text, Span(starts[start], ends[end - 1], label)) | {"score": score}
                for (start, end, label), score in found
            ]
            predicted.append({"text": text, "entities": entities})
        return predicted

    def count(self, gold: Record, predicted: Record) -> Counts:
        """Strict: an entity is right only if its start, end and label all are."""
        right, found = set(spans_of(gold)), set(spans_of(predicted))
        return tally(*([span.label for span in spans] for spans in (right, found, right & found)))

    def score(self, counts: Counts) -> Scores:
        return micro(counts) | {"per_label": per_label(counts)}


def _token_spans(encoded: Encoded, notes: Notes) -> list[Span]:
    """The gold entities in tokens. A token has one tag, so of two that overlap the longer stays."""
    _, starts, ends = encoded.tokens
    spans, taken = [], bytearray(len(starts))
    for start, end, label in sorted(spans_of(encoded.record), key=lambda s: s.start - s.end):
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        if 1 in taken[first:stop]:
            notes.add("entities that overlap a longer one, scored but not trained on")
            continue
        if first >= stop or (starts[first], ends[stop - 1]) != (start, end):
            notes.add("entities with an edge on a blank or inside a word piece, trained inexactly")
        if first < stop:
            taken[first:stop] = b"\1" * (stop - first)
            spans.append(Span(first, stop, label))
    return spans


def _join_windows(encoded: Encoded, logits: list[Tensor]) -> Tensor:
    """[tokens, tags] for the whole text. The 1 steps over [CLS]."""
    pairs = zip(encoded.windows, logits, strict=True)
    return torch.cat([out[1 + w.own_start - w.start : 1 + w.own_end - w.start] for w, out in pairs])
