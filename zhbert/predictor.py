"""`zhbert.load`: a trained model that takes raw text."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, overload

import torch
from torch import nn

from .configs.errors import UserError
from .configs.resolve import PathLike, validate
from .configs.settings import Hardware, Reading
from .data.check import unknown_labels
from .data.records import MAX_TEXT_LENGTH, Record
from .data.sources import find_splits
from .data.splits import Split
from .data.tokenizer import Tokenizer
from .model import BertConfig
from .model.hub import find_model
from .model.weights import load_weights, without_weights
from .onnx_model import GRAPH, OnnxModel
from .tasks.conll import Conll
from .tasks.evaluation import evaluate
from .tasks.metrics import Scores
from .tasks.ner import Ner
from .tasks.prepare import refuse_unusable
from .tasks.registry import reader_for, task_named
from .tasks.task import Task
from .tasks.trainer.devices import choose_devices
from .tasks.trainer.inference import Inference
from .tasks.trainer.memory import explaining_memory
from .tasks.trainer.precision import choose_precision
from .tasks.trainer.probe import trial
from .tasks.trainer.progress import say
from .tasks.trainer.run_folder import TASK_FIELDS, read_calibration, read_task
from .tasks.trainer.storage import read_model


class Predictor:
    def __init__(self, inference: Inference, run: Path) -> None:
        self._inference, self._run = inference, run
        self.task, self.model = inference.task, inference.model

    @overload
    def predict(self, texts: str) -> Record: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str]) -> list[Record]: ...
    def predict(self, texts: str | Iterable[str]) -> Record | list[Record]:
        """A record for a text, or a list of records for several."""
        return next(self.stream([texts])) if isinstance(texts, str) else list(self.stream(texts))

    def stream(self, texts: Iterable[str]) -> Iterator[Record]:
        """Like `predict`, holding only a batch of the texts at a time."""
        if isinstance(texts, str | bytes | Mapping):
            raise UserError(f"Give a list of texts, not a {type(texts).__name__}.")
        records = (_record(number, text) for number, text in enumerate(texts, 1))
        return (predicted for _, predicted in self._inference.predict(records))

    def evaluate(self, data: PathLike, report: PathLike | None = None, **reading: Any) -> Scores:
        """Score a labelled file, or a folder's test split (without one, its dev split).

        `report` is a new HTML file, for the errors one by one.
        """
        from .report import refuse_unwritable, write_report

        page = None if report is None else Path(report).expanduser()
        if page:
            refuse_unwritable(page)
        split = self._read(os.fspath(data), validate(Reading, reading))
        pairs: Iterable[tuple[Record, Record]] = self._inference.predict(split)
        if page:
            pairs = list(pairs)
            write_report(page, self.task, self._run, Path(split.name).name, pairs)
        if not isinstance(self.task, Ner):
            return evaluate(self.task, pairs)
        conll = Conll()
        return evaluate(self.task, conll.watch(pairs)) | {"conll": conll.scores()}

    def _read(self, data: str, reading: Reading) -> Split:
        sources = find_splits(data, say)
        source = sources.get("test") or sources.get("dev") or sources["train"]
        split = Split.load(source, reader_for(self.task.name), reading)
        refuse_unusable(split)
        notes = split.notes.lines(split.name) + unknown_labels(split, self.task.labels)
        if split.profile.overlapping and not (self.task.head == "span" and self.task.overlaps):
            notes.append(
                f"{split.profile.overlapping:,} entities overlap an earlier one. "
                "This model cannot express both, and is scored on all."
            )
        say("\n".join([f"Scoring {len(split):,} records of {split.name}", *notes]))
        return split


def load(
    run: PathLike,
    device: str = "auto",
    precision: str = "auto",
    micro_batch_tokens: int = Hardware.micro_batch_tokens,
) -> Predictor:
    """Open a run folder, its `model/` alone or an ONNX export, on one device."""
    hardware = validate(
        Hardware,
        {"device": device, "precision": precision, "micro_batch_tokens": micro_batch_tokens},
    )
    folder = find_model(Path(run))
    about = read_task(folder)
    task = task_named(about["task"])(
        Tokenizer.load(folder), **{name: about[name] for name in TASK_FIELDS}
    )
    open_model = _open_onnx if (folder / GRAPH).exists() else _open_torch
    model, chosen, precision = open_model(task, folder, hardware)
    budget, calibration = hardware.micro_batch_tokens, read_calibration(folder)
    inference = Inference(task, model, chosen, precision, budget, calibration)
    return Predictor(inference, Path(run).expanduser())


def _open_torch(
    task: Task, folder: Path, hardware: Hardware
) -> tuple[nn.Module, torch.device, str]:
    with without_weights():
        model = task.build_model(BertConfig.load(folder))
    load_weights(model, read_model(folder), folder)
    device = _one_device(hardware)
    with explaining_memory(device, hardware.micro_batch_tokens, task.max_length):
        return model.to(device).eval(), device, choose_precision(hardware.precision, [device])


def _open_onnx(task: Task, folder: Path, hardware: Hardware) -> tuple[nn.Module, torch.device, str]:
    if hardware.device == "cuda" or hardware.precision not in ("auto", "fp32"):
        raise UserError(f"{folder} is an ONNX export, which runs on the CPU in its own precision.")
    return OnnxModel(folder), torch.device("cpu"), "fp32"


def _one_device(hardware: Hardware) -> torch.device:
    if hardware.device != "cpu" and torch.cuda.is_available() and not trial(torch.device("cuda")):
        return torch.device("cuda", torch.cuda.current_device())
    return choose_devices(hardware)[0]  # Slower, but it can say what is wrong.


def _record(number: int, text: str) -> Record:
    if not isinstance(text, str):
        raise UserError(f"Text {number} is of type {type(text).__name__}; predict takes strings.")
    if len(text) > MAX_TEXT_LENGTH:
        raise UserError(f"Text {number} is over the limit of {MAX_TEXT_LENGTH:,} characters.")
    return {"text": text}
