"""The processes of a job, and the few things they do together.

Gradients travel by NCCL between cards. Everything else is small and travels by Gloo, so that
agreeing on something never waits for a card, and still works when the cards' link does not.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import comm

from ....configs.errors import UserError
from ..precision import choose_precision

LINK_TIMEOUT = 90  # seconds; NCCL's first call also sets up its rings


class LinkFailure(UserError):
    """The devices cannot add up a tensor together."""


@dataclass
class World:
    devices: list[torch.device]  # this process's; several only under DataParallel
    rank: int = 0
    size: int = 1
    is_leader: bool = True  # the first process on its machine
    gradient_group: Any = None
    log_to: Callable[[Path], None] = lambda path: None

    @property
    def device(self) -> torch.device:
        return self.devices[0]

    def gather[Value](self, value: Value) -> list[Value]:
        """Every rank's value, in order of rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def sum(self, values: Sequence[float]) -> list[float]:
        totals = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(totals)
        return totals.tolist()

    def barrier(self) -> None:
        self.sum([0])

    def precision(self, wanted: str) -> str:
        """One for all, which the oldest card can do."""
        return max(
            self.gather(choose_precision(wanted, self.devices)), key=["bf16", "fp16", "fp32"].index
        )


def under_torchrun() -> bool:
    return {"RANK", "LOCAL_RANK", "WORLD_SIZE"} <= os.environ.keys()


@contextmanager
def join(devices: list[torch.device], timeout: float) -> Iterator[World]:
    """`devices` are the machine's. Under torchrun each process takes the one of its local rank."""
    local_rank = int(os.environ["LOCAL_RANK"]) if under_torchrun() else 0
    world = World([devices[local_rank]] if under_torchrun() else devices)
    # First of all: until a process is bound to its card, whatever it creates lands on card 0.
    if world.device.type == "cuda":
        torch.cuda.set_device(world.device)
    if not under_torchrun():
        _check_link(world, min(timeout, LINK_TIMEOUT))
        yield world
        return
    limit = timedelta(seconds=timeout)
    dist.init_process_group("gloo", timeout=limit)
    world.rank, world.size = dist.get_rank(), dist.get_world_size()
    world.is_leader = local_rank == 0
    if len(set(world.gather(world.device.type))) > 1:
        raise UserError(
            "Some machines would train on GPUs and some on the CPU. Give each --device."
        )
    backend = "nccl" if world.device.type == "cuda" else "gloo"
    world.gradient_group = dist.new_group(backend=backend, timeout=limit)
    _check_link(world, min(timeout, LINK_TIMEOUT))
    yield world
    # Not after a failure: the others may be inside a collective, and this would wait for them.
    world.barrier()
    dist.destroy_process_group()


def _check_link(world: World, seconds: float) -> None:
    """Broken peer-to-peer transfer either hangs or gives wrong sums. Both are caught here."""
    outcome = [f"did not finish in {seconds:g} seconds"]

    def add_up() -> None:
        try:
            if world.device.type == "cuda":
                torch.cuda.set_device(world.device)
            parts = [torch.full((2**20,), world.rank + 1.0, device=d) for d in world.devices]
            if world.size > 1:
                dist.all_reduce(total := parts[0], group=world.gradient_group)
            else:  # as DataParallel adds up its gradients
                total = comm.reduce_add(parts, world.device.index)
            right = bool((total == len(parts) * world.size * (world.size + 1) / 2).all())
            outcome[0] = "" if right else "gave a wrong sum"
        except RuntimeError as error:
            outcome[0] = f"failed: {error}"

    if world.size * len(world.devices) == 1:
        return
    thread = threading.Thread(target=add_up, daemon=True)
    thread.start()
    thread.join(seconds)
    for rank, problem in enumerate(world.gather(outcome[0])):
        if problem:
            raise LinkFailure(
                f"The devices cannot exchange data: a test all-reduce on rank {rank} {problem}.\n"
                "For details: NCCL_DEBUG=INFO zhbert doctor. With --gpus 1, no link is needed."
            )
