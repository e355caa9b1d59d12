"""A token classifier that also learns how well each tag follows each other one."""

import torch
from torch import Tensor, nn

from .config import BertConfig
from .crf import MOST_TAGS_FOR_HALVING, log_partition, log_partition_by_halving, path_scores
from .heads import TokenClassifier
from .packing import Packing


class CrfTagger(TokenClassifier):
    """A row's labels are one stretch of tags, with -100 around it."""

    def __init__(self, config: BertConfig, legal: Tensor) -> None:  # [K from, K to]
        super().__init__(config, len(legal))
        self.legal = legal
        self.transitions = nn.Parameter(torch.zeros(legal.shape))

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        # Move each stretch to the front. A window may cut an entity, so any tag can open or end it.
        order = (labels < 0).argsort(dim=1, stable=True)
        emissions, tags = outputs.take_along_dim(order[:, :, None], dim=1), labels.gather(1, order)
        step = self.transitions.masked_fill(~self.legal.to(tags.device), -torch.inf)
        halves = packing.spares_kernels and len(step) <= MOST_TAGS_FOR_HALVING
        partition = log_partition_by_halving if halves else log_partition
        return partition(emissions, tags >= 0, step) - path_scores(emissions, tags, step)

    def decoding_weights(self) -> dict[str, Tensor]:
        return {"transitions": self.transitions}
