"""A head that scores every span of a sentence for every label, so that entities may overlap.

The scorer is Jianlin Su's Efficient GlobalPointer. L is the number of labels.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .config import BertConfig
from .heads import Classifier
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
    def __init__(self, config: BertConfig, label_count: int) -> None:
        super().__init__(config, 2 * (MATCH_SIZE + label_count))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,  # [B, 3 × entities]: first token, last token, label; or -100
    ) -> Tensor:
        """Without labels, [B, T, F] for `span_scores`: far less than the scores themselves."""
        hidden, packing = self.bert.encode(input_ids, attention_mask, token_type_ids)
        halves = self.logits(hidden).unflatten(1, (2, -1))  # [N, 2, F / 2]
        turned = rotate(halves[..., :MATCH_SIZE], packing.positions[:, None])
        features = torch.cat([turned, halves[..., MATCH_SIZE:]], dim=2).flatten(1)  # [N, F]
        if labels is None:
            return packing.unpack(features)
        with torch.autocast(hidden.device.type, enabled=False):
            return self.loss(features, packing, labels)

    def loss(self, features: Tensor, packing: Packing, labels: Tensor) -> Tensor:
        """Binary cross-entropy: every span costs softplus(score), and an entity earns its score."""
        costs = []
        for group, visible in packing.to_groups(features):
            is_span = visible[:, 0].expand(-1, group.shape[1], -1).triu()
            costs.append((F.softplus(span_scores(group, group)).sum(dim=3) * is_span).sum(dim=2))
        cost = packing.unpack(packing.from_groups(costs)).sum(dim=1)

        first, last, label = labels.clamp(min=0).unflatten(1, (-1, 3, 1)).unbind(dim=2)
        padded = packing.unpack(features)
        ends = (padded.take_along_dim(end, dim=1)[:, :, None] for end in (first, last))
        earned = span_scores(*ends).flatten(2).gather(2, label)[:, :, 0]  # [B, entities]
        return cost - (earned * (labels[:, ::3] >= 0)).sum(dim=1)
