"""A head that scores every span of a sentence for every label, so that entities may overlap.

The scorer is Jianlin Su's Efficient GlobalPointer. L is the number of labels, F that of a token's
features, and I and J count the tokens that may be first and last.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .config import BertConfig
from .heads import Classifier, sigmoid_divergence
from .packing import Packing

MATCH_SIZE = 64  # of the vectors by which a first and a last token recognise each other
PRIOR = -6.0  # Nearly every span is no entity. Knowing that from the start saves many steps.


def span_scores(first: Tensor, last: Tensor) -> Tensor:
    """[..., I, F] and [..., J, F] -> [..., I, J, L]: the log-odds that i..j is an entity.

    A token's F numbers are two halves, for when it is first and when it is last. Each half is a
    vector to match the other end by, and then a score for each label.
    """
    opening, closing = first.chunk(2, dim=-1)[0], last.chunk(2, dim=-1)[1]
    match = opening[..., :MATCH_SIZE] @ closing[..., :MATCH_SIZE].mT / math.sqrt(MATCH_SIZE)
    own = opening[..., :, None, MATCH_SIZE:] + closing[..., None, :, MATCH_SIZE:]
    return own + (match + PRIOR)[..., None]


def rotate(vectors: Tensor, positions: Tensor) -> Tensor:
    """Turn each pair of numbers by an angle that grows with the position.

    The dot product of two turned vectors then depends on their distance: the span's length.
    """
    x, y = vectors.chunk(2, dim=-1)
    angles = positions[..., None] * torch.logspace(0, -4, x.shape[-1], device=x.device)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([x * cos - y * sin, x * sin + y * cos], dim=-1)


class SpanScorer(Classifier):
    """Outputs are [B, T, F], for `span_scores`: far less than the scores themselves.

    Labels are [B, 3 × entities]: each one's first token, last token and label; or -100.
    """

    def __init__(self, config: BertConfig, label_count: int) -> None:
        super().__init__(config, 2 * (MATCH_SIZE + label_count))

    def outputs(self, hidden: Tensor, packing: Packing) -> Tensor:
        halves = self.logits(hidden).unflatten(1, (2, -1))  # [N, 2, F / 2]
        turned = rotate(halves[..., :MATCH_SIZE], packing.positions[:, None])
        return packing.unpack(torch.cat([turned, halves[..., MATCH_SIZE:]], dim=2).flatten(1))

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        """Binary cross-entropy: every span costs softplus(score), and an entity earns its score."""
        cost = _over_spans(lambda scores: F.softplus(scores).sum(dim=-1), packing, outputs)
        first, last, label = labels.clamp(min=0).unflatten(1, (-1, 3, 1)).unbind(dim=2)
        ends = (outputs.take_along_dim(end, dim=1)[:, :, None] for end in (first, last))
        earned = span_scores(*ends).flatten(2).gather(2, label)[:, :, 0]  # [B, entities]
        return cost - (earned * (labels[:, ::3] >= 0)).sum(dim=1)

    def divergence(
        self, outputs: Tensor, target: Tensor, packing: Packing, temperature: float
    ) -> Tensor:
        def apart(ours: Tensor, theirs: Tensor) -> Tensor:
            return sigmoid_divergence(ours / temperature, theirs / temperature)

        return _over_spans(apart, packing, outputs, target)


def _over_spans(cost: Callable[..., Tensor], packing: Packing, *outputs: Tensor) -> Tensor:
    """Each sentence's sum of `cost`, which is given the spans' scores by each of the `outputs`."""
    sums = []
    for groups in zip(*(packing.to_groups(packing.pack(one)) for one in outputs), strict=True):
        features, visible = groups[0]
        is_span = visible[:, 0].expand(-1, features.shape[1], -1).triu()
        sums.append((cost(*(span_scores(one, one) for one, _ in groups)) * is_span).sum(dim=2))
    return packing.unpack(packing.from_groups(sums)).sum(dim=1)
