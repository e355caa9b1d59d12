"""A head that points at the first and the last token of a question's answer."""

import torch.nn.functional as F
from torch import Tensor, nn

from .bert import initialise
from .config import BertConfig
from .heads import IMPOSSIBLE, Head, softmax_divergence
from .packing import Packing


class AnswerFinder(Head):
    """Outputs are [B, T, 2] and labels [B, 2]. Pointing at [CLS] says that there is no answer."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__(config)
        self.qa_outputs = nn.Linear(config.hidden_size, 2)
        initialise(self.qa_outputs, config)

    def outputs(self, hidden: Tensor, packing: Packing) -> Tensor:
        return packing.unpack(self.qa_outputs(hidden))

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        return F.cross_entropy(_at_tokens(outputs, packing), labels, reduction="none").mean(dim=1)

    def divergence(
        self, outputs: Tensor, target: Tensor, packing: Packing, temperature: float
    ) -> Tensor:
        ours, theirs = (_at_tokens(one / temperature, packing).mT for one in (outputs, target))
        return softmax_divergence(ours, theirs).mean(dim=1)


def _at_tokens(outputs: Tensor, packing: Packing) -> Tensor:
    """Padding must stay out of the softmax, or a row's loss would depend on its batch-mates."""
    return outputs.where(packing.mask[:, :, None], IMPOSSIBLE)
