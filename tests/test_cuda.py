"""On real cards. These need no network, pretrained weights, `datasets` or `pydantic`."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from helpers import RECORDS, TINY, WITHOUT_EFFECT, distance

import zhbert
from zhbert.configs.settings import Settings
from zhbert.data.notes import Notes
from zhbert.data.records import labels_of
from zhbert.model import Bert
from zhbert.report import report_run
from zhbert.tasks.registry import task_named
from zhbert.tasks.trainer.fit import fit
from zhbert.tasks.trainer.job import Job
from zhbert.tasks.trainer.launching.devices import choose_devices
from zhbert.tasks.trainer.launching.launch import launch
from zhbert.tasks.trainer.launching.probe import survey
from zhbert.tasks.trainer.replay import Replayer

TASKS = [("ner", "softmax"), ("ner", "crf"), ("ner", "span"), ("classify", "softmax")]


@pytest.fixture
def train(tiny, tokenizer, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(
        "zhbert.predictor.validate", lambda group, values: group(**values | {"gpus": "all"})
    )

    def run(name, head="softmax", dropout=0, **options):
        make = RECORDS["multi-label" if head == "sigmoid" else name]
        records, output = make(201), tmp_path_factory.mktemp("run")
        labels = sorted({label for record in records for label in labels_of(record)})
        task = task_named(name, head)(tokenizer, labels, 64, head)
        encoded = task.encode(records)
        examples = [e | {"place": ":1"} for item in encoded for e in task.examples(item, Notes())]
        usual = {
            "model": str(tiny),
            "output": str(output),
            "batch_size": 8,
            "lr": 3e-3,
            "gpus": "1",
        }
        settings = Settings(**usual | options)
        config = replace(TINY, hidden_dropout_prob=dropout, attention_probs_dropout_prob=dropout)
        dev = [record | {"place": ":1"} for record in make(30, seed=1)]
        data = {"train": {"path": "memory"}}
        job = Job(task, settings, config, examples, dev, None, data, partial(report_run, records))
        return launch(partial(fit, job), choose_devices(settings), settings)

    return run


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("task", "head"), TASKS)
def test_training_in_the_hardwares_own_precision_learns(train, task, head, device):
    run = train(task, head, 0.1, device=device, epochs=8)
    assert run.metrics["dev"][task_named(task).main_metric] > 0.9
    on_cpu, there = (
        zhbert.load(run, where).predict("今天林岚在杭州。") for where in ("cpu", device)
    )
    assert labels_of(on_cpu) == labels_of(there) == (["PER", "LOC"] if task == "ner" else ["人"])


@pytest.mark.cuda
def test_every_card_passes_its_trial():
    assert [card.failure for card in survey().cards] == [None] * torch.cuda.device_count()


@pytest.mark.cuda
def test_hidden_states_equal_the_cpus(tiny):
    bert, ids = Bert.from_pretrained(tiny), torch.randint(5, TINY.vocab_size, (4, 61))
    mask = torch.arange(61) < torch.tensor([[61], [3], [30], [29]])
    expected = bert(ids, mask).last_hidden_state
    found = bert.cuda()(ids.cuda(), mask.cuda()).last_hidden_state.cpu()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.cuda
def test_replays_of_mixed_shapes_add_up_the_same_gradients(tiny):
    plain, replayed = (Bert.from_pretrained(tiny).cuda() for _ in range(2))
    for bert in (plain, replayed):
        bert.layers[0].training = True  # Replay, but leave the dropout off.
    replayed.layers.forward = replayer = Replayer(replayed.layers)
    for rows in (2, 30, 9, 30, 2):
        ids = torch.randint(5, TINY.vocab_size, (rows, 60), device="cuda")
        weights = torch.randn(rows, 60, TINY.hidden_size, device="cuda")
        for bert in (plain, replayed):
            (bert(ids).last_hidden_state * weights).sum().backward()
    assert len(replayer.recordings) == 3
    gradients = ([p.grad for p in bert.parameters()] for bert in (plain, replayed))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.cuda
def test_replayed_dropout_follows_the_seed_alone(tiny):
    bert = Bert.from_pretrained(tiny).cuda().train()
    bert.layers.forward, bert.embeddings.dropout.p = Replayer(bert.layers), 0

    def states(seed):
        torch.manual_seed(seed)
        return bert(torch.full((2, 9), 7, device="cuda")).last_hidden_state

    while_recording, other, again = states(0), states(1), states(0)
    assert torch.equal(while_recording, again) and not torch.equal(other, again)


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "graphs"), [("fp16", "off"), ("fp16", "on"), ("auto", "on")])
def test_half_precision_learns(train, precision, graphs):
    run = train(
        "ner",
        dropout=0.1,
        device="cuda",
        precision=precision,
        cuda_graphs=graphs,
        epochs=8,
    )
    assert run.metrics["dev"]["f1"] > 0.9


@pytest.mark.parametrize(("task", "head"), TASKS)
@pytest.mark.parametrize(
    "hardware",
    [
        pytest.param({"gpus": "1"}, marks=pytest.mark.cuda),
        pytest.param({"gpus": "1", "accumulate": 3}, marks=pytest.mark.cuda),
        pytest.param({"gpus": "1", "cuda_graphs": "off"}, marks=pytest.mark.cuda),
        pytest.param({"gpus": "1", "strategy": "dp"}, marks=pytest.mark.cuda),
        pytest.param({"gpus": "1,"}, marks=pytest.mark.cuda(cards=2)),
        pytest.param({"gpus": "2"}, marks=pytest.mark.cuda(cards=2)),
        pytest.param({"gpus": "1,0", "strategy": "dp"}, marks=pytest.mark.cuda(cards=2)),
    ],
)
def test_cards_give_the_cpus_weights(train, task, head, hardware):
    exact = {"head": head, "precision": "fp32", "epochs": 1}
    on_cards = train(task, device="cuda", **exact, **hardware)
    assert distance(on_cards, train(task, device="cpu", **exact)) < 1e-4


@pytest.mark.parametrize(
    "hardware",
    [
        {"device": "cpu", "accumulate": 3},
        pytest.param({"device": "cuda"}, marks=pytest.mark.cuda),
        pytest.param({"device": "cuda", "gpus": "2"}, marks=pytest.mark.cuda(cards=2)),
        pytest.param(
            {"device": "cuda", "gpus": "2", "strategy": "dp"}, marks=pytest.mark.cuda(cards=2)
        ),
    ],
)
@pytest.mark.parametrize(
    ("task", "options"),
    [
        *((task, {}) for task in ("pair", "qa", "choice", "pretrain")),
        ("classify", {"head": "sigmoid"}),
        ("ner", {"head": "span", "r_drop": 1, "average": 0.5}),
        ("ner", {"freeze": 1}),
    ],
)
def test_so_do_the_other_tasks_and_the_best_recipe(train, task, options, hardware):
    exact = options | {"precision": "fp32", "max_steps": 8}
    there, here = train(task, **exact, **hardware), train(task, device="cpu", **exact)
    assert distance(there, here, WITHOUT_EFFECT) < 1e-4
