"""Guessing masked tokens: those that a user wrote as [MASK], and those hidden to score a model."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ...data.batching import Example
from ...data.masking import choose_hidden
from ...data.records import Record
from ...data.tokenizer import Tokenizer, Tokens
from ...model.masked_lm import vocabulary_logits
from ..task import Encoded, Outputs, Weights

MASK, CANDIDATES, ROWS_AT_ONCE = "[MASK]", 5, 512
# A Chinese input method types other brackets on the same keys.
_TYPED_MASK = re.compile(r"[\[［【]MASK[\]］】]", re.IGNORECASE | re.ASCII)


def read_masks(text: str, tokenizer: Tokenizer) -> Tokens:
    parts, offset = _TYPED_MASK.split(text), 0
    found: list[tuple[int, int, int]] = []
    for index, (part, tokens) in enumerate(zip(parts, tokenizer.word_pieces(parts), strict=True)):
        if index:
            found.append((tokenizer.mask, offset - len(MASK), offset))
        found += [(number, offset + s, offset + e) for number, s, e in zip(*tokens, strict=True)]
        offset += len(part) + len(MASK)
    return Tokens(*([token[part] for token in found] for part in range(3)))


def hide_for_scoring(tokens: Tokens, tokenizer: Tokenizer) -> Tokens:
    """The text alone decides where, so that any two models and epochs get the same puzzle."""
    ids = np.array(tokens.ids, dtype=np.int64)
    generator = np.random.default_rng(zlib.crc32(ids.tobytes()))
    hidden = choose_hidden(ids, np.zeros(len(ids)), tokenizer, generator)
    return tokens._replace(ids=np.where(hidden, tokenizer.mask, ids).tolist())


def mask_places(inputs: Example, tokenizer: Tokenizer) -> list[int]:
    mask = tokenizer.mask
    return [place for place, number in enumerate(inputs["input_ids"]) if number == mask]


def fill(
    encoded: Sequence[Encoded], outputs: Outputs, weights: Weights, tokenizer: Tokenizer
) -> list[Record]:
    masks = [list(_masks(*pair, tokenizer)) for pair in zip(encoded, outputs, strict=True)]
    states = [state for own in masks for _, state in own]
    truths = [item.tokens.ids[i] for item, own in zip(encoded, masks, strict=True) for i, _ in own]
    guesses, predicted = _guesses(states, truths, weights, tokenizer), []
    for (record, (ids, starts, ends), _, _), own in zip(encoded, masks, strict=True):
        text, answers, filled, done = record["text"], [], [], 0
        for (index, _), (numbers, chances, loss) in zip(
            own, islice(guesses, len(own)), strict=True
        ):
            names = [str(tokenizer.pieces.id_to_token(number)) for number in numbers]
            answer = {
                "start": starts[index],
                "end": ends[index],
                "text": names[0].removeprefix("##"),
            }
            answer["score"] = chances[0]
            if "sentences" in record:
                answer |= {"loss": loss, "is_right": numbers[0] == ids[index]}
            else:
                answer["candidates"] = dict(zip(names, chances, strict=True))
            answers.append(answer)
            filled += [text[done : starts[index]], str(answer["text"])]
            done = ends[index]
        predicted.append(
            {"text": text, "filled": "".join([*filled, text[done:]]), "masks": answers}
        )
    return predicted


def _masks(
    item: Encoded, states: list[Tensor], tokenizer: Tokenizer
) -> Iterator[tuple[int, Tensor]]:
    """Each mask's place among the text's tokens, and its state in the window that owns it."""
    for window, inputs, own in zip(item.windows, item.inputs, states, strict=True):
        for place, state in zip(mask_places(inputs, tokenizer), own, strict=True):
            if window.own_start <= (index := window.start + place - 1) < window.own_end:
                yield index, state


def _guesses(
    states: list[Tensor], truths: list[int], weights: Weights, tokenizer: Tokenizer
) -> Iterator[tuple[list[int], list[float], float]]:
    """The likeliest tokens, their chances, and the loss on the true one."""
    weights = {name: tensor.detach() for name, tensor in weights.items()}
    for begin in range(0, len(states), ROWS_AT_ONCE):
        rows = torch.stack(states[begin : begin + ROWS_AT_ONCE]).to(weights["embeddings"].device)
        scores = vocabulary_logits(rows, weights).log_softmax(dim=1)[:, : tokenizer.size]
        best = scores.topk(CANDIDATES, dim=1)
        losses = -scores[range(len(rows)), truths[begin : begin + ROWS_AT_ONCE]]
        yield from zip(
            best.indices.tolist(), best.values.exp().tolist(), losses.tolist(), strict=True
        )
