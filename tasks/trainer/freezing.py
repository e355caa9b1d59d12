"""Leaving the lowest layers as they were pretrained. They then need no backward pass."""

from ...model.attention import MultiHeadAttention
from ...model.bert import Bert
from ...model.dropout import Dropout


def freeze(bert: Bert, layer_count: int) -> None:
    """The embeddings too: their gradient would have to pass through every layer."""
    if not layer_count:
        return
    for part in (bert.embeddings, *list(bert.layers)[:layer_count]):
        part.requires_grad_(False)
        # Without dropout, attention has a fused kernel on the CPU too.
        for module in part.modules():
            if isinstance(module, Dropout):
                module.p = 0.0
            elif isinstance(module, MultiHeadAttention):
                module.dropout = 0.0
