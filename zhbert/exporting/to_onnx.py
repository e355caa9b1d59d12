"""A folder that `zhbert.load` runs with ONNX Runtime. It is checked against torch first."""

import copy
import logging
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor, nn

from ..configs.console import say
from ..configs.errors import UserError
from ..configs.settings import Reading
from ..data.batching import collate, within_budget
from ..data.formats import read
from ..data.notes import Notes
from ..data.sources import SAMPLES, find_splits
from ..model.attention import MultiHeadAttention
from ..model.bert import Embeddings
from ..model.heads import Head
from ..model.packing import NoPacking
from ..onnx_model import DECODER_WEIGHTS, GRAPH, INPUTS, OnnxModel, require
from ..tasks.registry import reader_for
from ..tasks.task import Task

Batch = dict[str, Tensor]

# The outputs' distance from torch's, as a share of their size.
MOST_ERROR, MOST_ERROR_INT8 = 1e-3, 0.25


def write_onnx(task: Task, original: Head, source: Path, folder: Path, int8: bool) -> None:
    require("onnx", "onnxscript", "onnxruntime")
    model = copy.deepcopy(original)  # The check is against the model as it was.
    for path in source.glob("*.json"):
        shutil.copyfile(path, folder / path.name)
    (folder / DECODER_WEIGHTS).write_bytes(save(model.decoding_weights()))
    with _quietly():
        _trace(model, task.max_length, folder / GRAPH)
    with torch.no_grad():
        cases = [(batch, original(**batch)) for batch in _sample_batches(task)]
    error = max(_error(*pair) for pair in _outputs(folder, cases))
    _refuse_above(MOST_ERROR, error, "Try other versions of the ONNX packages.")
    if int8:
        with _quietly():
            _quantise(folder / GRAPH)
        # Over all batches together: rounding alone can put a text of one character far off.
        error = _error(*map(torch.cat, zip(*_outputs(folder, cases), strict=True)))
        _refuse_above(MOST_ERROR_INT8, error, "Export it without --int8.")
    say(f"Checked against torch on sample texts: the outputs differ by {error:.2%}.")


def _trace(model: nn.Module, max_length: int, path: Path) -> None:
    for module in model.modules():
        if isinstance(module, Embeddings):
            module.layout = NoPacking
        if isinstance(module, MultiHeadAttention):
            module.fused = False  # The plain formula is fewer ONNX operators than the kernel's.
    shape = {0: torch.export.Dim("batch"), 1: torch.export.Dim("tokens", max=max_length)}
    torch.onnx.export(
        model,
        tuple(torch.ones(3, 5, dtype=torch.long) for _ in INPUTS),
        path,
        input_names=INPUTS,
        output_names=["outputs"],
        dynamic_shapes=[shape] * len(INPUTS),
        external_data=False,
        verbose=False,
    )


def _quantise(path: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(path)
    # The quantiser transposes weights, and trips on their old shapes.
    del graph.graph.value_info[:]
    # Seven bits: with eight, the sums overflow on a CPU without VNNI instructions.
    quantize_dynamic(graph, path, ["MatMul", "Gather"], per_channel=True, reduce_range=True)


def _sample_batches(task: Task) -> Iterator[Batch]:
    """In several shapes, from one token to a full window."""
    sample = find_splits(SAMPLES / task.name, say)["dev"]
    records = list(islice(read(sample, reader_for(task.name), Reading(), Notes()), 24))
    text = "".join(map(task.shown, records))
    extremes = ([records[0] | {task.reads[0]: first}] for first in (text, text[0]))
    for group in (records, *extremes):
        rows = [row for item in task.encode(group) for row in item.inputs]
        for indices in within_budget(rows, 512):
            yield collate([rows[index] for index in indices], torch.device("cpu"))


def _outputs(folder: Path, cases: list[tuple[Batch, Tensor]]) -> list[tuple[Tensor, Tensor]]:
    """The export's and torch's, for each batch."""
    exported = OnnxModel(folder)
    return [(exported(**batch).flatten(), expected.flatten()) for batch, expected in cases]


def _error(found: Tensor, expected: Tensor) -> float:
    size = expected.norm().clamp(min=1)  # A lone score can be near zero, which is no measure.
    return float(((found - expected).norm() / size).nan_to_num(torch.inf))


def _refuse_above(most: float, error: float, remedy: str) -> None:
    if error > most:
        raise UserError(
            f"The export's outputs are {error:.1%} off torch's, so it was not kept. {remedy}"
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser warn about matters that are not the user's."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
