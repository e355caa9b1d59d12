"""A BERT with a small layer on top. Given labels, `forward` returns one summed loss a row.

Sums, not means, and [B], not a scalar: the rows can then be split over devices in any way, and
the trainer divides once.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .bert import Bert, initialise
from .config import BertConfig
from .crf import MOST_TAGS_FOR_HALVING, log_partition, log_partition_by_halving, path_scores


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


class CrfTagger(Classifier):
    """A token classifier that also learns how well each tag follows each other one."""

    def __init__(self, config: BertConfig, legal: Tensor) -> None:  # [K from, K to]
        super().__init__(config, len(legal))
        self.legal = legal
        self.transitions = nn.Parameter(torch.zeros(legal.shape))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,  # [B, T], one stretch of tags a row, and -100 around it
    ) -> Tensor:
        hidden, packing = self.bert.encode(input_ids, attention_mask, token_type_ids)
        emissions = packing.unpack(self.logits(hidden))  # [B, T, K]
        if labels is None:
            return emissions
        # Move each stretch to the front. A window may cut an entity, so any tag can open or end it.
        order = (labels < 0).argsort(dim=1, stable=True)
        emissions, tags = (
            emissions.take_along_dim(order[:, :, None], dim=1),
            labels.gather(1, order),
        )
        step = self.transitions.masked_fill(~self.legal.to(tags.device), -torch.inf)
        halves = packing.spares_kernels and len(step) <= MOST_TAGS_FOR_HALVING
        partition = log_partition_by_halving if halves else log_partition
        with torch.autocast(tags.device.type, enabled=False):
            return partition(emissions, tags >= 0, step) - path_scores(emissions, tags, step)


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
