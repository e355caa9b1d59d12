"""Choosing cards and explaining their faults, on simulated reports."""

import os
import sys

import pytest
import torch
from helpers import finish, start

import zhbert
from zhbert import UserError
from zhbert.configs.settings import Hardware
from zhbert.tasks.trainer import step
from zhbert.tasks.trainer.launching import distributed, launch, probe
from zhbert.tasks.trainer.launching.devices import choose_devices
from zhbert.tasks.trainer.launching.probe import Card, Machine

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
RTX_4090 = Card("NVIDIA GeForce RTX 4090", (8, 9))
RTX_5090 = Card("NVIDIA GeForce RTX 5090", (12, 0), NO_KERNEL)
V100 = Card("Tesla V100", (7, 0), NO_KERNEL)
NO_CARDS = Machine("2.13.0", "13.0")


def machine(*cards, cuda="13.0", driver="580.65.06", **changes):
    facts = {"installed": list(cards), "cards": list(cards), "architectures": ["sm_75", "sm_86"]}
    return Machine("2.13.0", cuda, driver, **facts | changes)


def choose(report, **hardware):
    return [str(device) for device in choose_devices(Hardware(**hardware), lambda _: report)]


@pytest.mark.parametrize(
    ("gpus", "ids"), [("all", [0, 1, 2]), ("2", [0, 1]), ("0,2", [0, 2]), ("2,", [2]), ("1", [0])]
)
def test_counts_and_ids(gpus, ids):
    """The build lists sm_86 and the cards are sm_89. Their trial passed, and that decides."""
    assert choose(machine(*[RTX_4090] * 3), gpus=gpus) == [f"cuda:{index}" for index in ids]


@pytest.mark.parametrize(
    ("report", "hardware", "phrases"),
    [
        (machine(RTX_4090), {"gpus": "0"}, ["`--gpus 0,`", "`--device cpu`"]),
        (machine(RTX_4090), {"gpus": "0,0"}, ["twice"]),
        (machine(RTX_4090), {"gpus": "two"}, ["a count (4)"]),
        (machine(RTX_4090), {"gpus": "4"}, ["only 1", "with --gpus 1"]),
        (
            machine(RTX_4090, RTX_4090, visible_devices="4,5"),
            {"gpus": "4,5"},
            ["CUDA_VISIBLE_DEVICES=4,5", "with --gpus 2"],
        ),
        (NO_CARDS, {"gpus": "4", "device": "cuda"}, ["No NVIDIA GPU"]),
        (
            machine(RTX_5090, cuda="12.6"),
            {"gpus": "1"},
            ["RTX 5090", "capability 12.0", "sm_75, sm_86", NO_KERNEL, "pip install", "whl/cu132"],
        ),
        (machine(V100), {"device": "cuda"}, ["V100", "capability 7.0", "==2.13.0", "whl/cu126"]),
        (machine(Card("K80", (3, 7), NO_KERNEL)), {"gpus": "1"}, ["K80", "--device cpu"]),
        (machine(RTX_4090, cuda=None, cards=[]), {"gpus": "1"}, ["CPU-only", "whl/cu132"]),
        (
            machine(RTX_4090, driver="535.54.03", cards=[]),
            {"gpus": "1"},
            ["535.54.03) is too old", "whl/cu126"],
        ),
        (machine(RTX_4090, driver="470.1", cards=[]), {"gpus": "1"}, ["driver to 525"]),
        (machine(RTX_4090, cards=[], visible_devices=""), {"gpus": "1"}, ["CUDA_VISIBLE_DEVICES"]),
        (machine(Card("A100", (8, 0), "CUDA out of memory")), {"gpus": "1"}, ["Another job"]),
    ],
)
def test_a_fault_is_explained_with_its_remedy(report, hardware, phrases):
    with pytest.raises(UserError) as error:
        choose(report, **hardware)
    assert [phrase for phrase in phrases if phrase not in str(error.value)] == []


@pytest.mark.parametrize(
    ("report", "hardware", "devices", "warning"),
    [
        (machine(V100, RTX_4090), {}, ["cuda:1"], "V100"),
        (machine(RTX_4090, cuda=None, cards=[]), {}, ["cpu"], "CPU-only"),
        (NO_CARDS, {"gpus": "4"}, ["cpu"] * 4, "same 4-process job on the CPU"),
        (NO_CARDS, {}, ["cpu"], None),
        (machine(RTX_4090), {"device": "cpu"}, ["cpu"], None),
        (machine(V100), {"device": "cpu", "gpus": "2"}, ["cpu"] * 2, None),
    ],
)
def test_a_change_of_plan_is_announced(capsys, report, hardware, devices, warning):
    assert choose(report, **hardware) == devices
    err = capsys.readouterr().err
    assert ("WARNING" in err and warning in err) if warning else not err


def test_cards_are_checked_before_data_is_read():
    with pytest.raises(UserError, match=r"No NVIDIA GPU|job asks for"):
        zhbert.train("ner", train="missing.txt", gpus=64, device="cuda")


def test_the_trial_computes_and_does_not_only_copy(monkeypatch):
    assert probe.trial(torch.device("cpu")) is None

    def no_kernel(_):
        raise RuntimeError(f"{NO_KERNEL}\nFor debugging consider ...")

    monkeypatch.setattr(torch.Tensor, "backward", no_kernel)
    assert probe.trial(torch.device("cpu")) == NO_KERNEL


def test_a_rank_binds_its_card_before_anything_else(monkeypatch):
    calls = []

    def init_process_group(*_, **__):
        raise ConnectionError(calls)

    for name, value in {"RANK": "3", "LOCAL_RANK": "1", "WORLD_SIZE": "4"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: calls.append(device.index))
    monkeypatch.setattr(torch.distributed, "init_process_group", init_process_group)
    with pytest.raises(ConnectionError, match=r"\[5\]"):
        distributed.join([torch.device("cuda", 2), torch.device("cuda", 5)], 1).__enter__()


@pytest.mark.parametrize("second_works", [True, False])
def test_a_broken_link_is_retried_once_without_peer_to_peer(monkeypatch, capsys, second_works):
    attempts = []

    def torchrun(work, devices, hardware, variables):
        attempts.append(variables)
        if not (variables and second_works):
            raise distributed.LinkFailure("no link")
        return "trained"

    monkeypatch.delenv("NCCL_P2P_DISABLE", raising=False)
    monkeypatch.setattr(launch, "_torchrun", torchrun)
    try:
        outcome = launch.launch(print, [torch.device("cuda", n) for n in (0, 1)], Hardware())
    except distributed.LinkFailure as failure:
        outcome = str(failure)
    assert outcome == ("trained" if second_works else "no link")
    assert attempts == [{}, {"NCCL_P2P_DISABLE": "1"}]
    assert "Retrying without peer-to-peer" in capsys.readouterr().err


@pytest.mark.skipif(step._has_cards(), reason="tests/test_cuda.py covers it on real cards")
def test_dp_really_is_data_parallel(base, tmp_path, monkeypatch):
    calls, forward = [], torch.nn.DataParallel.forward
    monkeypatch.setattr(
        torch.nn.DataParallel, "forward", lambda s, **batch: calls.append(1) or forward(s, **batch)
    )
    zhbert.train("ner", output=tmp_path / "run", strategy="dp", gpus=2, max_steps=3, **base)
    assert len(calls) == 3


def test_doctor_checks_the_link_and_tells_no_secrets():
    env = {"HF_TOKEN": "hf_secret", "HF_ENDPOINT": "https://me:secret@127.0.0.1"}
    out, err = finish(start("doctor", "--gpus", 2, "--device", "cpu", env=env))
    assert "ok over 2 processes" in out and torch.__version__ in out
    assert "secret" not in out + err


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU-only torch")
def test_doctor_explains_a_cpu_only_torch_beside_a_card(tmp_path):
    (tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\necho 'NVIDIA GeForce RTX 3090, 550.54.14, 8.6'\necho 'Unable to reach GPU1'"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    out, _ = finish(start("doctor", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}), status=2)
    assert "RTX 3090, compute capability 8.6" in out and "CPU-only" in out and "whl/cu126" in out
    assert sys.executable not in out
