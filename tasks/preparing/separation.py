"""Keeping the texts that are scored apart from those that are learned, also by earlier runs.

A run stores the hashes of the texts that its weights have learned. From those a resumed run gets
its splits back, and a run that builds on it knows what it cannot hold out.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...configs.errors import UserError
from ...configs.settings import Settings
from ...data.check import seen_before
from ...data.splits import NO_TEXTS, Split
from ...model.hub import find_model
from ..trainer.saving.run_folder import RunFolder, read_task


@dataclass
class Separated:
    splits: dict[str, Split]  # always with a dev split
    learned: dict[str, np.ndarray]  # the hashes of the "labelled" and the "unlabelled" texts
    notes: list[str]


def separate(
    task_name: str, splits: dict[str, Split], settings: Settings, resume: RunFolder | None
) -> Separated:
    splits, notes, whole = dict(splits), [], splits["train"]
    if resume:
        earlier = _learned_by(resume, whole)
        if earlier is None:
            raise UserError(f"{resume.path} needs its teacher's whole run folder to resume.")
    else:
        earlier = _inherited(task_name, splits, settings)
        for name in sorted(splits.keys() & {"dev", "test"}):
            notes += [f"{name}: {line}" for line in seen_before(splits[name], earlier, whole)]

    if "dev" not in splits:
        parts = whole.divide(earlier) if resume else whole.hold_out(settings.seed, earlier)
        splits["train"], splits["dev"] = parts
        notes.append(
            f"No dev file: held out {len(splits['dev']):,} training records to pick the best model."
        )
    learned = {"labelled": np.union1d(earlier, splits["train"].text_hashes())}

    if (offered := splits.get("unlabelled")) is not None:
        splits["unlabelled"] = used = _usable_unlabelled(splits, resume)
        learned["unlabelled"] = used.text_hashes()
        if left_out := len(offered) - len(used):
            notes.append(f"unlabelled: texts that are also in dev or test, left out: {left_out:,}")
    return Separated(splits, learned, notes)


def _inherited(task_name: str, splits: dict[str, Split], settings: Settings) -> np.ndarray:
    """The texts whose answers the teacher, or the model that the run starts from, has learned."""
    known = [NO_TEXTS]
    for name in filter(None, [settings.teacher, None if settings.scratch else settings.model]):
        folder = find_model(name)
        if not (folder / "task.json").exists() or read_task(folder)["task"] != task_name:
            continue
        around = RunFolder(folder.parent)
        run = around if around.read_learned() else RunFolder(Path(name).expanduser())
        if (texts := _learned_by(run, splits["train"])) is not None:
            known.append(texts)
        elif name == settings.teacher and "dev" not in splits:
            raise UserError(
                f"Give --dev FILE: the teacher may have trained on any of {splits['train'].name}."
            )
    return np.concatenate(known)


def _learned_by(run: RunFolder, train: Split) -> np.ndarray | None:
    """None if there is no telling. Before format 4, the file and the seed have to tell."""
    if stored := run.read_learned():
        return stored["labelled"]
    config = run.read_config() if run.has_config() else None
    if not config or config["data"]["train"]["sha256"] != train.digest:
        return None
    if "dev" in config["data"]:
        return train.text_hashes()
    if config["format_version"] >= 4:
        raise UserError(f"{run.learned} is missing. It says which texts were held out.")
    if teacher := config["settings"].get("teacher"):
        return _learned_by(RunFolder(Path(teacher)), train)
    return train.hold_out(config["settings"]["seed"])[0].text_hashes()


def _usable_unlabelled(splits: dict[str, Split], resume: RunFolder | None) -> Split:
    """A student that has copied its teacher's answers on dev would seem as good as the teacher."""
    offered = splits["unlabelled"]
    if resume:
        return offered.divide(resume.read_learned().get("unlabelled", offered.text_hashes()))[0]
    scored = [splits[name].text_hashes() for name in ("dev", "test") if name in splits]
    _, others = offered.divide(np.concatenate(scored))
    if not others:
        raise UserError(f"--unlabelled {offered.name} has only texts that are in dev or test.")
    return others
