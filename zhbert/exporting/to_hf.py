"""A folder that transformers' Auto classes and `pipeline` load, with no code of ours."""

import json
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import tokenizers
from safetensors.torch import save
from tokenizers import Regex, decoders, normalizers, pre_tokenizers
from torch import nn

from ..configs.console import say
from ..configs.errors import UserError
from ..data.tokenizer import INVISIBLE, LOOKALIKES, Tokenizer
from ..model import BertConfig
from ..model.weights import stored_form
from ..tasks.task import Task

_SPECIAL = {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "cls", "sep", "pad", "mask")}
_BLANK = "|".join(rf"\p{{{category}}}" for category in INVISIBLE)


def write_hf(task: Task, model: nn.Module, config: BertConfig, folder: Path) -> None:
    if (about := task.in_transformers()) is None:
        raise UserError(f"transformers has no model with a {task.head} head. Export it --to onnx.")
    weights = stored_form(model)
    if weights.pop("transitions", None) is not None:
        say("transformers has no CRF: the export has the tag scores, without the transitions.")
    (folder / "model.safetensors").write_bytes(save(weights, {"format": "pt"}))
    _write_json(folder / "config.json", {"model_type": "bert"} | about | asdict(config))

    pieces = _with_folding(task.tokenizer, task.reads_characters)
    pieces.save(str(folder / "tokenizer.json"))
    options = {
        # BertTokenizer would put its own normaliser in the place of ours.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": task.max_length,
        "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
        "split_special_tokens": about["architectures"] != ["BertForMaskedLM"],  # which reads [MASK]
    }
    special = {
        role: token for role, token in _SPECIAL.items() if pieces.token_to_id(token) is not None
    }
    _write_json(folder / "tokenizer_config.json", options | special)


def _with_folding(tokenizer: Tokenizer, by_character: bool) -> tokenizers.Tokenizer:
    pieces = tokenizers.Tokenizer.from_str(tokenizer.to_json())
    if not by_character:
        own = [] if pieces.normalizer is None else [pieces.normalizer]
        pieces.normalizer = normalizers.Sequence(_replacements(tokenizer.fold) + own)
        return pieces

    def token(character: str) -> str:
        entries = [
            str(pieces.id_to_token(number)) for number in tokenizer.characters(character).ids
        ]
        return next((entry for entry in entries if len(entry) == 1), character)

    blanks = normalizers.Replace(Regex(_BLANK), " ")
    pieces.normalizer = normalizers.Sequence([blanks, *_replacements(token)])
    pieces.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Split(Regex("."), "isolated")]
    )
    pieces.decoder = decoders.Fuse()
    return pieces


def _replacements(fold: Callable[[str], str]) -> list[normalizers.Normalizer]:
    """A rule for each character that others fold onto."""
    sources = defaultdict(list)
    for character in map(chr, range(sys.maxunicode + 1)):
        has_plainer_form = unicodedata.normalize("NFKD", character).lower() != character
        if (has_plainer_form or character in LOOKALIKES) and (
            plain := fold(character)
        ) != character:
            sources[plain].append(f"\\x{{{ord(character):x}}}")
    return [normalizers.Replace(Regex(f"[{''.join(s)}]"), plain) for plain, s in sources.items()]


def _write_json(path: Path, content: dict[str, object]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")
