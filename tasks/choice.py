"""Multiple choice: each choice is read with the context and the question, and gets a score."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import torch

from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Record, texts_of
from ..data.windows import cover, longest_question
from ..model import BertConfig
from ..model.heads import ChoiceScorer
from .classify import vote
from .scoring.metrics import Counts, Scores, count_kinds
from .scoring.verdicts import RIGHT, WRONG, Verdict
from .task import Encoded, Outputs, Task, Weights


class Choice(Task):
    name = "choice"
    main_metric = "accuracy"
    reads = ("context", "question", "choices")
    mistakes = (WRONG,)

    def build_model(self, config: BertConfig) -> ChoiceScorer:
        return ChoiceScorer(config)

    def in_transformers(self) -> dict[str, Any]:
        return {"architectures": ["BertForMultipleChoice"]}

    def encode(self, records: Sequence[Record]) -> list[Encoded]:
        """[CLS] context [SEP] question choice [SEP]. Without a context, the question is first."""
        tokenized = iter(self.tokenize([text for record in records for text in texts_of(record)]))
        room, encoded = self.max_length - 3, []
        for record in records:
            first, question, *choices = islice(tokenized, 2 + len(record["choices"]))
            text, asked = record["context"], question.ids
            if not first.ids:
                first, text, asked = question, record["question"], []
            endings = [
                (asked + choice.ids)[-longest_question(self.max_length) :] for choice in choices
            ]
            windows = cover(text, first, room - max(map(len, endings)))
            parts = (first.ids[w.start : w.end] for w in windows)
            inputs = [self.tokenizer.frame(part, ending) for part in parts for ending in endings]
            encoded.append(Encoded(record, first, windows, inputs))
        return encoded

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        """One for each window, with a sequence for each choice."""
        choices = encoded.record["choices"]
        longest_ending = max(sum(row["token_type_ids"]) for row in encoded.inputs)
        if longest_ending > longest_question(self.max_length):
            notes.add("questions that fill 3/4 of a window with a choice, read from their end")
        for start in range(0, len(encoded.inputs), len(choices)):
            rows = encoded.inputs[start : start + len(choices)]
            together = {name: [row[name] for row in rows] for name in rows[0]}
            yield together | {"labels": choices.index(encoded.record["label"])}

    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        predicted = []
        for (record, _, windows, _), scores in zip(encoded, outputs, strict=True):
            chances = vote(windows, torch.stack(scores).view(len(windows), -1)).softmax(dim=0)
            by_text: dict[str, float] = dict.fromkeys(record["choices"], 0.0)
            for choice, chance in zip(record["choices"], chances.tolist(), strict=True):
                by_text[choice] += chance  # A choice can be listed twice.
            best = record["choices"][int(chances.argmax())]
            asked = {name: record[name] for name in self.reads}
            predicted.append(asked | {"label": best, "score": min(1.0, by_text[best])})
        return predicted

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        return [Verdict(RIGHT if gold["label"] == predicted["label"] else WRONG, gold, predicted)]

    def count(self, verdicts: Sequence[Verdict]) -> Counts:
        return count_kinds(verdicts)

    def score(self, counts: Counts) -> Scores:
        return {"accuracy": counts[RIGHT, ""] / counts.total(), "support": counts.total()}

    def shown(self, record: Record) -> str:
        choices = " | ".join(record["choices"])
        return "\n".join(filter(None, [record["question"], choices, record["context"]]))
