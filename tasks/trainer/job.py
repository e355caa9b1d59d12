"""What the trainer is handed. It is prepared once, and then sent to every rank."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...configs.settings import Settings
from ...data.batching import Example
from ...data.records import Pairs, Record
from ...model import BertConfig
from ..task import Task
from .saving.run_folder import RunFolder


@dataclass
class Job:
    task: Task
    settings: Settings
    config: BertConfig
    examples: Sequence[Example]  # each with its `place` in the training file
    dev: Iterable[Record]
    test: Iterable[Record] | None
    data: dict[str, dict[str, str]]  # each split's, and a teacher's, path and sha256
    report: Callable[[Task, RunFolder, dict[str, Pairs]], None]  # given each split's predictions
    notes: list[str] = field(default_factory=list)
    learned: dict[str, np.ndarray] = field(default_factory=dict)  # see `separation.py`
    resume: RunFolder | None = None
