"""What is particular to pairs, thresholds, question answering and pre-training."""

import json

import numpy as np
import pytest
import torch
import transformers
from helpers import TINY, VOCABULARY, documents, write_corpus, write_tokenizer
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import zhbert
from zhbert import UserError
from zhbert.data.masking import mask, swap_second_texts
from zhbert.data.notes import Notes
from zhbert.data.tokenizer import Tokenizer
from zhbert.model.weights import read_weights
from zhbert.tasks.answers.thresholds import choose_thresholds
from zhbert.tasks.pair import Pair
from zhbert.tasks.pretrain import Pretrain
from zhbert.tasks.qa import Qa
from zhbert.tasks.scoring.qa_metrics import best_match

LETTERS = "abcdefghijklmnopqrstuvwxyz"


@given(st.integers(0, 26), st.integers(0, 26), st.integers(8, 40))
def test_every_token_of_a_pair_is_read(tokenizer, first, second, max_length):
    texts = " ".join(LETTERS[:first]), " ".join(LETTERS[:second])
    (item,) = Pair(tokenizer, [], max_length).encode([{"text": texts[0], "text_pair": texts[1]}])
    assert max(len(x["input_ids"]) for x in item.inputs) <= max_length
    assert len(item.inputs) == 1 or first + second + 3 > max_length
    for segment, tokens in enumerate(tokenizer.word_pieces(texts)):
        seen = {
            number
            for x in item.inputs
            for number, side in zip(x["input_ids"], x["token_type_ids"], strict=True)
            if side == segment
        }
        assert seen - {tokenizer.cls, tokenizer.sep} == set(tokens.ids)


def test_a_common_label_gets_its_own_threshold_and_a_rare_one_the_shared():
    def rows(count, label, score, is_right):
        return [({"labels": [label] * is_right}, {"scores": {label: score}})] * count

    dev = rows(200, "low", 0.32, True) + rows(200, "low", 0.12, False) + rows(3, "rare", 0.9, True)
    dev += rows(50, "high", 0.92, True) + rows(50, "high", 0.72, False)
    thresholds = choose_thresholds(dev, ["high", "low", "rare"], abstains=True)
    assert thresholds == {"high": 0.75, "low": 0.3, "rare": 0.3}
    assert choose_thresholds(dev[:49], ["low"], abstains=True) == {}


@pytest.mark.parametrize(
    ("wanted", "found", "question", "expected"),
    [
        (["《战国无双》"], "战国无双。", "何", (True, 1)),
        (["光荣和ω-force"], "ω-Force", "何", (False, 2 * 1 / (4 + 1))),
        (["甲乙丙丁"], "甲乙和丙丁", "何", (False, 2 * 2 / (4 + 5))),  # the longest run, not all
        (["3,500.5米"], "500.5米", "何", (False, 2 * 1 / (2 + 2))),
        (["1990年", "1990年5月"], "5月", "何", (False, 2 * 2 / (4 + 2))),
        (["the Denver Broncos"], "Denver broncos!", "Who?", (True, 1)),
        (["red and blue"], "blue, a red", "What?", (False, 2 * 2 / (3 + 2))),
        ([], "", "何", (True, 1)),
        ([], "甲", "何", (False, 0)),
        (["甲"], "", "何", (False, 0)),
    ],
)
def test_exact_match_and_f1(wanted, found, question, expected):
    assert best_match(wanted, found, question) == pytest.approx(expected)


@given(st.integers(0, 100), st.integers(1, 3), st.booleans(), st.booleans())
def test_a_model_that_points_at_its_labels_returns_the_answer(
    tokenizer, start, size, has, abstains
):
    context, task = "😀 在杭州。和林岚，" * 12, Qa(tokenizer, [], 24, abstains=abstains)
    text = context[start : start + size].strip() or "在"
    start = context.index(text, start)
    answers = [{"start": start, "end": start + len(text), "text": text}] * has
    (item,) = task.encode([{"context": context, "question": "看见", "answers": answers}])
    logits = [
        20.0 * (torch.arange(30)[:, None] == torch.tensor(example["labels"]))
        for example in task.examples(item, Notes())
    ]
    (found,) = task.decode([item], [logits], {})
    if has or abstains:
        assert found["answers"] == answers and found["score"] > 0.99
    else:
        assert found["answers"] and found["score"] < 0.01


def test_an_answer_that_cannot_be_pointed_at_is_not_taught_as_no_answer(tokenizer):
    task, notes = Qa(tokenizer, [], 24), Notes()
    answers = [{"start": None, "end": None, "text": "沪"}]
    (item,) = task.encode([{"context": "在杭州", "question": "看见", "answers": answers}])
    assert not task.examples(item, notes) and sum(notes.counts.values()) == 1


def pieces(task, records):
    found = enumerate(task.encode(records))
    return task.combine(
        [x | {"place": n} for n, item in found for x in task.examples(item, Notes())]
    )


@given(st.integers(8, 64), st.booleans())
def test_pre_training_sees_each_token_once(tokenizer, max_length, next_sentence):
    records = documents(12)
    examples = pieces(Pretrain(tokenizer, [], max_length, next_sentence=next_sentence), records)
    ids = [n for x in examples for n in x["input_ids"] if n not in (tokenizer.cls, tokenizer.sep)]
    assert (
        ids == tokenizer.word_pieces(["\n".join(s for r in records for s in r["sentences"])])[0].ids
    )
    assert all(len(x["input_ids"]) == len(x["joins"]) <= max_length for x in examples)
    assert next_sentence or max_length < 64 or len(examples) < len(records)


def test_masks_are_fresh_and_in_berts_proportions(tokenizer):
    example = {"input_ids": [tokenizer.cls, *[9] * 20_000, tokenizer.sep], "joins": [0] * 20_002}
    generator = np.random.default_rng(0)
    masked = mask(example, tokenizer, generator)
    ids, hidden = np.array(masked["input_ids"]), np.array(masked["labels"]) == 9
    assert hidden.sum() == 3000 and (ids == example["input_ids"])[~hidden].all()
    shares = [np.mean(ids[hidden] == number) for number in (tokenizer.mask, 9)]
    assert shares == pytest.approx([0.8, 0.1], abs=0.02)
    assert mask(example, tokenizer, generator) != masked


def test_whole_words_are_hidden_together(tokenizer):
    task = Pretrain(tokenizer, [], 64, whole_words=True)
    (example,) = pieces(task, [{"sentences": ["今天在杭州\ud83d"]}])
    generator = np.random.default_rng(0)
    labels = (task.vary([example], generator)[0]["labels"] for _ in range(40))
    assert {tuple(np.flatnonzero(np.array(row) >= 0)) for row in labels} == {(1, 2), (3,), (4, 5)}


def test_a_swapped_text_is_from_another_document(tokenizer):
    task = Pretrain(tokenizer, [], 16, next_sentence=True)
    batch = pieces(
        task, [{"sentences": [f"{c} " * (1 + n % 6)] * 2} for n, c in enumerate(LETTERS)]
    )
    swapped = swap_second_texts(batch, 16, np.random.default_rng(0))
    assert 5 < sum(x["is_swapped"] for x in swapped) < 21
    for x in swapped:
        assert x["is_swapped"] == (x["input_ids"][1] != x["input_ids"][-2])
        assert x["input_ids"].count(tokenizer.sep) == 2 and len(x["input_ids"]) <= 16


def test_adapting_keeps_the_checkpoints_heads_and_serves_other_tasks(base, tmp_path, capsys):
    theirs = transformers.BertForPreTraining(transformers.BertConfig(**vars(TINY)))
    theirs.cls.predictions.bias.data.normal_()
    theirs.save_pretrained(source := tmp_path / "source")
    for name in ("vocab.txt", "tokenizer_config.json"):
        (source / name).write_bytes((base["model"] / name).read_bytes())
    data = write_corpus(tmp_path / "data", "pretrain", dev=20)
    options = base | {"model": source, "data": data, "lr": 1e-4}
    run = zhbert.train("pretrain", output=tmp_path / "run", **options)
    assert "dev before training: loss" in capsys.readouterr().err

    before, after = read_weights(source), load_file(run.path / "model" / "model.safetensors")
    moved = {name: float((after[name] - before[name]).abs().max()) for name in after}
    assert moved["bert.pooler.dense.weight"] == moved["cls.seq_relationship.weight"] == 0
    assert moved["cls.predictions.bias"] > 0 and max(moved.values()) < 0.01
    # [PAD] is never read, so only the tie to the output layer can have taught it.
    name = "bert.embeddings.word_embeddings.weight"
    assert (after[name] - before[name])[0].abs().max() > 1e-5

    ours = zhbert.load(run, "cpu", "fp32").predict("在[MASK]州。")
    fill_mask = transformers.pipeline("fill-mask", zhbert.export(run, "hf", tmp_path / "hf"))
    scores = [guess["score"] for guess in fill_mask("在[MASK]州。")]
    for typed in ("在[mask]州。", "在【MASK】州。", "在［MASK］州。"):
        assert zhbert.load(run, "cpu", "fp32").predict(typed) == ours | {"text": typed}
    assert list(ours["masks"][0]["candidates"].values()) == pytest.approx(scores, abs=1e-5)
    assert ours["filled"] == f"在{ours['masks'][0]['text']}州。"

    tuned = zhbert.train("ner", output=tmp_path / "ner", **base | {"model": run, "lr": 0})
    assert torch.equal(load_file(tuned.path / "model" / "model.safetensors")[name], after[name])


def test_from_scratch_needs_only_sizes_and_a_tokenizer(base, tmp_path):
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 8}
    (config := tmp_path / "small.json").write_text(json.dumps(sizes))
    options = base | {"data": write_corpus(tmp_path / "data", "pretrain"), "scratch": config}
    model = zhbert.load(zhbert.train("pretrain", output=tmp_path / "run", **options), "cpu").model
    assert model.bert.embeddings.word.weight.shape == (TINY.vocab_size, 24)
    config.write_text('{"hidden_size": 25}')
    with pytest.raises(UserError, match="must divide"):
        zhbert.train("pretrain", output=tmp_path / "bad", **options)


@pytest.mark.parametrize(
    ("task", "kind", "options", "message"),
    [
        ("pretrain", "pretrain", {"r_drop": 1}, "neither --r-drop"),
        ("ner", "ner", {"whole_words": "on"}, "no meaning for ner"),
        ("classify", "multi-label", {"head": "softmax"}, "needs --head sigmoid"),
        ("pair", "pair", {"head": "sigmoid"}, "has only softmax"),
    ],
)
def test_an_option_that_does_not_suit_the_task_is_refused(
    base, tmp_path, task, kind, options, message
):
    options = base | options | {"data": write_corpus(tmp_path / "data", kind)}
    with pytest.raises(UserError, match=message):
        zhbert.train(task, output=tmp_path / "run", **options)


def test_a_sigmoid_run_keeps_its_head_and_its_way_to_read_an_empty_cell(tiny, tmp_path):
    (data := tmp_path / "data.csv").write_text("text,label\n在沪,地\n林岚,人\n今天,\n")
    options = {"train": data, "dev": data, "max_steps": 1, "device": "cpu"}
    first = zhbert.train("classify", model=tiny, head="sigmoid", output=tmp_path / "a", **options)
    second = zhbert.train("classify", model=first, output=tmp_path / "b", **options)
    assert zhbert.load(second, "cpu").task.head == "sigmoid"


def test_a_model_without_pre_training_heads_says_so(base, tmp_path, capsys):
    data = write_corpus(tmp_path / "data", "pretrain")
    zhbert.train("pretrain", output=tmp_path / "run", **base | {"data": data})
    assert "has no pre-training head, so it starts from random" in capsys.readouterr().err


def test_only_the_states_at_masks_wait_for_the_end_of_a_document(tokenizer):
    task, batch = Pretrain(tokenizer, [], 16), torch.randn(3, 16, 8)
    ((inputs,),) = [item.inputs for item in task.encode([{"text": "在[MASK]州[MASK]"}])]
    kept = task.keep(inputs, batch[0])
    assert torch.equal(kept, batch[0, [2, 4]]) and kept.untyped_storage().nbytes() == 2 * 8 * 4


def test_an_uncased_english_model_answers_with_the_passages_own_letters(tmp_path):
    write_tokenizer(tmp_path, [*VOCABULARY, "who", "wrote", "zoe", "mull", "##er"])
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    task, context = Qa(Tokenizer.load(tmp_path), [], 32), "It is ZOË Müller's."
    answer = {"start": 6, "end": 16, "text": "ZOË Müller"}
    (item,) = task.encode([{"context": context, "question": "Who wrote", "answers": [answer]}])
    (example,) = task.examples(item, Notes())
    theirs = transformers.BertTokenizer.from_pretrained(tmp_path)("Who wrote", context)
    assert example["input_ids"] == theirs["input_ids"]
    logits = 9 * torch.eye(len(example["input_ids"]))[:, example["labels"]]
    assert task.decode([item], [[logits]], {})[0]["answers"] == [answer]
