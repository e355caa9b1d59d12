"""From settings to a job. Everything is downloaded, read and checked here, once for all ranks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..configs.by_size import sized
from ..configs.errors import UserError
from ..configs.settings import DATA_SOURCES, Settings
from ..data.check import problems
from ..data.records import Pairs, Record
from ..data.sources import SAMPLES, Source, find_splits
from ..data.splits import Profile, Split, load_splits
from ..data.tokenizer import Tokenizer
from ..model import BertConfig
from ..model.hub import find_model
from .features import training_examples
from .registry import reader_for, task_named
from .task import Task
from .trainer.job import Job
from .trainer.progress import say
from .trainer.run_folder import RunFolder, trained_head

DEMONSTRATION_EPOCHS = 4  # on the bundled sample, so that a first run is quick on a CPU
FLAT = 0.001  # With no more overlaps than this share, a corpus's predictions have none.

Reporter = Callable[[Task, Iterable[Record], RunFolder, dict[str, Pairs]], None]


def prepare(
    task_name: str, settings: Settings, report: Reporter, resume: RunFolder | None = None
) -> Job:
    """`report` is called at the end, with the task and the training records before the rest."""
    splits = _read_splits(task_name, settings)
    digests = {name: split.digest for name, split in splits.items()}
    if resume:
        _refuse_changed_data(resume, splits)

    folder = resume.model if resume else find_model(settings.model)
    config, tokenizer = BertConfig.load(folder), Tokenizer.load(folder)
    if settings.dropout is not None:
        rate = settings.dropout
        config = replace(config, hidden_dropout_prob=rate, attention_probs_dropout_prob=rate)
    max_length = settings.max_length or config.max_position_embeddings
    if max_length > config.max_position_embeddings:
        raise UserError(
            f"--max-length {max_length} is more than the model's {config.max_position_embeddings} "
            "positions. Leave it out: longer texts are read in overlapping windows."
        )
    if max(tokenizer.pieces.get_vocab().values()) >= config.vocab_size:
        raise UserError(f"{folder}: the tokenizer has more entries than the model has embeddings.")
    labels = sorted(splits["train"].profile.labels)
    kind = task_named(task_name)
    head = _choose_head(kind, settings.head, splits["train"].profile, folder)
    task = kind(tokenizer, labels, max_length, head, splits["train"].profile.overlap_share > FLAT)

    notes = problems(splits, tokenizer)
    if "dev" not in splits:
        splits["train"], splits["dev"] = splits["train"].hold_out(settings.seed)
        notes.append(
            f"No dev file: held out {len(splits['dev']):,} training records, chosen by the seed, "
            "to pick the best model."
        )
    train = splits["train"]
    examples, example_notes = training_examples(task, train)
    notes += [f"train: {line}" for line in example_notes.lines(train.name)]
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in splits.items())
    shown = ", ".join(labels[:20]) + (", ..." if len(labels) > 20 else "")
    notes.insert(0, f"Records: {sizes}. {len(labels)} labels: {shown}")
    if len(kind.heads) > 1:
        notes.insert(1, f"Head: {head}")

    if not (settings.data or settings.train or settings.epochs):
        settings = replace(settings, epochs=DEMONSTRATION_EPOCHS)
    settings = replace(
        sized(_with_absolute_paths(settings), len(examples)),
        head=head,  # type: ignore[arg-type]
        max_length=max_length,
        head_lr=settings.head_rate,
    )
    return Job(
        task=task,
        settings=settings,
        config=config,
        examples=examples,
        dev=splits["dev"],
        test=splits.get("test"),
        data={
            name: {"path": str(Path(splits[name].name).absolute()), "sha256": digest}
            for name, digest in digests.items()
        },
        report=partial(report, task, train),
        notes=notes,
        resume=resume,
    )


def _choose_head(kind: type[Task], wanted: str, train: Profile, model_folder: Path) -> str:
    if wanted == "auto":
        return trained_head(model_folder, kind.name, sorted(train.labels)) or kind.default_head(
            train
        )
    if wanted not in kind.heads:
        raise UserError(f"--head {wanted}: {kind.name} has only {', '.join(kind.heads)}.")
    return wanted


def _read_splits(task_name: str, settings: Settings) -> dict[str, Split]:
    reader = reader_for(task_name)
    named = {name: path for name in ("train", "dev", "test") if (path := getattr(settings, name))}
    if settings.data:
        sources = find_splits(settings.data, say)
    elif named:
        sources = {}
    else:
        say("No data given: using the bundled sample, a demonstration and no benchmark.")
        sources = find_splits(SAMPLES / task_name, say)
    if "train" not in {*sources, *named}:
        where = f"{settings.data} has no file with `train` in its name. " if settings.data else ""
        raise UserError(f"{where}Name the training file with --train FILE.")

    splits = load_splits(
        {n: s for n, s in sources.items() if n not in named}, reader, settings, say
    )
    splits |= {name: Split.load(Source.at(path), reader, settings) for name, path in named.items()}
    for split in splits.values():
        refuse_unusable(split)
    return splits


def refuse_unusable(split: Split) -> None:
    if not split.profile.labels:
        raise UserError(f"{split.name} has no labelled entity to learn from or to score against.")
    if split.profile.multi_label:
        raise UserError(
            f"{split.name} gives a text several labels, as a list or joined by |. "
            "classify learns one label for each text."
        )


def _refuse_changed_data(run: RunFolder, splits: Mapping[str, Split]) -> None:
    recorded = run.read_config()["data"]
    for name in sorted({*recorded, *splits}):
        if name not in splits or splits[name].digest != recorded.get(name, {}).get("sha256"):
            path = splits[name].name if name in splits else recorded[name]["path"]
            raise UserError(
                f"{path} is not the {name} data that {run.path} was started with. Put the old "
                f"data back, or start a new run from this one's best model: --model {run.path}"
            )


def _with_absolute_paths(settings: Settings) -> Settings:
    """So that `--resume` works from any directory."""
    names = (*DATA_SOURCES, "model")
    paths = {name: Path(value).expanduser() for name in names if (value := getattr(settings, name))}
    absolute = {name: str(path.absolute()) for name, path in paths.items() if path.exists()}
    return replace(settings, **absolute)  # type: ignore[arg-type]
