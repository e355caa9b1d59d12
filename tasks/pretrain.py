"""Pre-training: guess hidden tokens. It adapts a BERT to a domain, or makes one from nothing."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator
from torch import Tensor

from ..configs.settings import PRETRAINING_ONLY, Settings
from ..data.batching import Example, labelled_tokens
from ..data.masking import mask, swap_second_texts, word_joins
from ..data.notes import Notes
from ..data.records import Record
from ..data.splits import Profile
from ..data.windows import tile
from ..model import BertConfig
from ..model.masked_lm import MaskedLanguageModel
from .answers.fill_mask import fill, hide_for_scoring, mask_places, read_masks
from .scoring.metrics import MILLIONTHS, Counts, Scores, count_kinds
from .scoring.verdicts import RIGHT, WRONG, Verdict
from .task import Encoded, Outputs, Task, Weights


@dataclass
class Pretrain(Task):
    name = "pretrain"
    main_metric = "likelihood"
    mistakes = (WRONG,)
    is_calibrated = False

    whole_words: bool = False
    next_sentence: bool = False

    @classmethod
    def traits(cls, train: Profile, settings: Settings) -> dict[str, Any]:
        return {name: getattr(settings, name) == "on" for name in PRETRAINING_ONLY}

    def build_model(self, config: BertConfig) -> MaskedLanguageModel:
        return MaskedLanguageModel(config, self.next_sentence)

    def in_transformers(self) -> dict[str, Any]:
        return {"architectures": ["BertForMaskedLM"]}

    def encode(self, records: Sequence[Record]) -> list[Encoded]:
        """A text to predict on says where its masks are. A document has some tokens hidden."""
        texts, encoded = [self.shown(record) for record in records], []
        for record, text, tokens in zip(records, texts, self.tokenize(texts), strict=True):
            if "sentences" in record:
                hidden = hide_for_scoring(tokens, self.tokenizer)
                encoded.append(
                    self.in_windows(record | {"text": text}, hidden)._replace(tokens=tokens)
                )
            else:
                encoded.append(self.in_windows(record, read_masks(text, self.tokenizer)))
        return encoded

    def examples(self, encoded: Encoded, notes: Notes) -> Iterable[Example]:
        """Nothing is hidden yet: `vary` does that afresh in every epoch."""
        text, tokens = encoded.record["text"], encoded.tokens
        joins = word_joins(text, tokens) if self.whole_words else [0] * len(tokens.ids)
        for edges in tile(text, tokens, self.max_length - 3):
            start, middle, end = edges[0], edges[len(edges) // 2], edges[-1]
            if self.next_sentence and middle < end:
                framed = self.tokenizer.frame(tokens.ids[start:middle], tokens.ids[middle:end])
                yield framed | {"joins": [0, *joins[start:middle], 0, *joins[middle:end], 0]}
                continue
            if self.next_sentence:
                notes.add("windows of one sentence, trained without the next-sentence guess")
            framed = self.tokenizer.frame(tokens.ids[start:end])
            segments = [0] * (end - start + 2)
            yield framed | {"token_type_ids": segments, "joins": [0, *joins[start:end], 0]}

    def combine(self, examples: list[Example]) -> list[Example]:
        """Short texts share a window, with [SEP] between them."""
        if self.next_sentence:
            return examples
        packed: list[Example] = []
        for example in examples:
            if packed and len(packed[-1]["joins"]) + len(example["joins"]) - 1 <= self.max_length:
                for name in ("input_ids", "token_type_ids", "joins"):
                    packed[-1][name] += example[name][1:]
            else:
                packed.append(example)
        return packed

    def vary(self, batch: Sequence[Example], generator: Generator) -> Sequence[Example]:
        if not self.next_sentence:
            return [mask(example, self.tokenizer, generator) for example in batch]
        swapped = swap_second_texts(batch, self.max_length, generator)
        masked = [mask(example, self.tokenizer, generator) for example in swapped]
        # The trainer divides by the hidden tokens. So weighted, the pairs add their mean loss.
        is_pair = [example["token_type_ids"][-1] for example in masked]
        weight = sum(map(labelled_tokens, masked)) / max(1, sum(is_pair))
        return [x | {"swap_weight": weight * pair} for x, pair in zip(masked, is_pair, strict=True)]

    def loss_terms(self, example: Example) -> int:
        return labelled_tokens(example)

    def keep(self, inputs: Example, output: Tensor) -> Tensor:
        return output[mask_places(inputs, self.tokenizer)]

    def decode(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[Record]:
        return fill(encoded, outputs, weights, self.tokenizer)

    def judge(self, gold: Record, predicted: Record) -> list[Verdict]:
        verdicts = []
        for guess in predicted["masks"]:
            place = {"start": guess["start"], "end": guess["end"], "label": ""}
            ours = guess | {"label": guess["text"]}
            verdicts.append(Verdict(RIGHT if guess.get("is_right") else WRONG, place, ours))
        return verdicts

    def count(self, verdicts: Sequence[Verdict]) -> Counts:
        counts = count_kinds(verdicts)
        counts["loss", ""] = sum(round(MILLIONTHS * p["loss"]) for _, _, p in verdicts if p)
        return counts

    def score(self, counts: Counts) -> Scores:
        """`likelihood` is the geometric mean of the hidden tokens' probabilities."""
        hidden = counts[RIGHT, ""] + counts[WRONG, ""]
        loss = counts["loss", ""] / MILLIONTHS / max(1, hidden)
        accuracy = counts[RIGHT, ""] / max(1, hidden)
        return {
            "loss": loss,
            "likelihood": math.exp(-loss),
            "accuracy": accuracy,
            "support": hidden,
        }
