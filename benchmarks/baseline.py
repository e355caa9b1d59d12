"""What a run's task scores without a model, to set beside the run's own scores.

    python benchmarks/baseline.py RUN FILE

A label is the training file's commonest. A choice is drawn by lot, and so is an answer: any span
of the passage that has the training answers' median length. Lots are drawn for many rounds.
"""

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from zhbert.configs.settings import Settings
from zhbert.data.formats import knowing, read
from zhbert.data.notes import Notes
from zhbert.data.records import Record, labels_of
from zhbert.data.sources import Source
from zhbert.tasks.registry import reader_for
from zhbert.tasks.saved import saved_task
from zhbert.tasks.scoring.metrics import headline
from zhbert.tasks.trainer.saving.run_folder import RunFolder

ROUNDS = 20

Guesser = Callable[[Record], Record]


def commonest_label(train: list[Record]) -> Guesser:
    [(label, _)] = Counter(label for record in train for label in labels_of(record)).most_common(1)
    return lambda _: {"label": label, "labels": [label], "scores": {label: 1.0}}


def any_choice(train: list[Record]) -> Guesser:
    return lambda record: {"label": random.choice(record["choices"])}


def any_span(train: list[Record]) -> Guesser:
    length = statistics.median_low(len(a["text"]) for record in train for a in record["answers"])

    def guess(record: Record) -> Record:
        start = random.randint(0, max(0, len(record["context"]) - length))
        return {"answers": [{"text": record["context"][start : start + length]}], "score": 0.0}

    return guess


GUESSERS = {
    "classify": commonest_label,
    "pair": commonest_label,
    "choice": any_choice,
    "qa": any_span,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("file", help="the records to score on")
    options = parser.parse_args()
    run = RunFolder(options.run)
    task = saved_task(run.model)
    if task.name not in GUESSERS:
        parser.error(f"there are baselines for {', '.join(GUESSERS)}, and this is {task.name}")
    config = run.read_config()
    reading = Settings(**config["settings"])
    reader = knowing(reader_for(task.name, task.head), task.labels)
    train, scored = (
        list(read(Source.at(path), reader, reading, Notes()))
        for path in (config["data"]["train"]["path"], options.file)
    )
    random.seed(0)
    guess = GUESSERS[task.name](train)
    pairs = [(record, guess(record)) for record in scored * ROUNDS]
    print(f"{len(scored):,} records: {headline(task.score(task.count(task.judge_all(pairs))))}")


if __name__ == "__main__":
    main()
