"""`zhbert inspect`: one text's way through a model, as one offline page."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from ..configs.console import say
from ..configs.errors import UserError
from ..configs.resolve import PathLike
from ..data.batching import Example, collate, length
from ..data.records import texts_of
from ..data.tokenizer import Tokenizer, Tokens, is_visible
from ..model import Bert
from ..model.hub import find_model
from ..onnx_model import GRAPH
from ..opening import CPU
from ..pages import check_new_page, render, title_of, write_new
from ..queries import as_record, from_arguments
from ..tasks.answers.fill_mask import read_masks
from ..tasks.saved import saved_task
from ..tasks.trainer.saving.run_folder import is_trained, read_calibration
from ..tasks.trainer.saving.storage import open_model
from .explainer import Explainer
from .forward_pass import follow, token_table

MOST_TOKENS, MOST_CHARACTERS = 256, 10_000


@torch.no_grad()
def inspect(model: PathLike, *texts: str, output: PathLike) -> Path:
    """`texts` are a text or a pair; for a run, the arguments of `zhbert predict` for one answer."""
    if not all(isinstance(text, str) for text in texts):
        raise UserError(
            "Give each text as an argument of its own: inspect(model, text, other, ...)"
        )
    page = Path(output).expanduser()
    check_new_page(page)
    if not any(map(is_visible, "".join(texts))):
        raise UserError("Give a text to inspect.")
    if sum(map(len, texts)) > MOST_CHARACTERS:
        raise UserError(f"inspect shows at most {MOST_TOKENS} tokens. Give a shorter text.")
    folder = find_model(model if isinstance(model, str) else Path(model))
    if (folder / GRAPH).exists():
        raise UserError(f"{model} is an ONNX export. Inspect the run that it was made from.")
    content = (_of_run if is_trained(folder) else _of_checkpoint)(folder, texts)
    name = title_of(Path(model)) if Path(model).exists() else os.fspath(model)
    write_new(page, render(Path(__file__).with_name("inspection.html"), name=name, **content))
    return page


def _of_checkpoint(folder: Path, texts: Sequence[str]) -> dict[str, object]:
    if len(texts) > 2:
        raise UserError("Give one text, or two for a pair. Quote a text that has spaces.")
    tokenizer, bert = Tokenizer.load(folder), Bert.from_pretrained(folder)
    if len(texts) > bert.config.type_vocab_size:
        raise UserError(f"{folder} has no embedding for a second text.")
    tokenized = [read_masks(text, tokenizer) for text in texts]
    inputs = tokenizer.frame(*(tokens.ids for tokens in tokenized))
    _refuse_long([inputs], 1, bert.config.max_position_embeddings)
    parts = list(zip(texts, tokenized, strict=True))
    return _passage(bert, tokenizer, inputs, parts, None) | {"readings": None}


def _of_run(folder: Path, texts: Sequence[str]) -> dict[str, object]:
    task = saved_task(folder)
    query, *more = from_arguments(task.reads, texts)
    if more:
        raise UserError(
            f"This model reads {' '.join(task.reads).upper()}. Quote a text that has spaces."
        )
    record = as_record(task.reads, 1, query)
    (item,) = task.encode([record])
    _refuse_long(item.inputs, len(item.windows), task.max_length)
    explainer = Explainer(task, open_model(task, folder), read_calibration(folder), item)
    sources = texts_of(record)
    parts = [*zip(sources, task.tokenize(sources), strict=True), (sources[0], item.tokens)]
    inputs = explainer.decisive_input()
    say(f"Reading the text again without each of its {length(inputs)} tokens, to see which matter.")
    return _passage(explainer.model.bert, task.tokenizer, inputs, parts, explainer.outputs) | {
        "readings": explainer.by_layer(),
        "drivers": explainer.drivers(inputs),
    }


def _passage(
    bert: Bert,
    tokenizer: Tokenizer,
    inputs: Example,
    parts: list[tuple[str, Tokens]],
    outputs: Tensor | None,
) -> dict[str, object]:
    return {"tokens": token_table(tokenizer, inputs, parts)} | follow(
        bert, collate([inputs], CPU), outputs
    )


def _refuse_long(inputs: list[Example], windows: int, window_size: int) -> None:
    limit, longest = min(MOST_TOKENS, window_size), max(map(length, inputs))
    if windows > 1 or longest > limit:
        count = "more" if windows > 1 else longest
        raise UserError(
            f"inspect shows at most {limit} tokens of this model; the text has {count}."
        )
