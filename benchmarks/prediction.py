"""Prediction with a NER or classify run: zhbert against transformers and ONNX Runtime.

    python benchmarks/prediction.py RUN --data FILE [--student RUN] [--texts 128] [--rounds 3]

All have the run's weights. Ours and the pipelines go from text to answers. The bare ONNX Runtime
peer is transformers' model in int8, and is given token ids and not asked to decode.
"""

import argparse
import random
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from measure import hardware, interleaved, ratio, run, seconds, spread

import zhbert
from zhbert.configs.settings import Reading
from zhbert.data.formats import read
from zhbert.data.notes import Notes
from zhbert.data.sources import Source
from zhbert.onnx_model import require
from zhbert.tasks.registry import reader_for
from zhbert.tasks.trainer.precision import choose_precision

Predict = Callable[[list[str]], object]
CPU, BATCH = torch.device("cpu"), 16
OPTIONS: dict[str, dict[str, Any]] = {
    "ner": {"task": "ner", "aggregation_strategy": "simple"},
    "classify": {"task": "text-classification", "truncation": True},
}


def peer_folder(run_folder: str, folder: Path) -> Path:
    """With the checkpoint's own tokenizer: our export's folding would slow the peer down."""
    zhbert.export(run_folder, "hf", folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(Path(run_folder, "model"))
    tokenizer.model_max_length = 512
    tokenizer.save_pretrained(folder)
    return folder


def bare_onnx(pipeline: Any, path: Path) -> Callable[[list[str]], float]:
    require("onnx", "onnxscript", "onnxruntime")
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    model = type(pipeline.model).from_pretrained(path.parent, attn_implementation="eager")
    names, shape = ["input_ids", "attention_mask"], {0: "batch", 1: "tokens"}
    given = tuple(torch.ones(3, 5, dtype=torch.long) for _ in names)
    torch.onnx.export(
        model,
        given,
        path,
        input_names=names,
        dynamic_shapes=[shape] * 2,
        external_data=False,
        verbose=False,
    )
    graph = onnx.load(path)
    del graph.graph.value_info[:]
    quantize_dynamic(graph, path, per_channel=True, reduce_range=True)
    session = onnxruntime.InferenceSession(path)

    def timed(texts: list[str]) -> float:
        texts = sorted(texts, key=len)
        encode = partial(pipeline.tokenizer, padding=True, truncation=True, return_tensors="np")
        batches = [encode(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)]
        return seconds(lambda: [session.run(None, {n: b[n] for n in names}) for b in batches])

    return timed


def one_sentence(run_folder: str, peer: Path, task: str, rounds: int) -> None:
    text, ours = "林岚在杭州的浙江大学讲课。", [sys.executable, "-m", "zhbert"]
    call = f"pipeline(model={str(peer)!r}, **{OPTIONS[task]})({text!r})"
    script = f"from transformers import pipeline; print({call})"
    commands = {
        "zhbert predict": [*ours, "predict", run_folder, text],
        "a pipeline script": [sys.executable, "-c", script],
        "zhbert --help": [*ours, "--help"],
    }
    times = interleaved({n: lambda _, c=c: run(c).seconds for n, c in commands.items()}, rounds)
    print(f"\n{'one sentence':22} {'seconds':24} share of the script's")
    for name, values in times.items():
        print(f"{name:22} {spread(values):24} {ratio(values, times['a pipeline script'])}")


def one_at_a_time(contenders: dict[str, Predict], texts: list[str], rounds: int) -> None:
    """As a server is asked: the model is loaded, and each call has one text."""

    def milliseconds(predict: Predict, _: int) -> float:
        return 1000 * seconds(lambda: [predict([text]) for text in texts]) / len(texts)

    times = interleaved({n: partial(milliseconds, p) for n, p in contenders.items()}, rounds)
    print(f"\n{'one text a call':22} {'milliseconds':24} speed over the tuned pipeline")
    for name, values in times.items():
        print(f"{name:22} {spread(values, '.0f'):24} {ratio(times['pipeline, tuned'], values)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--data", required=True)
    parser.add_argument("--student", help="a run distilled from RUN")
    parser.add_argument("--texts", type=int, default=128, help="a round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    random.seed(0)
    warnings.simplefilter("ignore")
    model, precision = zhbert.load(options.run, "cpu"), choose_precision("auto", [CPU])
    task = model.task.name
    texts = [r["text"] for r in read(Source.at(options.data), reader_for(task), Reading(), Notes())]
    samples = [random.sample(texts, options.texts) for _ in range(options.rounds)]

    with tempfile.TemporaryDirectory() as scratch:
        peer = peer_folder(options.run, Path(scratch, "hf"))
        default = transformers.pipeline(model=str(peer), device="cpu", **OPTIONS[task])
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        tuned = transformers.pipeline(model=str(peer), device="cpu", dtype=dtype, **OPTIONS[task])
        contenders: dict[str, Predict] = {
            "pipeline, default": default,
            "pipeline, tuned": lambda some: tuned(sorted(some, key=len), batch_size=BATCH),
            "zhbert": model.predict,
        }
        for name, source in (("zhbert, int8", options.run), ("student, int8", options.student)):
            if source:
                exported = zhbert.export(source, "onnx", Path(scratch, name), int8=True)
                contenders[name] = zhbert.load(exported).predict
        timers = {n: lambda some, p=p: seconds(partial(p, some)) for n, p in contenders.items()}
        timers["ONNX Runtime, int8"] = bare_onnx(default, peer / "model.onnx")  # type: ignore[assignment]
        for timer in timers.values():
            timer(texts[:4])
        turns = {n: lambda i, t=t: options.texts / t(samples[i]) for n, t in timers.items()}
        rates = interleaved(turns, options.rounds)

        peers = [name for name in rates if name.startswith(("pipeline", "ONNX"))]
        print(hardware(CPU, precision))
        print(f"{'':22} {'texts/s':24}", *(f"{'over ' + name:25}" for name in peers))
        for name, values in rates.items():
            ratios = (f"{ratio(values, rates[other]):25}" for other in peers)
            print(f"{name:22} {spread(values, '.1f'):24}", *ratios)
        one_at_a_time(contenders, samples[0][:16], options.rounds)
        one_sentence(options.run, peer, task, options.rounds)


if __name__ == "__main__":
    main()
