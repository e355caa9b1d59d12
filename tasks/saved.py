"""A trained model's folder, opened as the task that it was trained for."""

from dataclasses import fields
from pathlib import Path

from ..data.tokenizer import Tokenizer
from .registry import task_named
from .task import Task
from .trainer.run_folder import read_task


def saved_task(folder: Path) -> Task:
    about = read_task(folder)
    kind = task_named(about["task"], about["head"])
    return kind(Tokenizer.load(folder), **{f.name: about[f.name] for f in fields(kind)[1:]})
