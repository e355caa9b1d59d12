"""Verdicts, intervals, the CoNLL figure and calibration."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import write_records
from hypothesis import given
from hypothesis import strategies as st

import zhbert
from zhbert.cli import main
from zhbert.data.records import Span, entity
from zhbert.data.tagging import Bioes, longest_first, without_overlaps
from zhbert.tasks.classify import Classify
from zhbert.tasks.ner import Ner
from zhbert.tasks.scoring.calibration import Calibration, reliability
from zhbert.tasks.scoring.conll import Conll
from zhbert.tasks.scoring.evaluation import evaluate
from zhbert.tasks.scoring.verdicts import judge_entities

TEXT = "字" * 30
span_sets = st.sets(
    st.builds(
        lambda start, length, label: Span(start, start + length, label),
        *(st.integers(0, 20), st.integers(1, 5), st.sampled_from(["A", "B"])),
    )
)


def record(spans):
    return {"text": TEXT, "entities": [entity(TEXT, Span(*s)) | {"score": 0.9} for s in spans]}


def judge(gold, predicted):
    return judge_entities(record(gold)["entities"], record(predicted)["entities"])


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ([(2, 6, "A")], ["right"]),
        ([(2, 6, "B")], ["wrong type"]),
        ([(5, 9, "A")], ["wrong boundary"]),
        ([(6, 9, "A")], ["missed", "spurious"]),
        ([(3, 6, "B")], ["missed", "spurious"]),
        ([(2, 4, "A"), (4, 6, "A")], ["wrong boundary", "spurious"]),
        ([(1, 6, "A"), (2, 6, "A")], ["right", "spurious"]),
        ([], ["missed"]),
    ],
)
def test_each_kind_of_error(predicted, kinds):
    assert [verdict.kind for verdict in judge([(2, 6, "A")], predicted)] == kinds


@given(span_sets, span_sets)
def test_each_entity_is_in_one_verdict(gold, predicted):
    verdicts = judge(gold, predicted)
    for side, spans in ((1, gold), (2, predicted)):
        listed = [(e["start"], e["end"], e["label"]) for v in verdicts if (e := v[side])]
        assert sorted(listed) == sorted(spans)
    assert Counter(verdict.kind for verdict in verdicts)["right"] == len(gold & predicted)


def test_the_interval_of_an_accuracy_is_the_binomial_one(tokenizer):
    pairs = [({"label": "a"}, {"label": "ab"[i % 5 == 0], "score": 0.9}) for i in range(400)]
    scores = evaluate(Classify(tokenizer, ["a", "b"], 32), pairs)
    margin = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    assert scores["interval"] == pytest.approx([0.8 - margin, 0.8 + margin], abs=0.006)
    assert scores["calibration"]["error"] == pytest.approx(0.1)
    assert scores == evaluate(Classify(tokenizer, ["a", "b"], 32), pairs[::-1])


def test_entities_that_fail_together_do_not_narrow_the_interval(tokenizer):
    def width(per_record):
        gold = record((i, i + 1, "A") for i in range(per_record))
        pairs = [(gold, gold if i % 4 else record([])) for i in range(100)]
        scores = evaluate(Ner(tokenizer, ["A"], 32), pairs)
        assert scores["per_label"]["A"]["interval"] == scores["interval"]
        return scores["interval"][1] - scores["interval"][0]

    assert width(20) == pytest.approx(width(1)) and width(1) > 0.08


@given(st.lists(st.tuples(span_sets, span_sets), min_size=1, max_size=4))
def test_the_conll_figure_is_seqevals_f1(pairs):
    from seqeval.metrics import f1_score

    scheme, conll = Bioes(["A", "B"]), Conll()
    pairs = [[sorted(spans) for spans in pair] for pair in pairs]
    list(conll.watch([tuple(map(record, pair)) for pair in pairs]))
    tags = [
        [
            [scheme.names[n] for n in scheme.encode(without_overlaps(longest_first(spans)), 30)]
            for spans in side
        ]
        for side in zip(*pairs, strict=True)
    ]
    assert conll.scores()["f1"] == pytest.approx(f1_score(*tags, zero_division=0))


def test_the_conll_figure_takes_the_surer_of_two_predictions_that_overlap():
    conll, predicted = Conll(), record([(0, 2, "A"), (0, 3, "A")])
    predicted["entities"][1]["score"] = 0.51
    list(conll.watch([(record([(0, 2, "A")]), predicted)]))
    assert conll.scores()["f1"] == 1


def overconfident(count, seed):
    generator = np.random.default_rng(seed)
    odds = generator.normal(1, 2, count)
    right = generator.random(count) < 1 / (1 + np.exp(-odds))
    return list(zip(1 / (1 + np.exp(-(2 * odds + 1))), right, strict=True))


def test_calibration_undoes_overconfidence_on_other_answers():
    fitted, others = Calibration.fit(overconfident(5000, 0)), overconfident(5000, 1)
    assert fitted == pytest.approx((0.5, -0.5), abs=0.06)
    answers = [{"score": score} for score, _ in others]
    fitted.correct(answers)
    corrected = [(a["score"], right) for a, (_, right) in zip(answers, others, strict=True)]
    assert reliability(corrected)["error"] < 0.025 < 0.1 < reliability(others)["error"]


@pytest.mark.parametrize("direction", [1, -1])
def test_scores_that_say_nothing_become_the_share_right(direction):
    generator = np.random.default_rng(0)
    answers = [{"score": 1 / (1 + np.exp(-6 - direction * x))} for x in generator.normal(size=300)]
    right = generator.random(300) < 0.6
    Calibration.fit([(a["score"], r) for a, r in zip(answers, right, strict=True)]).correct(answers)
    assert np.mean([answer["score"] for answer in answers]) == pytest.approx(right.mean(), abs=0.01)


def test_a_few_answers_calibrate_nothing():
    assert Calibration.fit([(0.9, False)] * 49) == (1, 0)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1))
def test_calibration_keeps_the_ranking_whatever_dev_shows(outcomes):
    answers = [{"score": score} for score in (0, 0.3, 0.6, 0.99, 1)]
    Calibration.fit(outcomes * 50).correct(answers)
    scores = [answer["score"] for answer in answers]
    assert scores == sorted(scores) and 0 <= scores[0] < scores[-1] <= 1


def test_a_run_predicts_with_its_calibration(trained, tmp_path):
    folder = shutil.copytree(trained["ner"].path / "model", tmp_path / "model")

    def log_odds():
        (found,) = zhbert.load(folder, "cpu", "fp32").predict("看见欧阳明月。")["entities"]
        return np.log(found["score"] / (1 - found["score"]))

    fitted, calibrated = json.loads((folder / "calibration.json").read_text()), log_odds()
    (folder / "calibration.json").unlink()
    assert calibrated == pytest.approx(fitted["slope"] * log_odds() + fitted["shift"], rel=1e-4)
    assert calibrated != log_odds()


def test_evaluate_names_both_figures(trained, capsys):
    run = trained["ner"]
    assert main(["evaluate", str(run), "--data", str(run.path.parent / "data")]) == 0
    out, f1 = capsys.readouterr().out, f"{100 * run.metrics['test']['f1']:.2f}"
    assert f"strict f1 {f1}, 95% bootstrap interval" in out
    assert f"lenient CoNLL f1 (seqeval's default mode) {f1}" in out


def test_a_file_without_entities_is_refused(trained, tmp_path):
    path = write_records(tmp_path / "empty.jsonl", [{"text": "在杭州", "entities": []}])
    with pytest.raises(zhbert.UserError, match="no labelled entity"):
        zhbert.load(trained["ner"]).evaluate(path)
