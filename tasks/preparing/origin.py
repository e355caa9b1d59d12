"""Where a job's model comes from: a checkpoint, a bare configuration, or a teacher."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...configs.errors import UserError
from ...configs.settings import PRETRAINING_ONLY, Settings, flag
from ...data.splits import Profile
from ...data.tokenizer import Tokenizer
from ...model import BertConfig
from ...model.heads import Head
from ...model.hub import find_model
from ...model.weights import without_weights
from ..registry import task_named
from ..saved import saved_task
from ..task import Task
from ..trainer.saving.run_folder import RunFolder, is_trained, read_task


def choose_head(
    name: str, settings: Settings, resume: RunFolder | None, train: Callable[[str], Profile]
) -> str:
    """`train` reads the training file for a head. A trained head that still fits is kept."""
    kind = task_named(name)
    if settings.head != "auto":
        if settings.head not in kind.heads:
            raise UserError(f"--head {settings.head}: {name} has only {', '.join(kind.heads)}.")
        return settings.head
    start = Path(resume.path if resume else settings.teacher or settings.model).expanduser()
    if start.exists() and is_trained(folder := find_model(start)):
        earlier = read_task(folder)
        if earlier["task"] == name and (
            settings.teacher or earlier["labels"] == sorted(train(earlier["head"]).labels)
        ):
            return earlier["head"]
    return kind.default_head(train(kind.heads[0]))


def task_and_config(
    name: str, settings: Settings, train: Profile, resume: RunFolder | None
) -> tuple[Task, BertConfig]:
    folder = resume.model if resume else find_model(settings.model, weights=not settings.scratch)
    tokenizer = Tokenizer.load(folder)
    config = BertConfig.load(folder) if resume else _config(settings, folder, tokenizer)
    if settings.teacher:
        task = _teachers_task(settings, tokenizer, train)
    else:
        kind, labels = task_named(name, settings.head), sorted(train.labels)
        length = settings.max_length or config.max_position_embeddings
        task = kind(tokenizer, labels, length, settings.head, **kind.traits(train, settings))
    if task.max_length > config.max_position_embeddings:
        raise UserError(
            f"--max-length {task.max_length} is more than the model's "
            f"{config.max_position_embeddings} positions. Leave it out: longer texts are read in "
            "overlapping windows."
        )
    if tokenizer.size > config.vocab_size:
        raise UserError(f"{folder}: the tokenizer has more entries than the model has embeddings.")
    _refuse_unsuited(task, config, settings)
    return task, config


def _config(settings: Settings, folder: Path, tokenizer: Tokenizer) -> BertConfig:
    config = BertConfig.load(Path(settings.scratch).expanduser() if settings.scratch else folder)
    if settings.scratch:
        config = replace(config, vocab_size=tokenizer.size)
    if (rate := settings.dropout) is not None:
        config = replace(config, hidden_dropout_prob=rate, attention_probs_dropout_prob=rate)
    if (settings.layers or 0) > config.num_hidden_layers:
        raise UserError(f"--layers {settings.layers}: the model has {config.num_hidden_layers}.")
    return replace(config, num_hidden_layers=settings.layers or config.num_hidden_layers)


def _teachers_task(settings: Settings, tokenizer: Tokenizer, train: Profile) -> Task:
    """The student answers the same question about the same tokens."""
    task = saved_task(find_model(Path(settings.teacher or "")))
    if settings.head != task.head or (settings.max_length or 0) > task.max_length:
        raise UserError(
            f"A student has its teacher's head, {task.head}, and at most its --max-length, "
            f"{task.max_length}."
        )
    if tokenizer.pieces.get_vocab() != task.tokenizer.pieces.get_vocab():
        raise UserError(f"{settings.model} and {settings.teacher} have different vocabularies.")
    if unknown := sorted(set(train.labels) - set(task.labels)):
        raise UserError(f"The training data has labels that the teacher lacks: {unknown[:10]}")
    return replace(task, max_length=settings.max_length or task.max_length)


def _refuse_unsuited(task: Task, config: BertConfig, settings: Settings) -> None:
    for name in PRETRAINING_ONLY:
        if getattr(settings, name) == "on" and name not in task.describe():
            raise UserError(f"{flag(name)} has no meaning for {task.name}.")
    if settings.unlabelled and not settings.teacher:
        raise UserError("--unlabelled needs a --teacher to learn its answers from.")
    if settings.freeze and settings.scratch:
        raise UserError("--freeze with --scratch would leave random weights untrained.")
    if (settings.freeze or 0) > config.num_hidden_layers:
        raise UserError(
            f"--freeze {settings.freeze}: the model has {config.num_hidden_layers} layers."
        )
    if settings.r_drop or settings.teacher:
        with without_weights():
            if type(task.build_model(config)).divergence is Head.divergence:
                raise UserError(f"{task.name} works with neither --r-drop nor --teacher.")
    if config.type_vocab_size < 2 and (len(task.reads) > 1 or settings.next_sentence == "on"):
        raise UserError(f"{settings.model} has no embedding for a second text.")
