"""The real bert-base-chinese. The first run downloads it."""

import torch
import transformers

from zhbert.data.tokenizer import Tokenizer
from zhbert.model import Bert, BertConfig
from zhbert.model.weights import load_weights, read_weights, without_weights
from zhbert.tasks.pretrain import Pretrain
from zhbert.tasks.trainer.inference import Inference


def test_hidden_states_equal_transformers(pretrained):
    first = [
        "林岚在杭州工作。",
        "好",
        "南京市长江大桥于1968年通车，是长江上的一座公路铁路两用桥。" * 4,
    ]
    second = ["她住在哪里？", "今天天气怎么样？", "何时通车？"]
    encode = transformers.AutoTokenizer.from_pretrained(pretrained)
    ours, theirs = (
        Bert.from_pretrained(pretrained),
        transformers.BertModel.from_pretrained(pretrained),
    )
    for texts in ([first], [first, second]):
        inputs = encode(*texts, padding=True, return_tensors="pt")
        with torch.no_grad():
            difference = ours(**inputs).last_hidden_state - theirs(**inputs).last_hidden_state
        assert difference[inputs["attention_mask"].bool()].abs().max() < 1e-4


def test_the_vocabulary_file_is_not_shifted_by_its_line_separator(pretrained, tmp_path):
    for name in ("vocab.txt", "tokenizer_config.json"):
        (tmp_path / name).write_bytes((pretrained / name).read_bytes())
    tokenizer = Tokenizer.load(tmp_path)
    assert tokenizer.characters("我").ids == [2769]
    assert max(tokenizer.pieces.get_vocab().values()) == 21127


def test_capitals_and_typography_are_not_unknown(pretrained):
    tokenizer, text = Tokenizer.load(pretrained), "IBM Google iPhone15Pro ＡＢＣ “引号”‘单’—…Café"
    assert tokenizer.spells_by_character
    assert tokenizer.unknown not in tokenizer.word_pieces([text])[0].ids
    assert tokenizer.unknown not in tokenizer.characters(text).ids


def test_filling_a_mask_with_the_checkpoints_own_head(pretrained):
    task, cpu = Pretrain(Tokenizer.load(pretrained), [], 512), torch.device("cpu")
    with without_weights():
        model = task.build_model(BertConfig.load(pretrained))
    load_weights(model, read_weights(pretrained), pretrained)
    ((_, found),) = Inference(task, model, cpu, "fp32", 512).predict(
        [{"text": "巴黎是[MASK]国的首都。"}]
    )
    assert found["filled"] == "巴黎是法国的首都。" and found["masks"][0]["score"] > 0.9
