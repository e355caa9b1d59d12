"""What a task provides. The trainer and the predictor know this file, and no task by name.

A task must say five things: its model, its training examples, how outputs become a record, what
is right in that record, and its scores. The methods after those have defaults.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

from numpy.random import Generator
from torch import Tensor

from ..configs.errors import UserError
from ..configs.settings import Settings
from ..data.batching import Example
from ..data.notes import Notes
from ..data.records import Pairs, Record, texts_of
from ..data.splits import Profile, Split
from ..data.tokenizer import Tokenizer, Tokens
from ..data.windows import Window, cover
from ..model import BertConfig
from ..model.heads import Head
from .scoring.metrics import Counts, Scorer, Scores, count
from .scoring.verdicts import WRONG_TYPE, Verdict

Outputs = Sequence[list[Tensor]]  # for each record, the model's output for each of its inputs
Weights = Mapping[str, Tensor]  # see `Head.decoding_weights`


class Encoded(NamedTuple):
    """One record as the model sees it: an input for each window."""

    record: Record
    tokens: Tokens
    windows: list[Window]
    inputs: list[Example]


@dataclass
class Task(ABC):
    """Its fields are saved with the model."""

    name: ClassVar[str]
    main_metric: ClassVar[str]  # the score that chooses the best model; higher is better
    heads: ClassVar[tuple[str, ...]] = ("softmax",)
    reads: ClassVar[tuple[str, ...]] = ("text",)  # the parts of a record that `predict` is given
    mistakes: ClassVar[tuple[str, ...]] = (WRONG_TYPE,)  # the verdicts that are not right
    is_calibrated: ClassVar[bool] = True  # whether a finishing run corrects its scores
    learns_quickly: ClassVar[bool] = False  # whether the quick recipe is known to be enough

    tokenizer: Tokenizer
    labels: list[str]
    max_length: int
    head: str = "softmax"

    @abstractmethod
    def build_model(self, config: BertConfig) -> Head: ...

    @abstractmethod
    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        """The record's inputs with their labels. What they cannot express goes in `notes`."""

    @abstractmethod
    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        """The predicted records."""

    @abstractmethod
    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        """What is right and wrong in a prediction. Scores and the report are made from this."""

    @abstractmethod
    def score(self, counts: Counts) -> Scores: ...

    # Setting up

    @classmethod
    def default_head(cls, train: Profile) -> str:
        return cls.heads[0]

    @classmethod
    def traits(cls, train: Profile, settings: Settings) -> dict[str, Any]:
        """The values of a subclass's own fields."""
        return {}

    def describe(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "tokenizer"}

    def objection(self, data: Profile) -> str | None:
        """Why this data cannot be trained on or scored, if so."""
        return None

    def refuse_unsuited(self, split: Split) -> None:
        if objection := self.objection(split.profile):
            raise UserError(f"{split.name} {objection}")

    def in_transformers(self) -> dict[str, Any] | None:
        """What `config.json` must say for transformers to load the model, if it can."""
        return None

    # From records to inputs

    @property
    def reads_characters(self) -> bool:
        return False

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        if self.reads_characters:
            return [self.tokenizer.characters(text) for text in texts]
        return self.tokenizer.word_pieces(texts)

    def encode(self, records: Sequence[Record]) -> list[Encoded]:
        """Never looks at the answers, so training and prediction see the same tokens."""
        tokenized = self.tokenize([record["text"] for record in records])
        return [self.in_windows(*pair) for pair in zip(records, tokenized, strict=True)]

    def in_windows(self, record: Record, tokens: Tokens) -> Encoded:
        windows = cover(record["text"], tokens, self.max_length - 2)
        inputs = [self.tokenizer.frame(tokens.ids[w.start : w.end]) for w in windows]
        return Encoded(record, tokens, windows, inputs)

    def keep(self, inputs: Example, output: Tensor) -> Tensor:
        """What `decode` needs of a window's output, which is held until its text is done."""
        return output

    # Training

    def combine(self, examples: list[Example]) -> list[Example]:
        """A chance to join neighbouring records' examples, once, before they are cached."""
        return examples

    def vary(self, batch: Sequence[Example], generator: Generator) -> Sequence[Example]:
        """A chance to change each global batch. Every rank's generator is the same."""
        return batch

    def loss_terms(self, example: Example) -> int:
        """How many terms the example adds to the summed loss."""
        return 1

    def tune(self, dev: Pairs) -> bool:
        """A chance to set fields by the best model's dev predictions. True if any changed."""
        return False

    # Scoring

    def judge_all(self, pairs: Pairs) -> list[Verdict]:
        return [verdict for pair in pairs for verdict in self.judge(*pair)]

    def count(self, verdicts: Sequence[Verdict]) -> Counts:
        return count(verdicts)

    def caveats(self, data: Profile) -> list[str]:
        """What this model cannot get right in the data, however well it is trained."""
        return []

    def other_scorers(self) -> dict[str, Scorer]:
        """Figures by other people's rules, which `evaluate` shows beside ours."""
        return {}

    def shown(self, record: Record) -> str:
        """The record as a person reads it. A verdict's offsets point into this."""
        return "\n".join(texts_of(record))


def classes_in_transformers(architecture: str, names: Sequence[str]) -> dict[str, Any]:
    return {"architectures": [architecture], "id2label": dict(enumerate(names))}
