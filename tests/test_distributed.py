"""Real Gloo processes: the same answer on any number of them, and clean failures."""

import shutil
import signal
import socket
from pathlib import Path

import psutil
import pytest
from helpers import (
    counted,
    distance,
    finish,
    flags,
    injected,
    last_state,
    metrics,
    report_listings,
    start,
    wait_for,
    write_corpus,
)

import zhbert


@pytest.fixture(scope="module")
def exact(base):
    """The last batch has one record and dev has three, so some of four ranks get none."""
    return base | {"dropout": 0, "lr": 5e-3, "epochs": 30, "eval_every": 15, "patience": 2}


@pytest.fixture(scope="module")
def alone(exact, tmp_path_factory):
    return zhbert.train("ner", output=tmp_path_factory.mktemp("alone"), **exact)


def assert_same(run, alone):
    assert distance(run, alone) < 1e-4
    assert metrics(run) == alone.metrics
    assert last_state(run).keys() == last_state(alone).keys()  # so no `module.` either
    ours, theirs = (
        [
            sorted(row[:3] for row in split["rows"])
            for split in report_listings(Path(r, "report.html"))
        ]
        for r in (run, alone)
    )
    assert ours == theirs and len(ours) == 2


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_two_jobs_at_once_on_two_and_four_processes_equal_one_process(exact, alone, tmp_path):
    assert alone.metrics["dev"]["f1"] > 0
    assert "Stopping early" in (alone.path / "logs" / "rank-0.log").read_text()
    jobs = [
        start("train", "ner", *flags(**exact, gpus=gpus, accumulate=passes), cwd=tmp_path)
        for gpus, passes in ((2, 3), (4, 1))
    ]
    for job, share in zip(jobs, (4, 2), strict=True):
        out, err = finish(job)
        assert out.count("test: ") == err.count("Records: ") == 1
        assert f"Each device's share: {share} texts" in err and "too small for more cards" in err
    first, second = (tmp_path / "runs").iterdir()
    for run in (first, second):
        assert_same(run, alone)
        model = zhbert.load(run, device="cpu", precision="fp32")
        assert counted(model.evaluate(exact["data"])) == alone.metrics["test"]


@pytest.mark.parametrize(
    ("task", "head", "processes"), [("classify", "auto", 3), ("ner", "crf", 2), ("ner", "span", 2)]
)
def test_each_head_from_python_on_several_processes(exact, tmp_path, task, head, processes):
    data = write_corpus(tmp_path / "data", task, dev=2)
    options = exact | {"data": data, "head": head, "epochs": 2, "max_length": 16, "accumulate": 2}
    one = zhbert.train(task, output=tmp_path / "one", **options)
    several = zhbert.train(task, output=tmp_path / "several", gpus=processes, **options)
    assert several.metrics == one.metrics
    assert_same(several, one)


def test_under_a_users_own_torchrun(exact, alone, tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    torchrun += [f"--master-port={free_port()}", "-m", "zhbert"]
    out, _ = finish(
        start("train", "ner", *flags(**exact, output=tmp_path / "run"), program=torchrun)
    )
    assert out.count("test: ") == 1
    assert_same(tmp_path / "run", alone)


def start_nodes(folders, *arguments):
    """Each machine has its own working directory and cache."""
    meeting = flags(nodes=2, rendezvous=f"127.0.0.1:{free_port()}")
    return [
        start(
            "train", *arguments, *meeting, cwd=folder, env={"ZHBERT_CACHE": str(folder / "cache")}
        )
        for folder in folders
    ]


def two_disks(tmp_path, data):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        shutil.copytree(data, folder / "data")
    return folders


def test_two_machines_without_a_shared_disk_stop_and_resume(exact, alone, tmp_path):
    folders = two_disks(tmp_path, exact["data"])
    options = exact | {"data": "data", "output": "run", "save_every": 1}
    nodes = start_nodes(folders, "ner", *flags(**options))
    wait_for(lambda: any((folders[0] / "run" / "checkpoints").glob("step*")), nodes[0])
    nodes[1].terminate()
    for node in nodes:
        assert "Continue with --resume run" in finish(node, status=143)[1]
    (folders[1] / "run" / "checkpoints").rename(tmp_path / "aside")
    for node in start_nodes(folders, "--resume", "run"):
        assert "no checkpoint in common" in finish(node, status=2)[1]
    (tmp_path / "aside").replace(folders[1] / "run" / "checkpoints")
    for node in start_nodes(folders, "--resume", "run"):
        assert "Resuming after step" in finish(node)[1]
    for folder in folders:
        assert_same(folder / "run", alone)


def test_two_machines_with_a_shared_disk_write_one_run(exact, alone, tmp_path):
    for node in start_nodes([tmp_path] * 2, "ner", *flags(**exact, output="run")):
        finish(node)
    assert_same(tmp_path / "run", alone)
    assert len(list((tmp_path / "run" / "tensorboard").iterdir())) == 1


def test_machines_with_different_data_are_refused(exact, tmp_path):
    folders = two_disks(tmp_path, exact["data"])
    write_corpus(folders[1] / "data", train=32)
    for node in start_nodes(folders, "ner", *flags(**exact | {"data": "data"})):
        assert "differ in the train data" in finish(node, status=2)[1]


def test_a_machine_that_never_comes(base, tmp_path):
    options = flags(**base, nodes=2, rendezvous=f"127.0.0.1:{free_port()}", timeout=2)
    _, err = finish(start("train", "ner", *options, cwd=tmp_path), status=1)
    assert "Waiting for 2 machines" in err
    assert "The machines did not meet" in err and "Traceback" not in err


def test_the_first_failure_is_shown_once(base, tmp_path):
    fault = """
if RANK == "1":
    from zhbert.tasks.trainer.optim import Optimiser
    Optimiser.clip = lambda self: 1 / 0
"""
    options = flags(**base, gpus=3, output=tmp_path / "run")
    _, err = finish(start("train", "ner", *options, env=injected(tmp_path, fault)), status=1)
    log = tmp_path / "run" / "logs" / "rank-1.log"
    assert "Rank 1 failed first" in err and str(log) in err and "ChildFailedError" not in err
    assert err.count("Traceback") == err.count("ZeroDivisionError") == 1
    assert "ZeroDivisionError" in log.read_text()


@pytest.mark.parametrize(
    ("victim", "number", "status", "message"),
    [
        ("rank", signal.SIGKILL, 1, "Rank 1 was killed by SIGKILL"),
        ("rank", signal.SIGSTOP, 1, "did not answer within --timeout"),
        ("launcher", signal.SIGKILL, -9, ""),
    ],
)
def test_no_process_is_left_behind(base, tmp_path, victim, number, status, message):
    run = tmp_path / "run"
    options = flags(**base | {"epochs": 9999}, gpus=2, output=run, save_every=2, timeout=15)
    job = start("train", "ner", *options)
    wait_for(lambda: any((run / "checkpoints").glob("step*")), job)
    family = psutil.Process(job.pid).children(recursive=True)
    (rank,) = (process for process in family if process.environ().get("RANK") == "1")
    (rank if victim == "rank" else job).send_signal(number)
    _, err = finish(job, status)
    assert message in err and "Traceback" not in err
    _, alive = psutil.wait_procs(family, timeout=5)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert last_state(run)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("tensor.zero_()", "gave a wrong sum"), ("time.sleep(999)", "did not finish in 3 seconds")],
)
def test_a_broken_link_is_found_before_training(base, tmp_path, fault, message):
    code = f"""
if RANK:
    import time, torch.distributed, zhbert.tasks.trainer.launching.distributed as ours
    ours.LINK_TIMEOUT = 3
    torch.distributed.all_reduce = lambda tensor, group: {fault}
"""
    options = flags(**base, gpus=2, output=tmp_path / "run")
    _, err = finish(start("train", "ner", *options, env=injected(tmp_path, code)), status=2)
    assert err.count(message) == 1
    assert not (tmp_path / "run").exists()
