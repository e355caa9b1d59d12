"""The network. Start reading at `bert.py`, then `attention.py`."""

from .bert import Bert, BertOutput
from .config import BertConfig
from .watching import attention_probabilities, watch

__all__ = ["Bert", "BertConfig", "BertOutput", "attention_probabilities", "watch"]
