"""Finding and loading checkpoints, and refusing the wrong ones by name."""

import json
import shutil
import socket

import pytest
import torch
from helpers import finish, start
from safetensors.torch import load_file, save_file

from zhbert import UserError
from zhbert.model import Bert


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


def take_weights(folder):
    weights = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    return weights


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"),
        lambda name: name.removeprefix("bert."),
        lambda name: f"module.{name}",
    ],
)
def test_a_bin_file_loads_by_name_in_any_order(tiny, folder, rename):
    weights = {rename(name): tensor for name, tensor in reversed(take_weights(folder).items())}
    torch.save(weights, folder / "pytorch_model.bin")
    loaded, expected = (Bert.from_pretrained(path).state_dict() for path in (folder, tiny))
    torch.testing.assert_close(loaded, expected, rtol=0, atol=0)


def test_half_precision_shards_load_as_fp32(tiny, folder):
    weights = [(name, tensor.half()) for name, tensor in take_weights(folder).items()]
    for shard in (0, 1):
        save_file(dict(weights[shard::2]), folder / f"model-0000{shard + 1}-of-00002.safetensors")
    loaded, expected = (Bert.from_pretrained(path).state_dict() for path in (folder, tiny))
    torch.testing.assert_close(loaded, expected, rtol=0, atol=1e-4)


def test_a_pickle_is_not_executed(folder, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return (tmp_path / "executed").touch, ()

    torch.save(take_weights(folder) | {"extra": MakesAFile()}, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="more than tensors"):
        Bert.from_pretrained(folder)
    assert not (tmp_path / "executed").exists()


def test_a_missing_tensor_is_named(folder):
    weights, name = take_weights(folder), "bert.encoder.layer.1.attention.self.key.bias"
    del weights[name]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(UserError, match=name):
        Bert.from_pretrained(folder)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_type": "roberta"}, "roberta"),
        ({"position_embedding_type": "relative_key"}, "relative_key"),
        ({"hidden_act": "mish"}, "mish"),
        ({"intermediate_size": 48}, "intermediate.dense.weight has the shape"),
    ],
)
def test_another_architecture_is_named(folder, change, named):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=named):
        Bert.from_pretrained(folder)


def test_a_cut_off_download_is_named(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        Bert.from_pretrained(folder)


def test_without_a_network_the_message_offers_a_mirror_and_a_folder(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
        }
        _, err = finish(start("train", "ner", env=env, cwd=tmp_path), status=2)
    assert "HF_ENDPOINT" in err and "--model FOLDER" in err and "Traceback" not in err
    assert not (tmp_path / "runs").exists()
