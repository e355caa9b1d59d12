"""The weights that a run starts from."""

from ...model.heads import Head
from ...model.hub import find_model
from ...model.weights import PRETRAINED_HEADS, comes_pretrained, load_weights, stored_names
from .job import Job
from .saving.run_folder import is_trained, read_task
from .saving.storage import read_model

OPTIONAL_PARTS = ("bert.pooler.", *PRETRAINED_HEADS)  # Many checkpoints are saved without them.


def load_start(model: Head, job: Job) -> list[str]:
    """Returns the parameters that stay random. An earlier run's head is kept if it still fits."""
    if job.settings.scratch:
        return list(model.state_dict())
    folder = find_model(job.settings.model)
    stored = read_model(folder)
    ours = {"task": job.task.name, "labels": job.task.labels, "head": job.task.head}
    has_our_head = is_trained(folder) and ours.items() <= read_task(folder).items()

    def is_loaded(name: str) -> bool:
        if name.startswith(OPTIONAL_PARTS):
            return stored_names(name)[0] in stored
        return comes_pretrained(name) or has_our_head

    fresh = [name for name in model.state_dict() if not is_loaded(name)]
    load_weights(model, stored, job.settings.model, fresh)
    return fresh


def lacking(new: list[str]) -> list[str]:
    """The parts that other checkpoints come with, and that this run must learn from nothing."""
    parts = [
        "pooler" if name.startswith("bert.") else "pre-training head"
        for name in new
        if comes_pretrained(name)
    ]
    return list(dict.fromkeys(parts))
