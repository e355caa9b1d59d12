"""Named entity recognition: from a text to its labelled spans."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..configs.settings import Settings
from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Record, Span, entity, spans_of
from ..data.splits import Profile
from ..data.tagging import Bioes
from ..model import BertConfig
from ..model.heads import Head
from .answers.ner_spans import SpanFinder
from .answers.ner_tags import TagFinder
from .scoring.conll import Conll
from .scoring.metrics import Counts, Scorer, Scores, micro, per_label
from .scoring.verdicts import MISSED, SPURIOUS, WRONG_BOUNDARY, WRONG_TYPE, Verdict, judge_entities
from .task import Encoded, Outputs, Task, Weights, classes_in_transformers

STRAY_OVERLAPS = 0.01  # Up to this share of the entities, they are more likely slips than a design.
FLAT = 0.001  # With no more overlaps than this share, a corpus's predictions have none.


@dataclass
class Ner(Task):
    name = "ner"
    main_metric = "f1"
    heads = ("softmax", "crf", "span")
    mistakes = (WRONG_BOUNDARY, WRONG_TYPE, MISSED, SPURIOUS)
    learns_quickly = True

    overlaps: bool = True  # whether entities may share characters, where the head allows it

    @classmethod
    def default_head(cls, train: Profile) -> str:
        return "span" if train.overlap_share > STRAY_OVERLAPS else "softmax"

    @classmethod
    def traits(cls, train: Profile, settings: Settings) -> dict[str, Any]:
        return {"overlaps": train.overlap_share > FLAT}

    def objection(self, data: Profile) -> str | None:
        return None if data.labels else "has no labelled entity to learn from or to score against."

    @cached_property
    def finder(self) -> TagFinder | SpanFinder:
        if self.head == "span":
            return SpanFinder(self.labels, self.overlaps)
        return TagFinder(self.labels, crf=self.head == "crf")

    def build_model(self, config: BertConfig) -> Head:
        return self.finder.build_model(config)

    def in_transformers(self) -> dict[str, Any] | None:
        """Its pipeline knows only B and I, so S and E go by those names."""
        if self.head == "span":
            return None
        prefixes = {"O": "O", "B": "B-", "S": "B-", "I": "I-", "E": "I-"}
        names = [prefixes[role] + label for role, label in Bioes(self.labels).tags]
        return classes_in_transformers("BertForTokenClassification", names)

    @property
    def reads_characters(self) -> bool:
        return self.tokenizer.spells_by_character

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        answers = self.finder.answers(_token_spans(encoded, notes), encoded.windows, notes)
        return [x | {"labels": y} for x, y in zip(encoded.inputs, answers, strict=True)]

    def loss_terms(self, example: Example) -> int:
        return self.finder.loss_terms(example)

    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        predicted = []
        for item, found in zip(encoded, self.finder.find(encoded, outputs, weights), strict=True):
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

    def caveats(self, data: Profile) -> list[str]:
        if not data.overlapping or (self.head == "span" and self.overlaps):
            return []
        return [
            f"{data.overlapping:,} entities overlap an earlier one. "
            "This model cannot express both, and is scored on all."
        ]

    def other_scorers(self) -> dict[str, Scorer]:
        return {"conll": Conll()}


def _token_spans(encoded: Encoded, notes: Notes) -> list[Span]:
    """The gold entities, counted in tokens."""
    _, starts, ends = encoded.tokens
    spans = []
    for start, end, label in spans_of(encoded.record):
        first, stop = encoded.tokens.covering(start, end)
        if first >= stop or (starts[first], ends[stop - 1]) != (start, end):
            notes.add("entities with an edge on a blank or inside a word piece, trained inexactly")
        if first < stop:
            spans.append(Span(first, stop, label))
    return spans
