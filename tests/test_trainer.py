"""One process: what a run learns, what it writes, and its settings."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
import yaml
from helpers import (
    TINY,
    counted,
    distance,
    last_state,
    metrics,
    ner_records,
    write_corpus,
    write_records,
)
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zhbert
from zhbert import UserError
from zhbert.configs.by_size import sized
from zhbert.configs.resolve import RECIPES, read_recipe, validate
from zhbert.configs.settings import Settings
from zhbert.data.batching import BatchOrder, deal, length, micro_batches
from zhbert.model.heads import TokenClassifier
from zhbert.tasks.ner import Ner
from zhbert.tasks.registry import TASKS
from zhbert.tasks.trainer.inference import Inference
from zhbert.tasks.trainer.objective import Objective
from zhbert.tasks.trainer.optim import Optimiser, schedule
from zhbert.tasks.trainer.precision import choose_precision
from zhbert.tasks.trainer.progress import Progress


@pytest.mark.parametrize(("task", "metric"), [("ner", "f1"), ("classify", "accuracy")])
def test_a_task_learns_and_evaluate_repeats_its_scores(trained, task, metric):
    run = trained[task]
    assert run.metrics == metrics(run)
    assert run.metrics["test"][metric] > 0.9
    model = zhbert.load(run, device="cpu", precision="fp32")
    for split in ("dev", "test"):
        scores = model.evaluate(run.path.parent / "data" / f"{split}.jsonl")
        assert counted(scores) == run.metrics[split]


def test_the_run_folder(trained):
    run = trained["ner"].path
    config = yaml.safe_load((run / "config.yaml").read_text())
    assert (config["format_version"], config["task"], config["settings"]["lr"]) == (4, "ner", 3e-3)
    assert config["versions"]["torch"] == torch.__version__
    assert [len(config["data"][split]["sha256"]) for split in ("train", "dev", "test")] == [64] * 3
    assert "dev after step 200" in (run / "logs" / "rank-0.log").read_text()
    curves = EventAccumulator(str(run / "tensorboard")).Reload()
    losses = [point.value for point in curves.Scalars("train/loss")]
    assert len(losses) == 200 and losses[-1] < losses[0] / 5
    assert len(curves.Scalars("dev/f1")) == 8


def test_the_model_folder_stands_alone(trained, tmp_path):
    moved = shutil.copytree(trained["ner"].path / "model", tmp_path / "m")
    (found,) = zhbert.load(moved).predict("看见欧阳明月。")["entities"]
    assert 0.5 < found.pop("score") <= 1
    assert found == {"start": 2, "end": 6, "label": "PER", "text": "欧阳明月"}


def test_the_best_model_is_kept_and_alone_meets_the_test_split(base, tmp_path, monkeypatch):
    scores, weights_seen, predict = iter([0.2, 0.6, 0.5, 0.4, 0.6, 0.99]), [], Inference.predict

    def spy(self, records):
        weights_seen.append(self.model.classifier.weight.clone())
        return predict(self, records)

    monkeypatch.setattr(Inference, "predict", spy)
    monkeypatch.setattr("zhbert.training.report_run", lambda *_: None)
    monkeypatch.setattr(Ner, "score", lambda *_: {"f1": next(scores)})
    run = zhbert.train("ner", output=tmp_path / "run", patience=2, **base | {"epochs": 9})
    assert run.metrics == {"dev": {"f1": 0.6}, "test": {"f1": 0.99}}
    assert [torch.equal(seen, weights_seen[1]) for seen in weights_seen] == [0, 1, 0, 0, 1]
    assert torch.equal(zhbert.load(run, "cpu").model.classifier.weight, weights_seen[1])


@pytest.mark.parametrize(
    "change",
    [{"accumulate": 3}, {"micro_batch_tokens": 20}, {"accumulate": 50}, {"strategy": "dp"}],
)
def test_splitting_a_batch_does_not_change_the_result(base, tmp_path, change):
    options = base | {"dropout": 0, "epochs": 2, "lr": 1e-3}
    whole = zhbert.train("ner", output=tmp_path / "whole", **options)
    split = zhbert.train("ner", output=tmp_path / "split", **options | change)
    assert distance(whole, split) < 1e-5
    assert whole.metrics == split.metrics


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"dropout": 0},
        {"clip": 1e-7},
        {"warmup": 0.9},
        {"layer_decay": 0.1},
        {"head_lr": 0.1},
        {"weight_decay": 10},
        {"max_length": 8},
    ],
)
def test_each_setting_has_an_effect(base, tmp_path, change):
    options = base | {"max_steps": 4, "lr": 1e-2}
    plain = zhbert.train("ner", output=tmp_path / "plain", **options)
    assert (
        distance(plain, zhbert.train("ner", output=tmp_path / "other", **options | change)) > 1e-3
    )


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_fp32(base, tmp_path, precision):
    options = base | {"dropout": 0, "max_steps": 3, "lr": 1e-2}
    exact = zhbert.train("ner", output=tmp_path / "exact", **options)
    mixed = zhbert.train("ner", output=tmp_path / "mixed", **options | {"precision": precision})
    assert 0 < distance(exact, mixed) < 0.05
    assert {tensor.dtype for tensor in last_state(mixed).values()} == {torch.float32}


def test_precision_follows_the_hardware(monkeypatch):
    for features, expected in (({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16")):
        monkeypatch.setattr(torch.cpu, "get_capabilities", features.copy)
        assert choose_precision("auto", [torch.device("cpu")]) == expected
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: (card.index, 0))
    for cards, expected in (([8, 9], "bf16"), ([8, 7], "fp16"), ([6], "fp32")):
        assert choose_precision("auto", [torch.device("cuda", n) for n in cards]) == expected


def test_rates_fall_with_depth_and_only_matrices_decay():
    model = TokenClassifier(TINY, 3)
    optimiser = Optimiser(model, Settings(lr=1, layer_decay=0.5, head_lr=9), 10, fp16=False)
    groups = {id(p): group for group in optimiser.adamw.param_groups for p in group["params"]}
    rates = {"classifier": 9, "bert.layers.1": 1, "bert.layers.0": 0.5, "bert.embeddings": 0.25}
    for name, parameter in model.named_parameters():
        group = groups[id(parameter)]
        assert [group["peak"]] == [rate for part, rate in rates.items() if name.startswith(part)]
        assert (group["weight_decay"] == 0) == ("bias" in name or "norm" in name)
    assert [schedule(step, 6, 1 / 3) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


@given(st.integers(1, 60), st.integers(1, 20), st.integers(0, 3))
def test_an_epoch_holds_each_example_once(count, batch_size, epoch):
    order = BatchOrder(count, batch_size, seed=0)
    steps = range(epoch * order.steps_per_epoch, (epoch + 1) * order.steps_per_epoch)
    assert sorted(index for step in steps for index in order.at(step)) == list(range(count))


@given(st.lists(st.integers(1, 50), min_size=1), st.integers(1, 5), st.integers(1, 120))
def test_sharing_is_even_within_budget_and_loses_nothing(lengths, hands, budget):
    examples = [{"input_ids": [0] * count} for count in lengths]
    tokens = [sum(map(length, hand)) for hand in deal(examples, hands)]
    assert sum(tokens) == sum(lengths) and max(tokens) - min(tokens) <= max(lengths)
    parts = micro_batches(examples, hands, budget)
    assert sorted(length(example) for part in parts for example in part) == sorted(lengths)
    assert all(len(part) == 1 or sum(map(length, part)) <= budget for part in parts)


def test_without_a_dev_file_a_share_is_held_out(base, tmp_path, capsys):
    path = write_records(tmp_path / "all.jsonl", ner_records(50))
    options = base | {"data": None, "train": path, "max_steps": 1}
    assert list(zhbert.train("ner", output=tmp_path / "run", **options).metrics) == ["dev"]
    assert "No dev file: held out 5 " in capsys.readouterr().err


def test_flags_beat_the_recipe_which_beats_the_defaults(base, tmp_path):
    (tmp_path / "mine.yaml").write_text("lr: 5e-4\nmax-steps: 90\nseed: 3\ntrain: gone.txt\n")
    run = zhbert.train(
        "ner", config=tmp_path / "mine.yaml", output=tmp_path / "r", **base | {"epochs": 1}
    )
    settings = yaml.safe_load((run.path / "config.yaml").read_text())["settings"]
    chosen = [settings[name] for name in ("lr", "seed", "epochs", "max_steps", "clip")]
    assert chosen == [5e-4, 3, 1, None, 1.0]


@pytest.mark.parametrize(("task", "seed"), [("ner", 5), ("classify", 3)])
def test_a_tasks_section_of_a_recipe_is_for_it_alone(tmp_path, task, seed):
    (tmp_path / "mine.yaml").write_text("ner:\n  seed: 5\nseed: 3\n")
    assert read_recipe(tmp_path / "mine.yaml", task, ["ner", "classify"]) == {"seed": seed}


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_each_bundled_recipe_is_valid_and_changes_something(recipe):
    assert {validate(Settings, read_recipe(recipe, task, TASKS)) for task in TASKS} - {Settings()}


@pytest.mark.parametrize(
    ("count", "batch_size", "epochs"),
    [(5, 16, 30), (200, 16, 26), (1350, 16, 4), (3821, 16, 2), (50_000, 32, 2), (200_000, 64, 2)],
)
def test_defaults_follow_the_corpus_size(count, batch_size, epochs):
    chosen, given = sized(Settings(train="f"), count), Settings(train="f", batch_size=3, epochs=7)
    assert (chosen.batch_size, chosen.epochs) == (batch_size, epochs)
    assert sized(given, count) == given


def test_an_earlier_run_is_a_model(base, trained, tmp_path):
    options = base | {"model": trained["ner"], "max_steps": 1, "lr": 0, "head_lr": 0}
    assert zhbert.train("ner", output=tmp_path / "same", **options).metrics["test"]["f1"] > 0.9
    options["data"] = write_corpus(tmp_path / "data", "classify")
    other = zhbert.train("classify", output=tmp_path / "other", **options)
    first, second = (zhbert.load(run).model.bert.layers for run in (trained["ner"], other))
    torch.testing.assert_close(first.state_dict(), second.state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs"),
        ({"batch_size": 0}, "--batch-size 0"),
        ({"lr": "fast"}, "--lr fast"),
        ({"lr": float("nan")}, "--lr nan"),
        ({"max_length": 65}, "64 positions"),
        ({"freeze": 3}, "--freeze 3: the model has 2 layers"),
        ({"model": "./nowhere"}, "no such model folder"),
        ({"config": "nowhere"}, "bundled recipes: best, classic, short"),
        ({"nodes": 2}, "needs --rendezvous"),
        ({"data": None, "dev": __file__}, "--train FILE"),
        ({"train": ""}, "--train"),
    ],
)
def test_a_wrong_setting_is_named_and_leaves_nothing(base, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        zhbert.train("ner", output=tmp_path / "run", **base | change)
    assert not (tmp_path / "run").exists()


def test_a_newer_format_is_refused(trained, tmp_path):
    path = shutil.copytree(trained["ner"].path / "model", tmp_path / "model") / "task.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="format version 99"):
        zhbert.load(path.parent)


def test_precision_reaches_a_replica_in_another_thread():
    model, dtypes = TokenClassifier(TINY, 3), []
    linear = model.bert.layers[0].feed_forward.expand
    linear.register_forward_hook(lambda _, __, output: dtypes.append(output.dtype))
    ids = torch.ones(1, 3, dtype=torch.long)
    with ThreadPoolExecutor() as pool:
        pool.submit(Objective(model, "bf16"), input_ids=ids, attention_mask=ids).result()
    assert dtypes == [torch.bfloat16]


@pytest.mark.parametrize("texts", [{"txt": "林岚"}, [None], b"text"])
def test_predict_takes_only_strings(trained, texts):
    with pytest.raises(UserError, match=r"list of texts|takes strings"):
        zhbert.load(trained["ner"]).predict(texts)


def test_the_score_before_training_is_not_in_the_estimate(tmp_path, monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=iter([0, 100, 102]).__next__, strftime=str)
    monkeypatch.setattr("zhbert.tasks.trainer.progress.time", clock)
    run = SimpleNamespace(logs=tmp_path, writes=False)
    with Progress(run, SimpleNamespace(rank=0, log_to=str)) as progress, progress.bar(0, 31):
        progress.evaluated(0, 0, {"accuracy": 0.5})
        progress.stepped(1, 1.0, tokens=500)
    assert "250 tokens/s  ETA 0:01:00" in capsys.readouterr().err
