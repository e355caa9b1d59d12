"""Dynamic programmes over tag sequences. K is the number of tags.

A path gives each token a tag. Its score is the sum of its tags' emissions and of the transitions
between them; a transition of -inf forbids a step. Its probability is the softmax over all paths.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Transitions(NamedTuple):
    start: Tensor  # [K], for a sentence's first tag
    step: Tensor  # [K from, K to]
    end: Tensor  # [K], for its last tag


def best_paths(emissions: Tensor, lengths: Tensor, transitions: Transitions) -> Tensor:
    """Viterbi: [B, T, K] -> the highest-scoring tags, [B, T]. Ignore those past a row's length."""
    stay = torch.arange(emissions.shape[2])
    best = transitions.start + emissions[:, 0]  # [B, K], the best path that ends in each tag
    came_from = []
    for t in range(1, emissions.shape[1]):
        score, previous = (best[:, :, None] + transitions.step).max(dim=1)
        active = (t < lengths)[:, None]
        best = torch.where(active, score + emissions[:, t], best)
        came_from.append(torch.where(active, previous, stay))
    path = [(best + transitions.end).argmax(dim=1, keepdim=True)]
    for previous in reversed(came_from):
        path.append(previous.gather(1, path[-1]))
    return torch.cat(path[::-1], dim=1)


def prefix_scores(emissions: Tensor, start: Tensor, step: Tensor) -> Tensor:
    """The forward algorithm. Entry [b, t, k] is the log-sum over paths that reach tag k at t."""
    sums = [start + emissions[:, 0]]
    for t in range(1, emissions.shape[1]):
        sums.append((sums[-1][:, :, None] + step).logsumexp(dim=1) + emissions[:, t])
    return torch.stack(sums, dim=1)


def stretch_probabilities(
    emissions: Tensor, lengths: Tensor, transitions: Transitions, paths: Tensor, stretches: Tensor
) -> Tensor:
    """For each (row, first, last) in `stretches`, the chance that all those tags are `paths`'."""
    start, step, end = transitions
    rows, first, last = stretches.unbind(dim=1)
    before = prefix_scores(emissions, start, step)
    # What follows a token is summed by the same algorithm, run on each row backwards.
    mirror = (lengths[:, None] - 1 - torch.arange(paths.shape[1])).clamp(min=0)
    after = prefix_scores(emissions.take_along_dim(mirror[:, :, None], dim=1), end, step.T)

    own = emissions.gather(2, paths[:, :, None])[:, :, 0]  # [B, T]
    arriving = torch.cat([own[:, :1], own[:, 1:] + step[paths[:, :-1], paths[:, 1:]]], dim=1)
    along = arriving.cumsum(dim=1)
    through = (
        before[rows, first, paths[rows, first]]
        + (along[rows, last] - along[rows, first])
        + (after[rows, mirror[rows, last], paths[rows, last]] - own[rows, last])
    )
    everything = (before[rows, lengths[rows] - 1] + end).logsumexp(dim=1)
    return (through - everything).exp().clamp(max=1)
