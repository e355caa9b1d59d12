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

import pytest
import torch
from safetensors.torch import load_file, save_file

from zhbert.data.tokenizer import Tokenizer
from zhbert.model import Bert, BertConfig
from zhbert.model.weights import stored_form
from zhbert.tasks.trainer.fit import fit

ROOT = Path(__file__).parents[1]
FOLDERS = ["configs", "model", "data", "tasks", "zhbert"]
# In qa and choice these shift all that a softmax compares. Their gradient is rounding alone, which
# Adam scales up.
WITHOUT_EFFECT = [
    "qa_outputs.bias",
    "classifier.bias",
    "bert.encoder.layer.1.output.LayerNorm.bias",
]
INPUTS = ROOT / "tests" / "inputs"
SAMPLES = ROOT / "data" / "samples"

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!--{{7*7}}&amp;"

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


def multi_label_records(count, seed=0):
    """The labels are the kinds of name in the text."""
    return [
        {"text": "和".join(e["text"] for e in named), "labels": sorted({e["label"] for e in named})}
        for named in (r["entities"][:2] for r in ner_records(count, seed))
    ]


def pair_records(count, seed=0):
    """The label is the second text's."""
    firsts, seconds = ner_records(count, seed + 100), classify_records(count, seed)
    return [
        {"text": first["text"][:3], "text_pair": second["text"], "label": second["label"]}
        for first, second in zip(firsts, seconds, strict=True)
    ]


def qa_records(count, seed=0):
    """The answer is the person in the passage, if there is one."""
    records = []
    for r in ner_records(3 * count, seed):
        people = [e for e in r["entities"] if e.pop("label") == "PER"]
        if len(people) < 2:
            asked = {"id": f"q{len(records)}", "context": r["text"], "question": "看见"}
            records.append(asked | {"answers": people})
    return records[:count]


def choice_records(count, seed=0):
    """The right one of two to four choices is the person."""
    choose, records = random.Random(seed), []
    for r in ner_records(count, seed):
        person = choose.choice(NAMES["PER"])
        choices = [person, *choose.sample(NAMES["LOC"] + NAMES["ORG"], choose.randint(1, 3))]
        choose.shuffle(choices)
        records.append(
            {"context": r["text"], "question": "看见", "choices": choices, "label": person}
        )
    return records


def documents(count, seed=0):
    texts = iter(record["text"] for record in ner_records(3 * count, seed))
    return [{"sentences": [next(texts) for _ in range(1 + n % 3)]} for n in range(count)]


RECORDS = {
    "ner": ner_records,
    "nested": nested_records,
    "classify": classify_records,
    "multi-label": multi_label_records,
    "pair": pair_records,
    "qa": qa_records,
    "choice": choice_records,
    "pretrain": documents,
}


def fit_each(jobs, world):
    world.log_to = lambda _: None  # It is for one run a launch.
    return [fit(job, world) for job in jobs]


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


def distance(run, other, ignoring=()):
    first, second = last_state(run), last_state(other)
    names = [name for name in first if not name.startswith(("optimiser/", *ignoring))]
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


def dev_places(run):
    return {row[0] for row in report_listings(Path(run, "report.html"))[0]["rows"]}


def assert_identical(run, other):
    torch.testing.assert_close(last_state(run), last_state(other), rtol=0, atol=0)
    best, other_best = (load_file(Path(r, "model/model.safetensors")) for r in (run, other))
    torch.testing.assert_close(best, other_best, rtol=0, atol=0)
    assert metrics(run) == metrics(other)


def assert_close_records(found, expected):
    """Equal, but for the rounding of their numbers."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[name] for name in expected], list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close_records(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-4) if type(expected) is float else expected)
