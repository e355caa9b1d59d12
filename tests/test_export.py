"""Exports, loaded as their users would: by transformers, and by ONNX Runtime."""

import json
from contextlib import nullcontext

import pytest
import torch
import transformers
from helpers import assert_close_records, counted, finish, ner_records, start, write_corpus
from hypothesis import given
from hypothesis import strategies as st

import zhbert
from zhbert import UserError
from zhbert.cli import main
from zhbert.data.batching import collate
from zhbert.onnx_model import OnnxModel

AUTO = {
    "ner": transformers.AutoModelForTokenClassification,
    "classify": transformers.AutoModelForSequenceClassification,
}
AWKWARD = "林岚杭州 \t\n\u3000\u200b\ufffd\ue000ＮＢＡNBAé2024２“”—…😀龘[SEP]"


@pytest.fixture(scope="module")
def runs(trained, base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads")
    data = write_corpus(folder / "data", train=200, dev=30, test=30)
    options = base | {"data": data, "epochs": 4, "lr": 3e-3, "max_length": 32}
    heads = ("crf", "span")
    return trained | {h: zhbert.train("ner", head=h, output=folder / h, **options) for h in heads}


@pytest.fixture(scope="module", params=AUTO)
def in_transformers(request, trained, tmp_path_factory):
    run = trained[request.param]
    folder = zhbert.export(run, "hf", tmp_path_factory.mktemp("hf") / "model")
    model, problems = AUTO[request.param].from_pretrained(folder, output_loading_info=True)
    assert not any(problems.values())
    return (
        zhbert.load(run, "cpu", "fp32"),
        transformers.AutoTokenizer.from_pretrained(folder),
        model,
    )


@given(text=st.just(AWKWARD[-25:]) | st.text(AWKWARD, max_size=28) | st.text(max_size=12))
def test_transformers_has_the_same_tokens_and_logits(in_transformers, text):
    ours, tokenizer, model = in_transformers
    (inputs,) = ours.task.encode([{"text": text}])[0].inputs
    theirs = tokenizer(text, return_tensors="pt")
    assert theirs["input_ids"].tolist() == [inputs["input_ids"]]
    expected = ours.model(**collate([inputs], torch.device("cpu")))
    torch.testing.assert_close(model(**theirs).logits, expected, atol=1e-5, rtol=0)


def test_the_pipeline_gives_the_same_answers(in_transformers):
    ours, tokenizer, model = in_transformers
    text = "去了ＮＢＡ和欧阳明月，沪。"
    if ours.task.name == "classify":
        (found,) = transformers.pipeline("text-classification", model, tokenizer=tokenizer)(text)
        assert found["label"] == ours.predict(text)["label"] == "人"
        return
    tagger = transformers.pipeline("ner", model, tokenizer=tokenizer, aggregation_strategy="simple")
    found = [(e["start"], e["end"], e["entity_group"], e["word"]) for e in tagger(text)]
    assert found == [(2, 5, "ORG", "nba"), (6, 10, "PER", "欧阳明月"), (11, 12, "LOC", "沪")]


def test_what_transformers_lacks_is_said_or_refused(runs, tmp_path, capsys):
    model = AUTO["ner"].from_pretrained(zhbert.export(runs["crf"], "hf", tmp_path / "crf"))
    assert "without the transitions" in capsys.readouterr().err
    assert torch.equal(
        model.classifier.weight, zhbert.load(runs["crf"], "cpu").model.classifier.weight
    )
    with pytest.raises(UserError, match="span head"):
        zhbert.export(runs["span"], "hf", tmp_path / "span")
    assert [path.name for path in tmp_path.iterdir()] == ["crf"]


@pytest.mark.parametrize("name", ["crf", "span", "classify"])
def test_onnx_predicts_what_the_run_does(runs, tmp_path, name):
    texts = [record["text"] for record in ner_records(9, seed=5)]
    texts += ["", "沪", "".join(texts)]
    exported = zhbert.load(zhbert.export(runs[name], "onnx", tmp_path / "onnx"))
    expected = zhbert.load(runs[name], "cpu", "fp32").predict(texts)
    assert_close_records(exported.predict(texts), expected)
    assert not exported.task.describe().get("overlaps")
    assert expected[-1].get("entities", True)


def test_int8_from_the_command_line(trained, tmp_path, capsys, monkeypatch):
    run, folder = trained["ner"], tmp_path / "int8"
    command = ["export", str(run), "--to", "onnx", "--int8", "--output", str(folder)]
    assert main(command) == 0 and "Checked against torch" in capsys.readouterr().err
    assert b"MatMulInteger" in (folder / "model.onnx").read_bytes()
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    (home := tmp_path / "home").mkdir()
    arguments = ["evaluate", folder, "--data", run.path.parent / "data", "--json"]
    out, _ = finish(start(*arguments, env={"HOME": str(home), "XDG_CACHE_HOME": str(home)}))
    assert counted(json.loads(out)) == run.metrics["test"]
    assert not list(home.rglob("*onnxruntime*"))  # where its telemetry keeps a device id

    assert main(command) == 2 and "never overwritten" in capsys.readouterr().err
    with pytest.raises(UserError, match="an export already"):
        zhbert.export(folder, "hf", tmp_path / "again")
    (folder / "model.onnx").write_bytes(b"cut off")
    with pytest.raises(UserError, match="damaged"):
        zhbert.load(folder)


def test_an_export_that_differs_from_torch_is_not_kept(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("zhbert.model.packing.NoPacking.pack", lambda _, x: x.flip(1).flatten(0, 1))
    with pytest.raises(UserError, match="off torch's"):
        zhbert.export(trained["ner"], "onnx", tmp_path / "onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("longest_spoiled", "is_kept"), [(3, True), (32, False)])
def test_int8_is_judged_by_all_texts_and_not_by_one_character(
    trained, tmp_path, monkeypatch, longest_spoiled, is_kept
):
    forward = OnnxModel.forward

    def spoiled(self, input_ids, **others):
        is_spoiled = rounded and input_ids.shape[1] <= longest_spoiled
        return forward(self, input_ids, **others) * (1.5 if is_spoiled else 1)

    monkeypatch.setattr("zhbert.exporting.to_onnx._quantise", (rounded := []).append)
    monkeypatch.setattr(OnnxModel, "forward", spoiled)
    with nullcontext() if is_kept else pytest.raises(UserError, match="without --int8"):
        zhbert.export(trained["ner"], "onnx", tmp_path / "onnx", int8=True)
    assert (tmp_path / "onnx").exists() == is_kept
