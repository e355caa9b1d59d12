"""A trained model's folder, opened as the task that it was trained for."""

from dataclasses import fields
from pathlib import Path

from ..data.tokenizer import Tokenizer
from .registry import task_named
from .task import Task
from .trainer.saving.run_folder import read_task


def saved_task(folder: Path) -> Task:
    about = read_task(folder)
    kind = task_named(about["task"], about["head"])
    saved = {field.name: about[field.name] for field in fields(kind) if field.name != "tokenizer"}
    return kind(Tokenizer.load(folder), **saved)
