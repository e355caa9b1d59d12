"""From a corpus to a trained and scored model: zhbert's defaults against the tuned Trainer.

    python benchmarks/whole_command.py TASK --data FOLDER [--through train.sh command python]

Both read the same records, start with the weights downloaded and nothing else cached, and are
scored on dev. On a CPU a round takes as long as about five epochs.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import torch
from measure import Process, hardware, interleaved, ratio, run, spread

from zhbert.configs.settings import Settings
from zhbert.data.sources import find_splits
from zhbert.tasks.registry import task_named
from zhbert.tasks.trainer.precision import choose_precision

HERE, PEER = Path(__file__).parent, "transformers"
ZHBERT = [sys.executable, "-m", "zhbert"]


def command(name: str, task: str, data: Path, output: Path, model: str) -> list[object]:
    options = [task, "--data", data, "--output", output, "--model", model]
    call = f"zhbert.train({task!r}, data={str(data)!r}, output={str(output)!r}, model={model!r})"
    commands: dict[str, list[object]] = {
        "train.sh": ["bash", HERE.parent / "train.sh", *options],
        "command": [*ZHBERT, "train", *options],
        "python": [sys.executable, "-c", f"import zhbert; {call}"],
        PEER: [sys.executable, HERE / "peer_trainer.py", task, data, output, model],
    }
    return commands[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["ner", "classify"])
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument(
        "--through", nargs="+", choices=["train.sh", "command", "python"], default=["train.sh"]
    )
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    task, metric = options.task, task_named(options.task).main_metric
    results: dict[str, list[tuple[Process, float]]] = defaultdict(list)

    def turn(data: Path, name: str, _: int) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["ZHBERT_CACHE"], output = scratch, Path(scratch, "run")
            process = run(command(name, task, data, output, options.model))
            if name == PEER:
                score = float(process.output.split()[-1])
            else:
                score = json.loads((output / "metrics.json").read_bytes())["dev"][metric]
        results[name].append((process, 100 * score))
        return process.seconds

    with tempfile.TemporaryDirectory() as data:
        for split in ("train", "dev"):
            source = find_splits(options.data, print)[split].path
            records = run([*ZHBERT, "data", "convert", source, "--task", task]).output
            Path(data, f"{split}.jsonl").write_text(records)
        turns = {name: partial(turn, Path(data), name) for name in [*options.through, PEER]}
        times = interleaved(turns, options.rounds)

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    print(hardware(device, choose_precision("auto", [device])))
    print(f"{'':13} {'seconds':24} {'speed over the peer':22} {'dev ' + metric:24} peak GB")
    for name, taken in times.items():
        score = spread([score for _, score in results[name]])
        peak = max(process.gigabytes for process, _ in results[name])
        speed = ratio(times[PEER], taken)
        print(f"{name:13} {spread(taken, ',.0f'):24} {speed:22} {score:24} {peak:.1f}")


if __name__ == "__main__":
    main()
