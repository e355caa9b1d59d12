"""One rank's part of a job, from building the model to the final scores."""

import secrets
from dataclasses import asdict
from pathlib import Path

import torch

from ...configs.errors import UserError
from ...configs.settings import CHANGEABLE_ON_RESUME, PATHS, flag
from ...data.batching import length
from ...model.heads import Head
from ...model.hub import find_model
from ...model.weights import PRETRAINED_HEADS, load_weights, stored_names
from .distributed import World
from .job import Job
from .loop import Trainer
from .memory import explaining_memory
from .progress import Progress
from .run_folder import Run, RunFolder, trained_head
from .storage import open_model, read_model

FEWEST_USEFUL_TOKENS = 1000  # a step on one card; with less, it mostly waits for the others


def fit(job: Job, world: World) -> Run:
    _refuse_different_jobs(job, world)
    torch.manual_seed(job.settings.seed)
    model = job.task.build_model(job.config)
    fresh = [] if job.resume else _load_pretrained(model, job)
    memory = explaining_memory(world.device, job.settings.micro_batch_tokens, job.task.max_length)
    try:
        with memory, _shared_folder(job, world) as run, Progress(run, world) as progress:
            run.begin(job)
            trainer = Trainer(job, model.to(world.device), world, run, _teacher(job, world))
            for note in job.notes:
                progress.say(note)
            if not job.settings.scratch and any(name.startswith("bert.") for name in fresh):
                progress.say(
                    f"{job.settings.model} has no pooler, so it starts from random weights."
                )
            progress.say(_describe(job, trainer))
            if job.resume:
                _restore(trainer, progress)
            new = [name for name in fresh if model.get_parameter(name).requires_grad]
            return trainer.fit(progress, not (new or job.resume or job.settings.layers))
    except OSError as error:
        raise UserError(
            f"Cannot write the run folder: {error}\nIf the disk is full, make room and continue "
            "with --resume: any earlier checkpoints are intact."
        ) from error


def _load_pretrained(model: Head, job: Job) -> list[str]:
    """Returns the parameters that stay random. An earlier run's head is kept if it still fits."""
    if job.settings.scratch:
        return list(model.state_dict())
    folder = find_model(job.settings.model)
    stored = read_model(folder)
    same_head = trained_head(folder, job.task.name, job.task.labels) == job.task.head
    fresh = [
        name
        for name in model.state_dict()
        if (not name.startswith(("bert.", *PRETRAINED_HEADS)) and not same_head)
        or (
            name.startswith(("bert.pooler.", *PRETRAINED_HEADS))
            and stored_names(name)[0] not in stored
        )
    ]
    load_weights(model, stored, job.settings.model, fresh)
    return fresh


def _teacher(job: Job, world: World) -> Head | None:
    if not job.settings.teacher:
        return None
    return open_model(job.task, find_model(Path(job.settings.teacher))).to(world.device)


def _restore(trainer: Trainer, progress: Progress) -> None:
    position = trainer.checkpoints.restore_newest(trainer.world, progress.say)
    if position is None:
        progress.say("There is no whole checkpoint, so the run starts again from its first step.")
        _load_pretrained(trainer.model, trainer.job)
    else:
        trainer.position = position
        progress.say(f"Resuming after step {position.step}.")


def _shared_folder(job: Job, world: World) -> RunFolder:
    """Every disk gets one whole run folder, whether or not the machines share one."""
    if job.resume:
        path = job.resume.path
    elif job.settings.output:
        path = Path(job.settings.output).expanduser()
    else:
        path = world.gather(RunFolder.reserve(job.task.name) if world.rank == 0 else Path())[0]
    # Each machine leaves a mark. Of those that see each other's marks, the first one writes.
    launch = world.gather(secrets.token_hex(8))[0]
    mark = path / f".launch-{launch}-{world.rank:06}"
    path.mkdir(parents=True, exist_ok=True)
    if world.is_leader:
        mark.touch()
    world.barrier()
    writes = mark == min(path.glob(f".launch-{launch}-*"))
    world.barrier()
    mark.unlink(missing_ok=True)
    return RunFolder(path, writes)


def _refuse_different_jobs(job: Job, world: World) -> None:
    local = {*CHANGEABLE_ON_RESUME, *PATHS, "output"} - {"save_every"}
    mine = {flag(name): value for name, value in asdict(job.settings).items() if name not in local}
    mine |= {
        f"the {split} data": job.data.get(split, {}).get("sha256")
        for split in ("train", "dev", "test", "unlabelled", "teacher")
    }
    mine |= {"--model": (job.config, job.task.tokenizer.to_json()), "--resume": bool(job.resume)}
    for rank, theirs in enumerate(everyone := world.gather(mine)):
        if differing := [name for name in mine if theirs[name] != everyone[0][name]]:
            raise UserError(
                f"Rank {rank} and rank 0 differ in {', '.join(differing)}. "
                "Every machine needs the same command and the same files."
            )


def _describe(job: Job, trainer: Trainer) -> str:
    world, batch_size = trainer.world, job.settings.batch_size
    devices = sum(world.gather(len(world.devices)))
    kind = "GPU" if world.device.type == "cuda" else "CPU process"
    where = f"{devices} {kind}" + ("" if devices == 1 else "s" if kind == "GPU" else "es")
    text = (
        f"Training for {trainer.total_steps:,} steps of {batch_size} texts, on {where} in "
        f"{trainer.stepper.precision}. Run folder: {trainer.run.path}"
    )
    if devices > 1:
        sample = [job.examples[index] for index in trainer.order.at(0)]
        tokens = sum(map(length, sample)) // devices
        text += f"\nEach device's share: {len(sample) / devices:.3g} texts, about {tokens} tokens."
        if tokens < FEWEST_USEFUL_TOKENS:
            text += (
                " That is too small for more cards to help: they will mostly wait for each other. "
                "On a large corpus, raise --batch-size."
            )
    return text
