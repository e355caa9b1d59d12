"""Text classification: one label for each text."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import torch
from torch import Tensor, nn

from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Record
from ..model import BertConfig
from ..model.heads import SequenceClassifier
from .metrics import Counts, Scores, micro, per_label
from .task import Encoded, Task
from .verdicts import RIGHT, WRONG_TYPE, Verdict


class Classify(Task):
    name = "classify"
    main_metric = "accuracy"

    def build_model(self, config: BertConfig) -> SequenceClassifier:
        return SequenceClassifier(config, len(self.labels))

    def in_transformers(self) -> tuple[str, list[str]]:
        return "BertForSequenceClassification", self.labels

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        label = self.labels.index(encoded.record["label"])
        return [inputs | {"labels": label} for inputs in encoded.inputs]

    def decode(
        self, encoded: Sequence[Encoded], outputs: Sequence[list[Tensor]], model: nn.Module
    ) -> list[Record]:
        predicted = []
        for item, logits in zip(encoded, outputs, strict=True):
            # Every window of a long text votes, by its share of the tokens.
            shares = torch.tensor([max(1.0, w.own_end - w.own_start) for w in item.windows]).float()
            score, best = (
                ((shares / shares.sum()) @ torch.stack(logits)).double().softmax(dim=0).max(dim=0)
            )
            label = self.labels[int(best)]
            predicted.append({"text": item.record["text"], "label": label, "score": float(score)})
        return predicted

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        return [
            Verdict(RIGHT if gold["label"] == predicted["label"] else WRONG_TYPE, gold, predicted)
        ]

    def score(self, counts: Counts) -> Scores:
        overall, classes = micro(counts), per_label(counts)
        return {
            "accuracy": overall["recall"],
            "macro_f1": fmean(scores["f1"] for scores in classes.values()),
            "support": overall["support"],
            "per_label": classes,
        }
