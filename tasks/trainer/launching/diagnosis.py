"""Why a card or a whole machine cannot be used, and the command that fixes it."""

import shlex
import sys

from .probe import Card, Machine

# From 2.15 on, torch has no build for CUDA 12.
TESTED_TORCH = {12: ("2.13.0", "cu126"), 13: ("2.16.0", "cu132")}
OLDEST_DRIVER = {12: 525, 13: 580}  # for each major version of CUDA


def explain_card(machine: Machine, index: int) -> str:
    card = machine.cards[index]
    failed = (
        f"GPU {index}, {card.name} (compute capability {card.capability[0]}.{card.capability[1]}), "
        f"failed a trial computation: {card.failure}\n"
    )
    if any(word in (card.failure or "") for word in ("out of memory", "busy", "ALLOC_FAILED")):
        return failed + "Another job is using it. See nvidia-smi, and name free cards: --gpus 0,2"
    return (
        f"{failed}This torch ({machine.torch_version}, CUDA {machine.torch_cuda}) has code for "
        f"{', '.join(machine.architectures)}.\n{_remedy(machine, card)}"
    )


def explain_machine(machine: Machine) -> str:
    """For a machine that has cards, of which torch sees none."""
    card = machine.installed[0] if machine.installed else Card("an NVIDIA card", (0, 0))
    if not machine.torch_cuda:
        cause = f"this torch ({machine.torch_version}) is a CPU-only build"
    elif _driver(machine) < OLDEST_DRIVER.get(int(machine.torch_cuda.split(".")[0]), 0):
        cause = f"the driver ({machine.driver}) is too old for torch's CUDA {machine.torch_cuda}"
    elif machine.visible_devices is not None:
        return (
            f"This machine has {card.name}, but CUDA_VISIBLE_DEVICES={machine.visible_devices!r} "
            f"leaves torch no card ({machine.cuda_error}). Unset it, or pass --device cpu."
        )
    else:
        return f"This machine has {card.name}, but CUDA does not start: {machine.cuda_error}"
    return f"This machine has {card.name}, but {cause}.\n{_remedy(machine, card)}"


def _remedy(machine: Machine, card: Card) -> str:
    """The CUDA 12.6 build covers capabilities 5.0 to 9.0, and the 13.2 build 7.5 to 12.0."""
    if (0, 0) < card.capability < (5, 0):
        return "No torch that zhbert runs on supports this card. Pass --device cpu."
    needs_13 = card.capability >= (10, 0)
    cuda = (
        13
        if needs_13 or (card.capability >= (7, 5) and _driver(machine) >= OLDEST_DRIVER[13])
        else 12
    )
    steps = []
    if _driver(machine) < OLDEST_DRIVER[cuda]:
        steps.append(f"Update the NVIDIA driver to {OLDEST_DRIVER[cuda]} or later.")
    version, build = TESTED_TORCH[cuda]
    steps.append(
        "Install a torch that fits:\n"
        f"    {shlex.quote(sys.executable)} -m pip install --force-reinstall torch=={version} "
        f"--index-url https://download.pytorch.org/whl/{build}"
    )
    return " ".join(steps)


def _driver(machine: Machine) -> float:
    return int(machine.driver.split(".")[0]) if machine.driver else float("inf")
