"""The tokens, shapes, queries and keys of one forward pass, in the form that the page reads."""

import base64
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..data.batching import Example
from ..data.tokenizer import Tokenizer, Tokens
from ..model import Bert, watch


class Token(NamedTuple):
    piece: str  # as the vocabulary has it
    number: int
    source: str = ""  # as the user wrote it; nothing for [CLS] and [SEP]
    offsets: str = ""
    kind: str = "special"
    segment: int = 0


def token_table(
    tokenizer: Tokenizer, inputs: Example, parts: list[tuple[str, Tokens]]
) -> list[Token]:
    """Each task has its own order of texts, so each is looked for by its ids."""
    ids, table, waiting = inputs["input_ids"], list[Token](), list(parts)
    while (at := len(table)) < len(ids):
        fitting = [p for p in waiting if p[1].ids and ids[at : at + len(p[1].ids)] == p[1].ids]
        if not fitting:
            table.append(Token(str(tokenizer.pieces.id_to_token(ids[at])), ids[at]))
            continue
        waiting.remove(part := max(fitting, key=lambda p: len(p[1].ids)))
        for number, start, end in zip(*part[1], strict=True):
            piece, source = str(tokenizer.pieces.id_to_token(number)), part[0][start:end]
            kind = "plain" if piece.removeprefix("##") == source else "folded"
            kind = "unknown" if number == tokenizer.unknown else kind
            table.append(Token(piece, number, source, f"{start}:{end}", kind))
    segments = inputs.get("token_type_ids", [0] * len(ids))
    return [token._replace(segment=segment) for token, segment in zip(table, segments, strict=True)]


def follow(bert: Bert, batch: dict[str, Tensor], outputs: Tensor | None) -> dict[str, object]:
    """`outputs` are those of a run's head, for the same text."""
    shapes: dict[str, torch.Size] = {}

    def note(name: str, module: nn.Module) -> Any:
        return module.register_forward_hook(lambda _, __, out: shapes.update({name: out.shape}))

    with watch(bert) as trace, ExitStack() as hooks:
        for name, module in (*bert.embeddings.named_children(), *bert.layers[0].named_modules()):
            hooks.enter_context(note(name, module))
        last = bert(**batch).last_hidden_state
    first = trace.layers[0]
    steps = [
        ("input_ids", batch["input_ids"].shape, "batch, tokens; the mask and the segments alike"),
        ("embeddings.word", shapes["word"], "a vector for each real token; padding is left out"),
        ("embeddings.norm", shapes["norm"], "plus its position's and its segment's, normalised"),
        ("query_key_value", shapes["attention.query_key_value"], "three projections side by side"),
        ("query, key, value", first.queries.shape, "batch, heads, tokens, size of a head"),
        ("scores, probabilities", first.scores.shape, "each query against each key"),
        ("probabilities @ value", (first.probabilities @ first.values).shape, "each head's mix"),
        ("attention.output", shapes["attention.output"], "the heads, joined and projected"),
        ("attention_norm", shapes["attention_norm"], "added to the input, normalised"),
        ("feed_forward.expand", shapes["feed_forward.expand"], "each token alone, widened"),
        ("feed_forward.contract", shapes["feed_forward.contract"], "activated, narrowed again"),
        ("feed_forward_norm", shapes["feed_forward_norm"], "added, normalised: one layer is done"),
        ("last_hidden_state", last.shape, f"after {len(trace.layers)} such layers"),
    ]
    if outputs is not None:
        steps.append(
            ("outputs", outputs.shape, "the output layer's, from which answers are decoded")
        )
    vectors = [{"q": _packed(one.queries[0]), "k": _packed(one.keys[0])} for one in trace.layers]
    return {
        "steps": [(name, list(shape), meaning) for name, shape, meaning in steps],
        "attention": {
            "heads": first.queries.shape[1],
            "size": first.queries.shape[3],
            "layers": vectors,
        },
    }


def _packed(vectors: Tensor) -> dict[str, object]:
    """As 16-bit multiples of a unit. The page does the attention itself, from these."""
    unit = max(float(vectors.abs().max()), 1e-30) / (2**15 - 1)
    whole = (vectors / unit).round().numpy().astype("<i2")
    return {"unit": unit, "data": base64.b64encode(whole.tobytes()).decode()}
