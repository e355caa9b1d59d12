"""Extractive question answering: the answer is a slice of the passage, or there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..configs.settings import Settings
from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Record
from ..data.splits import Profile
from ..data.windows import Window, cover, longest_question
from ..model import BertConfig
from ..model.answer_head import AnswerFinder
from .scoring.metrics import MILLIONTHS, Counts, Scores, count_kinds
from .scoring.qa_metrics import best_match
from .scoring.verdicts import PARTLY_RIGHT, RIGHT, WRONG, Verdict
from .task import Encoded, Outputs, Task, Weights


class Guess(NamedTuple):
    """A window's best span, in the passage's tokens."""

    chance: float
    first: int
    last: int
    nothing: float  # the chance that the window has no answer


@dataclass
class Qa(Task):
    name = "qa"
    main_metric = "f1"
    reads = ("context", "question")
    mistakes = (PARTLY_RIGHT, WRONG)

    abstains: bool = True  # whether a question can have no answer
    longest_answer: int = 512  # in tokens

    @classmethod
    def traits(cls, train: Profile, settings: Settings) -> dict[str, Any]:
        return {"abstains": train.unanswered > 0, "longest_answer": max(32, train.longest_answer)}

    def build_model(self, config: BertConfig) -> AnswerFinder:
        return AnswerFinder(config)

    def in_transformers(self) -> dict[str, Any]:
        return {"architectures": ["BertForQuestionAnswering"]}

    def encode(self, records: Sequence[Record]) -> list[Encoded]:
        """[CLS] question [SEP] a window of the passage [SEP]"""
        passages, questions = (self.tokenize([r[name] for r in records]) for name in self.reads)
        encoded = []
        for record, passage, question in zip(records, passages, questions, strict=True):
            asked = question.ids[-longest_question(self.max_length) :]
            windows = cover(record["context"], passage, self.max_length - 3 - len(asked))
            inputs = [self.tokenizer.frame(asked, passage.ids[w.start : w.end]) for w in windows]
            encoded.append(Encoded(record, passage, windows, inputs))
        return encoded

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        """A window that lacks the answer learns to point at [CLS]."""
        answers = encoded.record["answers"]
        located = [answer for answer in answers if answer["start"] is not None]
        spans = [encoded.tokens.covering(answer["start"], answer["end"]) for answer in located]
        examples = []
        for window, inputs in zip(encoded.windows, encoded.inputs, strict=True):
            shift = _opening(window, inputs) - window.start
            inside = (
                [first + shift, stop - 1 + shift]
                for first, stop in spans
                if window.start <= first < stop <= window.end
            )
            examples.append(inputs | {"labels": next(inside, [0, 0])})
        if _opening(encoded.windows[0], encoded.inputs[0]) - 2 == longest_question(self.max_length):
            notes.add("questions that fill 3/4 of a window, read from their end")
        if answers and not any(example["labels"][0] for example in examples):
            notes.add("questions with no answer that lies whole in a window, not trained on")
            return []
        return examples

    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        predicted = []
        for (record, tokens, windows, inputs), logits in zip(encoded, outputs, strict=True):
            found = [self._best(*part) for part in zip(windows, inputs, logits, strict=True)]
            # The passage lacks the answer only as surely as its least sure window does.
            nothing = min(guess.nothing for guess in found)
            score, first, last, _ = max(found)
            answers = []
            if tokens.ids and not (self.abstains and nothing > score):
                start, end = tokens.starts[first], tokens.ends[last]
                answers.append({"start": start, "end": end, "text": record["context"][start:end]})
            asked = {name: record[name] for name in self.reads}
            predicted.append(asked | {"answers": answers, "score": score if answers else nothing})
        return predicted

    def _best(self, window: Window, inputs: Example, logits: Tensor) -> Guess:
        chances = logits[: len(inputs["input_ids"])].double().softmax(dim=0)  # [tokens, 2]
        nothing = float(chances[0].prod())
        firsts, lasts = chances[_opening(window, inputs) : -1].unbind(dim=1)
        if not len(firsts):
            return Guess(0.0, 0, 0, nothing=1.0)
        spans = torch.outer(firsts, lasts).triu_().tril_(self.longest_answer - 1)
        first, last = divmod(int(spans.argmax()), len(lasts))
        return Guess(float(spans[first, last]), window.start + first, window.start + last, nothing)

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        wanted, found = ([a["text"] for a in side["answers"]] for side in (gold, predicted))
        exact, f1 = best_match(wanted, "".join(found), gold["question"])
        kind = RIGHT if exact else PARTLY_RIGHT if f1 else WRONG
        ours = {"label": "".join(found) or "–", "score": predicted["score"], "f1": f1}
        return [Verdict(kind, {"label": " | ".join(dict.fromkeys(wanted)) or "–"}, ours)]

    def count(self, verdicts: Sequence[Verdict]) -> Counts:
        counts = count_kinds(verdicts)
        counts["f1", ""] = sum(
            round(MILLIONTHS * v.predicted["f1"]) for v in verdicts if v.predicted
        )
        return counts

    def score(self, counts: Counts) -> Scores:
        questions = counts.total() - counts["f1", ""]
        return {
            "exact_match": counts[RIGHT, ""] / questions,
            "f1": counts["f1", ""] / MILLIONTHS / questions,
            "support": questions,
        }

    def shown(self, record: Record) -> str:
        return f"{record['question']}\n{record['context']}"


def _opening(window: Window, inputs: Example) -> int:
    """Where in the input the passage starts."""
    return len(inputs["input_ids"]) - 1 - (window.end - window.start)
