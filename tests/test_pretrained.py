"""The real bert-base-chinese. The first run downloads it."""

import pytest
import torch
import transformers

from zhbert import UserError
from zhbert.data.tokenizer import Tokenizer
from zhbert.model import Bert
from zhbert.model.hub import find_model


@pytest.fixture(scope="module")
def folder():
    try:
        return find_model("google-bert/bert-base-chinese")
    except UserError as error:
        pytest.skip(str(error))


def test_hidden_states_equal_transformers(folder):
    first = [
        "林岚在杭州工作。",
        "好",
        "南京市长江大桥于1968年通车，是长江上的一座公路铁路两用桥。" * 4,
    ]
    second = ["她住在哪里？", "今天天气怎么样？", "何时通车？"]
    encode = transformers.AutoTokenizer.from_pretrained(folder)
    ours, theirs = Bert.from_pretrained(folder), transformers.BertModel.from_pretrained(folder)
    for texts in ([first], [first, second]):
        inputs = encode(*texts, padding=True, return_tensors="pt")
        with torch.no_grad():
            difference = ours(**inputs).last_hidden_state - theirs(**inputs).last_hidden_state
        assert difference[inputs["attention_mask"].bool()].abs().max() < 1e-4


def test_the_vocabulary_file_is_not_shifted_by_its_line_separator(folder, tmp_path):
    for name in ("vocab.txt", "tokenizer_config.json"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    tokenizer = Tokenizer.load(tmp_path)
    assert tokenizer.characters("我").ids == [2769]
    assert max(tokenizer.pieces.get_vocab().values()) == 21127


def test_capitals_and_typography_are_not_unknown(folder):
    tokenizer, text = Tokenizer.load(folder), "IBM Google iPhone15Pro ＡＢＣ “引号”‘单’—…Café"
    assert tokenizer.spells_by_character
    assert tokenizer.unknown not in tokenizer.word_pieces([text])[0].ids
    assert tokenizer.unknown not in tokenizer.characters(text).ids
