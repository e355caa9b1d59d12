"""An NER training step of BERT-base: zhbert against transformers, interleaved in one process.

    python benchmarks/training_step.py [--data FILE] [--device cuda] [--rounds 5] [--heads]

Weights and token ids are random, so it needs no network; the file gives the sentence lengths.
zhbert and the defaults get the same random batches; the tuned peer gets length-grouped ones.
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import torch
import transformers
from measure import hardware, interleaved, peer_step, ratio, seconds, spread
from tokenizers import Tokenizer as Pieces
from tokenizers.models import WordPiece
from transformers.trainer_pt_utils import get_length_grouped_indices

from zhbert.configs.settings import Reading, Settings
from zhbert.data.batching import NO_LABEL, Example, collate, length
from zhbert.data.formats import read
from zhbert.data.notes import Notes
from zhbert.data.sources import SAMPLES, Source
from zhbert.data.tokenizer import Tokenizer
from zhbert.model import BertConfig
from zhbert.tasks.ner import Ner
from zhbert.tasks.registry import reader_for
from zhbert.tasks.trainer.allocator import reusing_memory
from zhbert.tasks.trainer.launching.distributed import World
from zhbert.tasks.trainer.precision import autocast, choose_precision
from zhbert.tasks.trainer.step import Stepper

Batch = list[Example]
Step = Callable[[Batch], object]

CONFIG, LABELS = BertConfig(), list("abcdefgh")
TAGS = 1 + 4 * len(LABELS)
ENCODER_WEIGHTS = 12 * CONFIG.num_hidden_layers * CONFIG.hidden_size**2


def with_labels(example: Example, head: str) -> Example:
    """One entity a sentence, on its first token. The answers do not change the time."""
    tags = [NO_LABEL, 4, *[0] * (length(example) - 3), NO_LABEL]
    return example | {"labels": [1, 1, 0] if head == "span" else tags}


def zhbert_step(device: torch.device, head: str, settings: Settings) -> Step:
    tokenizer = Tokenizer(Pieces(WordPiece({"[UNK]": 0, "[CLS]": 1, "[SEP]": 2})))
    task = Ner(tokenizer, LABELS, 512, head)
    stepper = Stepper(task, task.build_model(CONFIG).to(device), settings, 10, World([device]))
    return lambda batch: stepper.step(0, [with_labels(e, head) for e in batch])


def transformers_step(device: torch.device, precision: str, compiled: bool = False) -> Step:
    config = transformers.BertConfig(**asdict(CONFIG))
    config.num_labels = TAGS
    model: torch.nn.Module = transformers.BertForTokenClassification(config)
    model.compile(dynamic=True, disable=not compiled)
    step = peer_step(model, device, precision)
    return lambda batch: step(collate([with_labels(e, "softmax") for e in batch], device))


def time_of(step: Step, batches: list[Batch]) -> float:
    return seconds(lambda: [step(batch) for batch in batches])


def ceiling(device: torch.device, precision: str) -> float:
    """Tokens a second if a step were only its matrix products: 6 operations a weight a token."""
    left, right = torch.randn(4096, 768, device=device), torch.randn(768, 3072, device=device)
    with autocast(device, precision):
        dtype = (left @ right).dtype
    left, right, repeats = left.to(dtype), right.to(dtype), 500 if device.type == "cuda" else 10
    taken = time_of(lambda _: left @ right, [[]] * repeats)
    return 2 * 4096 * 768 * 3072 * repeats / taken / (6 * ENCODER_WEIGHTS)


def grouped_batches(path: str, task: str, size: int) -> list[Batch]:
    """An epoch as transformers' length grouping batches it, from the fewest tokens to the most."""
    records = read(Source.at(path), reader_for(task), Reading(), Notes())
    examples = [
        {"input_ids": random.choices(range(1, CONFIG.vocab_size), k=count)}
        for count in (min(512, len(record["text"]) + 2) for record in records)
    ]
    order = get_length_grouped_indices([length(example) for example in examples], size)
    starts = range(0, len(order) - size + 1, size)
    batches = [[examples[index] for index in order[start : start + size]] for start in starts]
    return sorted(batches, key=lambda batch: sum(map(length, batch)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=str(SAMPLES / "ner" / "train.jsonl"))
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--steps", type=int, default=4, help="a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--heads", action="store_true", help="compare our heads, and no peer")
    parser.add_argument("--compile", action="store_true", help="add a compiled peer")
    parser.add_argument("--task", default="ner", choices=["ner", "classify"], help="of the file")
    parser.add_argument("--cuda-graphs", choices=["off", "on"], default=Settings.cuda_graphs)
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    device = torch.device(options.device)
    precision = choose_precision("auto", [device])
    epoch = grouped_batches(options.data, options.task, options.batch_size)
    examples = [example for batch in epoch for example in batch]
    settings = Settings(cuda_graphs=options.cuda_graphs)
    steps = {"zhbert": zhbert_step(device, "softmax", settings)}
    if options.heads:
        steps |= {
            f"zhbert, {head}": zhbert_step(device, head, settings) for head in ("crf", "span")
        }
    else:
        steps["transformers, tuned"] = transformers_step(device, precision)
        if options.compile:
            steps["tuned and compiled"] = transformers_step(device, precision, compiled=True)
        steps["transformers, defaults"] = transformers_step(device, "fp32")

    rounds = []
    for number in range(options.rounds):
        # Evenly through the epoch, so that a round has its short and its long sentences.
        shift = (number + 0.5) / options.rounds
        grouped = [
            epoch[int((i + shift) / options.steps * len(epoch))] for i in range(options.steps)
        ]
        shuffled = [random.sample(examples, options.batch_size) for _ in grouped]
        rounds.append({name: grouped if "tuned" in name else shuffled for name in steps})

    # On a card each new shape costs something once, so there everyone sees every batch first.
    for name, step in steps.items():
        everything = [batch for batches in rounds for batch in batches[name]]
        first = everything if device.type == "cuda" else epoch[:2]
        print(f"{name}: {time_of(step, first):.1f} s to warm up on {len(first)} batches")

    def rate(name: str, number: int) -> float:
        batches = rounds[number][name]
        return sum(length(x) for batch in batches for x in batch) / time_of(steps[name], batches)

    turns: dict[str, Callable[[int], float]] = {name: partial(rate, name) for name in steps}
    turns["ceiling"] = lambda _: ceiling(device, precision)
    with reusing_memory(device):  # as in a run; the peers gain from it too
        rates = interleaved(turns, options.rounds)
    print(hardware(device, precision))
    print(f"{'':24} {'real tokens/s':30} zhbert's ratio to it")
    for name, values in rates.items():
        print(f"{name:24} {spread(values, ',.0f'):30} {ratio(rates['zhbert'], values)}")


if __name__ == "__main__":
    main()
