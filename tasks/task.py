"""What a task provides. The trainer and the predictor know this file, and no task by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Pairs, Record
from ..data.splits import Profile
from ..data.tokenizer import Tokenizer, Tokens
from ..data.windows import Window, cover
from ..model import BertConfig
from ..model.heads import Head
from .metrics import Counts, Scores
from .verdicts import Verdict


class Encoded(NamedTuple):
    """One record as the model sees it: an input for each window."""

    record: Record
    tokens: Tokens
    windows: list[Window]
    inputs: list[Example]


@dataclass
class Task(ABC):
    name: ClassVar[str]
    main_metric: ClassVar[str]  # the score that chooses the best model; higher is better
    heads: ClassVar[tuple[str, ...]] = ("softmax",)

    tokenizer: Tokenizer
    labels: list[str]
    max_length: int
    head: str = "softmax"
    overlaps: bool = True  # whether answers may share characters, where the head allows it

    @classmethod
    def default_head(cls, train: Profile) -> str:
        return cls.heads[0]

    @abstractmethod
    def build_model(self, config: BertConfig) -> Head:
        """Its `forward` returns outputs, or each row's summed loss when given labels."""

    @abstractmethod
    def in_transformers(self) -> tuple[str, list[str]]:
        """The class there that takes this model's weights, and a name for each of its outputs."""

    @property
    def reads_characters(self) -> bool:
        return False

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        if self.reads_characters:
            return [self.tokenizer.characters(text) for text in texts]
        return self.tokenizer.word_pieces(texts)

    def encode(self, records: Sequence[Record]) -> list[Encoded]:
        """Never looks at the answers, so training and prediction see the same tokens."""
        encoded = []
        for record, tokens in zip(
            records, self.tokenize([r["text"] for r in records]), strict=True
        ):
            windows = cover(record["text"], tokens, self.max_length - 2)
            inputs = [
                {
                    "input_ids": [
                        self.tokenizer.cls,
                        *tokens.ids[w.start : w.end],
                        self.tokenizer.sep,
                    ]
                }
                for w in windows
            ]
            encoded.append(Encoded(record, tokens, windows, inputs))
        return encoded

    @abstractmethod
    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        """The record's inputs with their labels. What they cannot express goes in `notes`."""

    def loss_terms(self, example: Example) -> int:
        """How many terms the example adds to the summed loss."""
        return 1

    @abstractmethod
    def decode(
        self, encoded: Sequence[Encoded], outputs: Sequence[list[Tensor]], model: nn.Module
    ) -> list[Record]:
        """From the model's output for each window of each record, to predicted records."""

    @abstractmethod
    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        """What is right and wrong in a prediction. Scores and the report are made from this."""

    def judge_all(self, pairs: Pairs) -> list[Verdict]:
        return [verdict for pair in pairs for verdict in self.judge(*pair)]

    @abstractmethod
    def score(self, counts: Counts) -> Scores: ...
