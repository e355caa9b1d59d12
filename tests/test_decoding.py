"""Tags, constrained decoding and scores, against enumeration, seqeval and scikit-learn."""

import itertools
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zhbert.data.notes import Notes
from zhbert.data.records import Span, entity
from zhbert.data.tagging import Bioes, TagReader
from zhbert.tasks.answers.tag_decoding import best_spans
from zhbert.tasks.classify import Classify
from zhbert.tasks.ner import Ner
from zhbert.tasks.scoring.metrics import count

SCHEME = Bioes(["A", "B"])
tag_lists = st.lists(st.sampled_from(SCHEME.names), min_size=1, max_size=12)


def legal_paths(length):
    """Legal by another definition than the decoder's: the tags that some spans are written as."""
    paths = map(list, itertools.product(range(len(SCHEME.tags)), repeat=length))
    return [path for path in paths if SCHEME.encode(SCHEME.decode(path), length) == path]


@pytest.mark.parametrize("seed", range(4))
def test_spans_and_their_probabilities_equal_enumeration(seed):
    torch.manual_seed(seed)
    emissions = [2 * torch.randn(length, 9) for length in (4, 1, 0, 3, 2, 4)]
    for scores, found in zip(emissions, best_spans(emissions, SCHEME), strict=True):
        paths = legal_paths(len(scores))
        chances = torch.stack([scores[range(len(p)), p].sum() for p in paths]).softmax(dim=0)
        assert [span for span, _ in found] == SCHEME.decode(paths[chances.argmax()])
        for span, chance in found:
            holds_it = torch.tensor([span in SCHEME.decode(path) for path in paths])
            assert chance == pytest.approx(float(chances[holds_it].sum()), abs=1e-5)


def test_a_long_text_is_never_cut_inside_an_entity():
    spans = [Span(start, start + 7, "AB"[start % 2]) for start in range(0, 7 * 700, 7)]
    emissions = 9.0 * torch.eye(9)[SCHEME.encode(spans, 7 * 700)]
    assert [span for span, _ in best_spans([emissions], SCHEME)[0]] == spans


@given(tag_lists)
def test_illegal_tags_are_repaired_as_conlleval_does(tags):
    labeling = pytest.importorskip("seqeval.metrics.sequence_labeling")
    expected = [Span(start, last + 1, label) for label, start, last in labeling.get_entities(tags)]
    assert TagReader(Notes()).spans(tags) == expected


@given(st.lists(st.tuples(tag_lists, tag_lists), min_size=1, max_size=6))
def test_entity_scores_equal_strict_seqeval(tokenizer, sentences):
    report = pytest.importorskip("seqeval.metrics").classification_report
    task, counts, sides = Ner(tokenizer, ["A", "B"], 32), Counter(), ([], [])
    for pair in [*sentences, (["S-A"], ["S-B"])]:
        records = []
        for side, tags in zip(sides, pair, strict=True):
            spans = TagReader(Notes()).spans(tags)
            side.append([SCHEME.names[number] for number in SCHEME.encode(spans, 12)])
            records.append({"entities": [entity("x" * 12, span) for span in spans]})
        counts += count(task.judge(*records))
    scheme = pytest.importorskip("seqeval.scheme").IOBES
    expected = report(*sides, mode="strict", scheme=scheme, output_dict=True, zero_division=0)
    scores = task.score(counts)
    for name, row in {"micro avg": scores, **scores["per_label"]}.items():
        ours = [row[key] for key in ("precision", "recall", "f1", "support")]
        assert ours == pytest.approx(list(expected[name].values()))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abd")), min_size=1))
def test_class_scores_equal_scikit_learn(tokenizer, pairs):
    sklearn, task = pytest.importorskip("sklearn.metrics"), Classify(tokenizer, list("abd"), 32)
    scores = task.score(count([task.judge({"label": g}, {"label": p})[0] for g, p in pairs]))
    gold, predicted = zip(*pairs, strict=True)
    assert scores["accuracy"] == pytest.approx(sklearn.accuracy_score(gold, predicted))
    assert scores["macro_f1"] == pytest.approx(sklearn.f1_score(gold, predicted, average="macro"))


@pytest.mark.parametrize("label", ["地\u3000名", "Type O", "长" * 300])
def test_any_label_that_can_be_encoded_decodes(label):
    scheme, spans = Bioes([label]), [Span(1, 3, label)]
    assert scheme.decode(scheme.encode(spans, 4)) == spans
