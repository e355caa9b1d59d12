"""The end of a run: from the best model's predictions to its calibration, report and scores."""

from ...data.records import Pairs, size_of
from ..scoring.calibration import UNCALIBRATED, Calibration
from ..scoring.metrics import outcomes_of
from .job import Job
from .progress import Progress
from .saving.run_folder import Run, RunFolder


def conclude(job: Job, run: RunFolder, predictions: dict[str, Pairs], progress: Progress) -> Run:
    task = job.task
    verdicts = {split: task.judge_all(pairs) for split, pairs in predictions.items()}
    metrics = {split: task.score(task.count(own)) for split, own in verdicts.items()}
    outcomes = outcomes_of(verdicts["dev"])
    calibration = Calibration.fit(outcomes) if task.is_calibrated else UNCALIBRATED
    for pairs in predictions.values():
        calibration.correct(predicted for _, predicted in pairs)
    if run.writes:
        run.write_task(task)
        run.write_calibration(calibration)
        progress.flush()
        job.report(task, run, predictions)
    run.write_metrics(metrics)

    shown = sorted(predictions["dev"][:20], key=lambda pair: size_of(pair[0]) > 80)[:3]
    examples = [
        (task.shown(pair[0]), [answer for _, _, answer in task.judge(*pair) if answer])
        for pair in shown
    ]
    return Run(run.path, metrics, examples)
