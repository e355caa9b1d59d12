"""The tasks by name. They are imported on demand, because importing one loads torch."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..configs.errors import UserError
from ..data.formats import Reader
from ..data.formats.classify import read_classify
from ..data.formats.ner import read_ner

if TYPE_CHECKING:
    from .task import Task

READERS: dict[str, Reader] = {"ner": read_ner, "classify": read_classify}


def reader_for(name: str) -> Reader:
    if name not in READERS:
        raise UserError(f"There is no task called {name!r}. The tasks: {', '.join(READERS)}.")
    return READERS[name]


def task_named(name: str) -> "type[Task]":
    reader_for(name)
    return getattr(import_module(f".{name}", __package__), name.title())
