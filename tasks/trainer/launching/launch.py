"""Running one piece of work on every device: in this process, or in several through torchrun.

The ranks share a folder with the launcher, which holds their work and then their outcomes. Their
standard input is a lifeline: a byte on it asks them to save and stop, and its end kills them, so
they cannot outlive the launcher however it dies.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from ....configs.console import say
from ....configs.settings import Hardware
from .distributed import LinkFailure, World, join, under_torchrun
from .outcomes import Exchange
from .rendezvous import meeting_point
from .signals import Interrupted, StopRequest


def launch[Result](
    work: Callable[[World], Result], devices: list[torch.device], hardware: Hardware
) -> Result:
    alone = hardware.nodes == 1 and (len(devices) == 1 or hardware.strategy == "dp")
    if alone or under_torchrun():
        with join(devices, hardware.timeout) as world:
            return work(world)
    try:
        return _torchrun(work, devices, hardware, {})
    except LinkFailure as failure:
        if devices[0].type != "cuda" or os.environ.get("NCCL_P2P_DISABLE") == "1":
            raise
        say(
            f"{str(failure).splitlines()[0]}\nRetrying without peer-to-peer transfer, which is "
            "broken on RTX 40 cards with old drivers. To skip this wait: export NCCL_P2P_DISABLE=1"
        )
        return _torchrun(work, devices, hardware, {"NCCL_P2P_DISABLE": "1"})


def child_environment(processes: int) -> dict[str, str]:
    """They share the cores, import what this process does, and nothing from their directory."""
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes))}
    imports = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"}
    return {**threads, **os.environ, **imports}


def _torchrun[Result](
    work: Callable[[World], Result],
    devices: list[torch.device],
    hardware: Hardware,
    variables: dict[str, str],
) -> Result:
    options, network = meeting_point(hardware)
    if hardware.nodes > 1:
        say(f"Waiting for {hardware.nodes} machines to meet at {hardware.rendezvous}")
    environment = network | child_environment(len(devices)) | variables
    with tempfile.TemporaryDirectory(prefix="zhbert-") as folder, StopRequest() as stop:
        exchange = Exchange(Path(folder))
        exchange.work.write_bytes(pickle.dumps((work, devices, hardware.timeout)))
        # A scheduler signals every process, and torchrun would give the ranks 30 seconds to save.
        command = ["sh", "-c", 'trap "" TERM HUP; exec "$@"', "sh", sys.executable]
        command += ["-m", "torch.distributed.run", "--signals-to-handle=SIGQUIT", *options]
        command += [f"--nproc-per-node={len(devices)}", f"--log-dir={folder}"]
        command += ["-m", f"{__package__}.worker", folder]
        with exchange.launcher_log.open("wb") as log:
            # In its own session, so that Ctrl-C reaches only us. Its output is our standard error.
            torchrun = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=2,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )
        try:
            _supervise(torchrun, exchange, stop)
        finally:
            _stop_everything(torchrun)
        for log_file in exchange.rank_logs().values():
            with suppress(OSError):
                shutil.copyfile(exchange.launcher_log, log_file.with_name("torchrun.log"))
        try:
            return exchange.result(len(devices), stop.requested)
        except Interrupted as stopped:
            raise Interrupted(stop.signal, stopped.run, stopped.step) from None


def _supervise(torchrun: "subprocess.Popen[bytes]", exchange: Exchange, stop: StopRequest) -> None:
    assert torchrun.stdin is not None
    asked = False
    while torchrun.poll() is None and not exchange.has_failure():
        if stop.requested and not asked:
            if not exchange.rank_logs():
                return  # Training has not begun, so there is nothing to save.
            say("Saving a checkpoint after this step. Press Ctrl-C again to stop without one.")
            with suppress(BrokenPipeError):
                torchrun.stdin.write(b"!")
            asked = True
        time.sleep(0.1)


def _stop_everything(torchrun: "subprocess.Popen[bytes]") -> None:
    assert torchrun.stdin is not None
    ranks = psutil.Process(torchrun.pid).children(recursive=True) if torchrun.poll() is None else []
    torchrun.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        torchrun.wait(3)  # It notes how each rank ended.
    for rank in ranks:  # A rank that is frozen cannot notice the lifeline.
        with suppress(psutil.Error):
            rank.kill()
    with suppress(subprocess.TimeoutExpired):
        torchrun.wait(1)
    torchrun.kill()
    torchrun.wait()
