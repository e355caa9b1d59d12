"""How a fine-tuned model comes to its answer: layer by layer, and token by token."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from ..configs.settings import Hardware
from ..data.batching import Example, collate, length
from ..data.records import Record
from ..model import watch
from ..model.heads import Head
from ..opening import CPU
from ..tasks.scoring.calibration import Calibration, log_odds
from ..tasks.task import Encoded, Task
from ..tasks.trainer.inference import Inference

WIDTHS = (1, 3, 7)  # how many tokens are hidden together
TELLING = 0.5  # a fall in log-odds


class Answer(NamedTuple):
    text: str
    label: str
    start: int


class Effect(NamedTuple):
    """Of hiding one token."""

    fall: float | None  # of the answer's log-odds; None if the answer is then no longer given
    strength: float  # up to 1; below 0 if the answer is better off without the token


class Drivers(NamedTuple):
    width: int
    answers: list[tuple[Answer, float, list[Effect]]]  # each with its score


@dataclass
class Explainer:
    task: Task
    model: Head
    calibration: Calibration
    item: Encoded

    def __post_init__(self) -> None:
        with watch(self.model.bert) as self.trace:
            self.outputs = self.model(**collate(self.item.inputs, CPU))

    def decisive_input(self) -> Example:
        """Of a question's choices, the one that is chosen."""
        return self.item.inputs[int(self.outputs.argmax()) if len(self.outputs) > 1 else 0]

    def by_layer(self) -> list[dict[Answer, float]]:
        """The head, put on the embeddings and on each layer in turn."""
        packing = self.trace.packing
        states = [self.trace.embeddings, *(layer.hidden for layer in self.trace.layers)]
        return self._answers([list(self.model.outputs(packing.pack(s), packing)) for s in states])

    def drivers(self, shown: Example) -> Drivers:
        """What becomes of each answer without each token, or if that shows nothing, its stretch."""
        (answers,) = self._answers([list(self.outputs)])
        for width in WIDTHS:
            without = self._answers_without(width, shown) if answers else []
            found = [
                (answer, score, _effects(score, [others.get(answer) for others in without]))
                for answer, score in answers.items()
            ]
            falls = [effect.fall for *_, effects in found for effect in effects]
            if any(fall is None or fall >= TELLING for fall in falls) or 4 * width > length(shown):
                break
        return Drivers(width, found)

    def _answers_without(self, width: int, shown: Example) -> list[dict[Answer, float]]:
        stretches = (range(at - width // 2, at + width // 2 + 1) for at in range(length(shown)))
        inputs = [
            self._hiding(places, row, shown) for places in stretches for row in self.item.inputs
        ]
        inference = Inference(self.task, self.model, CPU, "fp32", Hardware.micro_batch_tokens)
        outputs, each = inference.forward(inputs), len(self.item.inputs)
        return self._answers([outputs[at : at + each] for at in range(0, len(outputs), each)])

    def _hiding(self, places: range, row: Example, shown: Example) -> Example:
        """Choices share their opening, and a token there is hidden from all of them."""
        ids, tokenizer = list(row["input_ids"]), self.task.tokenizer
        for place, (number, its) in enumerate(zip(ids, shown["input_ids"], strict=False)):
            if number != its:
                break
            if place in places and number not in (tokenizer.cls, tokenizer.sep):
                ids[place] = tokenizer.unknown
        return row | {"input_ids": ids}

    def _answers(self, outputs: list[list[Tensor]]) -> list[dict[Answer, float]]:
        items, text = [self.item] * len(outputs), self.task.shown(self.item.record)
        kept = [list(map(self.task.keep, self.item.inputs, each)) for each in outputs]
        predictions = self.task.decode(items, kept, self.model.decoding_weights())
        self.calibration.correct(predictions)

        def named(answer: Record) -> Answer:
            start = answer.get("start", 0)
            return Answer(text[start : answer.get("end", 0)], answer["label"], start)

        listed = (self.task.judge(predicted, predicted) for predicted in predictions)
        found = ([answer for _, _, answer in verdicts if answer] for verdicts in listed)
        in_order = (sorted(answers, key=lambda a: a.get("start", 0)) for answers in found)
        return [{named(answer): answer["score"] for answer in answers} for answers in in_order]


def _effects(score: float, without: list[float | None]) -> list[Effect]:
    """In log-odds, since a sure model's scores hardly move. A loss counts for the score lost."""
    falls = [None if other is None else log_odds(score) - log_odds(other) for other in without]
    largest = max([TELLING, *(abs(fall) for fall in falls if fall is not None)])
    strengths = (score if fall is None else 0.8 * fall / largest for fall in falls)
    return [Effect(*pair) for pair in zip(falls, strengths, strict=True)]
