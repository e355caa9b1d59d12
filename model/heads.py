"""A BERT with a small layer on top. Given labels, `forward` returns one summed loss a row.

Sums, not means, and [B], not a scalar: the rows can then be split over devices in any way, and
the trainer divides once.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .bert import Bert, initialise
from .config import BertConfig
from .dropout import Dropout
from .packing import Packing

IMPOSSIBLE = -1e4  # as a logit. It is finite, so that differences and gradients are too.


class Head(nn.Module):
    """A head says how hidden states become outputs, and what those cost given the labels."""

    uses_pooler = False

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.bert = Bert(config, self.uses_pooler)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> Tensor:
        outputs, packing = self.read(input_ids, attention_mask, token_type_ids)
        if labels is None:
            return outputs
        with in_full_precision(outputs):
            return self.loss(outputs, labels, packing)

    def read(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> tuple[Tensor, Packing]:
        # Any other `outputs`, even a subclass's, may read more tokens than [CLS].
        only_cls = type(self).outputs is SequenceClassifier.outputs
        hidden, packing = self.bert.encode(input_ids, attention_mask, token_type_ids, only_cls)
        with in_full_precision(hidden):
            return self.outputs(hidden.float(), packing), packing

    def outputs(self, hidden: Tensor, packing: Packing) -> Tensor:
        """[N, H] -> [B, ...]"""
        raise NotImplementedError

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        raise NotImplementedError

    def divergence(
        self, outputs: Tensor, target: Tensor, packing: Packing, temperature: float
    ) -> Tensor:
        """How far each row is from another opinion of it: a teacher's, or a second dropout's."""
        raise NotImplementedError

    def decoding_weights(self) -> dict[str, Tensor]:
        """The parameters that are applied after `forward`, when outputs become answers."""
        return {}


class Classifier(Head):
    """A linear layer with one score a label."""

    def __init__(self, config: BertConfig, label_count: int) -> None:
        super().__init__(config)
        self.dropout = Dropout(config.hidden_dropout_prob)
        self.classifier = nn.Linear(config.hidden_size, label_count)
        initialise(self.classifier, config)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.classifier(self.dropout(hidden))


class TokenClassifier(Classifier):
    """Outputs are [B, T, labels]. Labels are [B, T], with -100 at tokens that have none."""

    def outputs(self, hidden: Tensor, packing: Packing) -> Tensor:
        return packing.unpack(self.logits(hidden))

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        losses = F.cross_entropy(outputs.flatten(0, 1), labels.flatten(), reduction="none")
        return losses.view_as(labels).sum(dim=1)

    def divergence(
        self, outputs: Tensor, target: Tensor, packing: Packing, temperature: float
    ) -> Tensor:
        # At padding both are zero, so they agree.
        return softmax_divergence(outputs / temperature, target / temperature).sum(dim=1)


class SequenceClassifier(Classifier):
    """Outputs are [B, labels], and labels [B]."""

    uses_pooler = True

    def outputs(self, hidden: Tensor, packing: Packing) -> Tensor:
        return self.logits(self.bert.pool(hidden, packing))

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        return F.cross_entropy(outputs, labels, reduction="none")

    def divergence(
        self, outputs: Tensor, target: Tensor, packing: Packing, temperature: float
    ) -> Tensor:
        return softmax_divergence(outputs / temperature, target / temperature)


class MultiLabelClassifier(SequenceClassifier):
    """Each label is a yes or no of its own. Labels are [B, the most in a row], or -100."""

    def __init__(self, config: BertConfig, label_count: int) -> None:
        super().__init__(config, label_count)
        # A text has about one of the labels. Knowing that from the start saves many steps.
        nn.init.constant_(self.classifier.bias, -math.log(label_count))

    def loss(self, outputs: Tensor, labels: Tensor, packing: Packing) -> Tensor:
        """Binary cross-entropy: every label costs softplus(score), and a right one earns it."""
        earned = outputs.gather(1, labels.clamp(min=0)) * (labels >= 0)
        return F.softplus(outputs).sum(dim=1) - earned.sum(dim=1)

    def divergence(
        self, outputs: Tensor, target: Tensor, packing: Packing, temperature: float
    ) -> Tensor:
        return sigmoid_divergence(outputs / temperature, target / temperature)


class ChoiceScorer(SequenceClassifier):
    """One score a sequence. Inputs of [B, choices, T] give [B, choices], as classes would."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__(config, 1)

    def read(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> tuple[Tensor, Packing]:
        segments = None if token_type_ids is None else token_type_ids.flatten(0, -2)
        scores, packing = super().read(
            input_ids.flatten(0, -2), attention_mask.flatten(0, -2), segments
        )
        is_offered = attention_mask[..., 0] == 1  # Some questions have fewer choices.
        return scores.view_as(is_offered).where(is_offered, IMPOSSIBLE), packing


def softmax_divergence(logits: Tensor, target: Tensor) -> Tensor:
    """The Kullback-Leibler divergence from `target`'s choice along the last dimension."""
    ours, theirs = logits.log_softmax(dim=-1), target.log_softmax(dim=-1)
    return (theirs.exp() * (theirs - ours)).sum(dim=-1)


def sigmoid_divergence(logits: Tensor, target: Tensor) -> Tensor:
    """The same where each entry of the last dimension is a yes or no of its own."""
    each = F.softplus(logits) - F.softplus(target) + target.sigmoid() * (target - logits)
    return each.sum(dim=-1)


def in_full_precision(tensor: Tensor) -> torch.autocast:
    """Half precision would round the scores, and the confidences made of them, to 3 digits."""
    return torch.autocast(tensor.device.type, enabled=False)
