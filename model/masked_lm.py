"""BERT's pre-training heads: guess the masked tokens, and whether one text follows another."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .bert import initialise
from .config import ACTIVATIONS, BertConfig
from .heads import Head
from .packing import Packing


def vocabulary_logits(states: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
    """[..., H] -> [..., vocabulary]. A token scores by the same embedding that it is read with."""
    return F.linear(states, weights["embeddings"], weights["token_bias"])


class MaskedLanguageModel(Head):
    """Outputs are [B, T, H]. `vocabulary_logits` is costly, so only masked tokens get it."""

    uses_pooler = True

    def __init__(self, config: BertConfig, next_sentence: bool) -> None:
        super().__init__(config)
        self.transform = nn.Linear(config.hidden_size, config.hidden_size)
        self.activation = ACTIVATIONS[config.hidden_act]
        self.transform_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.token_bias = nn.Parameter(torch.zeros(config.vocab_size))
        self.next_sentence = nn.Linear(config.hidden_size, 2)
        initialise(nn.ModuleList([self.transform, self.next_sentence]), config)
        # Even when they are not trained, they are kept: classifiers start from the pooler.
        for part in filter(None, [self.bert.pooler, self.next_sentence]):
            part.requires_grad_(next_sentence)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,  # [B, T], the masked tokens' ids, and -100 elsewhere
        is_swapped: Tensor | None = None,  # [B], 1 where the second text is from elsewhere
        swap_weight: Tensor | None = None,  # [B], what that guess counts for, in masked tokens
    ) -> Tensor:
        if labels is None:
            return super().forward(input_ids, attention_mask, token_type_ids)
        hidden, packing = self.bert.encode(input_ids, attention_mask, token_type_ids)
        is_masked = labels >= 0
        states = self.refine(packing.unpack(hidden)[is_masked])
        logits = vocabulary_logits(states, self.decoding_weights()).float()
        each = F.cross_entropy(logits, labels[is_masked], reduction="none")
        losses = each.new_zeros(labels.shape).masked_scatter(is_masked, each).sum(dim=1)
        if is_swapped is None or swap_weight is None:
            return losses
        guesses = self.next_sentence(self.bert.pool(hidden, packing)).float()
        return losses + swap_weight.float() * F.cross_entropy(guesses, is_swapped, reduction="none")

    def refine(self, hidden: Tensor) -> Tensor:
        return self.transform_norm(self.activation(self.transform(hidden)))

    def outputs(self, hidden: Tensor, packing: Packing) -> Tensor:
        return packing.unpack(self.refine(hidden))

    def decoding_weights(self) -> dict[str, Tensor]:
        return {"embeddings": self.bert.embeddings.word.weight, "token_bias": self.token_bias}
