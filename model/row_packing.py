"""Packing for a GPU, where starting a kernel costs more than a little padding does.

Sentences are laid end to end in a few rows of one width, and a mask keeps each from seeing its
neighbours. Attention is then one call, with no copying before or after it, and batches come in so
few shapes that the trainer can record the kernels for each shape once, and replay them.
"""

import numpy as np
import torch
from torch import Tensor

from .packing import Packing, place, take

NARROW, WIDE, WIDTH_STEP = 256, 512, 128


class RowPacking(Packing):
    """N counts the filler at the end of each row too. Nothing that it computes is ever read."""

    spares_kernels = True

    def __init__(self, attention_mask: Tensor) -> None:
        self.mask = attention_mask.bool()
        mask = self.mask.cpu().numpy()
        lengths = mask.sum(axis=1).tolist()
        least = -(-max(lengths) // WIDTH_STEP) * WIDTH_STEP
        layouts = [_first_fit(lengths, max(least, width)) for width in (NARROW, WIDE)]
        offsets, rows, width = min(layouts, key=lambda layout: layout[1] * layout[2])

        sentences, positions = mask.nonzero()
        places = offsets[sentences] + mask.cumsum(axis=1)[sentences, positions] - 1
        plan = np.zeros((2, rows * width), dtype=np.int64)
        plan[0] = len(mask)  # The filler passes for one more sentence.
        plan[:, places] = sentences, positions
        sentence, self.positions = torch.from_numpy(plan).to(self.mask.device)
        self.slots = sentence * mask.shape[1] + self.positions
        in_rows = sentence.view(rows, 1, width)
        self.visible = in_rows[..., :, None] == in_rows[..., None, :]  # [rows, 1, width, width]

    def pack(self, padded: Tensor) -> Tensor:
        return take(padded, self.slots % self.mask.numel())

    def unpack(self, packed: Tensor) -> Tensor:
        sentences, width = self.mask.shape
        return place(packed, self.slots, torch.Size([sentences + 1, width]))[:-1]

    def to_groups(self, packed: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(packed.unflatten(0, (len(self.visible), -1)), self.visible)]

    def from_groups(self, padded: list[Tensor]) -> Tensor:
        return padded[0].flatten(0, 1)


def _first_fit(lengths: list[int], width: int) -> tuple[np.ndarray, int, int]:
    """Where each sentence starts, the number of rows and their width. The longest choose first."""
    offsets, filled = np.zeros(len(lengths), dtype=np.int64), [0]
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        row = next((r for r, used in enumerate(filled) if used + lengths[index] <= width), None)
        if row is None:
            row, filled = len(filled), [*filled, 0]
        offsets[index] = row * width + filled[row]
        filled[row] += lengths[index]
    return offsets, len(filled), width
