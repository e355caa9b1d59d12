"""One training step. The only file that sees the model inside a parallel wrapper."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ...configs.errors import UserError
from ...configs.settings import Settings
from ...data.batching import Example, collate, deal, micro_batches
from ...model.heads import Head
from ..task import Task
from .launching.distributed import World
from .objective import Objective
from .optim import Optimiser
from .replay import Replayer

ENOUGH_FOR_A_CPU = 2048  # tokens in a pass. More would only take memory.


class NotFinite(UserError):
    def __init__(self, step: int, places: list[str]) -> None:
        super().__init__(f"The loss or its gradient is not finite at step {step}")
        self.places = places


class Stepper:
    def __init__(
        self,
        task: Task,
        model: Head,
        settings: Settings,
        total_steps: int,
        world: World,
        teacher: Head | None = None,
    ) -> None:
        self.task, self.model, self.settings, self.world = task, model, settings, world
        self.precision = world.precision(settings.precision)
        self.optimiser = Optimiser(model, settings, total_steps, self.precision == "fp16")
        tokens = settings.micro_batch_tokens
        tokens = min(tokens, ENOUGH_FOR_A_CPU) if world.device.type == "cpu" else tokens
        self.budget = tokens * len(world.devices) // (2 if settings.r_drop else 1)
        self.wrapped: nn.Module = Objective(model, self.precision, settings.r_drop, teacher)
        if world.size > 1:
            self.wrapped = DistributedDataParallel(
                self.wrapped, process_group=world.gradient_group, gradient_as_bucket_view=True
            )
        elif settings.strategy == "dp" and (world.device.type == "cuda" or not _has_cards()):
            self.wrapped = nn.DataParallel(self.wrapped, device_ids=world.devices)
        elif world.device.type == "cuda" and settings.cuda_graphs == "on":
            model.bert.layers.forward = Replayer(model.bert.layers)  # type: ignore[assignment]
            self.optimiser.keeps_gradients = True

    def step(self, step: int, batch: Sequence[Example]) -> float:
        """Learn from one global batch. Every rank gets all of it, and computes its own share."""
        world, settings = self.world, self.settings
        # Dropout, like the batch, follows from the step. A resumed run needs no other state.
        torch.manual_seed(
            np.random.SeedSequence([settings.seed, step, world.rank]).generate_state(1)[0]
        )
        batch = self._varied(batch, step)
        terms = max(1, sum(map(self.task.loss_terms, batch)))
        share = deal(batch, world.size)[world.rank]
        parts = micro_batches(share, settings.accumulate, self.budget)

        # DDP averages the ranks' gradients. Times their number, that is the sum we want.
        losses = self._backward(parts, world.size / terms) if parts else self.idle(batch[0])
        gradients_are_finite = self.optimiser.clip()
        loss = world.sum([float(losses.sum())])[0] / terms
        if not (math.isfinite(loss) and gradients_are_finite):
            raise NotFinite(step + 1, self._culprits(parts, losses, batch))
        self.optimiser.update(step)
        return loss

    def idle(self, example: Example) -> Tensor:
        """A pass that adds nothing. A rank without a share must still join the all-reduce."""
        return self._backward([[example]], weight=0.0)[:0]

    def settle(self, example: Example) -> None:
        """DDP regroups the gradients after its first pass, which changes how their sums round.

        With that pass out of the way, the first step of a resumed run is like any other.
        """
        if self.world.size > 1:
            self.idle(self._varied([example], step=0)[0])
            self.optimiser.adamw.zero_grad()

    def _varied(self, batch: Sequence[Example], step: int) -> Sequence[Example]:
        # The 1 keeps these numbers apart from those that order the batches.
        return self.task.vary(batch, np.random.default_rng([self.settings.seed, step, 1]))

    def _backward(self, parts: list[list[Example]], weight: float) -> Tensor:
        """Add up the parts' gradients, and return each example's loss."""
        if not self.model.training:  # Setting it visits every module, which a GPU would wait for.
            self.wrapped.train()
        losses = []
        for part in parts:
            # The ranks exchange gradients once a step, during their last backward pass.
            no_sync = getattr(self.wrapped, "no_sync", nullcontext)
            with nullcontext() if part is parts[-1] else no_sync():
                part_losses = self.wrapped(**collate(part, self.world.device))
                self.optimiser.backward(part_losses.sum() * weight)
            losses.append(part_losses.detach())
        return torch.cat(losses)

    def _culprits(
        self, parts: list[list[Example]], losses: Tensor, batch: Sequence[Example]
    ) -> list[str]:
        pairs = zip((example for part in parts for example in part), losses.tolist(), strict=True)
        mine = [example["place"] for example, loss in pairs if not math.isfinite(loss)]
        places = [place for found in self.world.gather(mine) for place in found]
        return places or [example["place"] for example in batch]


def _has_cards() -> bool:
    """Where there are cards, DataParallel refuses a model on the CPU."""
    return torch.accelerator.is_available()
