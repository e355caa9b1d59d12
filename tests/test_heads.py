"""The crf and span heads: against sums that are written out in full, and in training."""

import itertools
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, nested_records, write_corpus
from hypothesis import given
from hypothesis import strategies as st

import zhbert
from zhbert.data.notes import Notes
from zhbert.data.records import Span, entity, spans_of
from zhbert.data.splits import Profile
from zhbert.data.tagging import Bioes
from zhbert.model.crf import log_partition, log_partition_by_halving
from zhbert.model.crf_head import CrfTagger
from zhbert.model.span_head import MATCH_SIZE, SpanScorer, rotate, span_scores
from zhbert.tasks.answers.tag_decoding import best_spans, legal_steps
from zhbert.tasks.ner import Ner

SCHEME = Bioes(["A"])
LEGAL = legal_steps(SCHEME)


def scores_of_legal_paths(emissions, step):
    return {
        path: emissions[range(len(path)), path].sum() + step[path[:-1], path[1:]].sum()
        for path in itertools.product(range(5), repeat=len(emissions))
        if all(SCHEME.may_follow(*pair) for pair in itertools.pairwise(path))
    }


@pytest.mark.parametrize("algorithm", [log_partition, log_partition_by_halving])
@pytest.mark.parametrize("lengths", [(5, 1, 0, 3), (1,), (4, 2)])
@pytest.mark.parametrize("spread", [1, 60])
def test_the_partition_and_its_gradients_equal_enumeration(algorithm, lengths, spread):
    torch.manual_seed(0)
    emissions = (spread * torch.randn(len(lengths), max(lengths), 5)).requires_grad_()
    step = torch.randn(5, 5, requires_grad=True)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    found = algorithm(emissions, mask, step.masked_fill(~LEGAL, -torch.inf))
    paths = [scores_of_legal_paths(e[:n], step) for e, n in zip(emissions, lengths, strict=True)]
    expected = torch.stack([torch.stack(list(p.values())).logsumexp(dim=0) for p in paths])
    both = [
        (sums, torch.autograd.grad(sums.sum(), [emissions, step], materialize_grads=True))
        for sums in (found, expected)
    ]
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-5)


def test_both_partitions_agree_on_a_full_window():
    torch.manual_seed(0)
    given = 10 * torch.randn(2, 512, 5), torch.arange(512) < torch.tensor([[512], [300]])
    step = torch.randn(5, 5).masked_fill(~LEGAL, -torch.inf)
    torch.testing.assert_close(
        log_partition_by_halving(*given, step), log_partition(*given, step), rtol=1e-5, atol=0
    )


def test_the_crf_loss_covers_the_owned_stretch_which_may_start_inside_an_entity():
    torch.manual_seed(0)
    model, ids = CrfTagger(TINY, LEGAL).eval(), torch.randint(5, 30, (3, 8))
    torch.nn.init.normal_(model.transitions)
    inside = tuple(SCHEME.names.index(name) for name in ("I-A", "E-A", "O", "B-A"))
    labels = torch.full((3, 8), -100)
    labels[0, 3:7], labels[1, 1] = torch.tensor(inside), 4
    emissions, losses = model(ids, ids > 0), model(ids, ids > 0, labels=labels)
    for row, stretch, gold in ((0, slice(3, 7), inside), (1, slice(1, 2), (4,))):
        paths = scores_of_legal_paths(emissions[row, stretch], model.transitions)
        expected = torch.stack(list(paths.values())).logsumexp(dim=0) - paths[gold]
        assert losses[row].item() == pytest.approx(expected.item(), abs=1e-5)
    assert losses[2] == 0


def test_the_span_loss_is_binary_cross_entropy_over_every_span():
    torch.manual_seed(0)
    model, ids = SpanScorer(TINY, 2).eval(), torch.randint(5, 30, (3, 40))
    torch.nn.init.normal_(model.classifier.weight, std=0.3)
    mask = torch.arange(40) < torch.tensor([[9], [40], [5]])
    gold = [[(1, 4, 0), (1, 4, 1), (2, 2, 1)], [(30, 38, 0)], []]
    labels = torch.tensor([[*sum(row, ()), *[-100] * (9 - 3 * len(row))] for row in gold])
    losses = model(ids, mask, labels=labels)
    for features, real, spans, loss in zip(model(ids, mask), mask, gold, losses, strict=True):
        scores = span_scores(features[real], features[real])
        wanted = torch.zeros_like(scores)
        for span in spans:
            wanted[span] = 1
        each = F.binary_cross_entropy_with_logits(scores, wanted, reduction="none")
        assert loss.item() == pytest.approx(each.sum(dim=2).triu().sum().item(), rel=1e-4)


def test_a_match_depends_on_the_distance_and_not_on_the_place():
    first, last = torch.randn(2, MATCH_SIZE)

    def match(i, j):
        return float(rotate(first, torch.tensor(i)) @ rotate(last, torch.tensor(j)))

    assert match(3, 8) == pytest.approx(match(403, 408), abs=1e-2)
    assert match(3, 8) != pytest.approx(match(3, 9), abs=1e-2)


@given(st.sets(st.tuples(st.integers(0, 140), st.integers(1, 30), st.sampled_from("AB"))))
def test_across_windows_each_span_is_found_once_or_counted_as_too_long(tokenizer, drawn):
    """With a perfect model, whose scores are the training answers."""
    task, notes, text = (
        Ner(tokenizer, ["A", "B"], 40, "span"),
        Notes(),
        "林岚在杭州和周远去了沪。" * 15,
    )
    gold = sorted(Span(start, start + length, label) for start, length, label in drawn)
    (encoded,) = task.encode([{"text": text, "entities": [entity(text, span) for span in gold]}])
    perfect = []
    for example in task.examples(encoded, notes):
        scores = torch.full((40, 40, 2), -9.0)
        for first, last, label in torch.tensor(example["labels"]).view(-1, 3).clamp(min=0):
            scores[first, last, label] = 9
        perfect.append(scores[:, 1 : len(example["input_ids"]) - 1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zhbert.tasks.answers.ner_spans.span_scores", lambda scores, _: scores)
        found = spans_of(task.decode([encoded], [perfect], None)[0])
    assert found == sorted(set(found) & set(gold))
    assert len(gold) - len(found) == sum(notes.counts.values())
    assert {span for span in gold if span.end - span.start <= 8} <= set(found)


@pytest.mark.parametrize(("overlaps", "ends"), [(True, [2, 4]), (False, [2])])
def test_a_flat_corpus_gets_the_surer_of_two_spans(tokenizer, monkeypatch, overlaps, ends):
    task, scores = Ner(tokenizer, ["A"], 40, "span", overlaps), torch.full((6, 4, 1), -9.0)
    scores[1, 1], scores[1, 3] = 3, 2
    monkeypatch.setattr("zhbert.tasks.answers.ner_spans.span_scores", lambda scores, _: scores)
    (found,) = task.decode(task.encode([{"text": "南京东路"}]), [[scores]], None)
    assert spans_of(found) == [Span(0, end, "A") for end in ends]


def test_decoding_with_learned_transitions_equals_enumeration():
    torch.manual_seed(3)
    emissions, learned = torch.randn(5, 5), 2 * torch.randn(5, 5)
    paths = scores_of_legal_paths(emissions, learned)
    whole = [
        path for path in paths if SCHEME.may_follow(0, path[0]) and SCHEME.may_follow(path[-1], 0)
    ]
    chances = torch.stack([paths[path] for path in whole]).softmax(dim=0)
    (found,) = best_spans([emissions], SCHEME, learned)
    assert [span for span, _ in found] == SCHEME.decode(whole[chances.argmax()]) != []
    for span, chance in found:
        holds_it = torch.tensor([span in SCHEME.decode(path) for path in whole])
        assert chance == pytest.approx(float(chances[holds_it].sum()), abs=1e-5)


@pytest.mark.parametrize(("overlapping", "head"), [(0, "softmax"), (10, "softmax"), (11, "span")])
def test_more_than_stray_overlaps_choose_the_span_head(overlapping, head):
    assert Ner.default_head(Profile(Counter(A=1000), overlapping=overlapping)) == head


@pytest.fixture(scope="module")
def nested(base, tmp_path_factory):
    data = write_corpus(tmp_path_factory.mktemp("nested"), "nested", train=200, dev=30, test=30)
    return base | {"data": data, "epochs": 8, "lr": 3e-3, "max_length": 24}


def test_a_nested_corpus_is_learned_by_default_and_found_in_a_long_text(nested, tmp_path):
    run = zhbert.train("ner", output=tmp_path / "run", **nested)
    assert run.metrics["test"]["f1"] > 0.97
    records = nested_records(40, seed=9)
    found = zhbert.load(run).predict("".join(record["text"] for record in records))["entities"]
    expected = Counter((e["text"], e["label"]) for r in records for e in r["entities"])
    right = Counter((e["text"], e["label"]) for e in found) & expected
    assert right.total() > 0.9 * max(len(found), expected.total())
    assert right["南京", "LOC"] and right["星河科技", "ORG"] and right["星河科技", "BRAND"]


def test_a_crf_learns_says_what_it_cannot_express_and_is_scored_on_all(nested, tmp_path, capsys):
    run = zhbert.train("ner", output=tmp_path / "run", head="crf", **nested)
    train, test = (
        [e["text"] for record in nested_records(*split) for e in record["entities"]]
        for split in ((200, 0), (30, 2))
    )
    lost, lost_in_test = (x.count("南京") + x.count("星河科技") // 2 for x in (train, test))
    assert f"only --head span can express: {lost} " in capsys.readouterr().err
    scores = zhbert.load(run).evaluate(nested["data"])
    assert f"{lost_in_test} entities overlap an earlier one" in capsys.readouterr().err
    assert scores["precision"] == 1 == scores["conll"]["f1"]
    assert scores["recall"] == pytest.approx(1 - lost_in_test / len(test))
    assert zhbert.load(run).model.transitions.abs().max() > 0.01

    still = nested | {"model": run, "max_steps": 1, "lr": 0, "head_lr": 0}
    assert zhbert.train("ner", output=tmp_path / "on", **still).metrics == run.metrics
    other = zhbert.train("ner", output=tmp_path / "other", head="span", **still)
    assert other.metrics["test"]["f1"] == 0


def test_classify_has_one_head(base, tmp_path):
    options = base | {"data": write_corpus(tmp_path / "data", "classify")}
    with pytest.raises(zhbert.UserError, match="--head crf: classify has only softmax"):
        zhbert.train("classify", output=tmp_path / "run", head="crf", **options)
