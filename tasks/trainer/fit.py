"""One rank's part of a job, from building the model to the final scores."""

from pathlib import Path

import torch

from ...configs.errors import UserError
from ...data.batching import length
from ...model.heads import Head
from ...model.hub import find_model
from .agreement import refuse_different_jobs, shared_folder
from .allocator import reusing_memory
from .freezing import freeze
from .job import Job
from .launching.distributed import World
from .loop import Trainer
from .memory import explaining_memory
from .precision import round_once
from .progress import Progress
from .saving.run_folder import Run
from .saving.storage import open_model
from .starting import lacking, load_start

FEWEST_USEFUL_TOKENS = 1000  # a step on one card; with less, it mostly waits for the others


def fit(job: Job, world: World) -> Run:
    refuse_different_jobs(job, world)
    torch.manual_seed(job.settings.seed)
    model = job.task.build_model(job.config)
    fresh = [] if job.resume else load_start(model, job)
    freeze(model.bert, job.settings.freeze or 0)
    new = [name for name in fresh if model.get_parameter(name).requires_grad]
    memory = explaining_memory(world.device, job.settings.micro_batch_tokens, job.task.max_length)
    try:
        with (
            memory,
            reusing_memory(world.device),
            shared_folder(job, world) as run,
            Progress(run, world) as progress,
        ):
            run.begin(job.task, job.config, job.learned, resumed=bool(job.resume))
            run.write_config(job.task.name, job.settings, job.data)
            trainer = Trainer(job, model.to(world.device), world, run, _teacher(job, world))
            for note in job.notes:
                progress.say(note)
            for part in [] if job.settings.scratch else lacking(new):
                progress.say(
                    f"{job.settings.model} has no {part}, so it starts from random weights."
                )
            progress.say(_describe(job, trainer))
            if job.resume:
                _restore(trainer, progress)
            starts_trained = not (new or job.resume or job.settings.layers)
            return trainer.fit(progress, starts_trained)
    except OSError as error:
        raise UserError(
            f"Cannot write the run folder: {error}\nIf the disk is full, make room and continue "
            "with --resume: any earlier checkpoints are intact."
        ) from error


def _teacher(job: Job, world: World) -> Head | None:
    if not job.settings.teacher:
        return None
    teacher = open_model(job.task, find_model(Path(job.settings.teacher))).to(world.device)
    round_once(teacher.bert.layers, world.precision(job.settings.precision))
    return teacher


def _restore(trainer: Trainer, progress: Progress) -> None:
    position = trainer.checkpoints.restore_newest(trainer.world, progress.say)
    if position is None:
        progress.say("There is no whole checkpoint, so the run starts again from its first step.")
        load_start(trainer.model, trainer.job)
    else:
        trainer.position = position
        progress.say(f"Resuming after step {position.step}.")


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
