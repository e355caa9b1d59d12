"""What NVIDIA hardware this machine has, and whether torch can really compute on it.

The cards are tried in a process of their own, which is this file run as a program. A failed trial
then spoils nothing, and the launcher holds no memory on any card.
"""

import json
import os
import re
import subprocess
import sys
import warnings
from dataclasses import asdict, dataclass, field

import torch


@dataclass
class Card:
    name: str
    capability: tuple[int, int]
    failure: str | None = None  # why its trial failed


@dataclass
class Machine:
    torch_version: str
    torch_cuda: str | None  # None for a CPU-only build
    driver: str | None = None
    installed: list[Card] = field(default_factory=list)  # as the driver sees them
    visible_devices: str | None = None
    architectures: list[str] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)  # as torch sees them
    cuda_error: str | None = None


def survey(wanted: list[int] | None = None) -> Machine:
    """Try the `wanted` cards, or all of them."""
    machine = Machine(str(torch.__version__), torch.version.cuda)
    machine.visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    _ask_driver(machine)
    with warnings.catch_warnings(action="ignore"):
        if not machine.torch_cuda or not (machine.installed or torch.cuda.device_count()):
            return machine
    try:
        command = [sys.executable, "-P", __file__, json.dumps(wanted)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    except subprocess.SubprocessError as error:
        machine.cuda_error = f"the trial of the cards crashed or hung ({error})"
        return machine
    report = json.loads(result.stdout.splitlines()[-1])
    machine.architectures, machine.cuda_error = report["architectures"], report["error"]
    machine.cards = [Card(c["name"], tuple(c["capability"]), c["failure"]) for c in report["cards"]]
    return machine


def trial(device: torch.device) -> str | None:
    """Copying a tensor to a card works even when torch has no code for it. Computing does not."""
    try:
        weights = torch.ones(64, 64).to(device).requires_grad_()
        (weights @ weights).relu().sum().backward()
        assert weights.grad is not None
        return None if bool((weights.grad.cpu() == 128).all()) else "it computed a wrong gradient"
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0]


def _ask_driver(machine: Machine) -> None:
    try:
        for last_field in ("compute_cap", "index"):  # Drivers before 510 do not know the first.
            query = f"--query-gpu=name,driver_version,{last_field}"
            command = ["nvidia-smi", query, "--format=csv,noheader"]
            result = subprocess.run(command, capture_output=True, text=True, timeout=60)
            if not result.returncode:
                break
    except (OSError, subprocess.TimeoutExpired):
        return
    if result.returncode:
        machine.cuda_error = "nvidia-smi: " + (result.stdout + result.stderr).strip()[:200]
        return
    # Other lines are complaints, about a card that has fallen off the bus, say.
    for found in re.finditer(r"^(.+), (\d+\.[\d.]+), (?:(\d+)\.(\d+))?", result.stdout, re.M):
        name, machine.driver, major, minor = found.groups("0")
        machine.installed.append(Card(name, (int(major), int(minor))))


def _report(wanted: list[int] | None) -> dict[str, object]:
    try:
        torch.cuda.init()
        cards = [
            Card(torch.cuda.get_device_name(index), torch.cuda.get_device_capability(index))
            for index in range(torch.cuda.device_count())
        ]
    except (RuntimeError, AssertionError) as error:
        return {"architectures": [], "cards": [], "error": str(error).strip().partition("\n")[0]}
    for index, card in enumerate(cards):
        if wanted is None or index in wanted:
            card.failure = trial(torch.device("cuda", index))
    architectures = torch.cuda.get_arch_list()
    return {"architectures": architectures, "cards": list(map(asdict, cards)), "error": None}


if __name__ == "__main__":
    print(json.dumps(_report(json.loads(sys.argv[1]))))
