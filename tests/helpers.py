"""Tiny models, tiny corpora, and the command line as a real process."""

import json
import os
import random
import re
import string
import subprocess
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from zhbert.data.tokenizer import Tokenizer
from zhbert.model import Bert, BertConfig
from zhbert.model.weights import stored_form

ROOT = Path(__file__).parents[1]
INPUTS = ROOT / "tests" / "inputs"
SAMPLES = ROOT / "data" / "samples"

NAMES = {
    "PER": ["林岚", "周远", "欧阳明月"],
    "LOC": ["杭州", "沪", "南京东路"],
    "ORG": ["星河科技", "NBA"],
}
FILLERS = ["在", "去了", "和", "今天", "的", "，", "看见", "2024年"]
CHARACTERS = sorted(
    {*"".join(FILLERS), *"".join(sum(NAMES.values(), [])).lower()}  # noqa: RUF017
    | {*string.ascii_lowercase, *string.digits, *"。\"'-."}
)
PIECES = ["2024", "##05", *(f"##{c}" for c in string.ascii_lowercase + string.digits)]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *CHARACTERS, *PIECES]
TINY = BertConfig(
    vocab_size=len(VOCABULARY),
    hidden_size=32,
    num_hidden_layers=2,
    num_attention_heads=4,
    intermediate_size=64,
    max_position_embeddings=64,
)


def write_tokenizer(folder, vocabulary=VOCABULARY):
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    return Tokenizer.load(folder)


def write_model(folder, config=TINY):
    folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    save_file(stored_form(Bert(config, pooler=True)), folder / "model.safetensors")
    (folder / "config.json").write_text(config.to_json())
    write_tokenizer(folder)
    return folder


def ner_records(count, seed=0):
    choose = random.Random(seed)
    records = []
    for _ in range(count):
        text, entities = "", []
        for _ in range(choose.randint(1, 4)):
            text += choose.choice(FILLERS)
            label = choose.choice(list(NAMES))
            name = choose.choice(NAMES[label])
            span = {"start": len(text), "end": len(text + name), "label": label, "text": name}
            text, entities = text + name, [*entities, span]
        records.append({"text": text + "。", "entities": entities})
    return records


def nested_records(count, seed=0):
    """南京东路 also holds the place 南京, and 星河科技 is a brand as well as an organisation."""
    records = ner_records(count, seed)
    for record in records:
        for outer in list(record["entities"]):
            if outer["text"] == "南京东路":
                record["entities"].append(outer | {"end": outer["start"] + 2, "text": "南京"})
            if outer["text"] == "星河科技":
                record["entities"].append(outer | {"label": "BRAND"})
    return records


def classify_records(count, seed=0):
    """The label says whether the text names a person."""
    return [
        {"text": r["text"], "label": "人" if "PER" in {e["label"] for e in r["entities"]} else "无"}
        for r in ner_records(count, seed)
    ]


RECORDS = {"ner": ner_records, "nested": nested_records, "classify": classify_records}


def write_records(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records))
    return path


def write_corpus(folder, task="ner", train=33, dev=3, test=5):
    for seed, (split, count) in enumerate({"train": train, "dev": dev, "test": test}.items()):
        write_records(folder / f"{split}.jsonl", RECORDS[task](count, seed))
    return folder


def flags(**options):
    return [part for k, v in options.items() for part in ("--" + k.replace("_", "-"), str(v))]


def start(*arguments, env=None, program=("-m", "zhbert"), **popen):
    path = os.pathsep.join(filter(None, [(env or {}).get("PYTHONPATH"), str(ROOT)]))
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        env=os.environ | (env or {}) | {"PYTHONPATH": path},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | popen,
    )


def finish(process, status=0, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def injected(folder, code):
    """An environment in which every Python process runs `code` first, with its RANK or None."""
    (folder / "fault").mkdir()
    prelude = "import os\nRANK = os.environ.get('RANK')\n"
    (folder / "fault" / "sitecustomize.py").write_text(prelude + code)
    return {"PYTHONPATH": str(folder / "fault")}


def wait_for(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def last_state(run):
    """The weights and the optimiser's moments after the last step."""
    return load_file(max(Path(run, "checkpoints").glob("*.safetensors")))


def distance(run, other):
    first, second = last_state(run), last_state(other)
    names = [name for name in first if not name.startswith("optimiser/")]
    first, second = (torch.cat([state[n].flatten() for n in names]) for state in (first, second))
    return float((first - second).norm() / first.norm())


def metrics(run):
    return json.loads(Path(run, "metrics.json").read_text())


def counted(scores):
    """`evaluate`'s scores, without those that metrics.json lacks."""
    extras = ("interval", "calibration", "conll")
    return {
        k: counted(v) if isinstance(v, dict) else v for k, v in scores.items() if k not in extras
    }


def report_listings(page):
    return [json.loads(x) for x in re.findall('application/json">(.*?)</script>', page.read_text())]


def assert_identical(run, other):
    torch.testing.assert_close(last_state(run), last_state(other), rtol=0, atol=0)
    best, other_best = (load_file(Path(r, "model/model.safetensors")) for r in (run, other))
    torch.testing.assert_close(best, other_best, rtol=0, atol=0)
    assert metrics(run) == metrics(other)
