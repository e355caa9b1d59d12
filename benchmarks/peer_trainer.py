"""The peer of whole_command.py: transformers' Trainer at its best, for NER or classification.

    python benchmarks/peer_trainer.py TASK FOLDER OUTPUT [MODEL]

Three epochs at batch 32 and 5e-5, grouped by length, with fused AdamW and bf16 where the hardware
has it. FOLDER holds train.jsonl and dev.jsonl as records. It prints the last dev score: accuracy,
or the strict entity F1.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from seqeval.metrics.sequence_labeling import get_entities

from zhbert.tasks.trainer.precision import bound_kernel_caches

Row = dict[str, Any]


def tagged(record: Row, tokenizer: Any, names: list[str]) -> Row:
    """One token a character, as Chinese NER scripts have it."""
    tags = ["O"] * len(record["text"])
    for e in record["entities"]:
        if f"B-{e['label']}" in names:
            inside = [f"I-{e['label']}"] * (e["end"] - e["start"] - 1)
            tags[e["start"] : e["end"]] = [f"B-{e['label']}", *inside]
    ids = tokenizer.convert_tokens_to_ids(
        ["[CLS]", *(c.lower() for c in record["text"][:510]), "[SEP]"]
    )
    return {"input_ids": ids, "labels": [-100, *map(names.index, tags[:510]), -100]}


def strict_f1(records: list[Row], best: list[list[int]], names: list[str]) -> float:
    right = total = 0
    for record, row in zip(records, best, strict=True):
        tags = [names[number] for number in row[1 : 1 + min(510, len(record["text"]))]]
        found = {(label, start, last + 1) for label, start, last in get_entities(tags)}
        gold = {(e["label"], e["start"], e["end"]) for e in record["entities"]}
        right, total = right + len(found & gold), total + len(found) + len(gold)
    return 2 * right / total


def main(task: str, folder: str, output: str, name: str = "google-bert/bert-base-chinese") -> None:
    bound_kernel_caches()  # as zhbert does
    files = (Path(folder, f"{split}.jsonl").read_bytes() for split in ("train", "dev"))
    train, dev = ([json.loads(line) for line in file.splitlines()] for file in files)
    dev.sort(key=lambda record: len(record["text"]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, do_lower_case=True)
    collator: Any
    if task == "ner":
        labels = sorted({e["label"] for record in train for e in record["entities"]})
        names = ["O", *(f"{role}-{label}" for label in labels for role in "BI")]
        rows = [tagged(record, tokenizer, names) for record in train + dev]
        auto: Any = transformers.AutoModelForTokenClassification
        collator = transformers.DataCollatorForTokenClassification(tokenizer)
    else:
        names = sorted({record["label"] for record in train + dev})
        rows = [
            dict(
                tokenizer(r["text"], truncation=True, max_length=512),
                labels=names.index(r["label"]),
            )
            for r in train + dev
        ]
        auto = transformers.AutoModelForSequenceClassification
        collator = transformers.DataCollatorWithPadding(tokenizer)

    on_card = torch.cuda.is_available()
    # Long texts at batch 32 need over 24 GB, so there the batch comes in four parts.
    parts = 4 if max(len(row["input_ids"]) for row in rows) > 256 else 1
    arguments = transformers.TrainingArguments(
        output,
        num_train_epochs=3,
        per_device_train_batch_size=32 // parts,
        gradient_accumulation_steps=parts,
        per_device_eval_batch_size=16,
        learning_rate=5e-5,
        optim="adamw_torch_fused",
        train_sampling_strategy="group_by_length",
        bf16=on_card or bool(torch.cpu.get_capabilities().get("avx512_bf16")),
        use_cpu=not on_card,
        save_strategy="no",
        disable_tqdm=True,
    )
    model = auto.from_pretrained(name, num_labels=len(names))
    trainer = transformers.Trainer(model, arguments, collator, rows[: len(train)])
    trainer.train()
    trainer.save_model()
    trainer.args.train_sampling_strategy = "sequential"  # or the predictions come back shuffled
    best = trainer.predict(rows[len(train) :]).predictions.argmax(-1).tolist()  # type: ignore[arg-type,union-attr]
    if task == "ner":
        print(strict_f1(dev, best, names))
    else:
        print(sum(names[n] == r["label"] for n, r in zip(best, dev, strict=True)) / len(dev))


if __name__ == "__main__":
    main(*sys.argv[1:])
