"""Ctrl-C, SIGTERM and a hang-up become a request, which the trainer honours between steps."""

import os
import shlex
import signal
import threading
from pathlib import Path
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    def __init__(self, signal: int, run: Path | None = None, step: int = 0) -> None:
        super().__init__(signal, run, step)
        self.signal, self.run, self.step = signal, run, step

    def __str__(self) -> str:
        if self.run is None:
            return "Stopped."
        return f"Saved after step {self.step}. Continue with --resume {shlex.quote(str(self.run))}"


class StopRequest:
    """A second Ctrl-C stops at once. A second SIGTERM does not: schedulers send several."""

    def __init__(self) -> None:
        self.requested = False
        self.signal: int = signal.SIGTERM
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
                numbers.append(signal.SIGHUP)
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        if self.requested and "LOCAL_RANK" in os.environ:
            return  # Another rank may still be saving, and torchrun kills it if this one dies.
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def check(self) -> None:
        if self.requested:
            raise Interrupted(self.signal)

    def _handle(self, number: int, _: object) -> None:
        if self.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.requested, self.signal = True, number
