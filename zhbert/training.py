"""`zhbert.train`: check the hardware, prepare the data, and run the trainer on every device."""

import os
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

from .configs.console import say
from .configs.errors import UserError
from .configs.resolve import PathLike, overlay, read_recipe, validate
from .configs.settings import CHANGEABLE_ON_RESUME, DATA_SOURCES, PATHS, Reading, Settings, flag
from .model.hub import find_model
from .report import report_run
from .tasks.preparing.prepare import prepare
from .tasks.registry import TASKS, entry_for
from .tasks.trainer.fit import fit
from .tasks.trainer.launching.devices import choose_devices
from .tasks.trainer.launching.distributed import under_torchrun
from .tasks.trainer.launching.launch import launch
from .tasks.trainer.launching.rendezvous import parse_rendezvous
from .tasks.trainer.saving.run_folder import Run, RunFolder, read_task

__all__ = ["Run", "train"]


def train(
    task: str | None = None,
    *,
    config: PathLike | None = None,
    resume: PathLike | None = None,
    **options: Any,
) -> Run:
    """Train, or resume, a run. `options` are the flags of `zhbert train`, with _ for -."""
    given = {name: value for name, value in options.items() if value is not None}
    earlier = RunFolder(Path(resume).expanduser()) if resume else None
    if given.get("teacher") and not (task or earlier):
        task = read_task(find_model(Path(given["teacher"])))["task"]
    if config:
        section = earlier.read_config()["task"] if earlier else task
        given = overlay(read_recipe(os.fspath(config), section, TASKS), given)
    if earlier:
        task, settings = _resumed(earlier, task, given)
        if (finished := earlier.finished()) and settings.nodes == 1:
            say(f"{earlier.path} has already finished.")
            return finished
    elif task is None:
        raise UserError("Name a task, as in `train ner`, or a run to continue with --resume RUN.")
    else:
        entry_for(task)  # refuses an unknown name
        settings = validate(Settings, _with_teachers(task, given))
        if settings.output:
            RunFolder(Path(settings.output).expanduser()).refuse_if_used()
    parse_rendezvous(settings)
    devices = choose_devices(settings)
    job = prepare(task, settings, report_run, earlier, on_cards=devices[0].type == "cuda")
    return launch(partial(fit, job), devices, settings)


def _with_teachers(task: str, given: dict[str, Any]) -> dict[str, Any]:
    """A student starts from its teacher's weights and, unless given its own, on the same data."""
    if not given.get("teacher"):
        return given
    teacher = Path(given["teacher"]).expanduser()
    taught, run = read_task(folder := find_model(teacher)), RunFolder.around(folder)
    if taught["task"] != task:
        raise UserError(f"{teacher} is a {taught['task']} run, not a {task} one.")
    inherited: dict[str, Any] = {"model": teacher, "head": taught["head"]}
    if not (given.get("train") or given.get("data")):
        if not run.has_config():
            raise UserError(f"{teacher} does not say what it was trained on. Give --train FILE.")
        before = run.read_config()["settings"]
        names = [*DATA_SOURCES, *(setting.name for setting in fields(Reading))]
        inherited |= {name: before.get(name) for name in names}
    return inherited | given


def _resumed(run: RunFolder, task: str | None, given: dict[str, Any]) -> tuple[str, Settings]:
    recorded = run.read_config()
    if task not in (None, recorded["task"]):
        raise UserError(f"{run.path} is a {recorded['task']} run, not a {task} one.")
    # An older run lacks the newer settings.
    before = asdict(Settings(freeze=0)) | recorded["settings"]
    if under_torchrun():
        before |= {"gpus": "all", "strategy": "ddp", "nodes": 1, "rendezvous": None}
    if given.get("head") == "auto":
        del given["head"]
    if given.get("nodes") in (1, "1"):
        before["rendezvous"] = None
    moved = dict.fromkeys(DATA_SOURCES) if "data" in given else {}
    settings = validate(Settings, before | moved | given)
    for name, value in asdict(settings).items():
        if (
            name in given
            and name not in CHANGEABLE_ON_RESUME
            and not _same(name, value, before, run)
        ):
            raise UserError(
                f"{flag(name)} cannot change on --resume: {run.path} has {before[name]}. To train "
                f"further with other settings, start a new run with --model {run.path}"
            )
    return recorded["task"], settings


def _same(name: str, value: Any, before: dict[str, Any], run: RunFolder) -> bool:
    if name in (*PATHS, "output"):
        path = run.path if name == "output" else before[name]
        return bool(path) and Path(value).resolve() == Path(path).resolve()
    return bool(value == before[name]) or (name == "epochs" and before["max_steps"] is not None)
