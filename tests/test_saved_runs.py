"""Runs that each format version saved keep opening. Add a folder for a new version; edit none."""

import json
import shutil

import pytest
from helpers import ROOT, assert_close_records, dev_places

import zhbert
from zhbert.tasks.trainer.saving.run_folder import FORMAT_VERSION

SAVED = ROOT / "tests" / "saved_runs"
each_run = pytest.mark.parametrize("saved", sorted(SAVED.glob("*/*")), ids=lambda path: path.name)


def test_the_current_format_has_saved_runs():
    assert list((SAVED / f"format-{FORMAT_VERSION}").iterdir())


@each_run
def test_it_predicts_what_it_did(saved):
    model = zhbert.load(saved / "run", device="cpu", precision="fp32")
    for expected in map(json.loads, (saved / "predicted.jsonl").read_bytes().splitlines()):
        assert_close_records(model.predict(expected), expected)


@each_run
def test_it_resumes_from_its_checkpoint(saved, tmp_path, capsys):
    run = zhbert.train(resume=shutil.copytree(saved / "run", tmp_path / "run"), data=saved / "data")
    assert "Resuming after step 110" in capsys.readouterr().err
    assert list(run.metrics) == ["dev", "test"]
    if (held_out := saved / "held-out.json").exists():
        (run.path / "metrics.json").unlink()
        zhbert.train(resume=run)  # now from the current format
        assert dev_places(run) == set(json.loads(held_out.read_bytes()))


@each_run
def test_it_was_trained_with_no_layer_frozen(saved, tmp_path):
    options = {"resume": shutil.copytree(saved / "run", tmp_path / "run"), "data": saved / "data"}
    with pytest.raises(zhbert.UserError, match=r"--freeze cannot change .* has 0\."):
        zhbert.train(freeze=1, **options)
