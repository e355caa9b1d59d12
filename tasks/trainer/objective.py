"""What training minimises: the head's loss, and its divergence from other opinions."""

from typing import Self

import torch
from torch import Tensor, nn

from ...model.heads import Head, in_full_precision
from .precision import autocast

TEMPERATURE = 2.0  # A teacher is nearly sure of everything. Softened, its second guesses show.


class Objective(nn.Module):
    """One loss a row. Autocast is in here, as DataParallel's threads would not inherit it."""

    def __init__(
        self, model: Head, precision: str, r_drop: float = 0.0, teacher: Head | None = None
    ) -> None:
        super().__init__()
        self.model, self.precision, self.r_drop = model, precision, r_drop
        self.teacher = teacher and teacher.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        self.model.train(mode)  # and never the teacher
        return self

    def forward(self, **batch: Tensor) -> Tensor:
        with autocast(batch["input_ids"].device, self.precision):
            return self._compared(**batch) if self.r_drop or self.teacher else self.model(**batch)

    def _compared(self, labels: Tensor, labelled: Tensor | None = None, **inputs: Tensor) -> Tensor:
        """R-Drop reads each row twice, under two dropouts, and draws the readings together."""
        model, rows, readings = self.model, len(labels), 2 if self.r_drop else 1

        def repeated(tensor: Tensor) -> Tensor:
            return torch.cat([tensor] * readings)

        lesson = self.teacher(**inputs) if self.teacher else None
        outputs, packing = model.read(**{name: repeated(x) for name, x in inputs.items()})
        with in_full_precision(outputs):
            losses = model.loss(outputs, repeated(labels), packing)
            if labelled is not None:
                losses = losses * repeated(labelled)
            if self.r_drop:
                twins = outputs.roll(rows, dims=0)
                losses = losses + self.r_drop * model.divergence(outputs, twins, packing, 1.0)
            if lesson is not None:
                apart = model.divergence(outputs, repeated(lesson), packing, TEMPERATURE)
                losses = losses + TEMPERATURE**2 * apart  # Softening shrank its gradient so much.
        return losses.view(readings, rows).mean(dim=0)
