"""Fine-tune BERT for Chinese NER and text tasks.

run = zhbert.train("ner", train="my.jsonl")
zhbert.load(run).predict(["林岚在杭州工作。"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .configs.errors import UserError

if TYPE_CHECKING:
    from .exporting import export
    from .inspection import inspect
    from .predictor import Predictor, load
    from .training import Run, train

__all__ = ["Predictor", "Run", "UserError", "export", "inspect", "load", "train"]

_HOMES = {
    "Predictor": ".predictor",
    "load": ".predictor",
    "export": ".exporting",
    "inspect": ".inspection",
    "Run": ".training",
    "train": ".training",
}


def __getattr__(name: str) -> Any:
    """torch is loaded on first use, so that `--help` and `data convert` start at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'zhbert' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
