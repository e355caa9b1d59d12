"""Files that are either whole or absent, whenever the power goes, and that notice damage."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ....configs.errors import UserError
from ....model import BertConfig
from ....model.heads import Head
from ....model.weights import load_weights, read_weights, without_weights
from ...task import Task

WEIGHTS = "model.safetensors"
DAMAGE = (SafetensorError, OSError, ValueError, KeyError, TypeError)  # what reading can raise


def write_text(path: Path, text: str) -> None:
    with _replacing(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_tensors(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    tensors = {name: tensor.cpu() for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        if not tensor.sum().isfinite():
            raise UserError(
                f"{name} is not finite after step {about['step']}, so it was not saved. "
                "Train again with a lower --lr."
            )
    text = json.dumps(about)
    with _replacing(path) as unfinished:
        unfinished.touch()
        mode = unfinished.stat().st_mode  # The library would make it private, whatever the umask.
        try:
            header = {"format": "pt", "zhbert": text, "crc32": _checksum(tensors, text)}
            save_file(tensors, unfinished, header)
        except SafetensorError as error:
            raise OSError(f"{path}: {error}") from error
        unfinished.chmod(mode)


def read_about(path: Path) -> dict[str, Any]:
    return dict(json.loads(_header(path)["zhbert"]))


def read_tensors(path: Path) -> dict[str, Tensor]:
    tensors, header = load_file(path), _header(path)
    if not _matches(tensors, header):
        raise ValueError("its checksum is wrong")
    return tensors


def read_model(folder: Path) -> dict[str, Tensor]:
    """Any model's weights. Those that we wrote must also match their checksum."""
    tensors, path = read_weights(folder), folder / WEIGHTS
    header = _header(path) if path.exists() else {}
    if "crc32" in header and not _matches(tensors, header):
        raise UserError(f"{path} is damaged: its checksum is wrong. Copy it again.")
    return tensors


def open_model(task: Task, folder: Path) -> Head:
    with without_weights():
        model = task.build_model(BertConfig.load(folder))
    load_weights(model, read_model(folder), folder)
    return model.eval()


def _header(path: Path) -> dict[str, str]:
    with safe_open(path, "pt") as file:
        return dict(file.metadata() or {})


def _matches(tensors: dict[str, Tensor], header: dict[str, str]) -> bool:
    return _checksum(tensors, header["zhbert"]) == header["crc32"]


def _checksum(tensors: dict[str, Tensor], about: str) -> str:
    crc = zlib.crc32(about.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(
            tensors[name].flatten().view(torch.uint8).numpy().data, zlib.crc32(name.encode(), crc)
        )
    return f"{crc:08x}"


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Write beside `path`, reach the disk, and only then take its name."""
    folder = path.parent / ".unfinished"
    folder.mkdir(exist_ok=True)
    try:
        yield folder / path.name
        _sync(folder / path.name)
        (folder / path.name).replace(path)
        _sync(path.parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
