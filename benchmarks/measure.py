"""What the benchmarks share. Machines drift, so contenders take turns, and ratios are by round."""

import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
import transformers

from zhbert.tasks.trainer.precision import autocast


class Process(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def run(command: Sequence[object]) -> Process:
    """A whole process, with its peak memory."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as notes:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=notes)
        _, status, usage = os.wait4(process.pid, 0)
        taken = time.perf_counter() - started
        output.seek(0), notes.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{notes.read()[-3000:]}")
        return Process(taken, usage.ru_maxrss / 1e6, output.read())


def peer_step(
    model: torch.nn.Module, device: torch.device, precision: str
) -> Callable[[Mapping[str, torch.Tensor]], None]:
    """What transformers' Trainer does in a step, without its bookkeeping."""
    adamw = torch.optim.AdamW(model.to(device).parameters(), lr=5e-5, fused=True)
    model.train()

    def step(batch: Mapping[str, torch.Tensor]) -> None:
        with autocast(device, precision):
            loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adamw.step()
        adamw.zero_grad()

    return step


def interleaved(turns: Mapping[str, Callable[[int], float]], rounds: int) -> dict[str, list[float]]:
    """Each turn is given the round's number, and returns what it measured."""
    results: dict[str, list[float]] = {name: [] for name in turns}
    for number in range(rounds):
        for name in random.sample(list(turns), len(turns)):
            results[name].append(turns[name](number))
    return results


def spread(values: Sequence[float], form: str = ".2f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    return spread([a / b for a, b in zip(above, below, strict=True)])


def hardware(device: torch.device, precision: str) -> str:
    cpu = f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads"
    name = torch.cuda.get_device_name() if device.type == "cuda" else cpu
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    return f"{name}; {precision}; {versions}. Medians, with the range over rounds."
