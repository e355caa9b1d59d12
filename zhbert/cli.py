"""The command line: its arguments, and how an error becomes a message and an exit status."""

import argparse
import io
import os
import signal
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import get_args

from . import commands
from .configs.console import speaks
from .configs.errors import UserError
from .configs.settings import Hardware, Reading, Settings, flag
from .tasks.registry import TASKS
from .tasks.trainer.launching.outcomes import RankFailure
from .tasks.trainer.launching.signals import Interrupted


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("zhbert", description="Fine-tune BERT for Chinese text.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        group: "argparse._SubParsersAction[argparse.ArgumentParser]", run: commands.Command
    ) -> argparse.ArgumentParser:
        added = group.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        added.set_defaults(command=run)
        return added

    reading, hardware = [f.name for f in fields(Reading)], [f.name for f in fields(Hardware)]
    inference = [name for name in commands.INFERENCE_OPTIONS if name != "gpus"]
    train = command(subcommands, commands.train)
    train.add_argument("task", nargs="?", choices=TASKS)
    train.add_argument("--config", metavar="RECIPE", help="a YAML file of settings; flags win")
    train.add_argument("--resume", metavar="RUN", help="continue a run that stopped")
    _add_settings(
        train, "training", [f.name for f in fields(Settings) if f.name not in reading + hardware]
    )
    _add_settings(train, "hardware", hardware)
    _add_settings(train, "reading files", reading)

    predict = command(subcommands, commands.predict)
    predict.add_argument("run", metavar="RUN")
    predict.add_argument(
        "texts",
        metavar="TEXT",
        nargs="*",
        help="texts; or the parts of a pair or a question, in order",
    )
    predict.add_argument(
        "--input", metavar="FILE", help="texts, one a line, or records; - is stdin"
    )
    predict.add_argument("--output", metavar="FILE", help="a new file (default: standard output)")
    _add_settings(predict, "options", [*inference, "format", "text_column"])
    _add_gpus(predict)

    evaluate = command(subcommands, commands.evaluate)
    evaluate.add_argument("run", metavar="RUN")
    evaluate.add_argument("--data", metavar="FILE", required=True)
    evaluate.add_argument("--json", action="store_true", help="print JSON instead of a table")
    evaluate.add_argument("--report", metavar="FILE", help="a new HTML page that shows the errors")
    _add_settings(evaluate, "options", [*inference, *reading])
    _add_gpus(evaluate)

    export = command(subcommands, commands.export)
    export.add_argument("run", metavar="RUN")
    export.add_argument("--to", required=True, choices=["hf", "onnx"])
    export.add_argument("--output", metavar="FOLDER", required=True, help="a new folder")
    export.add_argument("--int8", action="store_true", help="ONNX with 8-bit weights, for speed")

    inspect = command(subcommands, commands.inspect)
    inspect.add_argument("model", metavar="MODEL_OR_RUN")
    inspect.add_argument("texts", metavar="TEXT", nargs="+", help="a text, or the two of a pair")
    inspect.add_argument("--output", metavar="FILE", required=True, help="a new HTML page")

    data = subcommands.add_parser("data", help="Check a corpus, or convert it to records.")
    actions = data.add_subparsers(required=True, metavar="ACTION")
    for run, extra in ((commands.check, ["model"]), (commands.convert, [])):
        action = command(actions, run)
        action.add_argument("source", metavar="FILE")
        action.add_argument("--task", required=True, choices=TASKS)
        _add_settings(action, "options", [*extra, "head", *reading])

    _add_settings(
        command(subcommands, commands.doctor),
        "options",
        ["gpus", "device", "nodes", "rendezvous", "timeout"],
    )
    return parser


def _add_gpus(parser: argparse.ArgumentParser) -> None:
    text = "a count (4), ids (0,2 or 2,) or all (default: one device)"
    parser.add_argument("--gpus", default=argparse.SUPPRESS, help=text)


def _add_settings(parser: argparse.ArgumentParser, title: str, names: Collection[str]) -> None:
    """A flag that is not given stays out of the result, so that it cannot override a recipe."""
    group = parser.add_argument_group(title) if title != "options" else parser
    for setting in (setting for setting in fields(Settings) if setting.name in names):
        choices = [choice for choice in get_args(setting.type) if isinstance(choice, str)]
        default = "" if setting.default is None else f" (default: {setting.default})"
        group.add_argument(
            flag(setting.name),
            default=argparse.SUPPRESS,
            metavar="|".join(choices) or setting.name.rpartition("_")[2].upper(),
            help=(setting.metadata["description"] + default).replace("%", "%%"),
        )


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = vars(build_parser().parse_args(arguments))
    try:
        options.pop("command")(**options)
        sys.stdout.flush()
    except UserError as error:
        return _fail(f"error: {error}", 2)
    except RankFailure as failure:
        return _fail(f"error: {failure}", 1)
    except Interrupted as stopped:
        return _fail(str(stopped), 128 + stopped.signal)
    except KeyboardInterrupt:
        return _fail("Stopped.", 128 + signal.SIGINT)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(f"error: {error}", 2)
    return 0


def _fail(message: str, status: int) -> int:
    if not speaks():
        # Under a user's torchrun: if the first rank says the same, we are stopped before we do.
        time.sleep(10)
    with suppress(OSError):
        print(message, file=sys.stderr)
    return status
