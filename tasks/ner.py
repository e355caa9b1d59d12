"""Named entity recognition: from a text to its labelled spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

from torch import Tensor, nn

from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Record, Span, entity, spans_of
from ..data.splits import Profile
from ..data.tagging import Bioes
from ..model import BertConfig
from ..model.heads import Head
from .metrics import Counts, Scores, micro, per_label
from .ner_spans import SpanHead
from .ner_tags import TagHead
from .task import Encoded, Task
from .verdicts import Verdict, judge_entities

STRAY_OVERLAPS = 0.01  # Up to this share of the entities, they are more likely slips than a design.


class Ner(Task):
    name = "ner"
    main_metric = "f1"
    heads = ("softmax", "crf", "span")

    @classmethod
    def default_head(cls, train: Profile) -> str:
        return "span" if train.overlap_share > STRAY_OVERLAPS else "softmax"

    @cached_property
    def finder(self) -> TagHead | SpanHead:
        if self.head == "span":
            return SpanHead(self.labels, self.overlaps)
        return TagHead(self.labels, crf=self.head == "crf")

    def build_model(self, config: BertConfig) -> Head:
        return self.finder.build_model(config)

    def in_transformers(self) -> tuple[str, list[str]]:
        """Its pipeline knows only B and I, so S and E go by those names."""
        prefixes = {"O": "O", "B": "B-", "S": "B-", "I": "I-", "E": "I-"}
        names = [prefixes[role] + label for role, label in Bioes(self.labels).tags]
        return "BertForTokenClassification", names

    @property
    def reads_characters(self) -> bool:
        return self.tokenizer.spells_by_character

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        answers = self.finder.answers(_token_spans(encoded, notes), encoded.windows, notes)
        return [x | {"labels": y} for x, y in zip(encoded.inputs, answers, strict=True)]

    def loss_terms(self, example: Example) -> int:
        return self.finder.loss_terms(example)

    def decode(
        self, encoded: Sequence[Encoded], outputs: Sequence[list[Tensor]], model: nn.Module
    ) -> list[Record]:
        predicted = []
        for item, found in zip(encoded, self.finder.find(encoded, outputs, model), strict=True):
            text, (_, starts, ends) = item.record["text"], item.tokens
            entities = [
                entity(text, Span(starts[start], ends[end - 1], label)) | {"score": score}
                for (start, end, label), score in found
            ]
            predicted.append({"text": text, "entities": entities})
        return predicted

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        """Strict: an entity is right only if its start, end and label all are."""
        return judge_entities(gold["entities"], predicted["entities"])

    def score(self, counts: Counts) -> Scores:
        return micro(counts) | {"per_label": per_label(counts)}


def _token_spans(encoded: Encoded, notes: Notes) -> list[Span]:
    """The gold entities, counted in tokens."""
    _, starts, ends = encoded.tokens
    spans = []
    for start, end, label in spans_of(encoded.record):
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        if first >= stop or (starts[first], ends[stop - 1]) != (start, end):
            notes.add("entities with an edge on a blank or inside a word piece, trained inexactly")
        if first < stop:
            spans.append(Span(first, stop, label))
    return spans
