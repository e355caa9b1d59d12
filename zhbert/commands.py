"""What each command does. Each imports only what it uses, because torch takes seconds."""

import gc
import json as json_module
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .configs.console import say, speaks
from .configs.errors import UserError, refuse_existing
from .configs.resolve import validate
from .configs.settings import Hardware, Reading, Settings
from .data.formats import Reader, read
from .data.notes import Notes
from .data.records import Record, to_json
from .data.sources import find_splits
from .tasks.registry import entry_for, reader_for

if TYPE_CHECKING:
    from .predictor import Predictor

Command = Callable[..., None]
INFERENCE_OPTIONS = ("device", "precision", "micro_batch_tokens", "gpus")


def train(**options: Any) -> None:
    """Fine-tune a model."""
    from . import training
    from .display import show_predictions, show_scores
    from .tasks.trainer.saving.run_folder import RunFolder

    run = training.train(**options)
    if not speaks():
        return
    for split, scores in run.metrics.items():
        show_scores(split, scores)
    show_predictions(run.examples)
    as_module = Path(sys.argv[0]).name == "__main__.py"
    program = os.environ.get("ZHBERT_COMMAND") or ("python -m zhbert" if as_module else "zhbert")
    if (report := run.path / "report.html").exists():
        say(f"\nWhat it gets wrong: {report}")
    example = entry_for(RunFolder(run.path).read_config()["task"]).example
    say(f"\nTry it:\n    {program} predict {shlex.join([str(run), *example])}")


def predict(
    run: str, texts: list[str], input: str | None, output: str | None, **options: Any
) -> None:
    """Predict on raw text, and print a JSON line for each text."""
    from .data.formats.texts import open_inputs
    from .queries import from_arguments

    if bool(texts) == bool(input):
        raise UserError("Give either some texts or --input FILE. For standard input: --input -")
    if output and Path(output).is_file():
        refuse_existing(Path(output))
    predictor, reading = _load(run, options)
    gc.freeze()  # Searching all of torch for garbage would add a quarter of a second to the exit.
    if input is None:
        _write_records(predictor.stream(from_arguments(predictor.task.reads, texts)), output)
        return
    reader = entry_for(predictor.task.name).read_inputs
    with open_inputs(input, reader, validate(Reading, reading), say) as records:
        _write_records(predictor.stream(records), output)


def evaluate(run: str, data: str, json: bool, report: str | None, **options: Any) -> None:
    """Score a trained model on labelled data."""
    from .display import show_evaluation

    predictor, reading = _load(run, options)
    scores = predictor.evaluate(data, report, **reading)
    if json:
        print(json_module.dumps(scores, ensure_ascii=False, indent=2))
    else:
        show_evaluation(Path(data).name, scores, predictor.task.main_metric)


def export(run: str, to: str, output: str, int8: bool) -> None:
    """Write a trained model as a folder for transformers or ONNX Runtime."""
    from . import exporting

    print(exporting.export(run, to, output, int8))


def inspect(model: str, texts: list[str], output: str) -> None:
    """Write a page that follows a text through a model: its tokens, attention and answer."""
    from . import inspection

    print(inspection.inspect(model, *texts, output=output))


def check(
    source: str, task: str, model: str = Settings.model, head: str = "auto", **reading: Any
) -> None:
    """Show what a file, or a folder of splits, holds and what is wrong with it."""
    from .data.splits import load_splits
    from .data.tokenizer import Tokenizer
    from .display import show_corpus
    from .model.hub import find_model

    options = validate(Reading, reading)
    splits = load_splits(find_splits(source, say), _reader(task, head), options, say)
    show_corpus(splits, Tokenizer.load(find_model(model, weights=False)))


def convert(source: str, task: str, head: str = "auto", **reading: Any) -> None:
    """Print a file's records as JSON lines."""
    options = validate(Reading, reading) if reading else Reading()
    sources = find_splits(source, say)
    if len(sources) > 1:
        paths = ", ".join(str(found.path) for found in sources.values())
        raise UserError(f"{source} holds several splits. Convert one at a time: {paths}")
    (found,), reader, notes = sources.values(), _reader(task, head), Notes()
    # Through a file, so that a refusal half-way leaves no half corpus in the user's output.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as spool:
        spool.writelines(to_json(r) + "\n" for r in read(found, reader, options, notes))
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout)
    for line in notes.lines(str(found.path)):
        say(line)


def doctor(**hardware: Any) -> None:
    """Test the GPUs and the link between them, and print a report."""
    from .doctor import examine

    examine(validate(Hardware, hardware))


def _reader(task: str, head: str) -> Reader:
    return reader_for(task, head if head == "auto" else validate(Settings, {"head": head}).head)


def _load(run: str, options: dict[str, Any]) -> tuple["Predictor", dict[str, Any]]:
    """The model, and the options that were not for it."""
    from .predictor import load

    chosen = {name: options.pop(name) for name in INFERENCE_OPTIONS if name in options}
    return load(run, **chosen), options


def _write_records(records: Iterable[Record], output: str | None) -> None:
    lines = (to_json(record) + "\n" for record in records)
    if output is None:
        sys.stdout.writelines(lines)
        return
    path = Path(output)
    # Half a file would pass for the whole, so it gets its name last. A pipe is written as it is.
    partial = path if path.exists() else path.with_name(f"{path.name}.{os.getpid()}.partial")
    with partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
        try:
            file.writelines(lines)
        except BaseException:
            if partial != path and file.tell():
                say(f"The predictions so far are in {partial}")
            elif partial != path:
                partial.unlink()
            raise
    if partial != path:
        refuse_existing(path)
        partial.rename(path)
