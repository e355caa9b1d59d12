"""Finding splits, downloading them, caching them and checking them."""

import functools
import hashlib
import http.server
import json
import threading

import pytest
from helpers import classify_records, ner_records, write_corpus, write_records

import zhbert
from zhbert import UserError
from zhbert.cli import main
from zhbert.configs.settings import Reading
from zhbert.data import corpora, splits
from zhbert.data.sources import Source, find_splits
from zhbert.data.splits import Split
from zhbert.tasks.ner import Ner
from zhbert.tasks.preparing.features import training_examples
from zhbert.tasks.registry import reader_for

datasets = pytest.importorskip("datasets")


def plain(split):
    return [{k: v for k, v in record.items() if k != "place"} for record in split]


def load(source, task="ner"):
    source = source if isinstance(source, Source) else Source.at(source)
    return Split.load(source, reader_for(task), Reading())


@pytest.mark.parametrize(
    "names",
    [
        ["train.char.bmes", "dev.char.bmes", "test.char.bmes"],
        ["weiboNER_2nd_conll.train", "weiboNER_2nd_conll.dev", "weiboNER_2nd_conll.test"],
        ["Train_few_all.json", "valid.json", "test_public.json"],
        ["训练集.xlsx", "验证集.xlsx", "测试集.xlsx"],
    ],
)
def test_splits_are_found_under_their_usual_names(tmp_path, names):
    for name in [*names, "labels.txt", "train.py", "._train.txt", "~$训练集.xlsx", "latest.txt"]:
        (tmp_path / name).touch()
    assert [source.path.name for source in find_splits(tmp_path, print).values()] == names


def test_two_candidates_for_a_split_are_not_guessed_between(tmp_path):
    (tmp_path / "train.txt").touch()
    (tmp_path / "train_v2.txt").touch()
    with pytest.raises(UserError, match=r"train\.txt, train_v2\.txt"):
        find_splits(tmp_path, print)


@pytest.mark.parametrize(
    ("task", "rest"), [("ner", {}), ("ner", {"entities": []}), ("classify", {"keywords": "甲,乙"})]
)
def test_a_test_split_without_answers_is_left_out(base, tmp_path, capsys, task, rest):
    path = write_corpus(tmp_path / "data", task) / "test.jsonl"
    write_records(path, [{"id": 1, "text": "去"} | rest])
    options = base | {"data": tmp_path / "data", "max_steps": 1}
    assert list(zhbert.train(task, output=tmp_path / "run", **options).metrics) == ["dev"]
    assert "labels, so it is left out" in capsys.readouterr().err


@pytest.fixture
def hub_style():
    tags = datasets.ClassLabel(names=["O", "B-LOC", "I-LOC"])
    features = {"tokens": datasets.List(datasets.Value("string")), "ner_tags": datasets.List(tags)}
    rows = {"tokens": [list("去杭州")], "ner_tags": [[0, 1, 2]]}
    table = datasets.Dataset.from_dict(rows, datasets.Features(features))
    return datasets.DatasetDict(train=table, validation=table)


def assert_hangzhou(found, copies=1):
    record = {
        "text": "去杭州",
        "entities": [{"start": 1, "end": 3, "label": "LOC", "text": "杭州"}],
    }
    assert plain(load(found["train"])) == [record] * copies


def test_a_saved_data_set_and_parquet_keep_their_class_names(hub_style, tmp_path):
    hub_style.save_to_disk(tmp_path / "saved")
    assert list(find_splits(tmp_path / "saved", print)) == ["train", "dev"]
    assert_hangzhou(find_splits(tmp_path / "saved", print))
    assert_hangzhou(find_splits(tmp_path / "saved" / "train", print))
    for shard in (0, 1):
        hub_style["train"].to_parquet(
            tmp_path / "repo/data" / f"train-0000{shard}-of-00002.parquet"
        )
    assert_hangzhou(find_splits(tmp_path / "repo", print), copies=2)

    span = {"start": datasets.Value("int8"), "end": datasets.Value("int8")}
    span["label"] = datasets.ClassLabel(names=["PER", "LOC"])
    features = datasets.Features(text=datasets.Value("string"), entities=datasets.List(span))
    row = {"text": "去杭州", "entities": [{"start": 1, "end": 3, "label": 1}]}
    datasets.Dataset.from_list([row], features).to_parquet(tmp_path / "nested")
    assert_hangzhou(find_splits(tmp_path / "nested", print))

    table = datasets.Dataset.from_list(classify_records(9)).class_encode_column("label")
    table.to_parquet(tmp_path / "classes")
    assert plain(load(tmp_path / "classes", "classify")) == classify_records(9)


def test_a_hub_name_goes_to_datasets_and_a_mistyped_path_does_not(hub_style, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(datasets, "load_dataset", lambda *name: asked.append(name) or hub_style)
    assert_hangzhou(find_splits("owner/corpus:news", print))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").mkdir()
    for mistake in ("private/trian", "trian.txt", "elsewhere/train.txt"):
        with pytest.raises(UserError, match="no such file"):
            find_splits(mistake, print)
    assert asked == [("owner/corpus", "news")]


def test_a_named_corpus_is_verified_cached_and_credited(tmp_path, monkeypatch):
    path = write_records(tmp_path / "served" / "train.jsonl", ner_records(3))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=path.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}
        corpus = corpora.Corpus(f"http://127.0.0.1:{server.server_port}/", hashes, "Credit", "CC0")
        monkeypatch.setitem(corpora.CORPORA, "good", corpus)
        monkeypatch.setitem(
            corpora.CORPORA, "swapped", corpus._replace(sha256={path.name: "0" * 64})
        )
        said = []
        assert plain(load(find_splits("good", said.append)["train"])) == ner_records(3)
        with pytest.raises(UserError, match="SHA256"):
            find_splits("swapped", print)
        server.shutdown()
    assert said == ["The good corpus: Credit. Licence: CC0."]
    assert len(load(find_splits("good", print)["train"])) == 3


@pytest.mark.parametrize("name", corpora.CORPORA)
def test_each_file_of_a_named_corpus_is_a_split(name, tmp_path):
    corpus = corpora.CORPORA[name]
    for file in corpus.sha256:
        (tmp_path / corpus.saved_as.get(file, file)).write_text(file)
    assert set(find_splits(tmp_path, print)) == set(["train", "dev", "test"][: len(corpus.sha256)])


def test_the_cache_goes_by_content_and_tokenizer(tokenizer, tmp_path, monkeypatch):
    def features(path, max_length=64):
        examples, _ = training_examples(Ner(tokenizer, ["A"], max_length), load(path))
        return examples

    path = write_records(tmp_path / "a.jsonl", [{"text": "在杭州" * 3, "entities": []}])
    first = features(path)
    assert first.cache_files, "it is memory-mapped"
    assert len(features(path, max_length=8)) == 2
    with monkeypatch.context() as patch:
        patch.setattr(splits, "read", None)
        patch.setattr(Ner, "encode", None)
        (tmp_path / "b.jsonl").write_bytes(path.read_bytes())
        assert features(tmp_path / "b.jsonl").cache_files == first.cache_files
    path.write_text(path.read_text().replace("杭州", "南京"))
    assert features(path)[0]["input_ids"] != first[0]["input_ids"]


def test_copies_of_a_text_are_held_out_together(tmp_path):
    records = ner_records(3000)
    whole = load(write_records(tmp_path / "all.jsonl", records * 2))
    train, dev = ([r["text"] for r in part] for part in whole.hold_out(seed=1))
    assert not set(train) & set(dev)
    assert sorted(train + dev) == sorted(record["text"] for record in records * 2)
    assert len(set(dev)) == round(0.1 * len(set(train + dev)))
    assert [[r["text"] for r in whole.hold_out(seed)[1]] == dev for seed in (1, 2)] == [True, False]


def test_check_and_training_show_what_is_wrong(base, tmp_path, capsys):
    def record(text, *spans):
        return {"text": text, "label": [list(span) for span in spans]}

    train = [record("南京东路", (0, 2, "LOC"), (0, 4, "LOC")), record("去龘龘"), record("南京东路")]
    write_records(tmp_path / "data" / "train.jsonl", train)
    dev = [record("林岚", (0, 2, "loc")), record("去龘龘")]
    (tmp_path / "data" / "dev.json").write_bytes(json.dumps(dev, ensure_ascii=False).encode("gbk"))
    findings = [
        "with other labels: 1 (first at " + str(tmp_path / "data" / "train.jsonl:3"),
        "18.2% of the characters become [UNK], mostly '龘' ×2",
        "dev: texts that are also in train, which flatters the score: 1",
        "labels that train lacks, which count as misses: ['loc']",
        "differ only in case: ['LOC', 'loc']",
    ]
    facts = ["JSON lines, UTF-8", "JSON, GB18030", "3, of which 1 repeat", "1 entities", "1-16"]
    arguments = [str(tmp_path / "data"), "--task", "ner", "--model", str(base["model"])]
    assert main(["data", "check", *arguments]) == 0
    out = capsys.readouterr().out
    assert [line for line in findings + facts if line not in out] == []

    zhbert.train(
        "ner", output=tmp_path / "run", head="softmax", **base | {"data": tmp_path / "data"}
    )
    err = capsys.readouterr().err
    assert [line for line in [*findings, "overlap a longer one"] if line not in err] == []
