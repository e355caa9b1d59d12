"""Each task's training step and prediction: zhbert against its counterpart in transformers.

    python benchmarks/each_task.py [--tasks pair qa] [--rounds 3] [--device cuda]

BERT-base with random weights, on the bundled samples and on those stretched to 512 tokens. Both get
the same batch, of texts grouped by length as the peer likes them. To predict, the peer is handed
its tensors and does no decoding; zhbert goes from text to answers.
"""

import argparse
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np
import torch
import transformers
from measure import hardware, interleaved, peer_step, ratio, seconds, spread
from tokenizers import BertWordPieceTokenizer
from tokenizers import Tokenizer as Pieces
from torch import Tensor

from zhbert.configs.settings import Reading, Settings
from zhbert.data.batching import collate, length
from zhbert.data.formats import read
from zhbert.data.notes import Notes
from zhbert.data.records import Record, labels_of, size_of, texts_of
from zhbert.data.sources import SAMPLES, find_splits
from zhbert.data.tokenizer import Tokenizer
from zhbert.model import BertConfig
from zhbert.tasks.registry import reader_for, task_named
from zhbert.tasks.task import Task
from zhbert.tasks.trainer.allocator import reusing_memory
from zhbert.tasks.trainer.inference import Inference
from zhbert.tasks.trainer.launching.distributed import World
from zhbert.tasks.trainer.precision import autocast, choose_precision
from zhbert.tasks.trainer.step import Stepper

KINDS = {
    "pair": ("pair", "softmax"),
    "multi-label": ("classify", "sigmoid"),
    "qa": ("qa", "softmax"),
    "choice": ("choice", "softmax"),
    "pretrain": ("pretrain", "softmax"),
}
CONFIG = BertConfig()


def task_and_records(kind: str) -> tuple[Task, list[Record]]:
    name, head = KINDS[kind]
    source = find_splits(SAMPLES / kind, print)["train"]
    records = sorted(read(source, reader_for(name), Reading(), Notes()), key=size_of)
    characters = {c for record in records for c in "".join(texts_of(record))}
    entries = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(characters)]
    pieces = BertWordPieceTokenizer({entry: number for number, entry in enumerate(entries)})
    labels = sorted({label for record in records for label in labels_of(record)})
    task = task_named(name, head)(Tokenizer(Pieces.from_str(pieces.to_str())), labels, 512, head)
    return task, [record for record in records if len(record.get("choices", "abc")) == 3]


def stretched(task: Task, record: Record) -> Record:
    """Its first text goes on until the longest input has 512 tokens."""
    more = "的" * (512 - max(map(length, task.encode([record])[0].inputs)) - 1)
    if "sentences" in record:
        return {"sentences": [*record["sentences"], more]}
    return record | {task.reads[0]: record[task.reads[0]] + more}


def for_peer(kind: str, batch: dict[str, Tensor], label_count: int) -> dict[str, Tensor]:
    if kind == "qa":
        batch["start_positions"], batch["end_positions"] = batch.pop("labels").T
    elif kind == "multi-label":
        every = torch.arange(label_count, device=batch["labels"].device)
        batch["labels"] = (batch["labels"][:, :, None] == every).any(dim=1).float()
    return batch


def compare(kind: str, device: torch.device, precision: str, rounds: int, scale: int) -> None:
    task, records = task_and_records(kind)
    about, model = task.in_transformers() or {}, task.build_model(CONFIG).to(device)
    config = transformers.BertConfig(**asdict(CONFIG), **about)
    peer = getattr(transformers, about["architectures"][0])(config)
    stepper = Stepper(task, model, Settings(), 10, World([device]))
    their_step = peer_step(peer, device, precision)
    inference = Inference(task, model, device, precision, Settings.micro_batch_tokens)

    @torch.no_grad()
    def their_prediction(batch: dict[str, Tensor]) -> None:
        with autocast(device, precision):
            peer.eval()(**{n: x for n, x in batch.items() if n.endswith(("_ids", "_mask"))})

    def our_prediction(some: list[Record]) -> None:
        list(inference.predict(some))

    middle = records[len(records) // 8 :]
    long = [stretched(task, record) for record in middle[: scale * (1 if kind == "choice" else 2)]]
    short = middle[: scale * (8 if kind == "choice" else 16)]
    for size, some in (("short", short), ("512 tokens", long)):
        examples = [
            x | {"place": ""} for item in task.encode(some) for x in task.examples(item, Notes())
        ]
        varied = task.vary(examples, np.random.default_rng(0))
        batch = for_peer(kind, collate(varied, device), len(task.labels))
        races: dict[str, list[Callable[[], object]]] = {
            "step": [partial(stepper.step, 0, examples), partial(their_step, batch)],
            "predict": [partial(our_prediction, some), partial(their_prediction, batch)],
        }
        peer.train()
        for what, (ours, theirs) in races.items():
            turns = {"ours": lambda _, f=ours: seconds(f), "theirs": lambda _, f=theirs: seconds(f)}
            with reusing_memory(device):  # for both alike
                ours(), theirs()  # A shape's first pass pays for its memory and kernels.
                times = interleaved(turns, rounds)
            rate = spread([sum(map(length, examples)) / t for t in times["ours"]], ",.0f")
            speed = ratio(times["theirs"], times["ours"])
            print(f"{kind:12} {size:11} {what:8} {rate:26} {speed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    device = torch.device(options.device)
    precision = choose_precision("auto", [device])
    print(hardware(device, precision))
    print(f"{'':33} {'tokens/s':26} times the peer's")
    for kind in options.tasks:
        compare(kind, device, precision, options.rounds, scale=4 if device.type == "cuda" else 1)


if __name__ == "__main__":
    main()
