"""One offline HTML page that shows what a model gets wrong."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..data.records import Pairs, Record
from ..pages import render, title_of, write_new
from ..tasks.scoring.metrics import Scores
from ..tasks.task import Task
from ..tasks.trainer.saving.run_folder import RunFolder
from ..tasks.trainer.saving.storage import write_text
from .analysis import Analysis, analyse
from .charts import learning_curves, reliability_chart
from .seen import SeenEntities


def report_run(
    train: Iterable[Record], task: Task, run: RunFolder, predictions: dict[str, Pairs]
) -> None:
    seen = SeenEntities.among(train if "entities" in predictions["dev"][0][0] else ())
    seen.save(run.path)
    data = run.read_config()["data"]  # It has no dev file if dev was held out of train.
    files = {split: data.get(split, data["train"])["path"] for split in predictions}
    splits = {
        split: analyse(task, Path(files[split]).name, pairs, seen)
        for split, pairs in predictions.items()
    }
    write_text(run.path / "report.html", _render(task, run.path, splits))


def write_report(path: Path, task: Task, run: Path, file: str, pairs: Pairs) -> Scores:
    """Returns the scores that it shows."""
    analysis = analyse(task, file, pairs, SeenEntities.load(run))
    write_new(path, _render(task, run, {file: analysis}))
    return analysis.scores


def _render(task: Task, run: Path, splits: Mapping[str, Analysis]) -> str:
    return render(
        Path(__file__).with_name("report.html"),
        name=title_of(run),
        task=task,
        curves=learning_curves(run / "tensorboard", task.main_metric),
        splits=splits,
        reliability_chart=reliability_chart,
    )
