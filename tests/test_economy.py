"""What a run does to need less: frozen layers, and the CPU's memory."""

import os
import platform

import psutil
import pytest
import torch
from helpers import distance

import zhbert
from zhbert.model import Bert
from zhbert.tasks.trainer.allocator import reusing_memory
from zhbert.tasks.trainer.precision import KERNEL_CACHES, autocast

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("count", "frozen"),
    [(0, ()), (1, ("embeddings.", "layers.0.")), (2, ("embeddings.", "layers."))],
)
def test_frozen_layers_alone_stay_as_they_were(base, tiny, tmp_path, count, frozen):
    run = zhbert.train("ner", output=tmp_path / "run", freeze=count, **base | {"max_steps": 3})
    before, after = (Bert.from_pretrained(folder).state_dict() for folder in (tiny, run.path))
    unchanged = [name for name in before if torch.equal(before[name], after[name])]
    assert unchanged == [name for name in before if name.startswith(frozen)]


def test_frozen_layers_on_two_processes_equal_one(base, tmp_path):
    options = base | {"freeze": 1, "dropout": 0, "lr": 5e-3, "epochs": 2}
    alone = zhbert.train("ner", output=tmp_path / "alone", **options)
    assert distance(zhbert.train("ner", output=tmp_path / "two", gpus=2, **options), alone) < 1e-4


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep memory")
def test_freed_memory_is_kept_during_a_run_and_handed_back_after_it():
    def megabytes():
        return psutil.Process().memory_info().rss / 2**20

    with reusing_memory(CPU):
        block = torch.ones(300 * 2**20, dtype=torch.uint8)
        full = megabytes()
        del block
        assert megabytes() > full - 50
    assert megabytes() < full - 250


def test_the_kernel_caches_are_bounded_unless_the_user_has_sized_them(monkeypatch):
    monkeypatch.setattr(os, "environ", {KERNEL_CACHES[0]: "7"})
    autocast(CPU, "bf16")
    assert [os.environ[cache] for cache in KERNEL_CACHES] == ["7", "128"]
