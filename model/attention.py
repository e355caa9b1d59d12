"""Multi-head self-attention. The shape letters are explained in `bert.py`."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import BertConfig
from .dropout import drop
from .packing import Packing


def attend(
    query: Tensor,  # [B, A, T, D], what each token is looking for
    key: Tensor,  # [B, A, T, D], what each token can be found by
    value: Tensor,  # [B, A, T, D], what each token hands over
    mask: Tensor,  # [B, 1, 1 or T, T], true at the keys that a query may look at
    dropout: float = 0.0,
) -> Tensor:
    """softmax(Q Kᵀ / √D) V"""
    probabilities = attention_scores(query, key, mask).softmax(dim=-1)
    return drop(probabilities, dropout) @ value


def attention_scores(query: Tensor, key: Tensor, mask: Tensor) -> Tensor:
    # A dot product of D terms has a spread of √D. Unscaled, softmax would pick a single key.
    scores = query / math.sqrt(query.shape[-1]) @ key.transpose(-2, -1)  # [B, A, T, T]
    return scores.masked_fill_(~mask, torch.finfo(scores.dtype).min)


def attend_fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, dropout: float) -> Tensor:
    """What `attend` computes, in torch's kernel, which is faster still without a mask."""
    hides_nothing = not mask.is_cuda and bool(mask.all())  # Asking a GPU would mean waiting for it.
    needed = None if hides_nothing else mask
    return F.scaled_dot_product_attention(query, key, value, needed, dropout)


class MultiHeadAttention(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.dropout = config.attention_probs_dropout_prob
        # Three projections in one matrix: one large product is faster than three small ones.
        self.query_key_value = nn.Linear(config.hidden_size, 3 * config.hidden_size)
        self.output = nn.Linear(config.hidden_size, config.hidden_size)
        self.fused = True  # False runs the plain formula, `attend`.

    def forward(self, hidden: Tensor, packing: Packing) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        has_kernel = hidden.is_cuda or not dropout  # The CPU's kernel cannot do dropout.
        attention = attend_fused if self.fused and has_kernel else attend
        contexts = []
        # Attention needs rectangles, so sentences of similar length are padded together.
        for projected, mask in packing.to_groups(self.query_key_value(hidden)):
            query, key, value = self.split_heads(projected)
            contexts.append(self.merge_heads(attention(query, key, value, mask, dropout)))
        return self.output(packing.from_groups(contexts))  # [N, H]

    def split_heads(self, projected: Tensor) -> tuple[Tensor, ...]:
        """[B, T, 3H] -> three of [B, A, T, D]."""
        parts = projected.unflatten(-1, (3, self.heads, -1)).unbind(dim=2)
        return tuple(part.transpose(1, 2) for part in parts)

    def merge_heads(self, context: Tensor) -> Tensor:
        """[B, A, T, D] -> [B, T, H]."""
        return context.transpose(1, 2).flatten(2)
