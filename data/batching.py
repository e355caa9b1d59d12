"""Which examples a step sees, and how they are shared out without changing the arithmetic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

Example = dict[str, Any]  # a row of the model's keyword arguments, and maybe its `place` in a file
NO_LABEL = -100  # cross-entropy skips it


class BatchOrder:
    """The global batch of each step. It depends on the seed and the step, and on nothing else."""

    def __init__(self, example_count: int, batch_size: int, seed: int) -> None:
        self.example_count, self.batch_size, self.seed = example_count, batch_size, seed
        self.steps_per_epoch = -(-example_count // batch_size)
        self._epoch, self._shuffled = -1, np.arange(0)

    def at(self, step: int) -> list[int]:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            generator = np.random.default_rng([self.seed, epoch])
            self._epoch, self._shuffled = epoch, generator.permutation(self.example_count)
        return self._shuffled[index * self.batch_size : (index + 1) * self.batch_size].tolist()


def length(example: Example) -> int:
    """In tokens. A multiple-choice question has a sequence of them for each choice."""
    ids = example["input_ids"]
    return sum(map(len, ids)) if isinstance(ids[0], list) else len(ids)


def labelled_tokens(example: Example) -> int:
    return len(example["labels"]) - example["labels"].count(NO_LABEL)


def deal(examples: Sequence[Example], hands: int) -> list[list[Example]]:
    """Split into hands of about equal tokens: the longest example goes to the emptiest hand."""
    dealt: list[list[Example]] = [[] for _ in range(hands)]
    tokens = [0] * hands
    for example in sorted(examples, key=length, reverse=True):
        emptiest = tokens.index(min(tokens))
        dealt[emptiest].append(example)
        tokens[emptiest] += length(example)
    return dealt


def within_budget(examples: Sequence[Example], tokens: int) -> list[list[int]]:
    """Indices in groups of similar length, each of at most `tokens` tokens or of one example."""
    groups: list[list[int]] = []
    used = 0
    for index in sorted(range(len(examples)), key=lambda i: -length(examples[i])):
        used += length(examples[index])
        if not groups or used > tokens:
            groups.append([])
            used = length(examples[index])
        groups[-1].append(index)
    return groups


def micro_batches(examples: Sequence[Example], at_least: int, tokens: int) -> list[list[Example]]:
    hands = deal(examples, at_least)
    return [[hand[i] for i in group] for hand in hands for group in within_budget(hand, tokens)]


def collate(examples: Sequence[Example], device: torch.device) -> dict[str, Tensor]:
    """Pad to [batch, ...] tensors."""
    arrays = {
        name: _padded([row[name] for row in examples], NO_LABEL if name == "labels" else -1)
        for name in examples[0].keys() - {"place"}
    }
    arrays["attention_mask"] = (arrays["input_ids"] >= 0).astype(np.int64)
    for name in arrays.keys() & {"input_ids", "token_type_ids"}:
        arrays[name] = arrays[name].clip(min=0)
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def _padded(values: list[Any], filler: int) -> np.ndarray:
    if not isinstance(values[0], list):
        return np.array(values)
    rows = [_padded(value, filler) for value in values]
    padded = np.full((len(rows), *map(max, zip(*(row.shape for row in rows), strict=True))), filler)
    for target, row in zip(padded, rows, strict=True):
        target[*map(slice, row.shape)] = row
    return padded
