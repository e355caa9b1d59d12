"""How each rank ended, and the one account of it that the user gets."""

import pickle
import re
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....configs.errors import UserError
from .signals import Interrupted

# From torchrun's summary. It stops the other ranks itself, with signal 15.
_KILLED = re.compile(r"\brank\s*: (\d+).*\n\s*exitcode\s*: -(?!15\b)(\d+)")
_LOST_CONTACT = re.compile(r"gloo/|NCCL|DistNetworkError|DistStoreError")


class RankFailure(Exception):
    """A rank crashed, was killed or stopped answering."""


@dataclass
class Outcome:
    rank: int
    result: Any = None
    error: UserError | Interrupted | None = None
    traceback: str | None = None
    at: float = field(default_factory=time.time)


class Exchange:
    """A private temporary folder. What is pickled here was written by this job's own processes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work, self.launcher_log = folder / "work", folder / "torchrun.log"

    def report(self, outcome: Outcome) -> None:
        failed = outcome.traceback or isinstance(outcome.error, UserError)
        unfinished = self.folder / f"{outcome.rank}.unfinished"
        unfinished.write_bytes(pickle.dumps(outcome))
        unfinished.rename(unfinished.with_suffix(".failed" if failed else ".ended"))

    def announce_log(self, rank: int, path: Path) -> None:
        (self.folder / f"{rank}.link").symlink_to(path.absolute())

    def rank_logs(self) -> dict[int, Path]:
        return {int(link.stem): link.readlink() for link in self.folder.glob("*.link")}

    def has_failure(self) -> bool:
        return any(self.folder.glob("*.failed"))

    def result(self, ranks: int, stop_requested: bool) -> Any:
        """The work's result, or the first cause of its failure. The others only follow from it."""
        failed, ended = self._read("*.failed"), self._read("*.ended")
        if not failed and len(ended) == ranks and not ended[0].error:
            return ended[0].result
        if failed and failed[0].error:
            if log := self.rank_logs().get(failed[0].rank):
                raise UserError(f"{failed[0].error}\n(On rank {failed[0].rank}. Its log: {log})")
            raise failed[0].error
        if stopped := next((outcome.error for outcome in ended if outcome.error), None):
            raise stopped
        if stop_requested:
            raise Interrupted(signal.SIGTERM)
        raise RankFailure(self._explain(failed[0] if failed else None))

    def _explain(self, first: Outcome | None) -> str:
        log = self.launcher_log.read_text(errors="replace")
        lost_contact = first is None or _LOST_CONTACT.search(first.traceback or "")
        killed = _KILLED.search(log)
        if killed and lost_contact and (first is None or "Timed out" not in str(first.traceback)):
            rank, name = int(killed[1]), signal.Signals(int(killed[2])).name
            hint = " Often that is the system running out of memory: lower --micro-batch-tokens."
            return self._with_log(
                rank, f"Rank {rank} was killed by {name}.{hint * (name == 'SIGKILL')}"
            )
        if first is None:
            errors = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", log, re.MULTILINE)
            if "Rendezvous" in log and "ChildFailedError" not in log:
                return (
                    f"The machines did not meet ({errors[-1] if errors else 'no reason given'}).\n"
                    "Run the same command on each, and check that its port is open between them."
                )
            return f"torchrun ended early. Its last words:\n{log[-2000:]}"
        if lost_contact:
            cause = (first.traceback or "").strip().splitlines()[-1]
            return self._with_log(
                first.rank,
                f"Rank {first.rank} lost contact with another rank, which failed on another "
                f"machine or did not answer within --timeout:\n{cause}",
            )
        return self._with_log(first.rank, f"Rank {first.rank} failed first:\n{first.traceback}")

    def _with_log(self, rank: int, message: str) -> str:
        log = self.rank_logs().get(rank)
        if log is None:
            return f"{message.rstrip()}\nAll ranks were stopped, before training began."
        return (
            f"{message.rstrip()}\nAll ranks were stopped. Its log: {log}\n"
            f"Continue from the last checkpoint with --resume {log.parent.parent}"
        )

    def _read(self, pattern: str) -> list[Outcome]:
        outcomes = [pickle.loads(path.read_bytes()) for path in self.folder.glob(pattern)]
        return sorted(outcomes, key=lambda outcome: outcome.at)
