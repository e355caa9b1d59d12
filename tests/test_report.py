"""The HTML report, in Chromium."""

import shutil

import pytest
from helpers import MARKUP, ner_records, report_listings, write_records

import zhbert
from zhbert.cli import main
from zhbert.data.records import Span, entity
from zhbert.report import write_report
from zhbert.report.seen import SeenEntities
from zhbert.tasks.classify import Classify
from zhbert.tasks.ner import Ner


def pair(text, gold, predicted):
    found = [entity(text, Span(*span)) | {"score": score} for *span, score in predicted]
    return {"text": text, "entities": [entity(text, Span(*s)) for s in gold]}, {"entities": found}


def texts(page, selector):
    return page.locator(f"main:visible {selector}").all_text_contents()


@pytest.fixture
def report(tokenizer, tmp_path, visit):
    def open_report(pairs, kind=Ner):
        pairs = [(gold | {"place": f":{i}"}, found) for i, (gold, found) in enumerate(pairs, 1)]
        write_report(tmp_path / "page.html", kind(tokenizer, [], 32), tmp_path, "dev", pairs)
        return visit(tmp_path / "page.html")

    return open_report


def test_errors_are_sorted_counted_ranked_and_filtered(report, tmp_path):
    SeenEntities.among([{"entities": [{"text": "林岚"}]}]).save(tmp_path)
    page = report(
        [
            pair("林岚来了", [(0, 2, "PER")], [(0, 2, "PER", 0.99)]),
            pair("在杭州市", [(1, 4, "LOC")], [(1, 3, "LOC", 0.6)]),
            pair("去了沪", [(2, 3, "LOC")], []),
            pair("周远在", [(0, 2, "PER")], [(0, 2, "LOC", 0.7)]),
            pair("看NBA", [], [(1, 4, "LOC", 0.95)]),
        ]
    )
    assert texts(page, ".tiles b") == ["25.00"] * 3 + ["1"] * 4
    assert texts(page, ".familiarity td:nth-child(4)") == ["100.00", "0.00"]
    assert texts(page, ".familiarity td:nth-child(5)") == ["1", "3"]
    assert texts(page, ".place") == ["dev:5", "dev:4", "dev:2", "dev:3"]
    assert texts(page, ".predicted mark") == ["NBALOC 0.95", "周远LOC 0.70", "杭州LOC 0.60"]
    assert texts(page, ".matrix td[style]") == [*["", "", "1", "1"], *["1", "1", "", ""], "1", ""]

    page.click(".matrix .wrong-type button")
    assert texts(page, ".place") == ["dev:4"]
    page.click(".tiles .missed")
    assert texts(page, ".place") == ["dev:3"]
    page.select_option("[name=kind]", "all")
    page.select_option("[name=gold]", label="PER")
    assert texts(page, ".place") == ["dev:4", "dev:1"]
    page.select_option("[name=gold]", label="any")
    page.fill("[name=search]", "nba")
    assert texts(page, ".place") == ["dev:5"] and texts(page, "output") == ["1 of 5"]


def test_markup_stays_text_and_offsets_count_code_points(report):
    text = f"😀𠮷{MARKUP}林岚\ud83d"
    page = report([pair(text, [(1, 2, MARKUP), (len(text) - 3, len(text) - 1, "PER")], [])])
    assert texts(page, ".gold mark") == [f"𠮷{MARKUP}", "林岚PER"]
    assert texts(page, ".predicted .text")[0].startswith(text[:-1])
    assert MARKUP in texts(page, ".scores th") and MARKUP in texts(page, "option")
    assert page.locator("img").count() == 0 and page.title() != "ran"


def test_nested_and_crossing_entities_are_all_shown(report):
    page = report([pair("南京东路口", [(0, 4, "A"), (0, 2, "B"), (0, 4, "C"), (3, 5, "D")], [])])
    assert texts(page, ".gold .text") == ["南京B东路AC口", "南京东路口D"]
    assert texts(page, ".gold mark") == ["南京B东路AC", "南京B东路A", "南京B", "路口D"]


def test_a_document_is_listed_in_passages_a_page_at_a_time(report):
    gold = [(start, start + 7, "A") for start in range(0, 21_000, 7)]
    page = report([pair("一二三四五六七" * 3000, gold, [])])
    assert len(texts(page, "li")) == 50
    page.click(".more")
    assert texts(page, ".gold mark") == ["一二三四五六七A"] * 3000
    assert page.locator(".more").is_hidden()


def test_classification_has_a_confusion_matrix(report):
    answers = [("好", "好", 0.9), ("好", "差", 0.6), ("好", "差", 0.8), ("差", "差", 0.7)]
    page = report(
        [
            ({"text": f"{MARKUP}{i}", "label": gold}, {"label": predicted, "score": score})
            for i, (gold, predicted, score) in enumerate(answers)
        ],
        Classify,
    )
    assert texts(page, ".matrix td[style]") == ["1", "2", "", "1"]
    assert texts(page, ".text") == [f"{MARKUP}2", f"{MARKUP}1"]
    assert texts(page, "mark") == ["好", "差 0.80", "好", "差 0.60"]


@pytest.mark.parametrize(("task", "metric"), [("ner", "f1"), ("classify", "accuracy")])
def test_every_run_writes_one(trained, visit, task, metric):
    page = visit(trained[task].path / "report.html")
    assert texts(page, "figcaption")[:2] == ["Training loss", f"Dev {metric}"]
    assert len(texts(page, "figure:nth-child(2) circle")) == 8
    assert len(texts(page, ".familiarity")) == (2 if task == "ner" else 0)
    for split, scores in trained[task].metrics.items():
        page.get_by_role("button", name=split, exact=True).click()
        assert f"{100 * scores[metric]:.2f}" in texts(page, ".tiles b")
        assert len(texts(page, ".tiles")) == 1


def test_held_out_texts_point_to_their_lines_in_the_training_file(base, tmp_path):
    records = ner_records(50)
    options = base | {"data": None, "train": write_records(tmp_path / "all.jsonl", records)}
    run = zhbert.train("ner", output=tmp_path / "run", max_steps=1, **options)
    (listing,) = report_listings(run.path / "report.html")
    assert listing["file"] == "all.jsonl" and len(listing["rows"]) == 5
    assert all(records[int(line[1:]) - 1]["text"] == text for line, _, text, _ in listing["rows"])


def test_evaluate_writes_one_and_never_overwrites(trained, tmp_path, capsys):
    data, path = write_records(tmp_path / "a.jsonl", ner_records(7)), tmp_path / "page.html"
    command = ["evaluate", str(trained["ner"]), "--data", str(data), "--report"]
    assert main([*command, str(path)]) == 0
    assert len(report_listings(path)[0]["rows"]) == 7 and "seen in training" in path.read_text()
    for bad, message in ((data, "never overwritten"), (tmp_path / "no" / "x", "not a folder")):
        assert main([*command, str(bad)]) == 2 and message in capsys.readouterr().err

    alone = shutil.copytree(trained["ner"].path / "model", tmp_path / "model")
    zhbert.load(alone).evaluate(data, report=tmp_path / "alone.html")
    assert report_listings(tmp_path / "alone.html") == report_listings(path)
