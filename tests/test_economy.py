"""What a run does to need less: frozen layers, rounded weights, and the CPU's memory."""

import os
import platform
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import torch
from helpers import TINY, distance, ner_records, write_corpus, write_model

import zhbert
from zhbert.configs.by_size import quickened
from zhbert.configs.resolve import read_recipe
from zhbert.configs.settings import Settings
from zhbert.model import Bert
from zhbert.tasks.preparing.prepare import prepare
from zhbert.tasks.registry import TASKS
from zhbert.tasks.trainer.allocator import reusing_memory
from zhbert.tasks.trainer.inference import Inference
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


def test_weights_rounded_once_predict_what_autocast_would(trained):
    texts = [record["text"] for record in ner_records(20, seed=7)]
    rounded, plain = (zhbert.load(trained["ner"], "cpu", kind) for kind in ("bf16", "fp32"))
    assert rounded.model.bert.layers[0].attention.output.weight.dtype == torch.bfloat16
    inputs = [item.inputs[0] for item in plain.task.encode([{"text": text} for text in texts])]
    ours, expected = (
        Inference(plain.task, predictor.model, CPU, "bf16", 4096).forward(inputs)
        for predictor in (rounded, plain)
    )
    torch.testing.assert_close(ours, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("count", "epochs"), [(999, None), (1000, 2), (2699, 2), (2700, 1), (5000, 1), (5001, None)]
)
def test_the_quick_recipe_follows_the_corpus_size(count, epochs):
    quick = Settings(epochs=epochs, freeze=6, lr=2e-4) if epochs else Settings()
    assert quickened(Settings(), count, count, 12) == quick
    assert quickened(Settings(), count, count, 24) == Settings()
    assert quickened(Settings(), 60, count, 12) == Settings()  # a few long documents
    assert quickened(Settings(), count, 9000, 12) == Settings()


@pytest.mark.parametrize(
    "own",
    [{"freeze": 0}, {"lr": 1e-4}, {"epochs": 1}, {"max_steps": 9}, {"teacher": "run"}]
    + [read_recipe(name, "ner", TASKS) for name in ("best", "classic")],
)
def test_a_recipe_of_ones_own_is_not_quickened(own):
    assert quickened(Settings(**own), 2000, 2000, 12) == Settings(**own)


@pytest.mark.parametrize(
    ("task", "on_cards", "expected"),
    [("ner", False, (2, 6, 2e-4)), ("ner", True, (3, 0, 1e-4)), ("classify", False, (3, 0, 1e-4))],
    ids=str,
)
def test_only_ner_on_a_cpu_is_quickened_and_says_so(tmp_path, task, on_cards, expected):
    model = write_model(tmp_path / "model", replace(TINY, num_hidden_layers=12))
    data = write_corpus(tmp_path / "data", task, train=2000)
    job = prepare(task, Settings(model=str(model), data=str(data)), print, on_cards=on_cards)
    settings = job.settings
    assert any("quick recipe" in note for note in job.notes) == bool(settings.freeze)
    assert (settings.epochs, settings.freeze, settings.lr) == expected
    assert quickened(settings, 2000, 2000, 12) == settings  # as on --resume


def test_predicting_does_not_import_torchs_compiler(trained):
    script = "import sys, zhbert; zhbert.load(sys.argv[1], 'cpu').predict('林岚'); "
    command = [sys.executable, "-c", script + "print(*sys.modules)", os.fspath(trained["ner"])]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "torch" in modules and not modules & {"sympy", "torch._dynamo"}
