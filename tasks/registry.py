"""The tasks by name. Their classes are imported on demand, because importing one loads torch."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ..configs.errors import UserError
from ..data.formats import Reader
from ..data.formats.choice import read_choices
from ..data.formats.classify import read_classify
from ..data.formats.documents import read_documents
from ..data.formats.ner import read_ner
from ..data.formats.pair import read_pairs
from ..data.formats.qa import read_questions
from ..data.formats.texts import read_texts

if TYPE_CHECKING:
    from .task import Task


class Variant(NamedTuple):
    script: str
    read: Reader


class Entry(NamedTuple):
    read: Reader
    read_inputs: Reader = read_texts  # for records without their answers
    example: tuple[str, ...] = ("林岚在杭州的浙江大学讲课。",)  # to suggest for `predict`
    by_head: Mapping[str, Variant] = {}  # for the heads that change what a record is


# The task called `name` is the class `Name` in name.py.
TASKS = {
    "ner": Entry(read_ner),
    "classify": Entry(
        read_classify,
        by_head={"sigmoid": Variant("multi_label", partial(read_classify, several=True, known=[]))},
    ),
    "pair": Entry(read_pairs, partial(read_pairs, labelled=False), ("怎么改密码", "密码如何修改")),
    "qa": Entry(
        read_questions,
        partial(read_questions, labelled=False),
        ("林岚在杭州的浙江大学讲课。", "林岚在哪座城市？"),
    ),
    "choice": Entry(
        read_choices,
        partial(read_choices, labelled=False),
        ("林岚每天坐地铁去学校。", "林岚怎么去学校？", "走路", "坐地铁", "开车"),
    ),
    "pretrain": Entry(read_documents, example=("春天到了，[MASK]都开了。",)),
}


def entry_for(name: str) -> Entry:
    if name not in TASKS:
        raise UserError(f"There is no task called {name!r}. The tasks: {', '.join(TASKS)}.")
    return TASKS[name]


def _variant(name: str, head: str) -> Variant:
    entry = entry_for(name)
    return entry.by_head.get(head, Variant(name, entry.read))


def reader_for(name: str, head: str = "") -> Reader:
    return _variant(name, head).read


def script_for(name: str, head: str) -> str:
    return _variant(name, head).script


def task_named(name: str, head: str = "") -> "type[Task]":
    script = script_for(name, head)
    return getattr(import_module(f".{script}", __package__), script.title().replace("_", ""))
