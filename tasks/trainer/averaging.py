"""The mean of the weights over the last steps, which is then the model that is scored and kept."""

import copy

import torch
from torch import Tensor

from ...model.heads import Head


class Average:
    def __init__(self, model: Head, total_steps: int, share: float) -> None:
        self.trained, self.start = model, total_steps - round(share * total_steps)
        self.averaged = copy.deepcopy(model) if share else model
        self.mean = self.averaged.state_dict() if share else {}

    @torch.no_grad()
    def add(self, steps_done: int) -> None:
        if steps_done > self.start:
            means, latest = list(self.mean.values()), list(self.trained.state_dict().values())
            torch._foreach_lerp_(means, latest, 1 / (steps_done - self.start))

    def model_at(self, steps_done: int) -> Head:
        return self.averaged if steps_done > self.start else self.trained

    def restore(self, mean: dict[str, Tensor]) -> None:
        for name, tensor in self.mean.items():
            tensor.copy_(mean[name])
