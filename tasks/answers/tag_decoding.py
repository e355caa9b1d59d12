"""From each token's tag scores to the best legal spans, each with its probability."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...data.records import Span
from ...data.tagging import Bioes
from ...model.crf import Transitions, best_paths, stretch_probabilities

LONGEST_PIECE = 1024


class Piece(NamedTuple):
    text: int
    offset: int
    emissions: Tensor  # [tokens, tags]


def legal_steps(scheme: Bioes) -> Tensor:
    tags = range(len(scheme.tags))
    return torch.tensor([[scheme.may_follow(a, b) for b in tags] for a in tags], device="cpu")


def best_spans(
    emissions: Sequence[Tensor], scheme: Bioes, learned: Tensor | None = None
) -> list[list[tuple[Span, float]]]:
    """`learned` is a CRF's score for each step. Without it, all legal steps are equally good."""
    legal = legal_steps(scheme).double().log()  # 0 where legal, -inf where not
    step = legal if learned is None else legal + learned
    transitions = Transitions(start=legal[0], step=step, end=legal[:, 0])
    pieces = [piece for i, text in enumerate(emissions) for piece in _cut(i, text, transitions)]
    pieces.sort(key=lambda piece: len(piece.emissions))
    found: list[list[tuple[Span, float]]] = [[] for _ in emissions]
    rows = max(1, min(128, 2**20 // transitions.step.numel()))
    for begin in range(0, len(pieces), rows):
        batch = pieces[begin : begin + rows]
        scores = pad_sequence([piece.emissions for piece in batch], batch_first=True).double()
        lengths = torch.tensor([len(piece.emissions) for piece in batch])
        paths = best_paths(scores, lengths, transitions)
        spans = [
            (row, span)
            for row, path in enumerate(paths.tolist())
            for span in scheme.decode(path[: len(batch[row].emissions)])
        ]
        if not spans:
            continue
        stretches = torch.tensor([(row, span.start, span.end - 1) for row, span in spans])
        chances = stretch_probabilities(scores, lengths, transitions, paths, stretches).tolist()
        for (row, (start, end, label)), chance in zip(spans, chances, strict=True):
            text, offset, _ = batch[row]
            found[text].append((Span(offset + start, offset + end, label), chance))
    return [sorted(spans) for spans in found]


def _cut(text: int, emissions: Tensor, transitions: Transitions) -> Iterator[Piece]:
    """A book is decoded as a batch of pieces, cut where it is surest that no entity goes on."""
    offset = 0
    while len(emissions) - offset > LONGEST_PIECE:
        earliest = offset + LONGEST_PIECE // 2
        candidates = emissions[earliest : offset + LONGEST_PIECE].log_softmax(dim=1)
        goes_on = candidates[:, transitions.end.isinf()].logsumexp(dim=1)
        end = earliest + int(goes_on.argmin()) + 1
        yield Piece(text, offset, emissions[offset:end])
        offset = end
    if len(emissions) > offset:
        yield Piece(text, offset, emissions[offset:])
