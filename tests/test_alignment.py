"""From spans to tokens and windows, and back."""

import json
from itertools import pairwise

import pytest
import torch
from helpers import INPUTS, VOCABULARY, ner_records, write_tokenizer
from hypothesis import given
from hypothesis import strategies as st

import zhbert
from zhbert.data.notes import Notes
from zhbert.data.records import Span, entity, spans_of
from zhbert.data.tokenizer import is_visible
from zhbert.data.windows import cover
from zhbert.tasks.classify import Classify
from zhbert.tasks.ner import Ner
from zhbert.tasks.scoring.metrics import count

AWKWARD = "202405aZＡ \n\t\u200b\u3000\u2028\ufeff\ufffd\ue000\u0301İ😀𠮷“…。[SEP]"
texts = st.text(st.characters(exclude_categories=()) | st.sampled_from(AWKWARD), max_size=70)


@st.composite
def labelled(draw):
    text = draw(texts)
    edges = sorted(draw(st.sets(st.integers(0, len(text)), max_size=10)))
    spans = [
        Span(start, end, draw(st.sampled_from("AB")))
        for start, end in pairwise(edges)
        if is_visible(text[start]) and is_visible(text[end - 1]) and draw(st.booleans())
    ]
    return {"text": text, "entities": [entity(text, span) for span in spans]}


def through_a_perfect_model(task, record, notes):
    (encoded,) = task.encode([record])
    labels = [torch.tensor(example["labels"]) for example in task.examples(encoded, notes)]
    assert all(len(window) <= task.max_length for window in labels)
    outputs = [20 * torch.eye(9)[window.clamp(min=0)] for window in labels]
    return task.decode([encoded], [outputs], None)[0]


@given(labelled(), st.integers(8, 64))
def test_every_span_with_visible_edges_survives(tokenizer, record, max_length):
    notes = Notes()
    predicted = through_a_perfect_model(Ner(tokenizer, ["A", "B"], max_length), record, notes)
    assert all(found.pop("score") > 0.99 for found in predicted["entities"])
    assert predicted == record
    assert not notes.counts


def test_what_tags_cannot_express_is_counted_and_still_scored(tokenizer):
    text, notes, task = "南京东路 林岚", Notes(), Ner(tokenizer, ["A", "B"], 32)
    spans = [Span(0, 2, "A"), Span(0, 4, "B"), Span(4, 7, "A")]
    record = {"text": text, "entities": [entity(text, span) for span in spans]}
    predicted = through_a_perfect_model(task, record, notes)
    assert spans_of(predicted) == [Span(0, 4, "B"), Span(5, 7, "A")]
    assert list(notes.counts.values()) == [1, 1]
    assert task.score(count(task.judge(record, predicted)))["recall"] == pytest.approx(1 / 3)


@given(texts)
def test_word_pieces_point_into_the_untouched_text(tokenizer, text):
    ((ids, starts, ends),) = tokenizer.word_pieces([text])
    assert not {tokenizer.cls, tokenizer.sep} & set(ids)
    assert all(0 <= start < end <= len(text) for start, end in zip(starts, ends, strict=True))
    for number, start, end in zip(ids, starts, ends, strict=True):
        if number != tokenizer.unknown and all(map(is_visible, text[start:end])):
            spelled = "".join(map(tokenizer.fold, text[start:end])).replace("\ufffd", "")
            assert VOCABULARY[number].removeprefix("##") == spelled.replace("\ue000", "")


def test_a_cased_vocabulary_keeps_its_capitals_and_its_pieces(tmp_path):
    words = [f"word{number}" for number in range(200)]
    cased = write_tokenizer(tmp_path, [*VOCABULARY, "A", "Apple", "apple", *words])
    assert cased.fold("Ａ") == cased.fold("A") == "A"
    ((ids, *_),) = Ner(cased, ["A"], 32).tokenize(["Apple apple"])
    assert [cased.pieces.id_to_token(number) for number in ids] == ["Apple", "apple"]


@given(st.text("在在在在。", max_size=300), st.integers(6, 60))
def test_windows_tile_the_text_with_context_on_both_sides(tokenizer, text, size):
    windows = cover(text, tokenizer.characters(text), size)
    assert [t for w in windows for t in range(w.own_start, w.own_end)] == list(range(len(text)))
    assert all(w.start <= w.own_start <= w.own_end <= w.end <= w.start + size for w in windows)
    for left, right in pairwise(windows):
        assert min(left.end - left.own_end, right.own_start - right.start) >= size // 8


def test_windows_prefer_to_end_with_a_sentence(tokenizer):
    text = "今天林岚在杭州。" * 40
    assert {text[w.end - 1] for w in cover(text, tokenizer.characters(text), 62)} == {"。"}


def test_a_model_trained_on_hard_characters_predicts_every_span(base, tmp_path):
    path = INPUTS / "ner" / "hard-characters.jsonl"
    options = base | {"data": None, "max_steps": 120, "eval_every": 120, "lr": 5e-3, "dropout": 0}
    run = zhbert.train("ner", train=path, dev=path, output=tmp_path / "run", **options)
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    predicted = zhbert.load(run).predict([record["text"] for record in records])
    assert list(map(spans_of, predicted)) == list(map(spans_of, records))


def test_a_document_of_many_windows_gives_each_entity_once(trained):
    text, gold = "", []
    for record in ner_records(400, seed=7):
        gold += [Span(s.start + len(text), s.end + len(text), s.label) for s in spans_of(record)]
        text += record["text"]
    found = spans_of(zhbert.load(trained["ner"], device="cpu").predict(text))
    assert all(left.end <= right.start for left, right in pairwise(found))
    assert len(set(found) & set(gold)) > 0.97 * max(len(found), len(gold))


def test_every_window_of_a_long_text_votes_on_its_class(tokenizer):
    task = Classify(tokenizer, ["first", "rest"], 12)
    (encoded,) = task.encode([{"text": "在" * 50}])
    outputs = [torch.tensor([2.0, 0.0])] + [torch.tensor([0.0, 1.0])] * (len(encoded.inputs) - 1)
    assert task.decode([encoded], [outputs], None)[0]["label"] == "rest"


@pytest.mark.parametrize("task", ["ner", "classify"])
def test_a_prediction_does_not_depend_on_its_batch(trained, task):
    model = zhbert.load(trained[task], device="cpu", precision="fp32")
    batch = ["", "沪", " ", "林岚去了南京东路。" * 30, "\ud83d", "周远在NBA"]
    for text, together in zip(batch, model.predict(batch), strict=True):
        alone = model.predict(text)
        pairs = zip(
            alone.get("entities", [alone]), together.get("entities", [together]), strict=True
        )
        assert all(first == pytest.approx(second, abs=1e-5) for first, second in pairs)
        assert alone["text"] == together["text"] == text
