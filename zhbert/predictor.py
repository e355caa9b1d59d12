"""`zhbert.load`: a trained model that takes raw text."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, overload

from .configs.console import say
from .configs.errors import UserError
from .configs.resolve import PathLike, validate
from .configs.settings import Hardware, Reading
from .data.check import unknown_labels
from .data.formats import knowing
from .data.records import Record
from .data.sources import find_splits
from .data.splits import Split
from .model.hub import find_model
from .opening import devices_for, open_on
from .queries import Query, as_record, is_one_query
from .tasks.registry import reader_for
from .tasks.saved import saved_task
from .tasks.scoring.evaluation import evaluate
from .tasks.scoring.metrics import Scores
from .tasks.task import Task
from .tasks.trainer.inference import Network

Engine = Callable[[Iterable[Record]], Iterator[tuple[Record, Record]]]


class Predictor:
    def __init__(self, task: Task, model: Network | None, engine: Engine, run: Path) -> None:
        """On several devices there is no `model` here: each has its own, in its own process."""
        self.task, self.model, self._engine, self._run = task, model, engine, run

    @overload
    def predict(self, texts: str | Mapping[str, Any]) -> Record: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[Query]) -> list[Record]: ...
    def predict(self, texts: Any) -> Record | list[Record]:
        """A record for a text, a pair or a question; a list of records for several."""
        one = is_one_query(self.task.reads, texts)
        return next(self.stream([texts])) if one else list(self.stream(texts))

    def stream(self, texts: Iterable[Query]) -> Iterator[Record]:
        """Like `predict`, holding only a batch of the texts at a time."""
        if isinstance(texts, str | bytes | Mapping):
            raise UserError(f"Give a list of texts, not a {type(texts).__name__}.")
        if hasattr(texts, "columns"):  # A data frame would iterate over its columns' names.
            raise UserError(
                'Give a column of the table, table["text"], or its rows, '
                'table[["first", "second"]].values.tolist().'
            )
        records = (as_record(self.task.reads, *numbered) for numbered in enumerate(texts, 1))
        return (
            {"id": asked["id"]} | predicted if "id" in asked else predicted
            for asked, predicted in self._engine(records)
        )

    def evaluate(self, data: PathLike, report: PathLike | None = None, **reading: Any) -> Scores:
        """Score a labelled file, or a folder's test split (without one, its dev split).

        `report` is a new HTML file, for the errors one by one.
        """
        from .pages import check_new_page
        from .report import write_report

        page = None if report is None else Path(report).expanduser()
        if page:
            check_new_page(page)
        split = self._read(os.fspath(data), validate(Reading, reading))
        pairs: Iterable[tuple[Record, Record]] = self._engine(split)
        others = self.task.other_scorers()
        for scorer in others.values():
            pairs = scorer.watch(pairs)
        if page:
            scores = write_report(page, self.task, self._run, Path(split.name).name, list(pairs))
        else:
            scores = evaluate(self.task, pairs)
        return scores | {name: scorer.scores() for name, scorer in others.items()}

    def _read(self, data: str, reading: Reading) -> Split:
        sources = find_splits(data, say)
        source = sources.get("test") or sources.get("dev") or sources["train"]
        reader = knowing(reader_for(self.task.name, self.task.head), self.task.labels)
        split = Split.load(source, reader, reading)
        self.task.refuse_unsuited(split)
        notes = split.notes.lines(split.name) + unknown_labels(split, self.task.labels)
        notes += self.task.caveats(split.profile)
        say("\n".join([f"Scoring {len(split):,} records of {split.name}", *notes]))
        return split


def load(
    run: PathLike,
    device: str = "auto",
    precision: str = "auto",
    micro_batch_tokens: int = Hardware.micro_batch_tokens,
    gpus: int | str | list[int] | None = None,
) -> Predictor:
    """Open a run folder, its `model/` alone or an ONNX export: on one device, or on `gpus`."""
    chosen = {"device": device, "precision": precision, "gpus": gpus}
    hardware = validate(Hardware, chosen | {"micro_batch_tokens": micro_batch_tokens})
    folder, path = find_model(Path(run)), Path(run).expanduser()
    devices = devices_for(folder, hardware, several=gpus is not None)
    if len(devices) > 1:
        from .pool import Pool

        return Predictor(saved_task(folder), None, Pool(devices, folder, hardware).predict, path)
    inference = open_on(devices[0], folder, hardware)
    return Predictor(inference.task, inference.model, inference.predict, path)
