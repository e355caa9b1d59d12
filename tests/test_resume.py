"""However a run stops, it goes on to the same bits."""

import resource
import shutil
import signal

import psutil
import pytest
import torch
from helpers import (
    assert_identical,
    counted,
    distance,
    finish,
    flags,
    injected,
    last_state,
    start,
    wait_for,
    write_corpus,
)

import zhbert
from zhbert import UserError
from zhbert.model.heads import TokenClassifier
from zhbert.tasks.trainer.inference import Inference
from zhbert.tasks.trainer.launching.signals import Interrupted
from zhbert.tasks.trainer.step import Stepper


@pytest.fixture(scope="module")
def options(base):
    """Dropout is on. 5 steps an epoch."""
    return base | {"epochs": 4, "lr": 5e-3, "save_every": 3}


@pytest.fixture(scope="module")
def unbroken(options, tmp_path_factory):
    return zhbert.train("ner", output=tmp_path_factory.mktemp("unbroken"), **options)


def before_call(patch, owner, method, call, action):
    original, calls = getattr(owner, method), []

    def patched(self, *arguments, **named):
        calls.append(None)
        if len(calls) == call:
            action(self)
        return original(self, *arguments, **named)

    patch.setattr(owner, method, patched)


def stopped(run, options, owner=Stepper, method="step", call=8):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        before_call(patch, owner, method, call, lambda _: signal.raise_signal(signal.SIGTERM))
        zhbert.train("ner", output=run, **options)
    return run


def checkpoints(run):
    return [int(path.stem[5:]) for path in sorted((run / "checkpoints").glob("*.safetensors"))]


@pytest.mark.parametrize(
    ("moment", "saved"),
    [
        ((Stepper, "step", 8), 8),
        ((Stepper, "step", 10), 10),  # with a dev score due
        ((Inference, "predict", 2), 10),  # during a dev score
        ((Stepper, "step", 20), 20),
        ((Inference, "predict", 5), 20),  # during the test score
    ],
)
def test_a_stop_at_any_moment_resumes_to_the_same_bits(options, unbroken, tmp_path, moment, saved):
    run = stopped(tmp_path / "run", options, *moment)
    assert checkpoints(run)[-1] == saved and not (run / "metrics.json").exists()
    zhbert.train(resume=run)
    assert_identical(run, unbroken)
    assert len(checkpoints(run)) == 2


@pytest.mark.parametrize("moment", [(Stepper, "step", 13), (Inference, "predict", 3)])
def test_the_average_of_the_weights_is_restored(options, tmp_path, moment):
    options = options | {"config": "best", "patience": 9}
    whole = zhbert.train("ner", output=tmp_path / "whole", **options)
    assert_identical(zhbert.train(resume=stopped(tmp_path / "run", options, *moment)), whole)


def test_frozen_layers_stay_frozen_on_resuming(options, tmp_path):
    options = options | {"freeze": 1}
    whole = zhbert.train("ner", output=tmp_path / "whole", **options)
    assert_identical(zhbert.train(resume=stopped(tmp_path / "run", options)), whole)


def test_the_loss_scale_of_fp16_is_restored(options, tmp_path):
    options = options | {"precision": "fp16", "lr": 0.05}
    whole = zhbert.train("ner", output=tmp_path / "whole", **options)
    assert_identical(zhbert.train(resume=stopped(tmp_path / "run", options)), whole)


def test_ctrl_c_on_three_processes_resumes_to_the_same_bits(options, tmp_path):
    """With more than two ranks, the order of a sum shows in its last bit."""
    options, run = options | {"gpus": 3, "epochs": 10}, tmp_path / "run"
    job = start("train", "ner", *flags(**options, output=run))
    wait_for(lambda: checkpoints(run), job)
    job.send_signal(signal.SIGINT)
    _, err = finish(job, status=130)
    assert f"Saved after step {checkpoints(run)[-1]}." in err and "Traceback" not in err
    finish(start("train", "--resume", run, cwd="/"))
    assert_identical(run, zhbert.train("ner", output=tmp_path / "whole", **options))


def test_resuming_on_another_device_count(options, tmp_path):
    options = options | {"dropout": 0}
    whole = zhbert.train("ner", output=tmp_path / "whole", **options)
    resumed = zhbert.train(resume=stopped(tmp_path / "run", options), gpus=2)
    assert distance(resumed, whole) < 1e-4
    assert resumed.metrics == whole.metrics


def test_sigkill_during_a_save(options, unbroken, tmp_path):
    fault = """
import safetensors.torch
whole = safetensors.torch.save_file
def half(tensors, path, header):
    whole(tensors, path, header)
    if "00000009" in str(path):
        os.truncate(path, 5000)
        os.kill(os.getpid(), 9)
safetensors.torch.save_file = half
"""
    run = tmp_path / "run"
    finish(start("train", "ner", *flags(**options, output=run), env=injected(tmp_path, fault)), -9)
    assert checkpoints(run) == [3, 6]
    assert_identical(zhbert.train(resume=run), unbroken)
    assert not list(run.rglob(".unfinished"))


def test_a_disk_too_full_for_a_checkpoint(options, unbroken, tmp_path):
    run = stopped(tmp_path / "run", options)
    room = max(path.stat().st_size for path in run.glob("checkpoints/*")) // 2
    job = start(
        *("train", "--resume", run),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    _, err = finish(job, status=2)
    assert "If the disk is full" in err and "Traceback" not in err
    assert checkpoints(run) == [6, 8]
    assert_identical(zhbert.train(resume=run), unbroken)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-999],
        lambda content: b"",
        lambda content: content[:-999] + bytes([content[-999] ^ 1]) + content[-998:],
    ],
)
def test_a_damaged_newest_checkpoint_is_passed_over(options, unbroken, tmp_path, capsys, damage):
    run = stopped(tmp_path / "run", options, call=11)
    newest = max(run.glob("checkpoints/*"))
    newest.write_bytes(damage(newest.read_bytes()))
    assert_identical(zhbert.train(resume=run), unbroken)
    err = capsys.readouterr().err
    assert f"Skipping {newest}" in err and "Resuming after step 9" in err


def test_without_a_checkpoint_the_run_starts_again(options, unbroken, tmp_path):
    run = stopped(tmp_path / "run", options)
    shutil.rmtree(run / "checkpoints")
    assert_identical(zhbert.train(resume=run), unbroken)


def test_data_may_move_but_not_change(options, unbroken, tmp_path):
    data = write_corpus(tmp_path / "data")
    run = stopped(tmp_path / "run", options | {"data": data})
    write_corpus(data, dev=4)
    with pytest.raises(UserError, match=r"dev\.jsonl is not the dev data"):
        zhbert.train(resume=run)
    with pytest.raises(UserError, match="--lr cannot change"):
        zhbert.train(resume=run, lr=1)
    shutil.rmtree(data)
    assert_identical(zhbert.train("ner", resume=run, output=run, **options), unbroken)


def test_an_existing_run_is_never_overwritten(options, unbroken):
    def contents():
        return {path: path.read_bytes() for path in unbroken.path.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(UserError, match="never overwritten"):
        zhbert.train("ner", output=unbroken, **options)
    assert zhbert.train(resume=unbroken).metrics == unbroken.metrics
    assert contents() == before


def test_a_running_job_cannot_be_resumed_beside_itself(options, tmp_path):
    run = tmp_path / "run"
    job = start("train", "ner", *flags(**options | {"epochs": 9999}, output=run))
    try:
        wait_for(lambda: checkpoints(run), job)
        with pytest.raises(UserError, match="still writing"):
            zhbert.train(resume=run)
    finally:
        job.terminate()
    assert "Saved after step" in finish(job, status=143)[1]


def test_a_non_finite_loss_names_its_step_and_record(options, tmp_path, monkeypatch):
    forward = TokenClassifier.forward

    def first_row_is_nan(self, **batch):
        return forward(self, **batch).index_fill(0, torch.tensor(0), torch.nan)

    def poison(_):
        monkeypatch.setattr(TokenClassifier, "forward", first_row_is_nan)

    before_call(monkeypatch, Stepper, "step", 9, poison)
    with pytest.raises(UserError, match=r"at step 9, on the records at .*train\.jsonl:\d+\.\n"):
        zhbert.train("ner", output=tmp_path / "run", **options)
    assert checkpoints(tmp_path / "run") == [3, 6]


def test_a_diverging_run_saves_nothing_broken(options, tmp_path):
    with pytest.raises(UserError, match="not finite"):
        zhbert.train("ner", output=tmp_path / "run", **options | {"lr": 1e12, "save_every": 1})
    assert all(tensor.isfinite().all() for tensor in last_state(tmp_path / "run").values())


def test_out_of_memory_names_the_option_which_then_works(options, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        before_call(patch, Stepper, "step", 8, lambda _: torch.empty(2**60, dtype=torch.uint8))
        with pytest.raises(UserError, match=r"Out of memory.*--micro-batch-tokens 1024"):
            zhbert.train("ner", output=tmp_path / "run", **options)
    assert "test" in zhbert.train(resume=tmp_path / "run", micro_batch_tokens=1024).metrics


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_stop_saves_when_nobody_reads_the_output_any_more(options, tmp_path, number):
    """Ctrl-C also kills a `tee`, and a hang-up takes the terminal with it."""
    run, endless = tmp_path / "run", options | {"epochs": 9999, "save_every": 10**6}
    job = start("train", "ner", *flags(**endless, gpus=2, output=run))
    wait_for((run / "model" / "model.safetensors").exists, job)
    job.stderr.close()
    job.send_signal(number)
    assert job.wait(100) in (128 + number, 120)  # Python's own, when it cannot flush
    assert checkpoints(run)


def test_a_rank_that_is_stopping_outlives_a_second_sigterm():
    code = """
import signal
from zhbert.tasks.trainer.launching.signals import StopRequest
with StopRequest():
    signal.raise_signal(signal.SIGTERM)
signal.raise_signal(signal.SIGTERM)
"""
    finish(start(program=["-c", code], env={"LOCAL_RANK": "1"}), status=0)
    finish(start(program=["-c", code]), status=-signal.SIGTERM)


def test_sigterm_to_every_process_leaves_the_save_to_the_ranks(options, tmp_path):
    run, endless = tmp_path / "run", options | {"epochs": 9999, "save_every": 10**6}
    job = start("train", "ner", *flags(**endless, gpus=2, output=run))
    wait_for((run / "model" / "model.safetensors").exists, job)
    for process in [*psutil.Process(job.pid).children(recursive=True), job]:
        process.terminate()
    assert "Saved after step" in finish(job, status=143)[1]
    assert "death signal" not in (run / "logs" / "torchrun.log").read_text()


def test_a_damaged_best_model_is_refused_and_resume_replaces_it(options, unbroken, tmp_path):
    run = shutil.copytree(unbroken, tmp_path / "run")
    path = run / "model" / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    with pytest.raises(UserError, match="checksum is wrong"):
        zhbert.load(run)
    resumed = zhbert.train(resume=run)
    assert (
        counted(zhbert.load(run, "cpu", "fp32").evaluate(options["data"]))
        == resumed.metrics["test"]
    )
