"""From settings to a job. Everything is downloaded, read and checked here, once for all ranks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...configs.by_size import quickened, sized
from ...configs.console import say
from ...configs.errors import UserError
from ...configs.settings import PATHS, Reading, Settings
from ...data.check import problems
from ...data.records import Pairs, Record
from ...data.sources import SAMPLES, Source, find_splits
from ...data.splits import Profile, Split, load_splits
from ...model.hub import find_model
from ..registry import entry_for, reader_for, script_for
from ..task import Task
from ..trainer.job import Job
from ..trainer.saving.run_folder import RunFolder
from ..trainer.saving.storage import WEIGHTS
from .features import WithUnlabelled, training_examples
from .origin import choose_head, task_and_config
from .separation import separate, separate_as_before

Reporter = Callable[[Iterable[Record], Task, RunFolder, dict[str, Pairs]], None]


def prepare(
    task_name: str,
    settings: Settings,
    report: Reporter,
    resume: RunFolder | None = None,
    on_cards: bool = False,
) -> Job:
    """`report` is called at the end, with the training records before the rest."""
    splits, head = _read_splits(task_name, settings, resume)
    settings = replace(settings, head=head)  # type: ignore[arg-type]
    data = {name: _fingerprint(split.name, split.digest) for name, split in splits.items()}
    if settings.teacher:
        weights = find_model(Path(settings.teacher)) / WEIGHTS
        data["teacher"] = _fingerprint(str(weights), Source.at(weights).digest())
    if resume:
        _refuse_changed_data(resume, data)
    labelled = {name: split for name, split in splits.items() if name != "unlabelled"}

    task, config = task_and_config(task_name, settings, splits["train"].profile, resume)
    for split in labelled.values():
        task.refuse_unsuited(split)
    if resume:
        separated = separate_as_before(task_name, splits, resume)
    else:
        separated = separate(task_name, splits, settings)
    splits, notes = separated.splits, problems(labelled, task.tokenizer) + separated.notes
    examples, example_notes = training_examples(task, splits["train"])
    notes += [f"train: {line}" for line in example_notes.lines(splits["train"].name)]
    if unlabelled := splits.get("unlabelled"):
        examples = WithUnlabelled(examples, training_examples(task, unlabelled, labelled=False)[0])

    if task.learns_quickly and not on_cards:  # A card would save only seconds.
        quick = quickened(settings, len(splits["train"]), len(examples), config.num_hidden_layers)
        if quick != settings:
            notes.append(
                f"The quick recipe for a CPU: --freeze {quick.freeze} --lr {quick.lr} --epochs "
                f"{quick.epochs}. Give --freeze 0 to train every layer, for longer."
            )
        settings = quick
    settings = replace(
        sized(_with_absolute_paths(settings), len(examples)),
        max_length=task.max_length,
        freeze=settings.freeze or 0,
        lr=settings.top_rate,
        head_lr=settings.head_rate,
        layer_decay=settings.rate_decay,
    )
    return Job(
        task=task,
        settings=settings,
        config=config,
        examples=examples,
        dev=splits["dev"],
        test=splits.get("test"),
        data=data,
        report=partial(report, splits["train"]),
        notes=[*_summary(task, splits), *notes],
        learned=separated.learned,
        resume=resume,
    )


def _summary(task: Task, splits: Mapping[str, Split]) -> list[str]:
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in splits.items())
    labels = ", ".join(task.labels[:20]) + (", ..." if len(task.labels) > 20 else "")
    records = f"Records: {sizes}." + (f" {len(task.labels)} labels: {labels}" if labels else "")
    return [records, f"Head: {task.head}"] if len(task.heads) > 1 else [records]


def _read_splits(
    task_name: str, settings: Settings, resume: RunFolder | None
) -> tuple[dict[str, Split], str]:
    """With the head, on which the way to read them can depend."""
    entry = entry_for(task_name)
    named = {name: path for name in ("train", "dev", "test") if (path := getattr(settings, name))}
    if settings.data:
        sources = find_splits(settings.data, say)
    elif named:
        sources = {}
    else:
        say("No data given: using the bundled sample, a demonstration and no benchmark.")
        sources = find_splits(
            SAMPLES / (script_for(task_name, settings.head).replace("_", "-")), say
        )
    if "train" not in {*sources, *named}:
        where = f"{settings.data} has no file with `train` in its name. " if settings.data else ""
        raise UserError(f"{where}Name the training file with --train FILE.")

    found = {**sources, **{name: Source.at(path) for name, path in named.items()}}

    def profile(head: str) -> Profile:
        return Split.load(found["train"], reader_for(task_name, head), settings).profile

    head = choose_head(task_name, settings, resume, profile)
    splits = load_splits(found, reader_for(task_name, head), settings, say, named)
    if path := settings.unlabelled:  # The reading options describe the labelled files.
        splits["unlabelled"] = Split.load(Source.at(path), entry.read_inputs, Reading())
    return splits, head


def _fingerprint(path: str, digest: str) -> dict[str, str]:
    return {"path": str(Path(path).absolute()), "sha256": digest}


def _refuse_changed_data(run: RunFolder, data: Mapping[str, dict[str, str]]) -> None:
    recorded = run.read_config()["data"]
    for name, either in sorted({**recorded, **data}.items()):
        if data.get(name, {}).get("sha256") != recorded.get(name, {}).get("sha256"):
            raise UserError(
                f"{either['path']} is not the {name} data that {run.path} was started with. Put "
                "the old data back, or start a new run from this one's best model: "
                f"--model {run.path}"
            )


def _with_absolute_paths(settings: Settings) -> Settings:
    """So that `--resume` works from any directory."""
    paths = {name: Path(value).expanduser() for name in PATHS if (value := getattr(settings, name))}
    absolute = {name: str(path.absolute()) for name, path in paths.items() if path.exists()}
    return replace(settings, **absolute)  # type: ignore[arg-type]
