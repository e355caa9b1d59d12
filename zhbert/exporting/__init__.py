"""Getting a trained model out: for transformers, or for ONNX Runtime."""

import tempfile
from pathlib import Path

from ..configs.errors import UserError, refuse_existing
from ..configs.resolve import PathLike
from ..model import BertConfig
from ..model.heads import Head
from ..model.hub import find_model
from ..predictor import load
from .to_hf import write_hf
from .to_onnx import write_onnx


def export(run: PathLike, to: str, output: PathLike, int8: bool = False) -> Path:
    """Write a new folder, whole or not at all. `to` is "hf" or "onnx"."""
    if to not in ("hf", "onnx"):
        raise UserError(f"--to {to}: choose hf or onnx.")
    if int8 and to != "onnx":
        raise UserError("--int8 goes with --to onnx.")
    target = Path(output).expanduser()
    refuse_existing(target)
    predictor, source = load(run, device="cpu", precision="fp32"), find_model(Path(run))
    if not isinstance(model := predictor.model, Head):
        raise UserError(f"{run} is an export already. Export the run that it was made from.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
        folder = Path(scratch, "export")
        folder.mkdir()
        if to == "hf":
            write_hf(predictor.task, model, BertConfig.load(source), folder)
        else:
            write_onnx(predictor.task, model, source, folder, int8)
        folder.rename(target)
    return target
