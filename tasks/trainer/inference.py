"""The one path from records to predictions: for dev scores, `evaluate` and `predict` alike."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import torch
from torch import Tensor

from ...configs.errors import UserError
from ...data.batching import Example, collate, within_budget
from ...data.records import Record, in_chunks, size_of
from ..scoring.calibration import UNCALIBRATED, Calibration
from ..task import Task
from .memory import explaining_memory
from .precision import autocast


class Network(Protocol):
    """A head, or an export that stands in for one."""

    def __call__(self, *inputs: Any, **named: Any) -> Any: ...
    def eval(self) -> object: ...
    def decoding_weights(self) -> dict[str, Tensor]: ...


@dataclass
class Inference:
    task: Task
    model: Network
    device: torch.device
    precision: str
    token_budget: int
    calibration: Calibration = UNCALIBRATED
    before_batch: Callable[[], None] = lambda: None

    def predict(self, records: Iterable[Record]) -> Iterator[tuple[Record, Record]]:
        """Each record with its prediction, in order."""
        for chunk in in_chunks(records, size_of):
            encoded = self.task.encode(chunk)
            windows = [inputs for item in encoded for inputs in item.inputs]
            outputs = iter(self.forward(windows, self.task.keep))
            by_record = [list(islice(outputs, len(item.inputs))) for item in encoded]
            predictions = self.task.decode(encoded, by_record, self.model.decoding_weights())
            self.calibration.correct(predictions)
            yield from zip(chunk, predictions, strict=True)

    @torch.no_grad()
    def forward(
        self, inputs: list[Example], keep: Callable[[Example, Tensor], Tensor] = lambda _, x: x
    ) -> list[Tensor]:
        self.model.eval()
        outputs: dict[int, Tensor] = {}
        memory = explaining_memory(self.device, self.token_budget, self.task.max_length)
        with memory, autocast(self.device, self.precision):
            for indices in within_budget(inputs, self.token_budget):
                self.before_batch()
                batch = self.model(**collate([inputs[i] for i in indices], self.device)).cpu()
                if not batch.isfinite().all():
                    raise UserError(
                        "The model's outputs are not finite. Train with a lower --lr, "
                        "or use --precision fp32."
                    )
                for index, output in zip(indices, batch, strict=True):
                    outputs[index] = keep(inputs[index], output)
        return [outputs[index] for index in range(len(inputs))]
