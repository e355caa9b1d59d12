"""A trained model or an ONNX export, ready to predict on one device."""

from pathlib import Path

import torch

from .configs.errors import UserError
from .configs.settings import Hardware
from .onnx_model import BATCH_TOKENS, GRAPH, OnnxModel
from .tasks.saved import saved_task
from .tasks.trainer.inference import Inference
from .tasks.trainer.launching.devices import choose_devices
from .tasks.trainer.launching.probe import trial
from .tasks.trainer.memory import explaining_memory
from .tasks.trainer.precision import choose_precision, round_once
from .tasks.trainer.saving.run_folder import read_calibration
from .tasks.trainer.saving.storage import open_model

CPU = torch.device("cpu")


def devices_for(folder: Path, hardware: Hardware, several: bool) -> list[torch.device]:
    if (folder / GRAPH).exists():
        if hardware.device == "cuda" or hardware.precision not in ("auto", "fp32"):
            raise UserError(
                f"{folder} is an ONNX export, which runs on the CPU in its own precision."
            )
        return choose_devices(Hardware(gpus=hardware.gpus, device="cpu"))
    wants_card = not several and hardware.device != "cpu" and torch.cuda.is_available()
    if wants_card and not trial(torch.device("cuda")):
        return [torch.device("cuda", torch.cuda.current_device())]
    devices = choose_devices(hardware)  # Slower, but it can say what is wrong.
    return devices if several else devices[:1]


def open_on(device: torch.device, folder: Path, hardware: Hardware) -> Inference:
    task, budget = saved_task(folder), hardware.micro_batch_tokens
    calibration = read_calibration(folder)
    if (folder / GRAPH).exists():
        return Inference(
            task, OnnxModel(folder), CPU, "fp32", min(budget, BATCH_TOKENS), calibration
        )
    precision = choose_precision(hardware.precision, [device])
    with explaining_memory(device, budget, task.max_length):
        model = open_model(task, folder).to(device)
        round_once(model.bert.layers, precision)
    return Inference(task, model, device, precision, budget, calibration)
