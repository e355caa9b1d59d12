"""Predicting on several devices: a process for each, so that decoding runs side by side too.

Records and predictions travel pickled through the process's own pipes. It ends when those close.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import torch

from .configs.errors import UserError
from .configs.settings import Hardware
from .data.records import Record, in_chunks, size_of
from .opening import open_on
from .tasks.trainer.launching.launch import child_environment
from .tasks.trainer.launching.outcomes import RankFailure

RECORDS_AT_ONCE = 512


class Worker:
    def __init__(self, device: torch.device, environment: dict[str, str]) -> None:
        self.device, pipe = device, subprocess.PIPE
        command = [sys.executable, "-m", __name__]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment)
        weakref.finalize(self, _stop, self.process)

    def ask(self, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            reply = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            status = self.process.wait()
            raise RankFailure(f"The process on {self.device} ended, with {status}.") from error
        if isinstance(reply, UserError):
            raise reply
        return reply


class Pool:
    def __init__(self, devices: list[torch.device], folder: Path, hardware: Hardware) -> None:
        workers = [Worker(device, child_environment(len(devices))) for device in devices]
        self.size, self.threads = len(workers), ThreadPoolExecutor(len(workers))
        self.idle: SimpleQueue[Worker] = SimpleQueue()
        list(self.threads.map(lambda one: one.ask((one.device, folder, hardware)), workers))
        for worker in workers:
            self.idle.put(worker)

    def predict(self, records: Iterable[Record]) -> Iterator[tuple[Record, Record]]:
        """In order, with only enough read ahead to keep every device busy."""
        pending: deque[Future[list[tuple[Record, Record]]]] = deque()
        for chunk in in_chunks(records, size_of, RECORDS_AT_ONCE):
            pending.append(self.threads.submit(self._predict, chunk))
            if len(pending) > 2 * self.size:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()

    def _predict(self, chunk: list[Record]) -> list[tuple[Record, Record]]:
        worker = self.idle.get()
        try:
            return list(zip(chunk, worker.ask(chunk), strict=True))
        finally:
            self.idle.put(worker)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    replies, inference = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        reply: object = None
        try:
            if inference:
                reply = [predicted for _, predicted in inference.predict(request)]
            else:
                if request[0].type == "cuda":
                    torch.cuda.set_device(request[0])
                inference = open_on(*request)
        except UserError as error:
            reply = error
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
