"""One offline HTML page that shows what a model gets wrong."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..configs.errors import UserError, refuse_existing
from ..data.records import Pairs, Record
from ..tasks.task import Task
from ..tasks.trainer.run_folder import RunFolder
from ..tasks.trainer.storage import write_text
from .analysis import analyse
from .charts import learning_curves, reliability_chart
from .seen import SeenEntities


def report_run(
    train: Iterable[Record], task: Task, run: RunFolder, predictions: dict[str, Pairs]
) -> None:
    if "entities" in predictions["dev"][0][0]:
        SeenEntities.among(train).save(run.path)
    data = run.read_config()["data"]  # It has no dev file if dev was held out of train.
    files = {split: data.get(split, data["train"])["path"] for split in predictions}
    splits = {split: (Path(files[split]).name, pairs) for split, pairs in predictions.items()}
    write_text(run.path / "report.html", _render(task, run.path, splits))


def refuse_unwritable(path: Path) -> None:
    """Before the predictions, which can take long."""
    refuse_existing(path)
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"--report {path}: {path.parent} is not a folder that you can write in.")


def write_report(path: Path, task: Task, run: Path, file: str, pairs: Pairs) -> None:
    page = _render(task, run, {file: (file, pairs)})
    with path.open("x", encoding="utf-8", errors="backslashreplace") as output:
        output.write(page)


def _render(task: Task, run: Path, splits: Mapping[str, tuple[str, Pairs]]) -> str:
    """Each split has its file's name and its predictions."""
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    pages.filters["percent"] = lambda share: f"{100 * share:.2f}"
    pages.filters["count"] = "{:,}".format
    seen = SeenEntities.load(run)
    return pages.get_template("report.html").render(
        name=(folder.parent if (folder := run.resolve()).name == "model" else folder).name,
        task=task,
        curves=learning_curves(run / "tensorboard", task.main_metric),
        splits={name: analyse(task, *split, seen) for name, split in splits.items()},
        reliability_chart=reliability_chart,
    )
