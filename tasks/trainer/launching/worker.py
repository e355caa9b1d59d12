"""The program that torchrun starts for each rank. `launch.py` is its other end."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from ....configs.errors import UserError
from .outcomes import Exchange, Outcome
from .signals import Interrupted


def main(exchange: Exchange) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # torchrun ignores it, and we inherited that.
    threading.Thread(target=_watch_lifeline, daemon=True).start()
    rank = int(os.environ["RANK"])
    # The launcher's terminal is our standard output. Only the first rank's notes go there.
    if os.environ["LOCAL_RANK"] == "0":
        sys.stderr = os.fdopen(os.dup(1), "w", errors="backslashreplace", buffering=1)
    if "NCCL_DEBUG" not in os.environ:
        os.dup2(2, 1)
    faulthandler.enable(2)

    def log_to(path: Path) -> None:
        with path.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        exchange.announce_log(rank, path)

    try:
        from .distributed import join

        work, devices, timeout = pickle.loads(exchange.work.read_bytes())
        with join(devices, timeout) as world:
            world.log_to = log_to
            try:
                outcome = Outcome(rank, result=work(world))
            except Interrupted as stopped:  # All ranks stop together, and wait here for the save.
                outcome = Outcome(rank, error=stopped)
    except Exception as error:
        outcome = Outcome(rank, traceback=traceback.format_exc())
        with suppress(OSError):
            os.write(2, traceback.format_exc().encode(errors="backslashreplace"))
        if isinstance(error, UserError):
            outcome = Outcome(rank, error=error)
        exchange.report(outcome)
        os._exit(1)  # A normal exit could wait forever for a stuck collective.
    exchange.report(outcome)
    os._exit(0)


def _watch_lifeline() -> None:
    while os.read(0, 1):
        os.kill(os.getpid(), signal.SIGTERM)
    os._exit(1)


if __name__ == "__main__":
    main(Exchange(Path(sys.argv[1])))
