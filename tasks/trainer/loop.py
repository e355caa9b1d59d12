"""The training loop: step, score on dev, save, and in the end score the test split once."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest

from ...configs.errors import UserError
from ...data.batching import BatchOrder, length
from ...data.records import Pairs, Record
from ...model.heads import Head
from ...model.weights import load_weights
from ..scoring.metrics import Scores
from .averaging import Average
from .conclusion import conclude
from .inference import Inference
from .job import Job
from .launching.distributed import World
from .launching.signals import Interrupted, StopRequest
from .progress import Progress
from .saving.checkpoint import Checkpoints, Position
from .saving.run_folder import Run, RunFolder
from .saving.storage import read_model
from .step import NotFinite, Stepper

SECONDS_BETWEEN_CHECKPOINTS = 300


class Trainer:
    def __init__(
        self, job: Job, model: Head, world: World, run: RunFolder, teacher: Head | None = None
    ) -> None:
        self.job, self.model, self.world, self.run = job, model, world, run
        self.settings = settings = job.settings
        assert settings.batch_size, "`prepare` settles it"
        self.order = BatchOrder(len(job.examples), settings.batch_size, settings.seed)
        self.total_steps = settings.max_steps or (settings.epochs or 1) * self.order.steps_per_epoch
        self.average = Average(model, self.total_steps, settings.average)
        self.stepper = Stepper(job.task, model, settings, self.total_steps, world, teacher)
        self.checkpoints = Checkpoints(
            run, model, self.stepper.optimiser, self.average, settings.keep_checkpoints
        )
        self.inference = Inference(
            job.task, model, world.device, self.stepper.precision, settings.micro_batch_tokens
        )
        self.position = Position()
        self.best_predictions: dict[int, Pairs] = {}  # on dev, by step; they spare a last pass
        self.before: Scores = {}  # on dev, of a model that was already trained for this
        self.stop = StopRequest()
        self.saved_at = time.monotonic()

    def fit(self, progress: Progress, starts_trained: bool = False) -> Run:
        with self.stop, progress.bar(self.position.step, self.total_steps):
            self.stepper.settle(self.job.examples[0])
            if starts_trained:
                self.before = self._score(self._predict(self.model, self.job.dev))
                progress.evaluated(0, 0, self.before)
            if self.position.best is not None and not all(self.world.gather(self.run.has_model())):
                progress.say("The best model is lost or damaged. The checkpoint's takes its place.")
                model = self.average.model_at(self.position.step)
                scores = self._score(self._predict(model, self.job.dev))
                self.run.keep(model, self.position.step, scores)
            while not self._finished():
                if self._evaluation_due():
                    self._evaluate(progress)
                else:
                    self._step(progress)
                self._save_or_stop()
            if self.position.step < self.total_steps:
                progress.say(f"Stopping early: no gain in {self.position.waited} dev scores.")
            return self._finish(progress)

    def _finished(self) -> bool:
        patience, position = self.settings.patience, self.position
        out_of_patience = patience is not None and position.waited >= patience
        return out_of_patience or position.evaluated_at == self.total_steps

    def _step(self, progress: Progress) -> None:
        batch = [self.job.examples[index] for index in self.order.at(self.position.step)]
        try:
            loss = self.stepper.step(self.position.step, batch)
        except NotFinite as error:
            raise UserError(
                f"{error}, on the records at {self.job.data['train']['path']}"
                f"{', '.join(error.places[:32])}.\nNothing from that step was saved. "
                "Train again with a lower --lr, or with --precision fp32."
            ) from None
        self.position.step += 1
        self.average.add(self.position.step)
        progress.stepped(self.position.step, loss, tokens=sum(map(length, batch)))

    def _evaluation_due(self) -> bool:
        step, every = self.position.step, self.settings.eval_every or self.order.steps_per_epoch
        return step > self.position.evaluated_at and (step % every == 0 or step == self.total_steps)

    def _evaluate(self, progress: Progress) -> None:
        position, metric = self.position, self.job.task.main_metric
        model = self.average.model_at(position.step)
        pairs = self._predict(model, self.job.dev)
        scores = self._score(pairs)
        position.note(scores[metric])
        if scores[metric] == position.best:
            self.best_predictions = {position.step: pairs}
        self.run.keep_if_best(model, position.step, scores, metric)
        progress.evaluated(position.step, position.step / self.order.steps_per_epoch, scores)

    def _predict(self, model: Head, records: Iterable[Record]) -> Pairs:
        """This rank's share of the records, each with its prediction."""
        world = self.world
        inference = replace(self.inference, model=model, before_batch=self.stop.check)
        with suppress(Interrupted):
            pairs = list(inference.predict(islice(records, world.rank, None, world.size)))
        if any(world.gather(self.stop.requested)):
            # Once finished, the model in memory may be the best one rather than the last.
            if not self._finished():
                self.checkpoints.save(self.position)
            raise Interrupted(self.stop.signal, self.run.path, self.position.step)
        return pairs

    def _score(self, pairs: Pairs) -> Scores:
        """Each rank counts its own records; the counts are added, and scored once."""
        counts = self.job.task.count(self.job.task.judge_all(pairs))
        return self.job.task.score(sum(self.world.gather(counts), Counter()))

    def _save_or_stop(self) -> None:
        """Signals and clocks differ between ranks, so they vote."""
        step, every = self.position.step, self.settings.save_every
        overdue = time.monotonic() - self.saved_at > SECONDS_BETWEEN_CHECKPOINTS
        due = (step % every == 0 if every else overdue) and not self._evaluation_due()
        stopping, saving = self.world.sum([self.stop.requested, due or self._finished()])
        if saving or stopping:
            self.checkpoints.save(self.position)
            self.saved_at = time.monotonic()
        if stopping:
            raise Interrupted(self.stop.signal, self.run.path, step)

    def _finish(self, progress: Progress) -> Run:
        self.world.barrier()  # until the best model is on disk
        best = self.run.best()
        if best is None:
            raise UserError(
                f"{self.run.model} has lost its weights. Put them back, or train again."
            )
        progress.say(f"The best model is from step {best['step']}.")
        metric = self.job.task.main_metric
        if self.before and best["dev"][metric] < self.before[metric]:
            progress.say("On dev it is worse than --model was. Try a lower --lr, or more data.")
        load_weights(self.model, read_model(self.run.model), self.run.model)
        task, known = self.job.task, self.best_predictions.get(best["step"])
        dev = self._gather(self._predict(self.model, self.job.dev) if known is None else known)
        if task.tune(dev):
            dev = self._gather(self._predict(self.model, self.job.dev))
        predictions = {"dev": dev}
        if self.job.test is not None:
            predictions["test"] = self._gather(self._predict(self.model, self.job.test))
        return conclude(self.job, self.run, predictions, progress)

    def _gather(self, mine: Pairs) -> Pairs:
        """Everyone's, in order: the ranks took the records in turn."""
        return [pair for turn in zip_longest(*self.world.gather(mine)) for pair in turn if pair]
