"""The commands as a user meets them."""

import json
import os
import pty
import subprocess

import pytest
from helpers import finish, flags, start, write_records

from zhbert.cli import main


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def test_help_and_convert_do_not_load_torch(base):
    code = """
import contextlib, sys, zhbert.cli
zhbert.cli.main(["data", "convert", sys.argv[1], "--task", "ner"])
with contextlib.suppress(SystemExit):
    zhbert.cli.main(["train", "--help"])
sys.exit("torch" in sys.modules)
"""
    out, _ = finish(start(base["data"] / "dev.jsonl", program=["-c", code]))
    assert "--batch-size" in out and '"entities"' in out


def test_predict_keeps_every_line_and_its_order(trained):
    job = start("predict", trained["ner"], "--input", "-", stdin=subprocess.PIPE)
    out, _ = finish(job, stdin="在杭州。\r\n\n 和林岚\u2028。")
    assert [record["text"] for record in lines_of(out)] == ["在杭州。", "", " 和林岚\u2028。"]
    assert [[e["text"] for e in r["entities"]] for r in lines_of(out)] == [["杭州"], [], ["林岚"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", "和林岚。\n在杭州。\n".encode("gbk")),
        ("records.jsonl", '{"text": "和林岚。"}\n{"id": 2, "text": "在杭州。"}'.encode()),
        ("table.csv", "id,文本\n1,和林岚。\n2,在杭州。\n".encode("utf-8-sig")),
        ("strings.json", '["和林岚。", "在杭州。"]'.encode()),
        ("tasks.json", '[{"data": {"text": "和林岚。"}}, {"data": {"text": "在杭州。"}}]'.encode()),
        ("one-column.csv", "text\n和林岚。\n在杭州。\n".encode()),
        ("no-header.csv", "和林岚。\n在杭州。\n".encode()),
    ],
)
@pytest.mark.parametrize("task", ["ner", "classify"])
def test_predictions_from_a_file_read_back_as_records(
    trained, tmp_path, capsys, task, name, content
):
    (tmp_path / name).write_bytes(content)
    run, output = str(trained[task]), tmp_path / "out.jsonl"
    assert main(["predict", run, *flags(input=tmp_path / name, output=output)]) == 0
    assert [record["text"] for record in lines_of(output.read_text())] == ["和林岚。", "在杭州。"]
    assert main(["evaluate", run, "--data", str(output), "--json"]) == 0
    assert {row["f1"] for row in json.loads(capsys.readouterr().out)["per_label"].values()} == {1}


def test_predict_never_overwrites(trained, tmp_path, capsys):
    path = tmp_path / "texts.txt"
    path.write_text("在杭州")
    assert main(["predict", str(trained["ner"]), *flags(input=path, output=path)]) == 2
    assert path.read_text() == "在杭州" and "never overwritten" in capsys.readouterr().err


def test_labels_are_shown_as_text(trained, tmp_path, capsys):
    path = write_records(tmp_path / "odd.jsonl", [{"text": "在", "label": "[/b]\x1b[2J"}])
    assert main(["evaluate", str(trained["classify"]), "--data", str(path)]) == 0
    out, err = capsys.readouterr()
    assert r"[/b]\x1b[2J" in out and "\x1b" not in out + err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "Name a task"),
        (["train", "--resume", "nowhere"], "nowhere is not a whole run folder"),
        (["predict", "nowhere", "文"], "no such model folder"),
        (["predict", "nowhere"], "Give either"),
        (["data", "convert", "nowhere.txt", "--task", "ner"], "no such file"),
    ],
)
def test_a_mistake_exits_2_with_one_message(capsys, arguments, message):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert not out and err.startswith("error: ") and message in err


def test_a_terminal_gets_a_bar_and_a_log_gets_lines(base, tmp_path, capsys):
    assert main(["train", "ner", *flags(**base, output=tmp_path / "log")]) == 0
    err = capsys.readouterr().err
    assert "ETA" in err and "\x1b" not in err and "\r" not in err

    ours, theirs = pty.openpty()
    options = flags(**base, output=tmp_path / "terminal")
    job = start("train", "ner", *options, stderr=theirs, env={"TERM": "xterm"})
    finish(job)
    shown = os.read(ours, 65536).decode(errors="replace")
    os.close(ours), os.close(theirs)
    assert "━" in shown and "ETA" in shown
