"""Our BERT against transformers', and against itself."""

from dataclasses import asdict, replace

import pytest
import torch
import transformers
from helpers import TINY
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from zhbert.model import Bert, attention_probabilities, watch
from zhbert.model.crf_head import CrfTagger
from zhbert.model.dropout import drop
from zhbert.model.heads import SequenceClassifier, TokenClassifier
from zhbert.model.packing import Packing
from zhbert.model.row_packing import RowPacking
from zhbert.model.span_head import SpanScorer
from zhbert.model.weights import load_weights, stored_names

# Large weights, so that attention is far from uniform and mistakes show.
CONFIG = replace(TINY, initializer_range=0.3)


def batch(lengths=(60, 3, 25, 24, 1)):
    torch.manual_seed(1)
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return {
        "input_ids": torch.randint(5, TINY.vocab_size, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": torch.randint(2, mask.shape) * mask,
    }


def reference(kind, config=CONFIG):
    torch.manual_seed(0)
    theirs = kind(
        transformers.BertConfig(**asdict(config), num_labels=5, attn_implementation="eager")
    )
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += 0.1 * torch.randn_like(parameter)  # Biases and norms start as constants.
    return theirs.eval()


@pytest.mark.parametrize("activation", ["gelu", "gelu_new", "relu"])
def test_states_pooler_and_attention_equal_transformers(tmp_path, activation):
    theirs, inputs = (
        reference(transformers.BertModel, replace(CONFIG, hidden_act=activation)),
        batch(),
    )
    theirs.save_pretrained(tmp_path)
    bert = Bert.from_pretrained(tmp_path, pooler=True)
    ours, expected = bert(**inputs), theirs(**inputs, output_attentions=True)
    real, close = inputs["attention_mask"].bool(), {"atol": 2e-5, "rtol": 0}
    torch.testing.assert_close(
        ours.last_hidden_state[real], expected.last_hidden_state[real], **close
    )
    torch.testing.assert_close(ours.pooler_output, expected.pooler_output, **close)
    assert not ours.last_hidden_state[~real].any()
    torch.testing.assert_close(
        attention_probabilities(bert, **inputs).movedim(3, 1)[real],
        torch.stack(expected.attentions, dim=1).movedim(3, 1)[real],
        **close,
    )


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (TokenClassifier, transformers.BertForTokenClassification),
        (SequenceClassifier, transformers.BertForSequenceClassification),
    ],
)
def test_loss_and_gradients_equal_transformers(head, kind, fused):
    theirs, ours, inputs = reference(kind).double(), head(CONFIG, 5).eval(), batch()
    load_weights(ours, theirs.state_dict(), "transformers")
    for layer in ours.bert.layers:
        layer.attention.fused = fused
    labels = torch.randint(5, inputs["input_ids"].shape).masked_fill(inputs["input_ids"] == 0, -100)
    labels = labels if head is TokenClassifier else labels[:, 0]
    loss = ours(**inputs, labels=labels).sum() / (labels != -100).sum()
    expected = theirs(**inputs, labels=labels).loss
    (loss + expected).backward()

    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)
    gradients = {name: parameter.grad.float() for name, parameter in theirs.named_parameters()}
    for name, parameter in ours.named_parameters():
        wanted = torch.cat([gradients.pop(part) for part in stored_names(name)])
        torch.testing.assert_close(parameter.grad, wanted, atol=5e-5, rtol=1e-4)
    assert not gradients


def test_linear_layers_and_norms_see_only_real_tokens():
    model, inputs, rows = TokenClassifier(CONFIG, 5), batch(), []
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.LayerNorm):
            module.register_forward_pre_hook(lambda _, given: rows.append(given[0].shape[:-1]))
    model(**inputs)
    assert set(rows) == {(int(inputs["attention_mask"].sum()),)}


def test_a_classifier_finishes_only_cls_unless_it_is_watched():
    model, inputs, rows = SequenceClassifier(CONFIG, 5).eval(), batch(), []
    for layer in model.bert.layers:
        layer.feed_forward.register_forward_pre_hook(lambda _, given: rows.append(len(given[0])))
    outputs = model(**inputs)
    with watch(model.bert) as trace:
        torch.testing.assert_close(model(**inputs), outputs, atol=2e-5, rtol=0)
    assert rows == [113, 5, 113, 113]
    whole = model.bert(**inputs).last_hidden_state
    torch.testing.assert_close(trace.layers[-1].hidden, whole, atol=2e-5, rtol=0)


def test_a_classifier_that_pools_its_own_way_gets_every_token_finished():
    class Summing(SequenceClassifier):
        def outputs(self, hidden, packing):
            return packing.unpack(hidden).sum(dim=1)

    model, inputs = Summing(CONFIG, 5).eval(), batch()
    torch.testing.assert_close(model(**inputs), model.bert(**inputs).last_hidden_state.sum(dim=1))


def test_any_mask_works_as_in_transformers(tmp_path):
    theirs, inputs = reference(transformers.BertModel), batch((40, 40, 40))
    theirs.save_pretrained(tmp_path)
    inputs["attention_mask"][0, :30] = inputs["attention_mask"][1, 5:9] = 0
    real = inputs["attention_mask"].bool()
    ours = Bert.from_pretrained(tmp_path)(**inputs).last_hidden_state
    torch.testing.assert_close(ours[real], theirs(**inputs)[0][real], atol=2e-5, rtol=0)


@pytest.mark.parametrize("kind", [Packing, RowPacking])
@given(lengths=st.lists(st.integers(0, 300), min_size=1, max_size=9).filter(any))
def test_packing_is_reversible(kind, lengths):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    padded, packing = torch.rand(*mask.shape, 2) * mask[:, :, None], kind(mask)
    packed = packing.pack(padded)
    assert len(packed) == sum(lengths) or kind is RowPacking
    assert torch.equal(packing.unpack(packed), padded)
    assert torch.equal(packing.from_groups([part for part, _ in packing.to_groups(packed)]), packed)


def test_rows_add_at_most_half_as_much_filler_to_a_full_pass():
    for length in range(1, 513):
        mask = torch.ones(min(200, 4096 // length), length)
        assert len(RowPacking(mask).positions) <= 1.5 * 4096


HEADS = [TokenClassifier, CrfTagger, SpanScorer, SequenceClassifier]


def model_and_labels(head, mask):
    model = head(CONFIG, torch.ones(5, 5, dtype=torch.bool) if head is CrfTagger else 5).eval()
    tags = torch.randint(5, mask.shape).masked_fill(mask == 0, -100)
    spans = torch.tensor([[0, length - 1, 3, -100, -100, -100] for length in mask.sum(dim=1)])
    return model, {SequenceClassifier: tags[:, 0], SpanScorer: spans}.get(head, tags)


@pytest.mark.parametrize("head", HEADS)
def test_the_gpus_packing_changes_nothing(head):
    inputs = batch((60, 3, 25, 64, 1, 64, 50, 9, 64))
    inputs["attention_mask"][3, 60:62] = 0
    model, labels = model_and_labels(head, inputs["attention_mask"])

    def run():
        losses = model(**inputs, labels=labels)
        return losses, model(**inputs), torch.autograd.grad(losses.sum(), list(model.parameters()))

    expected = run()
    model.bert.embeddings.layout = RowPacking
    torch.testing.assert_close(run(), expected, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("parts", [2, 3, 4])
@pytest.mark.parametrize("lengths", [(60, 3, 25, 24, 1, 9, 9), (7, 30), (5,)])
@pytest.mark.parametrize("head", HEADS)
def test_scattering_on_dimension_0_changes_nothing(head, lengths, parts):
    """The size of tensor a (367) must match the size of tensor b (184)."""
    inputs = batch(lengths)
    model, labels = model_and_labels(head, inputs["attention_mask"])

    def run(count):
        chunks = {name: tensor.chunk(count) for name, tensor in inputs.items()}  # as scatter does
        pieces = [dict(zip(chunks, row, strict=True)) for row in zip(*chunks.values(), strict=True)]
        pairs = zip(pieces, labels.chunk(count), strict=True)
        losses = torch.cat([model(**piece, labels=answers) for piece, answers in pairs])
        outputs = torch.cat([model(**piece) for piece in pieces])
        return losses, outputs, torch.autograd.grad(losses.sum(), list(model.parameters()))

    torch.testing.assert_close(run(parts), run(1), atol=2e-4, rtol=1e-4)


def test_sequence_first_input_is_refused_with_the_layout():
    with pytest.raises(ValueError, match=r"\[batch, tokens\]"):
        Bert(TINY)(torch.ones(2, 65, dtype=torch.long))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.99999999])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    values = torch.ones(999, 1001, requires_grad=True)
    dropped = drop(values.T, share).T
    zeros = (dropped == 0).float()
    assert zeros.mean().item() == pytest.approx(share, abs=0.002)
    assert (zeros[1:] * zeros[:-1]).mean().item() == pytest.approx(share**2, abs=0.002)
    assert dropped.max().item() == pytest.approx(min(2**16, 1 / (1 - share)), rel=1e-4)
    assert torch.equal(torch.autograd.grad(dropped.sum(), values)[0], dropped)
