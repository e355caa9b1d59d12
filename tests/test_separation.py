"""No run is scored on texts that it, its teacher or the run that it starts from has learned."""

import shutil

import pytest
from helpers import ROOT, assert_identical, dev_places, ner_records, write_records

import zhbert
from zhbert import UserError

QUICK = {"device": "cpu", "precision": "fp32", "max_steps": 2}
RECORDS = list({record["text"]: record for record in ner_records(130)}.values())[:100]


@pytest.fixture
def train(tiny, tmp_path):
    def run(name, records=RECORDS[:50], task="ner", **options):
        path = write_records(tmp_path / f"{name}.jsonl", records)
        start = {} if "teacher" in options else {"model": tiny}
        return zhbert.train(task, train=path, output=tmp_path / name, **QUICK | start | options)

    return run


@pytest.mark.parametrize("link", ["model", "teacher"])
def test_later_runs_hold_out_what_the_first_did_whatever_their_seed(train, link):
    first = train("first")
    second = train("second", seed=1, **{link: first})
    third = train("third", seed=2, **{link: second.path / "model"})
    assert dev_places(first) == dev_places(second) == dev_places(third)
    assert dev_places(first) != dev_places(train("unrelated", seed=1))


@pytest.mark.parametrize("link", ["model", "teacher"])
def test_a_grown_corpus_gives_a_dev_of_unlearned_texts(train, link):
    first = train("first")
    held = dev_places(train("grown", RECORDS, **{link: first}))
    assert len(held) == 10 and held <= dev_places(first) | {f":{n}" for n in range(51, 101)}


def test_texts_stay_learned_through_a_run_on_others(train, tmp_path, capsys):
    dev = write_records(tmp_path / "dev.jsonl", RECORDS[90:])
    second = train("second", RECORDS[50:90], model=train("first", dev=dev))
    with pytest.raises(UserError, match="Give --dev FILE: an earlier run"):
        train("third", model=second)
    train("fourth", RECORDS[50:90], model=second, dev=tmp_path / "first.jsonl")
    assert "an earlier run trained on, which flatters the score: 50 " in capsys.readouterr().err


def test_pretraining_on_the_same_texts_teaches_no_answers(train):
    adapted = train("adapted", task="pretrain", seed=1)
    assert dev_places(train("after", model=adapted)) == dev_places(train("plain"))


def test_texts_stay_learned_through_another_task(train):
    first = train("first")
    adapted = train("adapted", task="pretrain", model=first)
    assert dev_places(train("after", model=adapted, seed=1)) == dev_places(first)


def test_a_teacher_of_unknown_past_needs_a_dev_file(train, tmp_path, capsys):
    with pytest.raises(UserError, match="Give --dev FILE: the teacher"):
        train("student", teacher=shutil.copytree(train("first").path / "model", tmp_path / "m"))
    train("further", model=tmp_path / "m")
    assert "m may have trained on any of" in capsys.readouterr().err


def test_a_run_resumes_with_its_own_dev_when_its_model_is_gone(train, tmp_path):
    first = train("first")
    whole = train("whole", RECORDS, model=first, seed=1, save_every=1)
    cut = shutil.copytree(whole, tmp_path / "cut")
    shutil.rmtree(first)
    for lost in (cut / "metrics.json", cut / "report.html", max(cut.glob("checkpoints/*"))):
        lost.unlink()
    (cut / "learned-texts.safetensors").rename(tmp_path / "aside")
    with pytest.raises(UserError, match="is missing"):
        zhbert.train(resume=cut)
    (tmp_path / "aside").rename(cut / "learned-texts.safetensors")
    assert dev_places(zhbert.train(resume=cut)) == dev_places(whole)
    assert_identical(whole, cut)


def test_a_run_of_format_3_tells_what_it_held_out(tmp_path):
    saved = ROOT / "tests" / "saved_runs" / "format-3" / "held-out"
    options = QUICK | {"data": saved / "data", "model": saved / "run" / "model", "seed": 1}
    run = zhbert.train("ner", output=tmp_path / "run", **options)
    assert all(f'"{place}"' in (saved / "held-out.json").read_text() for place in dev_places(run))


def test_unlabelled_texts_that_are_scored_are_left_out(train, tmp_path, capsys):
    test = write_records(tmp_path / "test.jsonl", RECORDS[90:])
    (texts := tmp_path / "texts.txt").write_text("\n".join(r["text"] for r in RECORDS))
    teacher = train("teacher")
    student = train("student", teacher=teacher, test=test, unlabelled=texts)
    assert "texts also in dev or test, left out: 15" in capsys.readouterr().err
    (student.path / "metrics.json").unlink()
    zhbert.train(resume=student)
    assert "45 train, 10 test, 85 unlabelled" in capsys.readouterr().err
    with pytest.raises(UserError, match="only texts that are in dev or test"):
        train("other", teacher=teacher, test=test, unlabelled=test)
