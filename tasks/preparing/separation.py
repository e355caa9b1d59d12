"""Keeping the texts that are scored apart from those that are learned, also by earlier runs.

A run stores the hashes of the texts that its weights have learned, for each task. From those a
resumed run gets its splits back, and a run that builds on it knows what it cannot hold out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...configs.errors import UserError
from ...configs.settings import Settings
from ...data.check import seen_before
from ...data.splits import NO_TEXTS, Split
from ...model.hub import find_model
from ..trainer.saving.run_folder import RunFolder, is_trained, read_task

Learned = dict[str, np.ndarray]  # by task; and under UNLABELLED, those of this run alone
UNLABELLED = "unlabelled"


@dataclass
class Separated:
    splits: dict[str, Split]  # in the end, always with a dev split
    learned: Learned = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def separate(task_name: str, splits: Mapping[str, Split], settings: Settings) -> Separated:
    result, whole = _inherit(task_name, splits, settings), splits["train"]
    earlier = result.learned.get(task_name, NO_TEXTS)
    for name in sorted(splits.keys() & {"dev", "test"}):
        result.notes += [f"{name}: {line}" for line in seen_before(splits[name], earlier, whole)]
    if "dev" not in splits:
        result.splits["train"], result.splits["dev"] = whole.hold_out(settings.seed, earlier)
        held = len(result.splits["dev"])
        result.notes.append(f"No dev file: held out {held:,} training records to choose a model.")
    result.learned[task_name] = np.union1d(earlier, result.splits["train"].text_hashes())
    if UNLABELLED in splits:
        _leave_out_scored(result)
    return result


def separate_as_before(task_name: str, splits: Mapping[str, Split], run: RunFolder) -> Separated:
    if not (learned := _learned_by(run, splits["train"])):
        raise UserError(
            f"{run.learned} is missing, and says which texts the run trains on. Put it back, or "
            f"start a new run with --model {run.path} --dev FILE"
        )
    result = Separated(dict(splits), learned)
    if "dev" not in splits:
        result.splits["train"], result.splits["dev"] = splits["train"].divide(learned[task_name])
    if UNLABELLED in learned:
        result.splits[UNLABELLED], _ = splits[UNLABELLED].divide(learned[UNLABELLED])
    return result


def _inherit(task_name: str, splits: Mapping[str, Split], settings: Settings) -> Separated:
    """What the teacher, and the model that the run starts from, have learned."""
    result = Separated(dict(splits))
    for name in filter(None, [settings.teacher, None if settings.scratch else settings.model]):
        if not is_trained(folder := find_model(name)):
            continue
        learned = _learned_by(RunFolder.around(folder), splits["train"])
        if not learned and "dev" not in splits and read_task(folder)["task"] == task_name:
            doubt = f"may have trained on any of {splits['train'].name}."
            if name == settings.teacher:
                raise UserError(f"Give --dev FILE: the teacher {doubt}")
            result.notes.append(f"{name} {doubt} If so, dev flatters it: give --dev FILE.")
        for task in learned.keys() - {UNLABELLED}:
            result.learned[task] = np.union1d(result.learned.get(task, NO_TEXTS), learned[task])
    return result


def _learned_by(run: RunFolder, train: Split) -> Learned:
    """Empty if there is no telling. Before format 4, the training file and the seed tell."""
    if not run.has_config() or (config := run.read_config())["format_version"] >= 4:
        return run.read_learned()
    if config["data"]["train"]["sha256"] != train.digest:
        return {}
    if "dev" not in config["data"]:
        if teacher := config["settings"].get("teacher"):
            taught = _learned_by(RunFolder(Path(teacher)), train)
            return {task: taught[task] for task in taught.keys() - {UNLABELLED}}
        train, _ = train.hold_out(config["settings"]["seed"])
    return {config["task"]: train.text_hashes()}


def _leave_out_scored(result: Separated) -> None:
    """A student that has copied its teacher's answers on dev would seem as good as the teacher."""
    splits = result.splits
    scored = [splits[name].text_hashes() for name in ("dev", "test") if name in splits]
    repeats, usable = splits[UNLABELLED].divide(np.concatenate(scored))
    if not usable:
        raise UserError(f"--unlabelled {usable.name} has only texts that are in dev or test.")
    if repeats:
        result.notes.append(f"unlabelled: texts also in dev or test, left out: {len(repeats):,}")
    splits[UNLABELLED], result.learned[UNLABELLED] = usable, usable.text_hashes()
