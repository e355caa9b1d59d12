"""The puzzles of pre-training: which tokens to hide, and second texts from the wrong place."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from .batching import NO_LABEL, Example
from .tokenizer import Tokenizer, Tokens

HIDDEN_SHARE = 0.15
# [MASK] never occurs after pre-training, so some hidden tokens are replaced, and some left alone.
MASKED, REPLACED = 0.8, 0.1


def choose_hidden(
    ids: np.ndarray, joins: np.ndarray, tokenizer: Tokenizer, generator: Generator
) -> np.ndarray:
    """True at 15% of the tokens. One that `joins` the word before it shares that word's fate."""
    can_hide = ~np.isin(ids, [tokenizer.cls, tokenizer.sep, tokenizer.unknown])
    if not can_hide.any():
        return can_hide
    turn = generator.random(len(ids) + 1)[np.cumsum(joins == 0)]
    wanted = max(1, round(HIDDEN_SHARE * can_hide.sum()))
    return can_hide & (turn <= np.sort(turn[can_hide])[wanted - 1])


def mask(example: Example, tokenizer: Tokenizer, generator: Generator) -> Example:
    """With some of its tokens hidden, and those as its labels."""
    ids = np.array(example["input_ids"])
    hidden = choose_hidden(ids, np.array(example["joins"]), tokenizer, generator)
    lot, others = generator.random(len(ids)), generator.integers(tokenizer.size, size=len(ids))
    disguised = np.select([lot < MASKED, lot < MASKED + REPLACED], [tokenizer.mask, others], ids)
    return {name: value for name, value in example.items() if name != "joins"} | {
        "input_ids": np.where(hidden, disguised, ids).tolist(),
        "labels": np.where(hidden, ids, NO_LABEL).tolist(),
    }


def swap_second_texts(
    batch: Sequence[Example], max_length: int, generator: Generator
) -> list[Example]:
    """Half of the pairs get the second text of a pair from another document."""
    pairs, swapped = [example for example in batch if example["token_type_ids"][-1]], []
    for example in batch:
        others = [other for other in pairs if other["place"] != example["place"]]
        if not (example["token_type_ids"][-1] and others and generator.random() < 0.5):
            swapped.append(example | {"is_swapped": 0})
            continue
        donor = others[generator.integers(len(others))]
        keep, start = (pair["token_type_ids"].index(1) for pair in (example, donor))
        stop = min(len(donor["input_ids"]) - 1, start + max_length - keep - 1)
        rows = {
            name: example[name][:keep] + donor[name][start:stop] + donor[name][-1:]
            for name in ("input_ids", "token_type_ids", "joins")
        }
        swapped.append(example | rows | {"is_swapped": 1})
    return swapped


def word_joins(text: str, tokens: Tokens) -> list[int]:
    """1 for each token that goes on with the word of the one before."""
    import rjieba

    whole = text.encode(errors="replace").decode()  # The segmenter refuses half an emoji.
    firsts = {start for _, start, _ in rjieba.tokenize(whole)}
    return [int(start not in firsts) for start in tokens.starts]
