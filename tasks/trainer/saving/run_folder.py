"""The run folder. Its layout is described in docs/runs.md."""

import itertools
import json
import shutil
import time
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import yaml
from filelock import FileLock, Timeout
from torch import nn

from ....configs.errors import UserError, refuse_unwritable
from ....configs.settings import Settings
from ....data.records import Record
from ....model import BertConfig
from ....model.weights import stored_form
from ...scoring.calibration import UNCALIBRATED, Calibration
from ...scoring.metrics import Scores
from ...task import Task
from .storage import DAMAGE, WEIGHTS, read_about, read_tensors, write_tensors, write_text

FORMAT_VERSION = 4
_LIBRARIES = ("zhbert", "tokenizers", "safetensors", "datasets", "numpy")


@dataclass(frozen=True)
class Run:
    """A finished run. It can stand wherever its path can."""

    path: Path
    metrics: dict[str, Scores]
    # A few dev texts, each with its predicted answers.
    examples: list[tuple[str, list[Record]]] = field(default_factory=list, repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)


class RunFolder:
    """Every rank reads it. Only one on each disk `writes`; for the others writing does nothing."""

    def __init__(self, path: Path, writes: bool = False) -> None:
        self.path, self.writes = path, writes
        self.model = path / "model"
        self.checkpoints = path / "checkpoints"
        self.logs = path / "logs"
        self.learned = path / "learned-texts.safetensors"
        self._config = path / "config.yaml"
        self._weights = self.model / WEIGHTS

    @classmethod
    def around(cls, model_folder: Path) -> Self:
        """The run that a model belongs to. For a model on its own, one that has no config."""
        folder = model_folder.resolve()
        run = cls(folder.parent)
        is_ours = run.has_config() and b"format_version" in run._config.read_bytes()
        return run if folder == run.model and is_ours else cls(folder)

    @staticmethod
    def reserve(task_name: str) -> Path:
        """A new folder, even if another job starts in the same second."""
        stem = f"{task_name}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in itertools.count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            path.parent.mkdir(exist_ok=True)
            try:
                path.mkdir()
            except FileExistsError:
                continue
            break
        return path

    def refuse_if_used(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
            raise self._exists()
        parent = next(folder for folder in self.path.absolute().parents if folder.exists())
        if not self.path.exists():
            refuse_unwritable(parent, f"--output {self.path}")

    def _exists(self) -> UserError:
        return UserError(
            f"{self.path} already exists, and is never overwritten. Choose another --output"
            + (f", or continue it with --resume {self.path}" if self.has_config() else ".")
        )

    def __enter__(self) -> Self:
        self.logs.mkdir(exist_ok=True)
        self._lock = FileLock(self.logs / ".lock")
        try:
            if self.writes:
                self._lock.acquire(timeout=3)
        except Timeout:
            raise UserError(f"Another job is still writing to {self.path}.") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def begin(
        self, task: Task, model: BertConfig, learned: dict[str, np.ndarray], resumed: bool
    ) -> None:
        """Write what is known before the first step."""
        if not self.writes:
            return
        if resumed:
            for unfinished in self.path.rglob(".unfinished"):
                shutil.rmtree(unfinished)
        elif self.has_config():
            raise self._exists()
        self.model.mkdir(exist_ok=True)
        self.checkpoints.mkdir(exist_ok=True)
        self.write_task(task)
        write_text(self.model / "config.json", model.to_json())
        write_text(self.model / "tokenizer.json", task.tokenizer.to_json())
        write_tensors(self.learned, {name: torch.tensor(h) for name, h in learned.items()}, {})

    def write_config(self, task_name: str, settings: Settings, data: object) -> None:
        """From here on the folder is a run, which can be resumed."""
        if not self.writes:
            return
        config = {
            "format_version": FORMAT_VERSION,
            "task": task_name,
            "settings": asdict(settings),
            "data": data,
            "versions": library_versions(),
        }
        write_text(self._config, yaml.safe_dump(config, allow_unicode=True, sort_keys=False))

    def write_task(self, task: Task) -> None:
        about = {"format_version": FORMAT_VERSION, "task": task.name} | task.describe()
        write_text(self.model / "task.json", _json(about))

    def has_config(self) -> bool:
        return self._config.exists()

    def read_config(self) -> dict[str, Any]:
        try:
            return _of_known_version(yaml.safe_load(self._config.read_bytes()), self._config)
        except (OSError, yaml.YAMLError) as error:
            raise UserError(f"{self.path} is not a whole run folder: {error}") from error

    def read_learned(self) -> dict[str, np.ndarray]:
        try:
            stored = read_tensors(self.learned) if self.learned.exists() else {}
        except DAMAGE as error:
            raise UserError(f"{self.learned} is damaged: {error}. Copy it again.") from error
        return {name: hashes.numpy() for name, hashes in stored.items()}

    def best(self) -> dict[str, Any] | None:
        """The kept model's step and dev scores, which are stored in the same file as it."""
        try:
            return read_about(self._weights)
        except DAMAGE:
            return None

    def has_model(self) -> bool:
        try:
            return bool(read_tensors(self._weights))
        except DAMAGE:
            return False

    def keep(self, model: nn.Module, step: int, scores: Scores) -> None:
        if self.writes:
            about = {"step": step, "dev": scores}
            write_tensors(self._weights, stored_form(model), about)

    def keep_if_best(self, model: nn.Module, step: int, scores: Scores, metric: str) -> None:
        """Of two with the same score the later one stays: it has had more training."""
        if self.writes and (not (best := self.best()) or scores[metric] >= best["dev"][metric]):
            self.keep(model, step, scores)

    def write_calibration(self, calibration: Calibration) -> None:
        write_text(self.model / "calibration.json", _json(calibration._asdict()))

    def write_metrics(self, metrics: dict[str, Scores]) -> None:
        if self.writes:
            write_text(self.path / "metrics.json", _json(metrics))

    def finished(self) -> Run | None:
        try:
            metrics = json.loads((self.path / "metrics.json").read_bytes())
        except DAMAGE:
            return None
        return Run(self.path, metrics) if self.has_model() else None


def is_trained(model_folder: Path) -> bool:
    """By zhbert, and for a task."""
    return (model_folder / "task.json").exists()


def read_task(model_folder: Path) -> dict[str, Any]:
    path = model_folder / "task.json"
    try:
        about = _of_known_version(json.loads(path.read_bytes()), path)
        return {"head": "softmax", "overlaps": False} | about  # Format 1 had only these.
    except (OSError, ValueError) as error:
        raise UserError(f"{model_folder} is not a model that zhbert trained: {error}") from error


def read_calibration(model_folder: Path) -> Calibration:
    """A run has one once it has finished."""
    path = model_folder / "calibration.json"
    try:
        return Calibration(**json.loads(path.read_bytes())) if path.exists() else UNCALIBRATED
    except DAMAGE as error:
        raise UserError(f"{path} is damaged: {error}. Copy it again.") from error


def _of_known_version(content: Any, path: Path) -> dict[str, Any]:
    version = content.get("format_version") if isinstance(content, dict) else None
    if version not in range(1, FORMAT_VERSION + 1):
        raise UserError(
            f"{path} has format version {version}, and this zhbert reads up to {FORMAT_VERSION}. "
            "It is from a newer zhbert, or from another program."
        )
    return dict(content)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def library_versions() -> dict[str, str]:
    installed = {n: found.version for n in _LIBRARIES for found in metadata.distributions(name=n)}
    return installed | {"torch": str(torch.__version__)}  # Only this one names the CUDA build.
