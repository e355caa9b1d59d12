"""From a model's name to a folder on this machine."""

import contextlib
from pathlib import Path

from ..configs.errors import UserError

_SMALL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt"]
# In order of preference. The star admits a checkpoint in several shards.
WEIGHT_FILES = [
    "model.safetensors",
    "model-*-of-*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*-of-*.bin",
]


def weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHT_FILES)), [])


def find_model(name: str | Path, weights: bool = True) -> Path:
    """A model folder, a run folder's model, or a Hub model, which is downloaded once."""
    path = Path(name).expanduser()
    for folder in (path, path / "model"):
        if (folder / "config.json").is_file():
            return folder
    if path.exists():
        raise UserError(f"{path} is not a model folder or a run folder: it has no config.json.")
    if isinstance(name, Path) or name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise UserError(f"{path}: there is no such model folder.")
    return _download(name, weights)


def _download(name: str, weights: bool) -> Path:
    from huggingface_hub import snapshot_download

    choices = [[*_SMALL_FILES, pattern] for pattern in WEIGHT_FILES] if weights else [_SMALL_FILES]
    # The cache comes first: where the Hub is blocked, asking it costs a time-out on every run.
    for files in choices:
        with contextlib.suppress(OSError, ValueError):
            folder = Path(snapshot_download(name, allow_patterns=files, local_files_only=True))
            if _has_small_files(folder) and (weight_files(folder) or not weights):
                return folder
    try:
        for files in choices:
            folder = Path(snapshot_download(name, allow_patterns=files))
            if weight_files(folder):
                break
    except Exception as error:  # The Hub's client also lets its HTTP library's errors through.
        raise UserError(
            f"Cannot get the model {name!r}: it is not a folder here, and the download failed "
            f"({type(error).__name__}: {str(error).strip().partition(chr(10))[0]})\n"
            "Check the name. If huggingface.co is out of reach, use a mirror, as in\n"
            "    export HF_ENDPOINT=https://hf-mirror.com\n"
            "or copy the model's files to a local folder and pass --model FOLDER."
        ) from error
    return folder


def _has_small_files(folder: Path) -> bool:
    has_vocabulary = (folder / "tokenizer.json").exists() or (folder / "vocab.txt").exists()
    return has_vocabulary and (folder / "config.json").exists()
