"""Taking the padding out of a batch, and putting it back.

A random batch of sentences is about two thirds padding. Only attention needs to know where a
sentence ends, so everything else runs on one [N, H] list of the real tokens. Attention pads them
again, in groups of sentences of similar length.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Group(NamedTuple):
    mask: Tensor  # [sentences, width], true at real tokens
    slots: Tensor  # the real tokens' places in the flattened mask

    def pad(self, packed: Tensor) -> Tensor:
        if len(packed) == self.mask.numel():  # With nothing to pad, there is nothing to copy.
            return packed.unflatten(0, self.mask.shape)
        return place(packed, self.slots, self.mask.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        is_full = len(self.slots) == self.mask.numel()
        return padded.flatten(0, 1) if is_full else take(padded, self.slots)


class Packing:
    """Where the real tokens of one batch are. Packed order is longest sentence first."""

    spares_kernels = False  # whether to do more arithmetic for fewer kernels, as suits a GPU
    firsts: Tensor | None = None  # each sentence's place in N, where picking them out saves time

    def __init__(self, attention_mask: Tensor) -> None:
        self.mask = attention_mask.bool()
        # Planned on the CPU: one copy from the GPU instead of a wait for every size.
        mask, device = self.mask.cpu(), self.mask.device
        lengths, order = mask.sum(dim=1).sort(descending=True, stable=True)
        rows, columns = mask[order].nonzero(as_tuple=True)
        self.positions = columns.to(device)  # [N]
        self.slots = (order[rows] * mask.shape[1] + columns).to(device)  # [N]
        self.firsts = (columns == 0).nonzero()[:, 0].to(device)
        self.groups = []
        for similar in lengths.split(_group_sizes(lengths.tolist())):
            real = torch.arange(int(similar[0])) < similar[:, None]
            self.groups.append(Group(real.to(device), real.flatten().nonzero()[:, 0].to(device)))

    def pack(self, padded: Tensor) -> Tensor:
        """[B, T, ...] -> [N, ...]"""
        return take(padded, self.slots)

    def unpack(self, packed: Tensor) -> Tensor:
        """[N, ...] -> [B, T, ...], with zeros at padding."""
        return place(packed, self.slots, self.mask.shape)

    def to_groups(self, packed: Tensor) -> list[tuple[Tensor, Tensor]]:
        """[N, ...] -> for each group, [sentences, width, ...] and its mask for attention."""
        parts = packed.split([len(group.slots) for group in self.groups])
        return [
            (group.pad(part), group.mask[:, None, None, :])
            for part, group in zip(parts, self.groups, strict=True)
        ]

    def from_groups(self, padded: list[Tensor]) -> Tensor:
        """The inverse of `to_groups`."""
        parts = [group.unpad(part) for part, group in zip(padded, self.groups, strict=True)]
        return parts[0] if len(parts) == 1 else torch.cat(parts)


class NoPacking(Packing):
    """The padding stays in. For export, where shapes cannot depend on the mask's values."""

    def __init__(self, attention_mask: Tensor) -> None:
        self.mask = attention_mask.bool()
        self.positions = self.pack(torch.arange(self.mask.shape[1]).expand_as(self.mask))

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.unflatten(0, self.mask.shape) * self.mask[:, :, None]

    def to_groups(self, packed: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(packed.unflatten(0, self.mask.shape), self.mask[:, None, None, :])]

    def from_groups(self, padded: list[Tensor]) -> Tensor:
        return self.pack(padded[0])


def take(padded: Tensor, slots: Tensor) -> Tensor:
    return padded.flatten(0, 1).index_select(0, slots)


def place(packed: Tensor, slots: Tensor, shape: torch.Size) -> Tensor:
    flat = packed.new_zeros(shape.numel(), *packed.shape[1:])
    return flat.index_copy_(0, slots, packed).unflatten(0, shape)


def _group_sizes(descending_lengths: list[int]) -> list[int]:
    """Start a new group where the padding saved is worth another kernel call."""
    sizes: list[int] = []
    width = 0
    for length in descending_lengths:
        if not sizes or 0 < length < min(0.75 * width, width - 12):
            sizes.append(0)
            width = length
        sizes[-1] += 1
    return sizes
