"""Looking inside a model: from Python, and through the page in Chromium."""

import re

import pytest
import torch
import transformers
from helpers import MARKUP, ROOT, TINY, VOCABULARY, write_tokenizer

import zhbert
from zhbert import UserError
from zhbert.cli import main
from zhbert.model import Bert, attention_probabilities, watch
from zhbert.model.attention import attend
from zhbert.model.row_packing import RowPacking
from zhbert.tasks.scoring.calibration import log_odds

MASK = (torch.arange(30) < torch.tensor([30, 4, 9])[:, None]).long()
IDS = (5 + torch.arange(90).view(3, 30) % 23) * MASK
REDUNDANT = "在杭州的南京东路看见欧阳明月。"


@pytest.fixture(scope="module")
def sharp(tmp_path_factory):
    """Large weights, or every head would look everywhere alike."""
    torch.manual_seed(0)
    config = transformers.BertConfig(**vars(TINY) | {"initializer_range": 0.2})
    transformers.BertModel(config).save_pretrained(folder := tmp_path_factory.mktemp("sharp"))
    write_tokenizer(folder)
    return folder


@pytest.mark.parametrize("packing", [None, RowPacking])
def test_what_is_watched_equals_transformers(sharp, packing):
    ours = Bert.from_pretrained(sharp)
    ours.embeddings.layout = packing
    theirs = transformers.BertModel.from_pretrained(sharp, attn_implementation="eager")
    expected = theirs(IDS, MASK, output_attentions=True, output_hidden_states=True)
    with watch(ours) as trace:
        ours(IDS[:1])
        ours(IDS, MASK)
    real, close = MASK == 1, {"atol": 1e-4, "rtol": 0}
    torch.testing.assert_close(trace.embeddings[real], expected.hidden_states[0][real], **close)
    for index, layer in zip(range(2), trace.layers, strict=True):
        before, after = expected.hidden_states[index : index + 2]
        attention = theirs.encoder.layer[index].attention.self
        for found, wanted in [
            (layer.queries.transpose(1, 2).flatten(2), attention.query(before)),
            (layer.keys.transpose(1, 2).flatten(2), attention.key(before)),
            (layer.values.transpose(1, 2).flatten(2), attention.value(before)),
            (layer.probabilities.transpose(1, 2), expected.attentions[index].transpose(1, 2)),
            (layer.hidden, after),
        ]:
            torch.testing.assert_close(found[real], wanted[real], **close)
        mixed = attend(layer.queries, layer.keys, layer.values, real[:, None, None])
        torch.testing.assert_close(layer.scores.softmax(dim=-1) @ layer.values, mixed)


def test_a_head_that_is_off_adds_nothing_and_comes_back(sharp):
    bert, pruned = Bert.from_pretrained(sharp), Bert.from_pretrained(sharp)
    pruned.layers[1].attention.output.weight.data[:, 8:24] = 0
    before = bert(IDS, MASK).last_hidden_state
    with watch(bert, heads_off={1: torch.tensor([1, 2])}):
        without = bert(IDS, MASK).last_hidden_state
    torch.testing.assert_close(without, pruned(IDS, MASK).last_hidden_state)
    assert not torch.allclose(without, before, atol=0.01)
    with pytest.raises(IndexError, match="heads 0 to 3"), watch(bert, heads_off={0: [0], 1: [4]}):
        pass
    with pytest.raises(ValueError, match="not a mask"), watch(bert, heads_off={0: [1, 0, 1, 1]}):
        pass
    assert torch.equal(bert(IDS, MASK).last_hidden_state, before)
    assert not any(part._forward_hooks for part in bert.modules())


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def last_square(page, side):
    read = "(c, n) => [...c.getContext('2d').getImageData(0, 0, n, n).data]"
    pixels = torch.tensor(page.locator("#heads canvas").last.evaluate(read, side))
    return (pixels[3::4].view(side, side) / 255) ** 2


def numbers(page, selector):
    return [
        float(n) for n in re.findall(r"-?\d+\.\d+", page.inner_text(selector).replace("−", "-"))
    ]


def test_a_pairs_tokens_shapes_and_arithmetic_by_keyboard(sharp, tmp_path, visit):
    command = ["inspect", str(sharp), "在Ｎ 龘", "2024年", "--output", str(tmp_path / "page.html")]
    assert main(command) == 0
    page = visit(tmp_path / "page.html")
    page.wait_for_selector("#heads[aria-busy=false]")
    assert texts(page, "#tokens b") == ["[CLS]", "在", "Ｎ", "龘", "[SEP]", "2024", "年", "[SEP]"]
    assert ",".join(texts(page, "#tokens small:last-child")) == ",0:1,1:2,3:4,,0:4,4:5,"
    assert texts(page, "li.folded span") == ["n"] and texts(page, "li.unknown b") == ["龘"]
    assert {"[8, 96]", "[1, 4, 8, 8]", "[8, 64]", "[1, 8, 32]"} < {*texts(page, "#shapes code")}

    bert = Bert.from_pretrained(sharp)
    ids = torch.tensor([[int(n) for n in texts(page, "#tokens span + small")]])
    with torch.no_grad(), watch(bert) as trace:
        bert(ids, token_type_ids=(torch.arange(8) > 4).long()[None])
    for key in ["Tab", "ArrowDown", "ArrowRight", "Tab", "ArrowRight", "Tab", "End", "ArrowLeft"]:
        page.keyboard.press(key)
    assert texts(page, "#chosen") == ["Layer 1, head 1"]
    assert page.inner_text("#pair").endswith("Ｎ takes from 年")
    layer = trace.layers[1]
    product = float(layer.queries[0, 1, 2] @ layer.keys[0, 1, 6])
    assert numbers(page, "#scaled") == pytest.approx(
        [product, float(layer.scores[0, 1, 2, 6])], abs=3e-3
    )
    assert numbers(page, "#share")[-1] == pytest.approx(
        float(layer.probabilities[0, 1, 2, 6]), abs=3e-4
    )

    assert numbers(page, "#softmax .total")[0] == numbers(page, "#share")[1]
    assert texts(page, "li.second b") == ["2024", "年", "[SEP]"]
    for head in (0, 5):  # A chosen pair stays chosen from head to head.
        page.click(f"#heads button >> nth={head}")
        assert page.inner_text("#pointed").startswith("Ｎ → 年")

    page.hover("#queries button >> nth=5")
    shares = (100 * layer.probabilities[0, 1, 5]).tolist()
    assert [0 if n == "<1" else int(n) for n in texts(page, "#keys small")] == pytest.approx(
        shares, abs=0.52
    )
    page.hover("h1")
    assert page.inner_text("#pair").endswith("Ｎ takes from 年")
    torch.testing.assert_close(last_square(page, 8), layer.probabilities[0, 3], atol=0.01, rtol=0)


def test_a_small_square_keeps_the_strongest_of_the_pairs_that_share_a_pixel(sharp, tmp_path, visit):
    page = visit(
        zhbert.inspect(sharp, "在杭州和林岚" * 10 + "[MASK]。", output=tmp_path / "page.html")
    )
    page.wait_for_selector("#heads[aria-busy=false]")
    ids = torch.tensor([[int(n) for n in texts(page, "#tokens span + small")]])
    assert ids[0, -3] == VOCABULARY.index("[MASK]")
    with torch.no_grad():
        probabilities = attention_probabilities(Bert.from_pretrained(sharp), ids)[0, -1]
    strongest = torch.nn.functional.max_pool2d(probabilities, 2)[-1]
    torch.testing.assert_close(last_square(page, 32), strongest, atol=0.01, rtol=0)


def test_tokens_that_say_the_same_are_hidden_together(trained, tmp_path, visit):
    page = visit(zhbert.inspect(trained["classify"], REDUNDANT, output=tmp_path / "page.html"))
    assert "together" in page.inner_text("#drivers p")
    lost = [n for n, fall in enumerate(texts(page, "#drivers .chips small")) if fall == "×"]
    assert lost and set(lost) <= set(range(REDUNDANT.index("欧") - 3, REDUNDANT.index("月") + 4))


def test_markup_stays_text(sharp, tmp_path, visit):
    page = visit(zhbert.inspect(sharp, MARKUP[:62], output=tmp_path / "page.html"))
    assert "".join(texts(page, "#tokens b")[1:-1]) == MARKUP[:62].replace(" ", "")
    assert page.locator("img").count() == 0 and page.title() != "ran"


def test_a_runs_answer_by_layer_and_by_token(trained, tmp_path, visit):
    run, text = trained["classify"], "在杭州和林岚。"
    model = zhbert.load(run, "cpu", "fp32")
    page = visit(zhbert.inspect(run, text, output=tmp_path / "page.html"))
    whole = model.predict(text)
    assert len(readings := texts(page, "#readings td")) == 3
    assert readings[-1].strip() == f"{whole['label']}{whole['score']:.2f}"
    reach = int(re.search(r"the (\d) around|$", page.inner_text("#drivers p"))[1] or 1) // 2
    hidden = model.predict(
        [
            "".join("龘" if abs(at - n) <= reach else c for at, c in enumerate(text))
            for n in range(len(text))
        ]
    )
    for shown, other in zip(texts(page, "#drivers .chips small"), hidden, strict=True):
        fall = pytest.approx(log_odds(whole["score"]) - log_odds(other["score"]), abs=0.051)
        assert float(shown) == fall if other["label"] == whole["label"] else shown == "×"


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("format-2/crf", ["看见欧阳明月。"]),
        ("format-3/best", ["在南京东路。"]),
        ("format-3/pair", ["在沪", "在沪和林岚"]),
        ("format-3/multi-label", ["林岚和杭州"]),
        ("format-3/qa", ["在沪和林岚。", "看见"]),
        ("format-3/choice", ["在沪。", "看见", "杭州", "林岚"]),
        ("format-3/pretrain", ["在[MASK]州。"]),
    ],
)
def test_every_task_can_be_inspected(tmp_path, visit, name, given):
    page = visit(
        zhbert.inspect(ROOT / "tests/saved_runs" / name / "run", *given, output=tmp_path / "p.html")
    )
    assert given[0] in "".join(texts(page, "#tokens li:not(.special) b"))
    assert texts(page, "#readings tr:last-child mark") == texts(page, "#drivers mark") != []


def test_what_inspect_refuses(sharp, trained, tmp_path):
    (taken := tmp_path / "taken.html").touch()
    for model, given, output, message in [
        (sharp, ["在" * 63], "a.html", "at most 64 tokens"),
        (trained["ner"], ["在" * 31], "a.html", "at most 32 tokens"),
        (trained["ner"], ["在", "沪"], "a.html", "reads TEXT"),
        (sharp, [("在", "沪")], "a.html", "argument of its own"),
        (sharp, [" \u200b"], "a.html", "Give a text"),
        (sharp, ["在"], taken, "never overwritten"),
    ]:
        with pytest.raises(UserError, match=message):
            zhbert.inspect(model, *given, output=tmp_path / output)
    assert list(tmp_path.iterdir()) == [taken]


def test_the_output_has_gradients_with_respect_to_what_is_watched(sharp):
    bert = Bert.from_pretrained(sharp)
    with watch(bert) as trace:
        output = bert(IDS[:1]).last_hidden_state[0, 0, 0]
    first, shift = trace.layers[0], bert.embeddings.norm.bias
    *found, expected = torch.autograd.grad(
        output, [trace.embeddings, first.keys, first.hidden, shift]
    )
    torch.testing.assert_close(found[0].sum(dim=(0, 1)), expected)
    assert all(gradient.any() for gradient in found)
