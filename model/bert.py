"""BERT, from token ids to hidden states. Read it from top to bottom.

Shapes, here and in the rest of `model/`, where some heads add letters of their own:

    B  sentences in the batch       H  hidden size
    T  padded sentence length       A  attention heads
    N  real tokens in the batch     D  size of one head, H / A

Tensors enter and leave as [B, ...]. In between they are packed to [N, H]: see `packing.py`.
"""

from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from .attention import MultiHeadAttention
from .config import ACTIVATIONS, BertConfig
from .dropout import Dropout
from .hub import find_model
from .packing import Packing
from .row_packing import RowPacking
from .weights import load_weights, read_weights, without_weights


class BertOutput(NamedTuple):
    last_hidden_state: Tensor  # [B, T, H], zero at padding
    pooler_output: Tensor | None  # [B, H]


class Bert(nn.Module):
    def __init__(self, config: BertConfig, pooler: bool = False) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        self.layers = Layers(EncoderLayer(config) for _ in range(config.num_hidden_layers))
        self.pooler = nn.Linear(config.hidden_size, config.hidden_size) if pooler else None
        initialise(self, config)

    def forward(
        self,
        input_ids: Tensor,  # [B, T]
        attention_mask: Tensor | None = None,  # [B, T], 1 at real tokens and 0 at padding
        token_type_ids: Tensor | None = None,  # [B, T], 1 in the second sentence of a pair
    ) -> BertOutput:
        hidden, packing = self.encode(input_ids, attention_mask, token_type_ids)
        pooled = None if self.pooler is None else self.pool(hidden, packing)
        return BertOutput(packing.unpack(hidden), pooled)

    def encode(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None,
        token_type_ids: Tensor | None,
        only_cls: bool = False,  # for a head that reads no other token's state
    ) -> tuple[Tensor, Packing]:
        """The last layer's states, still packed, for a head."""
        hidden, packing = self.embeddings(input_ids, attention_mask, token_type_ids)  # [N, H]
        return self.layers(hidden, packing, packing.firsts if only_cls else None), packing

    def pool(self, hidden: Tensor, packing: Packing) -> Tensor:
        """[N, H] -> [B, H]. The first token, [CLS], stands for the whole sentence."""
        assert self.pooler is not None
        return self.pooler(packing.unpack(hidden)[:, 0]).tanh()

    @classmethod
    def from_pretrained(cls, name: str | Path, pooler: bool = False) -> Self:
        """Load a Hub model, a model folder or a run folder, with dropout off."""
        folder = find_model(name)
        with without_weights():
            bert = cls(BertConfig.load(folder), pooler)
        load_weights(bert, read_weights(folder), source=name)
        return bert.eval()


class Embeddings(nn.Module):
    """A token starts as the sum of what it is, where it stands and which sentence it is in."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.word = nn.Embedding(config.vocab_size, config.hidden_size)
        self.position = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.segment = nn.Embedding(config.type_vocab_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)
        self.layout: type[Packing] | None = None  # None takes the one that suits the device

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None, token_type_ids: Tensor | None
    ) -> tuple[Tensor, Packing]:
        if input_ids.ndim != 2 or input_ids.shape[1] > self.position.num_embeddings:
            raise ValueError(
                f"got ids of shape {list(input_ids.shape)}; inputs are [batch, tokens], and this "
                f"model has {self.position.num_embeddings} positions"
            )
        if attention_mask is None:
            attention_mask = torch.ones_like(input_ids)
        if token_type_ids is None:
            token_type_ids = torch.zeros_like(input_ids)
        layout = self.layout or (RowPacking if input_ids.is_cuda else Packing)
        packing = layout(attention_mask)
        hidden = (
            self.word(packing.pack(input_ids))
            + self.segment(packing.pack(token_type_ids))
            + self.position(packing.positions)
        )  # [N, H]
        return self.dropout(self.norm(hidden)), packing


class Layers(nn.ModuleList):
    """A module of its own, so that a GPU can record and replay all the layers as one."""

    def forward(self, hidden: Tensor, packing: Packing, wanted: Tensor | None = None) -> Tensor:
        *lower, last = self
        for layer in lower:
            hidden = layer(hidden, packing)
        return last(hidden, packing, wanted)


class EncoderLayer(nn.Module):
    """Attention mixes the tokens; the feed-forward block then works on each one alone.

    Each block's result is added to its input, so a layer refines a token and never replaces it.
    """

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(config)
        self.attention_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(self, hidden: Tensor, packing: Packing, wanted: Tensor | None = None) -> Tensor:
        hidden = self.attention_norm(hidden + self.dropout(self.attention(hidden, packing)))
        if wanted is None:
            return self.refine(hidden)
        # Nothing will read the other tokens, so they are spared two thirds of the layer's work.
        return hidden.index_copy(0, wanted, self.refine(hidden[wanted]))

    def refine(self, hidden: Tensor) -> Tensor:
        return self.feed_forward_norm(hidden + self.dropout(self.feed_forward(hidden)))


class FeedForward(nn.Module):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.hidden_size, config.intermediate_size)
        self.activation = ACTIVATIONS[config.hidden_act]
        self.contract = nn.Linear(config.intermediate_size, config.hidden_size)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.contract(self.activation(self.expand(hidden)))


def initialise(module: nn.Module, config: BertConfig) -> None:
    """BERT's starting point for whatever is not pretrained: small weights and zero biases."""
    for part in module.modules():
        if isinstance(part, nn.Linear | nn.Embedding):
            nn.init.normal_(part.weight, std=config.initializer_range)
        if isinstance(part, nn.Linear):
            nn.init.zeros_(part.bias)
