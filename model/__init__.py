"""The network. Start reading at `bert.py`, then `attention.py`."""

from .bert import Bert, BertOutput, attention_probabilities
from .config import BertConfig

__all__ = ["Bert", "BertConfig", "BertOutput", "attention_probabilities"]
