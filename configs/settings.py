"""Every setting, declared once. Flags, recipe keys and Python keywords all come from here."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

Precision = Literal["auto", "fp32", "bf16", "fp16"]
Switch = Literal["off", "on"]
Format = Literal["auto", "columns", "weibo", "json", "table", "xlsx", "brat", "parquet", "lines"]


def option(default: Any, description: str, **limits: float) -> Any:
    return field(default=default, metadata={"description": description, **limits})


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file whose content does not settle it."""

    format: Format = option("auto", "the files' format; auto goes by their content")
    text_column: str | None = option(
        None, "where the text is: a name, or a number from 1; A,B for a pair"
    )
    label_column: str | None = option(None, "where the label or tag is: a name or a number")
    label_separator: str | None = option(None, "the sign that joins a text's labels, or none")


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Where a job runs. `--resume` may change any of these."""

    gpus: str = option("all", "a count (4), ids (0,2 or 2,) or all")
    device: Literal["auto", "cuda", "cpu"] = option("auto", "auto takes the GPUs if there are any")
    strategy: Literal["ddp", "dp"] = option("ddp", "a process a card, or nn.DataParallel")
    nodes: int = option(1, "number of machines; run the same command on each", ge=1)
    rendezvous: str | None = option(None, "HOST:PORT on one of the machines, where they meet")
    precision: Precision = option("auto", "auto takes the fastest that the hardware has")
    micro_batch_tokens: int = option(
        4096, "most tokens on a device at once; lower it to save memory", ge=1
    )
    cuda_graphs: Switch = option("on", "on one card, record the kernels and replay them")
    timeout: float = option(1800, "seconds that a process waits for the others", gt=0)


@dataclass(frozen=True, kw_only=True)
class Settings(Reading, Hardware):
    train: str | None = option(None, "training file (default: the bundled sample)")
    dev: str | None = option(None, "file that chooses the best model (default: 10% of train)")
    test: str | None = option(None, "file that is scored once, with the best model")
    data: str | None = option(
        None, "a folder with the splits, or a corpus's or Hub data set's name"
    )
    model: str = option("google-bert/bert-base-chinese", "Hub name, model folder or earlier run")
    output: str | None = option(None, "new run folder (default: runs/TASK-DATE-TIME)")
    layers: int | None = option(None, "keep only this many of the model's lowest layers", ge=1)
    teacher: str | None = option(None, "a finished run to distil; model and data default to its")
    unlabelled: str | None = option(None, "more texts, on which to imitate the teacher")
    scratch: str | None = option(None, "a config.json: random weights, and --model's tokenizer")
    whole_words: Switch = option("off", "pretrain: hide whole words, not single tokens")
    next_sentence: Switch = option("off", "pretrain: also guess whether a second text follows")

    head: Literal["auto", "softmax", "crf", "span", "sigmoid"] = option(
        "auto", "the layer on top of BERT; auto takes span for nesting, sigmoid for several labels"
    )
    epochs: int | None = option(None, "passes over the data (default: 1 to 30, by its size)", ge=1)
    max_steps: int | None = option(None, "train for this many steps instead of epochs", ge=1)
    batch_size: int | None = option(
        None,
        "texts a step, over all devices together (default: 16, up to 64 for a large corpus)",
        ge=1,
    )
    freeze: int | None = option(
        None, "lowest layers not trained, with the embeddings (default: 0; quick recipe, 6)", ge=0
    )
    accumulate: int = option(1, "split each device's share into at least this many passes", ge=1)
    max_length: int | None = option(
        None, "tokens a window; longer texts get several (default: the model's limit)", ge=8
    )
    lr: float | None = option(
        None, "the top layer's peak rate (default: 1e-4; quick recipe, 2e-4)", ge=0
    )
    layer_decay: float | None = option(
        None, "each layer's rate over the one above's (default: 0.9; from scratch, 1)", gt=0, le=1
    )
    head_lr: float | None = option(None, "a new head's rate (default: 2e-3, or lr if more)", ge=0)
    warmup: float = option(0.1, "share of the steps over which the rates rise", ge=0, le=1)
    weight_decay: float = option(0.01, "AdamW's decay; never on biases and norms", ge=0)
    clip: float = option(1.0, "largest gradient norm", gt=0)
    dropout: float | None = option(None, "dropout probability (default: the model's)", ge=0, lt=1)
    r_drop: float = option(
        0.0, "read each text twice, and weigh the two readings' disagreement by this", ge=0
    )
    average: float = option(
        0.0, "share of the steps, at the end, whose weights are averaged", ge=0, le=1
    )
    seed: int = option(42, "chooses the batches, the head's start and dropout", ge=0, lt=2**32)

    eval_every: int | None = option(None, "steps between dev scores (default: an epoch)", ge=1)
    patience: int | None = option(None, "stop after this many dev scores without a gain", ge=1)
    save_every: int | None = option(None, "steps between checkpoints (default: 5 minutes)", ge=1)
    keep_checkpoints: int = option(2, "how many of the newest checkpoints stay", ge=1)

    @property
    def top_rate(self) -> float:
        return 1e-4 if self.lr is None else self.lr

    @property
    def head_rate(self) -> float:
        return max(2e-3, self.top_rate) if self.head_lr is None else self.head_lr

    @property
    def rate_decay(self) -> float:
        return self.layer_decay or (1.0 if self.scratch else 0.9)


PRETRAINING_ONLY = ("whole_words", "next_sentence")
DATA_SOURCES = ("train", "dev", "test", "data")
PATHS = (*DATA_SOURCES, "model", "teacher", "unlabelled", "scratch")
# None of these changes what is learned. Data may move; its hashes say whether it is the same.
CHANGEABLE_ON_RESUME = {
    *(setting.name for setting in fields(Hardware)),
    *DATA_SOURCES,
    "accumulate",
    "save_every",
    "keep_checkpoints",
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
