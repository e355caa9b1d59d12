"""Distilling a run, and predicting on several devices."""

import itertools
import shutil

import psutil
import pytest
from helpers import (
    SAMPLES,
    assert_close_records,
    counted,
    flags,
    ner_records,
    report_listings,
    write_records,
)

import zhbert
from zhbert import UserError
from zhbert.cli import main
from zhbert.tasks.trainer.launching.outcomes import RankFailure

EXACT = {"device": "cpu", "precision": "fp32"}


def test_a_student_takes_its_teachers_task_and_data(trained, tmp_path):
    teacher, output = trained["ner"], tmp_path / "run"
    command = ["train", "--teacher", teacher, "--layers", 1, "--output", output, "--epochs", 2]
    assert main([*map(str, command), "--device", "cpu"]) == 0
    student = zhbert.load(output, **EXACT)
    assert len(student.model.bert.layers) == 1 and student.task.max_length == 32
    scores = student.evaluate(teacher.path.parent / "data")
    assert scores["f1"] > 0.9 and scores["support"] == teacher.metrics["test"]["support"]


def test_unlabelled_texts_teach_what_the_labelled_ones_lack(trained, tiny, tmp_path):
    teacher = shutil.copytree(trained["ner"], tmp_path / "teacher")
    (texts := tmp_path / "texts.txt").write_text("\n".join(r["text"] for r in ner_records(200, 8)))
    options = EXACT | {"teacher": teacher, "model": tiny, "max_steps": 150, "lr": 3e-3}
    options["train"] = write_records(tmp_path / "one.jsonl", ner_records(1))
    options["dev"] = trained["ner"].path.parent / "data" / "dev.jsonl"
    alone = zhbert.train(output=tmp_path / "alone", **options)
    taught = zhbert.train(output=tmp_path / "taught", unlabelled=texts, **options)
    assert taught.metrics["dev"]["f1"] > 0.9 > 0.7 > alone.metrics["dev"]["f1"]

    (taught.path / "metrics.json").unlink()
    assert zhbert.train(resume=taught).metrics == taught.metrics
    (taught.path / "metrics.json").unlink()
    shutil.copy(alone.path / "model" / "model.safetensors", teacher / "model")
    with pytest.raises(UserError, match="not the teacher"):
        zhbert.train(resume=taught)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("classify", {}, "is a ner run"),
        ("ner", {"head": "crf"}, "its teacher's head"),
        ("ner", {"layers": 3}, "the model has 2"),
    ],
)
def test_a_student_that_cannot_follow_is_refused(trained, tmp_path, task, options, message):
    with pytest.raises(UserError, match=message):
        zhbert.train(task, teacher=trained["ner"], output=tmp_path / "run", **options)


def test_two_processes_predict_what_one_does_in_order_and_lazily(trained):
    run, before = trained["ner"], set(psutil.Process().children())
    one, two = zhbert.load(run, **EXACT), zhbert.load(run, gpus=2, **EXACT)
    workers = set(psutil.Process().children()) - before
    texts = [record["text"] for record in ner_records(1500, seed=3)]
    assert len(workers) == 2

    assert next(two.stream(itertools.cycle(texts)))["text"] == texts[0]  # and then abandoned
    assert_close_records(two.predict(texts), one.predict(texts))
    assert counted(two.evaluate(run.path.parent / "data")) == run.metrics["test"]

    next(iter(workers)).kill()
    with pytest.raises(RankFailure, match="process on cpu ended"):
        two.predict(texts)


def test_a_multi_label_students_scores_are_those_of_its_saved_thresholds(tiny, tmp_path):
    options = EXACT | {"max_steps": 2}
    teacher = zhbert.train("classify", head="sigmoid", model=tiny, output=tmp_path / "a", **options)
    (dev := tmp_path / "dev.csv").write_text("text,label\n在沪,口味\n在杭州,\n")
    student = zhbert.train(teacher=teacher, output=tmp_path / "b", **options)
    assert (
        counted(zhbert.load(student, **EXACT).evaluate(SAMPLES / "multi-label"))
        == student.metrics["test"]
    )
    few = zhbert.train(teacher=teacher, train=dev, dev=dev, output=tmp_path / "c", **options)
    assert counted(zhbert.load(few, **EXACT).evaluate(dev)) == few.metrics["dev"]
    assert len(report_listings(few.path / "report.html")[0]["rows"]) == 2


def test_unfinished_predictions_are_kept_under_another_name(trained, tmp_path, capsys):
    (texts := tmp_path / "in.jsonl").write_text('{"text": "在沪"}\n' * 2050 + "{broken")
    assert main(["predict", str(trained["ner"]), *flags(input=texts, output=tmp_path / "out")]) == 2
    (kept,) = tmp_path.glob("out*")
    assert kept.suffix == ".partial" and str(kept) in capsys.readouterr().err
    assert len(kept.read_text().splitlines()) == 2048
