"""`classify` with the `sigmoid` head: any number of labels for each text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import torch

from ..configs.settings import Settings
from ..data.batching import NO_LABEL, Example
from ..data.notes import Notes
from ..data.records import Pairs, Record, labels_of
from ..data.splits import Profile
from ..model import BertConfig
from ..model.heads import MultiLabelClassifier
from .answers.thresholds import CANDIDATES, choose_thresholds
from .classify import Classify, vote
from .scoring.metrics import Counts, Scores, macro_f1, micro, per_label
from .scoring.verdicts import MISSED, RIGHT, SPURIOUS, WRONG_TYPE, Verdict
from .task import Encoded, Outputs, Weights


@dataclass
class MultiLabel(Classify):
    main_metric = "f1"
    mistakes = (WRONG_TYPE, MISSED, SPURIOUS)
    is_calibrated = False  # The thresholds are chosen on the model's own scores.

    abstains: bool = True  # whether a text can have no label at all
    thresholds: dict[str, float] = field(default_factory=dict)

    @classmethod
    def traits(cls, train: Profile, settings: Settings) -> dict[str, Any]:
        return {"abstains": train.unanswered > 0}

    def build_model(self, config: BertConfig) -> MultiLabelClassifier:
        return MultiLabelClassifier(config, len(self.labels))

    def in_transformers(self) -> dict[str, Any]:
        return super().in_transformers() | {"problem_type": "multi_label_classification"}

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        numbers = [self.labels.index(label) for label in labels_of(encoded.record)]
        return [inputs | {"labels": numbers or [NO_LABEL]} for inputs in encoded.inputs]

    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        """`scores` has each label that stood a chance, and `score` is that of the whole set."""
        limits = torch.tensor([self.thresholds.get(label, 0.5) for label in self.labels])
        predicted = []
        for item, logits in zip(encoded, outputs, strict=True):
            chances = vote(item.windows, torch.stack(logits)).sigmoid()
            chosen = chances >= limits
            if not (self.abstains or chosen.any()):
                chosen[chances.argmax()] = True
            ranked = chances.argsort(descending=True, stable=True)
            listed = ranked[(chosen | (chances >= CANDIDATES[0]))[ranked]].tolist()
            answer = {
                "labels": [self.labels[number] for number in listed if chosen[number]],
                "score": float(chances.where(chosen, 1 - chances).prod()),
                "scores": {self.labels[number]: float(chances[number]) for number in listed},
            }
            predicted.append({"text": item.record["text"]} | answer)
        return predicted

    def tune(self, dev: Pairs) -> bool:
        chosen = choose_thresholds(dev, self.labels, self.abstains)
        self.thresholds = chosen or self.thresholds
        return bool(chosen)

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        """A missed label and a spurious one on the same text count as one taken for the other."""
        wanted = {label: {"label": label} for label in labels_of(gold)}
        found = {n: {"label": n, "score": predicted["scores"][n]} for n in predicted["labels"]}
        verdicts = [Verdict(RIGHT, wanted.pop(n), found.pop(n)) for n in list(found) if n in wanted]
        for missed, spurious in zip_longest(wanted.values(), found.values()):
            kind = WRONG_TYPE if missed and spurious else MISSED if missed else SPURIOUS
            verdicts.append(Verdict(kind, missed, spurious))
        return verdicts

    def score(self, counts: Counts) -> Scores:
        return micro(counts) | {"macro_f1": macro_f1(counts), "per_label": per_label(counts)}
