"""From `--gpus` and `--device` to the devices of this machine."""

import os
import re
from collections.abc import Callable

import torch

from ....configs.console import say
from ....configs.errors import UserError
from ....configs.settings import Hardware
from .diagnosis import explain_card, explain_machine
from .distributed import under_torchrun
from .probe import Machine, survey

MOST_PROCESSES = 64


def parse_gpus(gpus: str) -> list[int] | None:
    """The ids that were asked for, or None for all."""
    gpus = gpus.replace("，", ",").replace(" ", "").lower()
    if gpus == "all":
        return None
    if not re.fullmatch(r"[0-9]{1,4}(,[0-9]{1,4})*,?", gpus):
        raise UserError(f"--gpus {gpus}: give a count (4), ids (0,2 or 2,) or all.")
    if "," in gpus:
        ids = [int(part) for part in gpus.split(",") if part]
    elif not (ids := list(range(int(gpus)))):
        raise UserError(
            "--gpus 0 could mean two things. For the card with id 0, write `--gpus 0,` with the "
            "comma. For no GPU, write `--device cpu`."
        )
    if len(set(ids)) < len(ids):
        raise UserError(f"--gpus {gpus} names a card twice.")
    if len(ids) > MOST_PROCESSES:
        raise UserError(f"--gpus {gpus} is more than the limit of {MOST_PROCESSES} a machine.")
    return ids


def choose_devices(
    hardware: Hardware, look: Callable[[list[int] | None], Machine] = survey
) -> list[torch.device]:
    wanted = parse_gpus(hardware.gpus)
    if hardware.strategy == "dp" and (hardware.nodes > 1 or under_torchrun()):
        raise UserError("--strategy dp is a single process. Leave it out to use several.")
    if under_torchrun():
        count = int(os.environ.get("LOCAL_WORLD_SIZE", int(os.environ["LOCAL_RANK"]) + 1))
        if wanted and len(wanted) != count:
            raise UserError(f"torchrun started {count} processes. Give --gpus {count}, or none.")
        wanted = wanted or list(range(count))
    if hardware.device != "cpu":
        mine = [wanted[int(os.environ["LOCAL_RANK"])]] if wanted and under_torchrun() else wanted
        machine = look(mine)
        if cards := _usable_cards(machine, wanted, insist=hardware.device == "cuda"):
            return [torch.device("cuda", index) for index in cards]
    if hardware.strategy == "dp" and wanted and len(wanted) > 1:
        say("On the CPU, nn.DataParallel has nothing to split over: this is one process.")
    return [torch.device("cpu")] * (len(wanted) if wanted and hardware.strategy == "ddp" else 1)


def _usable_cards(machine: Machine, wanted: list[int] | None, insist: bool) -> list[int]:
    """Empty where the job goes to the CPU. Cards that were asked for are never replaced."""
    if not machine.cards and not machine.installed:
        found = "No NVIDIA GPU was found" + (
            f" ({machine.cuda_error})" if machine.cuda_error else ""
        )
        if insist:
            raise UserError(f"{found}, and --device cuda needs one. Leave it out to use the CPU.")
        if wanted:
            _warn(f"{found}. Running the same {len(wanted)}-process job on the CPU instead.")
        elif machine.cuda_error:
            _warn(f"{found}. Training on the CPU.")
        return []
    count = len(machine.cards)
    if wanted and count and max(wanted) >= count:
        option = "--nproc-per-node" if under_torchrun() else "--gpus"
        hidden = machine.visible_devices
        within = "" if hidden is None else f" within CUDA_VISIBLE_DEVICES={hidden}"
        raise UserError(
            f"The job asks for GPU {max(wanted)}, but there are only {count}{within}, with ids "
            f"from 0. Run the same command with {option} {count}"
        )
    candidates = (wanted or range(count)) if count else []
    usable = [index for index in candidates if not machine.cards[index].failure]
    faults = [explain_card(machine, index) for index in candidates if index not in usable]
    problem = "\n".join(faults) if count else explain_machine(machine)
    if problem and (wanted or (insist and not usable)):
        raise UserError(problem)
    if problem:
        _warn(f"{problem}\nTraining on {f'GPUs {usable}' if usable else 'the CPU'} instead.")
    return usable


def _warn(message: str) -> None:
    say(f"{'=' * 80}\nWARNING: {message}\n{'=' * 80}")
