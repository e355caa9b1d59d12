"""Dynamic programmes over tag sequences. K is the number of tags.

A path gives each token a tag. Its score is the sum of its tags' emissions and of the transitions
between them; a transition of -inf forbids a step. Its probability is the softmax over all paths.
"""

from typing import NamedTuple

import torch
from torch import Tensor

MOST_TAGS_FOR_HALVING = 65  # Halving holds K² numbers a token: too much for more tags.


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
    # As a matrix product of probabilities, which holds K numbers a token and not K². They are
    # doubles, because a gap of 100 between two scores would underflow a float.
    first, *later = emissions.double().unbind(dim=1)
    sums, chances = [start + first], step.double().exp()
    for emission in later:
        peak = sums[-1].detach().amax(dim=1, keepdim=True)
        arriving = ((sums[-1] - peak).exp() @ chances).clamp(min=1e-300)
        sums.append(arriving.log() + peak + emission)
    return torch.stack(sums, dim=1)


def path_scores(emissions: Tensor, tags: Tensor, step: Tensor) -> Tensor:
    """The score of each row's tags, [B]. Negative tags mark the padding at its end."""
    known = tags.clamp(min=0)
    own = emissions.gather(2, known[:, :, None])[:, :, 0].where(tags >= 0, 0)
    between = step.take(known[:, :-1] * len(step) + known[:, 1:]).where(tags[:, 1:] >= 0, 0)
    return own.sum(dim=1) + between.sum(dim=1)


def log_partition(emissions: Tensor, mask: Tensor, step: Tensor) -> Tensor:
    """The log of the sum over all paths, [B]. Any tag may come first or last."""
    sums = prefix_scores(emissions, emissions.new_zeros(len(step)), step)
    last = (mask.sum(dim=1) - 1).clamp(min=0)
    total = sums.take_along_dim(last[:, None, None], dim=1).logsumexp(dim=(1, 2))
    return total.float() * mask[:, 0]


def log_partition_by_halving(emissions: Tensor, mask: Tensor, step: Tensor) -> Tensor:
    """The same in log T rounds instead of T, which suits a GPU, for K times the arithmetic.

    The sum over paths is a product of one [K, K] matrix a token, so neighbours can be multiplied
    in pairs. Each product is divided by its sum to stay in range, and the logs of those add up.
    """
    count, length, tags = emissions.shape
    peaks = emissions.detach().amax(dim=2)
    identity = torch.eye(tags, device=step.device)
    chances = (emissions - peaks[:, :, None]).double().exp()
    steps = torch.cat([identity[None], step.double().exp().expand(length - 1, -1, -1)])
    factors = (steps * chances[:, :, None]).where(mask[:, :, None, None], identity)
    extra = 2 ** (length - 1).bit_length() - length
    factors = torch.cat([factors, identity.expand(count, extra, -1, -1)], dim=1)
    scales = []
    while factors.shape[1] > 1:
        factors = torch.matmul(*factors.unflatten(1, (-1, 2)).unbind(dim=2))
        scales.append(factors.detach().sum(dim=(2, 3)))
        factors = factors / scales[-1][:, :, None, None]
    total = torch.cat([*scales, factors.sum(dim=(2, 3))], dim=1).log().sum(dim=1)
    return (total.float() + (peaks * mask).sum(dim=1)) * mask[:, 0]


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
