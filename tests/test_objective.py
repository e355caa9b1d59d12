"""R-Drop, a teacher's lesson and averaged weights, each against its definition."""

import pytest
import torch
from helpers import TINY, last_state
from safetensors.torch import load_file
from torch.distributions import Bernoulli, Categorical, kl_divergence

import zhbert
from zhbert.model.heads import SequenceClassifier, TokenClassifier
from zhbert.model.span_head import SpanScorer, span_scores
from zhbert.tasks.trainer.objective import Objective

LENGTHS = [30, 4, 9]
MASK = (torch.arange(30) < torch.tensor(LENGTHS)[:, None]).long()
INPUTS = {"input_ids": (5 + torch.arange(90).view(3, 30) % 23) * MASK, "attention_mask": MASK}
LABELS = {
    TokenClassifier: torch.ones_like(MASK).masked_fill(MASK == 0, -100),
    SequenceClassifier: torch.tensor([0, 2, 1]),
    SpanScorer: torch.tensor([[1, 2, 0], [-100] * 3, [3, 3, 2]]),
}


def opinionated(head):
    model = head(TINY, 3)
    torch.nn.init.normal_(model.classifier.weight, std=4 if head is SequenceClassifier else 0.5)
    return model


def divergences(head, outputs, target, temperature=1):
    """Row by row, with torch's own distributions."""

    def opinion(row, length):
        if head is SpanScorer:
            first, last = torch.triu_indices(length, length)
            return Bernoulli(logits=span_scores(row, row)[first, last].double() / temperature)
        return Categorical(logits=(row[:length] if row.ndim > 1 else row).double() / temperature)

    rows = zip(outputs, target, LENGTHS, strict=True)
    return torch.stack([kl_divergence(opinion(t, n), opinion(o, n)).sum() for o, t, n in rows])


@pytest.mark.parametrize("head", LABELS)
def test_r_drop_is_the_mean_loss_plus_the_symmetric_divergence(head):
    model, twice = opinionated(head), {name: x.repeat(2, 1) for name, x in INPUTS.items()}

    def seeded(module, **batch):
        torch.manual_seed(1)
        return module(**batch)

    first, second = seeded(model, **twice).chunk(2)
    losses = seeded(model, **twice, labels=torch.cat([LABELS[head]] * 2)).view(2, 3).mean(dim=0)
    apart = (divergences(head, first, second) + divergences(head, second, first)) / 2
    assert apart.min() > 0.005
    actual = seeded(Objective(model, "fp32", r_drop=3), **INPUTS, labels=LABELS[head])
    torch.testing.assert_close(actual, losses + 3 * apart.float(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("head", LABELS)
def test_an_unlabelled_row_learns_from_the_teacher_alone(head):
    student, teacher = opinionated(head), opinionated(head)
    objective, labelled = Objective(student, "fp32", teacher=teacher), torch.tensor([1, 0, 1])
    assert objective.train().model.training and not teacher.training
    student.eval()
    lesson = 4 * divergences(head, student(**INPUTS), teacher(**INPUTS), temperature=2).float()
    actual = objective(**INPUTS, labels=LABELS[head], labelled=labelled)
    expected = student(**INPUTS, labels=LABELS[head]) * labelled + lesson
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def test_the_kept_model_is_the_mean_of_the_last_steps(base, tmp_path):
    options = base | {"epochs": None, "max_steps": 5, "lr": 0.01, "save_every": 1}
    run = zhbert.train("ner", output=tmp_path / "run", average=0.6, keep_checkpoints=3, **options)
    steps = [load_file(path) for path in (run.path / "checkpoints").iterdir()]
    for name, kept in load_file(run.path / "model" / "model.safetensors").items():
        torch.testing.assert_close(kept, torch.stack([step[name] for step in steps]).mean(dim=0))
    plain = zhbert.train("ner", output=tmp_path / "plain", **options)
    assert torch.equal(last_state(run)["classifier.bias"], last_state(plain)["classifier.bias"])
