"""A BERT with a small layer on top. Given labels, `forward` returns one summed loss a row.

Sums, not means, and [B], not a scalar: the rows can then be split over devices in any way, and
the trainer divides once.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .bert import Bert, initialise
from .config import BertConfig


class Classifier(nn.Module):
    """What the heads share: the encoder, and a linear layer with one score a label."""

    uses_pooler = False

    def __init__(self, config: BertConfig, label_count: int) -> None:
        super().__init__()
        self.bert = Bert(config, self.uses_pooler)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.classifier = nn.Linear(config.hidden_size, label_count)
        initialise(self.classifier, config)

    def logits(self, hidden: Tensor) -> Tensor:
        # Half precision would round the scores, and the confidences made of them, to 3 digits.
        with torch.autocast(hidden.device.type, enabled=False):
            return self.classifier(self.dropout(hidden.float()))


class TokenClassifier(Classifier):
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,  # [B, T], -100 at tokens that have none
    ) -> Tensor:
        hidden, packing = self.bert.encode(input_ids, attention_mask, token_type_ids)
        logits = self.logits(hidden)  # [N, labels]
        if labels is None:
            return packing.unpack(logits)  # [B, T, labels]
        losses = F.cross_entropy(logits, packing.pack(labels), reduction="none")
        return packing.unpack(losses).sum(dim=1)


class SequenceClassifier(Classifier):
    uses_pooler = True

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,  # [B]
    ) -> Tensor:
        logits = self.logits(self.bert(input_ids, attention_mask, token_type_ids).pooler_output)
        return logits if labels is None else F.cross_entropy(logits, labels, reduction="none")
