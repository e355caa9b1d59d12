"""What a run shows: notes, a progress bar that becomes plain lines in a log, and curves."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from statistics import mean
from typing import Self

from rich import progress
from rich.console import Console
from torch.utils.tensorboard import SummaryWriter

from ...configs.console import say, speaks
from ..scoring.metrics import Scores, headline
from .launching.distributed import World
from .saving.run_folder import RunFolder

SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, run: RunFolder, world: World) -> None:
        self.run, self.world = run, world
        self._open = ExitStack()
        self._curves: SummaryWriter | None = None

    def __enter__(self) -> Self:
        path = self.run.logs / f"rank-{self.world.rank}.log"
        self.world.log_to(path)
        self._log = self._open.enter_context(
            path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def say(self, message: str) -> None:
        say(message)
        print(time.strftime("%Y-%m-%d %H:%M:%S"), message, file=self._log)

    @contextmanager
    def bar(self, done: int, total: int) -> Iterator[None]:
        if self.run.writes:
            # Purging hides the points that a stopped run wrote after its last checkpoint.
            curves = SummaryWriter(str(self.run.path / "tensorboard"), purge_step=done + 1)
            self._curves = self._open.enter_context(curves)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not (speaks() and sys.stderr.isatty()),
        )
        self._task = self._bar.add_task("starting", total=total, completed=done)
        self._first, self._total, self._tokens = done, total, 0
        self._started = self._line_at = time.monotonic()
        self._losses: list[float] = []
        with self._bar if not self._bar.disable else ExitStack():
            yield

    def flush(self) -> None:
        if self._curves:
            self._curves.flush()

    def stepped(self, step: int, loss: float, tokens: int) -> None:
        self._tokens += tokens
        self._losses = [*self._losses[-19:], loss]
        now = time.monotonic()
        elapsed = now - self._started
        left = timedelta(seconds=round(elapsed / (step - self._first) * (self._total - step)))
        line = (
            f"step {step}/{self._total}  loss {mean(self._losses):.4f}  "
            f"{self._tokens / elapsed:,.0f} tokens/s  ETA {left}"
        )
        self._bar.update(self._task, completed=step, description=line)
        if step in (self._first + 1, self._total) or now - self._line_at > SECONDS_BETWEEN_LINES:
            self._line_at = now
            if self._bar.disable:
                self.say(line)
            else:
                print(line, file=self._log)
        if self._curves:
            self._curves.add_scalar("train/loss", loss, step)

    def evaluated(self, step: int, epoch: float, scores: Scores) -> None:
        shown = headline(scores)
        listed = "  ".join(f"{name} {value}" for name, value in shown.items())
        when = f"after step {step} (epoch {epoch:.3g})" if step else "before training"
        self.say(f"dev {when}: {listed}")
        if not step:  # Shared out over the first steps, this would put hours on the estimate.
            self._started = time.monotonic()
        if self._curves:
            for name in shown:
                self._curves.add_scalar(f"dev/{name}", scores[name], step)
