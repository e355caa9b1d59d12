"""`zhbert doctor`: the checks that training starts with, as a report to paste into a bug report."""

import contextlib
import io
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from .configs.errors import UserError
from .configs.settings import Hardware
from .tasks.trainer.launching.devices import choose_devices, parse_gpus
from .tasks.trainer.launching.distributed import World
from .tasks.trainer.launching.launch import launch
from .tasks.trainer.launching.outcomes import RankFailure
from .tasks.trainer.launching.probe import Machine, survey, trial
from .tasks.trainer.saving.run_folder import library_versions

# Only these are shown. Others hold tokens, and addresses with passwords in them.
_SHOWN = ("CUDA_VISIBLE_DEVICES", "NCCL_P2P_DISABLE", "NCCL_IB_DISABLE", "OMP_NUM_THREADS")


def examine(hardware: Hardware) -> None:
    machine = survey(parse_gpus(hardware.gpus))
    print("\n".join(_facts(machine)), flush=True)
    warnings = io.StringIO()
    try:
        with contextlib.redirect_stderr(warnings):
            devices = choose_devices(hardware, look=lambda _: machine)
        print(_anonymous(warnings.getvalue()), end="", flush=True)
        print(launch(try_devices, devices, hardware))
    except (UserError, RankFailure) as error:
        print(f"FAILED: {_anonymous(str(error))}")
        raise UserError("A check failed; see the report.") from error
    if any(card.failure for card in machine.cards) or (machine.installed and not machine.cards):
        raise UserError("A GPU cannot be used; see the report.")


def try_devices(world: World) -> str:
    """By the time this runs, the test all-reduce has passed."""
    if failure := next(filter(None, world.gather(trial(world.device))), None):
        raise UserError(f"A trial computation failed: {failure}")
    devices = ", ".join(world.gather(str(world.device)))
    link = "not needed for one device" if world.size == 1 else f"ok over {world.size} processes"
    return f"{'compute':12} ok on {devices}, in {world.precision('auto')}\n{'all-reduce':12} {link}"


def _facts(machine: Machine) -> Iterator[str]:
    versions = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    system = f"{platform.system()} {platform.machine()}"
    yield f"{'system':12} {system}, Python {platform.python_version()}"
    yield f"{'libraries':12} {versions}"
    yield f"{'CPU':12} {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
    yield f"{'torch CUDA':12} {machine.torch_cuda or 'none'} {' '.join(machine.architectures)}"
    yield f"{'driver':12} {machine.driver or 'none'}"
    for index, card in enumerate(machine.cards or machine.installed):
        major, minor = card.capability
        yield f"{f'GPU {index}':12} {card.name}, compute capability {major}.{minor}"
    for name in _SHOWN:
        if name in os.environ:
            yield f"{'variable':12} {name}={os.environ[name]}"
    yield f"{'HF_ENDPOINT':12} {'set' if os.environ.get('HF_ENDPOINT') else 'not set'}"


def _anonymous(text: str) -> str:
    return text.replace(sys.executable, "python").replace(f"{Path.home()}/", "~/")
