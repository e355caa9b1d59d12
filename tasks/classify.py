"""Text classification: one label for each text."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Record
from ..data.splits import Profile
from ..data.windows import Window
from ..model import BertConfig
from ..model.heads import SequenceClassifier
from .scoring.metrics import Counts, Scores, macro_f1, micro, per_label
from .scoring.verdicts import RIGHT, WRONG_TYPE, Verdict
from .task import Encoded, Outputs, Task, Weights, classes_in_transformers


class Classify(Task):
    name = "classify"
    main_metric = "accuracy"
    heads: ClassVar[tuple[str, ...]] = ("softmax", "sigmoid")

    @classmethod
    def default_head(cls, train: Profile) -> str:
        return "sigmoid" if train.multi_label else "softmax"

    def objection(self, data: Profile) -> str | None:
        if data.multi_label and self.head == "softmax":
            return "gives a text several labels, and a model needs --head sigmoid for that."
        return None

    def build_model(self, config: BertConfig) -> SequenceClassifier:
        return SequenceClassifier(config, len(self.labels))

    def in_transformers(self) -> dict[str, Any]:
        return classes_in_transformers("BertForSequenceClassification", self.labels)

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        label = self.labels.index(encoded.record["label"])
        return [inputs | {"labels": label} for inputs in encoded.inputs]

    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        predicted = []
        for item, logits in zip(encoded, outputs, strict=True):
            score, best = vote(item.windows, torch.stack(logits)).softmax(dim=0).max(dim=0)
            answer = {"label": self.labels[int(best)], "score": float(score)}
            predicted.append({name: item.record[name] for name in self.reads} | answer)
        return predicted

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        kind = RIGHT if gold["label"] == predicted["label"] else WRONG_TYPE
        return [Verdict(kind, gold, predicted)]

    def score(self, counts: Counts) -> Scores:
        overall = micro(counts)
        return {
            "accuracy": overall["recall"],
            "macro_f1": macro_f1(counts),
            "support": overall["support"],
            "per_label": per_label(counts),
        }


def vote(windows: Sequence[Window], logits: Tensor) -> Tensor:
    """[windows, classes] -> [classes]. Each window of a long text counts by its own tokens."""
    shares = torch.tensor([max(1.0, w.own_end - w.own_start) for w in windows]).float()
    return ((shares / shares.sum()) @ logits).double()
