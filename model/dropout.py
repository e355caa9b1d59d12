"""Dropout: zero a share of the numbers at random, and scale up the rest to keep their sum."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 2**16


def drop(values: Tensor, share: float) -> Tensor:
    """Random numbers are a tenth of a CPU's step, so each 64-bit draw is cut into four."""
    if not share:
        return values
    if values.is_cuda:
        return F.dropout(values, share)
    draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    lots = draws.view(torch.int16)[: values.numel()].view(values.shape)
    dropped = int(share * LEVELS)
    return values.where(lots >= dropped - LEVELS // 2, 0) * (LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return drop(values, self.p) if self.training else values
