"""What every task promises, shown for those beyond NER and single-label classification."""

import json
import signal
from functools import partial

import numpy as np
import pandas
import pytest
import torch
import transformers
from helpers import (
    RECORDS,
    WITHOUT_EFFECT,
    assert_close_records,
    assert_identical,
    counted,
    distance,
    fit_each,
    flags,
    report_listings,
    write_corpus,
    write_records,
)

import zhbert
from zhbert import UserError
from zhbert.cli import main
from zhbert.configs.resolve import read_recipe, validate
from zhbert.configs.settings import Settings
from zhbert.data.batching import collate
from zhbert.data.notes import Notes
from zhbert.model.masked_lm import vocabulary_logits
from zhbert.model.row_packing import RowPacking
from zhbert.report import report_run
from zhbert.tasks.preparing.prepare import prepare
from zhbert.tasks.registry import TASKS
from zhbert.tasks.trainer.launching.launch import launch
from zhbert.tasks.trainer.launching.signals import Interrupted
from zhbert.tasks.trainer.step import Stepper

CPU = torch.device("cpu")
# The task, its options, its class in transformers, and a score that it must reach.
KINDS = {
    "pair": ("pair", {}, "SequenceClassification", ("accuracy", 0.9)),
    "multi-label": ("classify", {"epochs": 16}, "SequenceClassification", ("f1", 0.9)),
    "qa": ("qa", {}, "QuestionAnswering", ("exact_match", 0.9)),
    "choice": ("choice", {}, "MultipleChoice", ("accuracy", 0.9)),
    "pretrain": ("pretrain", {"next_sentence": "on"}, "PreTraining", ("likelihood", 0.025)),
}


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def run(kind, base, tmp_path_factory):
    folder, (task, own, *_) = tmp_path_factory.mktemp(kind), KINDS[kind]
    data = write_corpus(folder / "data", kind, train=200, dev=40, test=30)
    options = base | {"data": data, "epochs": 6, "lr": 3e-3, "max_length": 40} | own
    return zhbert.train(task, output=folder / "run", **options)


@pytest.fixture(scope="module")
def model(run):
    return zhbert.load(run, "cpu", "fp32")


def examples_of(task, records):
    examples = [x for item in task.encode(records) for x in task.examples(item, Notes())]
    placed = [example | {"place": f":{number}"} for number, example in enumerate(examples)]
    return task.vary(placed, np.random.default_rng(0))


def queries(kind):
    if kind == "pretrain":
        return [{"text": "在[MASK]州。"}, {"text": ""}, {"text": "和林[MASK]。" * 20}]
    records = RECORDS[kind](5, seed=9)
    first = "context" if "context" in records[0] else "text"
    return [*records, *(records[0] | {first: text} for text in ("", records[0][first] * 20))]


def test_it_learns_and_evaluate_repeats_its_scores(kind, run, model):
    metric, least = KINDS[kind][3]
    assert run.metrics["test"][metric] > least
    for split in ("dev", "test"):
        scores = model.evaluate(run.path.parent / "data" / f"{split}.jsonl")
        assert counted(scores) == run.metrics[split]
        assert scores["interval"][0] <= scores[model.task.main_metric] <= scores["interval"][1]
    assert [len(split["rows"]) for split in report_listings(run.path / "report.html")] == [40, 30]


def test_the_report_shows_each_record_in_a_browser(run, visit):
    page = visit(run.path / "report.html")
    page.locator("main:visible [name=kind]").select_option("all")
    assert page.locator("main:visible output").text_content() == "40 of 40"
    assert page.locator("main:visible .place").first.text_content().startswith("dev.jsonl:")


def test_a_data_frame_is_not_read_as_its_column_names(model):
    with pytest.raises(UserError, match="Give a column of the table"):
        model.predict(pandas.DataFrame({"text": ["在杭州"]}))


def test_predictions_on_a_file_read_back_as_records(kind, run, tmp_path, capsys):
    if kind == "pretrain":
        pytest.skip("it predicts tokens, and reads documents")
    data, output = run.path.parent / "data" / "test.jsonl", tmp_path / "out.jsonl"
    assert main(["predict", str(run), *flags(input=data, output=output)]) == 0
    assert main(["evaluate", str(run), "--data", str(output), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores[KINDS[kind][3][0]] == 1 and len(output.read_text().splitlines()) == 30


def test_the_sample_trains_and_the_suggested_command_runs(kind, tiny, tmp_path, capsys):
    task, head = KINDS[kind][0], {"head": "sigmoid"} if kind == "multi-label" else {}
    options = flags(model=tiny, output=tmp_path / "run", max_steps=2, config="best", **head)
    assert main(["train", task, "--device", "cpu", *options]) == 0
    assert "test: " in capsys.readouterr().out
    assert main(["predict", str(tmp_path / "run"), *TASKS[task].example]) == 0
    (found,) = map(json.loads, capsys.readouterr().out.splitlines())
    assert 0 <= found.get("masks", [found])[0]["score"] <= 1


def test_data_check_describes_it(kind, run, tiny, capsys):
    source = [str(run.path.parent / "data"), "--task", KINDS[kind][0], "--model", str(tiny)]
    assert main(["data", "check", *source]) == 0
    assert "records      200," in capsys.readouterr().out


def test_loss_and_logits_equal_transformers(kind, run, model, tmp_path):
    folder = zhbert.export(run, "hf", tmp_path / "hf")
    auto = getattr(transformers, f"AutoModelFor{KINDS[kind][2]}")
    theirs, problems = auto.from_pretrained(folder, output_loading_info=True)
    assert not any(problems.values())
    examples = examples_of(model.task, RECORDS[kind](12, seed=4))
    if kind == "pretrain":
        examples = [example for example in examples if example["swap_weight"]]
    # transformers lets padding into the softmax of these two, so there each row goes alone.
    for rows in [[x] for x in examples] if kind in ("qa", "choice") else [examples]:
        batch = collate(rows, CPU)
        inputs = {name: batch[name] for name in batch if name.endswith(("_ids", "_mask"))}
        labels, terms = {"labels": batch["labels"]}, sum(map(model.task.loss_terms, rows))
        outputs = model.model(**inputs)
        if kind == "qa":
            labels = dict(zip(("start_positions", "end_positions"), batch["labels"].T, strict=True))
        elif kind == "multi-label":
            chosen = (batch["labels"][:, :, None] == torch.arange(3)).any(dim=1)
            labels, terms = {"labels": chosen.float()}, 3 * terms
        elif kind == "pretrain":
            labels["next_sentence_label"] = batch["is_swapped"]
            batch["swap_weight"].fill_(terms / len(rows))
            outputs = vocabulary_logits(outputs, model.model.decoding_weights())
        loss, *logits = theirs(**inputs, **labels).to_tuple()
        expected = torch.stack(logits, dim=-1) if kind == "qa" else logits[0]
        real = inputs["attention_mask"] == 1 if kind == "pretrain" else ...
        torch.testing.assert_close(outputs[real], expected[real], atol=1e-4, rtol=0)
        torch.testing.assert_close(model.model(**batch).sum() / terms, loss, atol=1e-4, rtol=0)


def test_transformers_tokenizer_frames_the_texts_alike(kind, run, model, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        zhbert.export(run, "hf", tmp_path / "hf")
    )
    record = queries(kind)[0]
    texts = [record[name] for name in model.task.reads]
    texts = {"qa": texts[::-1], "choice": [texts[0], "看见 " + texts[-1][0]]}.get(kind, texts)
    ours = model.task.encode([record])[0].inputs[0]
    assert ours == {name: tokenizer(*texts)[name] for name in ours}


def test_onnx_predicts_what_the_run_does(kind, run, model, tmp_path):
    exported = zhbert.load(zhbert.export(run, "onnx", tmp_path / "onnx"))
    found, expected = (one.predict(queries(kind)) for one in (exported, model))
    assert_close_records(found, expected)


@pytest.mark.parametrize("packing", [None, RowPacking])
def test_scattering_on_dimension_0_changes_nothing(kind, model, packing, monkeypatch):
    network = model.model
    batch = collate(examples_of(model.task, RECORDS[kind](7, seed=4)), CPU)

    def run(count):
        parts = zip(*(tensor.chunk(count) for tensor in batch.values()), strict=True)  # as scatter
        losses = torch.cat([network(**dict(zip(batch, part, strict=True))) for part in parts])
        return losses, torch.autograd.grad(losses.sum(), list(network.parameters()))

    whole = run(1)
    monkeypatch.setattr(network.bert.embeddings, "layout", packing)
    torch.testing.assert_close(run(3), whole, atol=2e-4, rtol=1e-4)


def test_a_stopped_run_resumes_to_the_same_bits(kind, base, tmp_path, monkeypatch):
    task, own, *_ = KINDS[kind]
    options = base | own | {"data": write_corpus(tmp_path / "data", kind), "epochs": 2}
    whole, step = zhbert.train(task, output=tmp_path / "whole", **options), Stepper.step

    def stopping(self, number, batch):
        if number == 5:
            signal.raise_signal(signal.SIGTERM)
        return step(self, number, batch)

    monkeypatch.setattr(Stepper, "step", stopping)
    with pytest.raises(Interrupted):
        zhbert.train(task, output=tmp_path / "run", **options)
    assert_identical(zhbert.train(resume=tmp_path / "run"), whole)


def test_three_processes_learn_what_one_does(base, trained, tmp_path):
    """In one launch, as starting the processes takes longer than the work."""
    variants = [(kind, task, own) for kind, (task, own, *_) in KINDS.items()]
    variants.append(("pretrain", "pretrain", {"whole_words": "on"}))
    lesson = {
        "teacher": trained["ner"].path,
        "layers": 1,
        "unlabelled": write_records(tmp_path / "more.jsonl", RECORDS["ner"](5, seed=9)),
    }
    variants.append(("ner", "ner", lesson | {"r_drop": 1, "average": 0.5}))
    runs = {}
    for processes in (1, 3):
        jobs = []
        for number, (kind, task, own) in enumerate(variants):
            data = write_corpus(tmp_path / kind, kind, dev=2)
            options = base | own | {"data": data, "dropout": 0, "epochs": 2, "max_length": 24}
            settings = validate(Settings, options | {"output": tmp_path / f"{processes}-{number}"})
            jobs.append(prepare(task, settings, report_run))
        runs[processes] = launch(partial(fit_each, jobs), [CPU] * processes, settings)
    for one, several in zip(runs[1], runs[3], strict=True):
        assert distance(several, one, WITHOUT_EFFECT) < 1e-4
        assert_close_records(several.metrics, one.metrics)


def test_a_query_of_the_wrong_form_is_refused(kind, model):
    for query in ([5], [{"text": None}], [("a", "b", "c", "d")]):
        with pytest.raises(UserError, match="predict takes"):
            model.predict(query)
    record = queries(kind)[0]
    parts = tuple(record[name] for name in model.task.reads)
    alone = model.predict(parts if len(parts) > 1 else parts[0])
    assert alone == model.predict([{name: record[name] for name in model.task.reads}])[0]


def test_the_short_recipe_sets_each_tasks_steps(kind):
    settings = validate(Settings, read_recipe("short", KINDS[kind][0], TASKS))
    assert settings.max_steps and settings.batch_size
