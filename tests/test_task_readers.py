"""Pairs, several labels, questions, choices and documents, in the layouts that people have."""

import json
import tracemalloc

import pytest
from helpers import RECORDS, write_records

import zhbert
from zhbert import UserError
from zhbert.cli import main
from zhbert.configs.settings import Reading
from zhbert.data import formats
from zhbert.data.formats import NoLabels
from zhbert.data.formats.texts import open_inputs
from zhbert.data.notes import Notes
from zhbert.data.records import texts_of
from zhbert.data.sources import Source
from zhbert.data.splits import Split
from zhbert.tasks.registry import TASKS

PASSAGE = "林岚在杭州，周远也在杭州。"


@pytest.fixture
def read(tmp_path):
    def read_as(task, content, notes=None, **options):
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        (path := tmp_path / "corpus").write_bytes(text if type(text) is bytes else text.encode())
        reader = TASKS[task].read
        return list(formats.read(Source.at(path), reader, Reading(**options), notes or Notes()))

    return read_as


@pytest.mark.parametrize("kind", ["pair", "multi-label", "qa", "choice", "pretrain"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
def test_records_convert_to_themselves(kind, encoding, tmp_path, capsys):
    clean = write_records(path := tmp_path / "corpus", RECORDS[kind](20)).read_text()
    path.write_text(f"\n{clean}\n", encoding, newline="\r\n")
    task = kind.replace("multi-label", "classify")
    assert main(["data", "convert", str(path), "--task", task]) == 0
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == RECORDS[kind](20)


@pytest.mark.parametrize(
    "content",
    [
        "怎么还款\t如何还钱\t1\n花呗额度\t借呗利息\t0\n怎么退款\t如何退钱\t1",
        "1\t怎么还款\t如何还钱\n0\t花呗额度\t借呗利息\n1\t怎么退款\t如何退钱",
        "1\t怎么还款\t如何还钱\t1\n2\t花呗额度\t借呗利息\t0\n3\t怎么退款\t如何退钱\t1",
        "导出\n\nLabel;Text_B;Text_A\r\n1;如何还钱;怎么还款\r\n;;\r\n0;借呗利息;花呗额度".encode(
            "gbk"
        ),
        "句子1,句子2,标签\n怎么还款,如何还钱,1.0\n花呗额度,借呗利息,0.0",
        "左,右,结果\n怎么还款,如何还钱,1\n" + "花呗额度,借呗利息,0\n" * 4,
        [
            {
                "annotator_labels": ["0"],
                "gold_label": n,
                "sentence1": a,
                "sentence2": b,
                "genre": "x",
            }
            for a, b, n in [
                ("怎么还款", "如何还钱", 1),
                ("甲", "乙", "-"),
                ("花呗额度", "借呗利息", 0),
            ]
        ],
    ],
)
def test_pair_layouts(read, content):
    assert [tuple(record.values()) for record in read("pair", content)[:2]] == [
        ("怎么还款", "如何还钱", "1"),
        ("花呗额度", "借呗利息", "0"),
    ]


def test_one_query_with_many_candidates_is_not_the_label(read):
    records = read("pair", "怎么还款呢\t如何还钱\t是\n怎么还款呢\t借呗利息\t否")
    assert [record["label"] for record in records] == ["是", "否"]


def test_pairs_without_agreement_are_counted_and_columns_can_be_chosen(read):
    notes, content = Notes(), "a,b,c,label\n甲,乙,丙,-\n丁,戊,己,是"
    records = read("pair", content, notes, text_column="c,a")
    assert records == [{"text": "己", "text_pair": "丁", "label": "是"}]
    assert notes.places["pairs without an agreed label, skipped"] == [":2"]


@pytest.mark.parametrize("sign", "|;，、# ")
def test_joined_labels(read, sign):
    content = f"text\tlabel\n一\t甲{sign}乙\n二\t甲\n三\t乙\n四\t"
    assert [r["labels"] for r in read("classify", content)] == [["甲", "乙"], ["甲"], ["乙"], []]
    assert read("classify", content[:-3], label_separator="none")[0]["label"] == f"甲{sign}乙"


def test_a_sign_inside_a_label_does_not_split_it(read):
    content = "text\tlabel\n一\t财经/交易\n二\t财经\n三\tvery good\n四\tgood"
    assert [r["label"] for r in read("classify", content)] == [
        "财经/交易",
        "财经",
        "very good",
        "good",
    ]
    assert read("classify", content, label_separator="/")[0]["labels"] == ["财经", "交易"]


@pytest.mark.parametrize("sign", "|;")
def test_a_file_sorted_by_label_is_read_by_all_its_rows(read, sign):
    cells = [""] * 1000 + ["甲", "乙", f"甲{sign}乙"]
    content = "text\tlabel\n" + "".join(f"文{n}\t{cell}\n" for n, cell in enumerate(cells))
    assert [r["labels"] for r in read("classify", content)[-4:]] == [
        [],
        ["甲"],
        ["乙"],
        ["甲", "乙"],
    ]
    with pytest.raises(UserError, match="corpus:1005: this row has 3 cells"):
        read("classify", content + "文\t甲\t乙")


def test_trains_labels_show_what_joins_those_of_other_files(base, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "train.tsv").write_text("text\tlabel\n在\t甲;乙\n和\t甲\n的\t乙")
    (dev := tmp_path / "data" / "dev.tsv").write_text("text\tlabel\n沪\t甲;乙\n林\t甲")
    run = zhbert.train("classify", output=tmp_path / "run", **base | {"data": dev.parent})
    for scores in (run.metrics["dev"], zhbert.load(run, "cpu").evaluate(dev)):
        assert {n: row["support"] for n, row in scores["per_label"].items()} == {"甲": 2, "乙": 1}


@pytest.mark.parametrize("given", [None, ";", "；", ";；"])
def test_a_sign_joins_labels_in_either_width(read, given):
    content = "text\tlabel\n一\t甲;乙\n二\t乙；甲\n三\t甲\n四\t乙"
    labels = [record["labels"] for record in read("classify", content, label_separator=given)]
    assert labels == [["甲", "乙"], ["乙", "甲"], ["甲"], ["乙"]]


def test_a_column_for_each_label(read):
    content = "点评,口味,价格\n汤很鲜,1,0\n偏贵,0,1.0\n来过,0,0\n"
    records = read("classify", content, label_column="口味,价格")
    assert [tuple(record.values()) for record in records] == [
        ("汤很鲜", ["口味"]),
        ("偏贵", ["价格"]),
        ("来过", []),
    ]
    numbered = read("classify", "a,b,text\n1,1,汤很鲜", label_column="1,2", text_column="3")
    assert numbered == [{"text": "汤很鲜", "labels": ["a", "b"]}]
    with pytest.raises(UserError, match=r"corpus:5: each of .* a 0 or a 1"):
        read("classify", content + "一般,2,0", label_column="口味,价格")


@pytest.mark.parametrize(("last", "first"), [(0, "乙"), (3, "甲")])
def test_choices_sorted_by_answer_are_read_until_the_count_is_clear(read, last, first):
    content = "question,A,B,C,answer\n" + "几,甲,乙,丙,1\n" * 1100 + f"何,甲,乙,丙,{last}\n" * 2
    records = read("choice", content)
    assert (len(records), records[0]["label"]) == (1102, first)


def test_convert_takes_the_head_that_its_refusal_suggests(tmp_path, capsys):
    (path := tmp_path / "texts.csv").write_text("text,label\n在沪,地\n林岚,人\n今天,\n")
    command = ["data", "convert", str(path), "--task", "classify"]
    assert main(command) == 2 and "--head sigmoid" in capsys.readouterr().err
    assert main([*command, "--head", "sigmiod"]) == 2
    assert main([*command, "--head", "sigmoid"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[2]) == {"text": "今天", "labels": []}


@pytest.mark.parametrize("body", [PASSAGE, "Lin Lan is in Hangzhou, and so is he."])
def test_a_title_is_not_read_instead_of_its_body(read, tmp_path, body):
    rows = [{"title": "杭州", "abstract": body, "label": "地"}]
    for task in ("classify", "pretrain"):
        with pytest.raises(UserError, match="could be 'title' or 'abstract'"):
            read(task, rows)
        assert "".join(texts_of(read(task, rows, text_column="abstract")[0])) == body
    inputs = open_inputs(str(tmp_path / "corpus"), TASKS["ner"].read_inputs, Reading(), print)
    with inputs as records, pytest.raises(UserError, match="could be 'title'"):
        list(records)
    with pytest.raises(UserError, match="could be 'question' or 'answer'"):
        read("pretrain", [{"question": "哪", "answer": body}])
    assert read("pretrain", [rows[0] | {"paragraphs": ["一"]}]) == [{"sentences": ["一"]}]


def test_json_lines_are_known_by_a_first_line_of_any_length(read):
    notes = Notes()
    assert len(read("pretrain", f'{{"text": "{"," * 5000}"}}\n' * 2, notes)) == 2
    assert notes.format == "JSON lines"


@pytest.mark.parametrize("place", [0, 12])
def test_a_pair_of_words_that_name_columns_is_data(read, place):
    rows = [f"词语{n}\t说法{n}\t{n % 2}" for n in range(30)]
    rows.insert(place, "评论\t评价\t1")
    assert len(read("pair", "\n".join(rows))) == 31


@pytest.mark.parametrize(
    ("labels", "count"), [([0, 1, 2] * 10 + [-1], 30), ([-1, 0, 1, 2] * 9, 36)]
)
def test_minus_one_is_no_label_only_as_the_hub_uses_it(read, labels, count):
    rows = [{"premise": "甲", "hypothesis": "乙", "label": label} for label in labels]
    assert len(read("pair", rows)) == count


def test_an_empty_choice_keeps_its_place_in_the_count(read):
    records = read("choice", "question,A,B,C,D,label\n几,甲,乙,丙,丁,0\n何,甲,,丙,丁,2")
    assert [record["label"] for record in records] == ["甲", "丙"]


@pytest.mark.parametrize(
    ("names", "answered", "unanswered"),
    [
        ("answers", "{'text': ['杭州'], 'answer_start': [10]}", "{'text': [], 'answer_start': []}"),
        ("answers", '{"text": ["杭州"], "answer_start": [10]}', '{"text": []}'),
        (
            "answers",
            "{'text': array(['杭州'], dtype=object), 'answer_start': array([10], dtype=int32)}",
            "{'text': array([], dtype=object), 'answer_start': array([], dtype=int32)}",
        ),
        ("answers\tanswer_start", "['杭州']\t[10]", "[]\t[]"),
    ],
)
def test_the_hubs_questions_saved_as_a_table(read, names, answered, unanswered):
    content = f"context\tquestion\t{names}\n{PASSAGE}\t哪\t{answered}\n{PASSAGE}\t几\t{unanswered}"
    answers = [record["answers"] for record in read("qa", content)]
    assert answers == [[{"start": 10, "end": 12, "text": "杭州"}], []]


def squad(*questions):
    return {
        "version": "2",
        "data": [{"paragraphs": [{"context": PASSAGE, "qas": list(questions)}]}],
    }


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (
            squad({"id": "q", "question": "哪", "answers": [{"text": "杭州", "answer_start": 10}]}),
            10,
        ),
        (
            squad({"id": "q", "question": "哪", "answers": [{"text": "杭州", "answer_start": 8}]}),
            10,
        ),
        (
            squad({"id": "q", "question": "哪", "answers": [{"text": " 杭州", "answer_start": 2}]}),
            3,
        ),
        (
            squad({"id": "q", "question": "哪", "answers": [{"text": "杭州", "answer_start": -1}]}),
            3,
        ),
        (squad({"id": "q", "question": "哪", "answers": [{"start": 10, "end": 12}]}), 10),
        (
            [
                {
                    "context_text": PASSAGE,
                    "qas": [{"query_id": "q", "query_text": "哪", "answers": ["杭州"]}],
                }
            ],
            3,
        ),
        (
            {
                "id": "q",
                "context": PASSAGE,
                "question": "哪",
                "answers": {"text": ["杭州"], "answer_start": [10]},
            },
            10,
        ),
        (f"ID\t文章\t问题\t答案\nq\t{PASSAGE}\t哪\t杭州", 3),
        (f"id,context,question,answer,answer_start\nq,{PASSAGE},哪,杭州,10", 10),
    ],
)
def test_question_layouts(read, content, start):
    answer = {"start": start, "end": start + 2, "text": "杭州"}
    assert read("qa", content) == [
        {"id": "q", "context": PASSAGE, "question": "哪", "answers": [answer]}
    ]


@pytest.mark.parametrize(
    ("task", "first", "other"),
    [
        ("pair", "问题\t难题\t1", "词语{0}\t说法{0}\t{1}"),  # a text that is a column's name too
        ("pair", "花呗\t借呗\t1", "怎么还款\t说法{0}\t{1}"),  # the only row of its query
        ("classify", "新闻\t1", "词语{0}\t{1}"),
    ],
)
def test_a_first_row_with_a_usual_label_is_no_header(read, task, first, other):
    rows = [first, *(other.format(n, n % 2) for n in range(30))]
    records = read(task, "\n".join(rows))
    assert len(records) == 31 and records[0]["text"] == first[:2]


@pytest.mark.parametrize(
    "header",
    ["text,广告", "文本,广告", "句子,标签\n\ufeff句子,标签", "text,label\n\ufefftext,label"],
)
def test_a_header_stays_one_though_its_names_come_again(read, header):
    rows = [header, *(f"词语{n},{('广告', '正常')[n % 2]}" for n in range(30))]
    assert len(read("classify", "\n".join(rows))) == 30


def test_impossible_questions_and_answers_that_are_not_in_the_passage(read):
    notes = Notes()
    impossible = {"question": "哪", "is_impossible": True, "plausible_answers": [{"text": "林岚"}]}
    records = read("qa", squad(impossible, {"question": "几", "answers": [39.0]}), notes)
    assert [r["answers"] for r in records] == [[], [{"start": None, "end": None, "text": "39"}]]
    assert list(notes.places.values()) == [[":1 (record 1) (question 2)"]]
    assert read("qa", records) == records


@pytest.mark.parametrize(
    "content",
    [
        [[["甲", "乙"], [{"question": "几", "choice": ["2", "1", "0"], "answer": "1"}], "7-1"]],
        ',sent1,sent2,ending0,ending1,ending2,label\n0,"甲\n乙",几,2,1,0,1.0',
        'Article,Question,A,B,C,D,Answer\n"甲\n乙",几,2,1,0,,b',
        '材料,题目,选项A,选项B,选项C,答案\n"甲\n乙",几,2,1,0,B',
        {"article": "甲\n乙", "question": "几", "options": [2, 1, 0], "answer": "B"},
        {"context": "甲\n乙", "question": "几", "options": {"A": 2, "B": 1, "C": 0}, "answer": "B"},
    ],
)
def test_choice_layouts(read, content):
    expected = {"context": "甲\n乙", "question": "几", "choices": ["2", "1", "0"], "label": "1"}
    assert read("choice", content) == [expected]


@pytest.mark.parametrize("first", [0, 1])
def test_the_whole_file_settles_where_choices_are_counted_from(read, first):
    rows = [{"question": "几", "choices": ["1", "乙", "丙"], "label": first + n} for n in range(3)]
    assert [record["label"] for record in read("choice", rows)] == ["1", "乙", "丙"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("一。二！\n三\n\n \n四\n", [["一。", "二！", "三"], ["四"]]),
        (
            "\n他说：“好。”走了\nIt is 3.5 m. Yes.\n\n",
            [["他说：“好。”", "走了"], ["It is 3.5 m.", "Yes."]],
        ),
        ([{"author": "某", "paragraphs": ["一，二。", "三。"]}], [["一，二。", "三。"]]),
        ('{"text": "一。二\\n三"}\n{"text": " "}', [["一。", "二", "三"]]),
    ],
)
def test_document_layouts(read, content, expected):
    assert [record["sentences"] for record in read("pretrain", content)] == expected


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("pair", "text,label\n甲,是", "cannot tell which two"),
        ("pair", "text_a,text_b,label\n甲,乙,是\n丙,丁,", ":3: a pair needs one label"),
        ("pair", "".join(f"甲甲{n}\t乙乙{n}\t0.{n}1\n" for n in range(20)), "are scores"),
        ("pair", "".join(f"甲甲{n}\t乙乙{n}\t{n / 4}\n" for n in range(17)), "are scores"),
        ("qa", "text,label\n甲,是", "nothing called question"),
        (
            "qa",
            squad({"question": "哪", "answers": [{"start": 9, "end": 99}]}),
            "outside its passage",
        ),
        ("choice", {"question": "几", "choices": ["甲"], "label": "甲"}, "2 to 26 choices"),
        (
            "choice",
            {"question": "几", "choices": ["甲", "乙"], "label": "丙"},
            "none of the choices",
        ),
        ("pretrain", squad({"question": "哪"}), "list of texts"),
    ],
)
def test_what_is_refused(read, task, content, message):
    with pytest.raises(UserError, match=message):
        read(task, content)


@pytest.mark.parametrize(
    ("task", "content"),
    [
        ("pair", "甲甲\t乙乙\n丙丙\t"),
        ("pair", '{"sentence1": "甲", "sentence2": "乙", "id": 0}\n' * 2),
        ("qa", squad({"question": "哪"}, {"question": "", "answers": []})),
        ("choice", [{"question": "几", "choices": ["甲", "乙"]}] * 2),
    ],
)
def test_a_file_without_answers_is_for_predicting(read, tmp_path, task, content):
    with pytest.raises(NoLabels):
        read(task, content)
    with open_inputs(
        str(tmp_path / "corpus"), TASKS[task].read_inputs, Reading(), print
    ) as records:
        assert len(list(records)) == 2


def test_a_passage_is_not_on_both_sides_of_a_held_out_split(tmp_path):
    asked = [r | {"question": str(n)} for r in RECORDS["qa"](30) for n in range(4)]
    path = write_records(tmp_path / "all.jsonl", asked)
    train, dev = Split.load(Source.at(path), TASKS["qa"].read, Reading()).hold_out(seed=0)
    assert len(dev) and not {r["context"] for r in train} & {r["context"] for r in dev}


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_text_file_is_never_held_whole(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(formats.text, "OPENING_BYTES", 1000)
    (path := tmp_path / "texts").write_text(("林岚在杭州" * 50 + "\n") * 8000, encoding)

    def count():
        with open_inputs(str(path), TASKS["ner"].read_inputs, Reading(), print) as records:
            return sum(record == {"text": "林岚在杭州" * 50} for record in records)

    assert count() == 8000
    tracemalloc.start()
    count()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4


def test_another_encoding_late_in_a_file_is_refused_at_its_line(read, monkeypatch):
    monkeypatch.setattr(formats.text, "OPENING_BYTES", 1000)
    with pytest.raises(UserError, match="corpus:9001: the file starts as UTF-8"):
        read("pretrain", "林岚在杭州\n".encode() * 9000 + "林岚".encode("gbk"))


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("text,labels\n一,['甲' '乙 丙']\n二,['甲']", [["甲", "乙 丙"], ["甲"]]),
        ("text,labels\n一,[3 5]\n二,[3]", [["3", "5"], ["3"]]),
        ("text,labels\n一,[0. 1. 1.]\n二,[0. 0. 0.]", [["1", "2"], []]),
        ([{"text": "一", "labels": [0, 1]}, {"text": "二", "labels": [1, 0]}], [["1"], ["0"]]),
    ],
)
def test_labels_as_numpy_prints_them_or_as_flags(read, content, labels):
    assert [record["labels"] for record in read("classify", content)] == labels


def test_a_passage_is_never_dropped_for_its_columns_name(read):
    row = {"故事": PASSAGE, "question": "哪", "A": "苏州", "B": "杭州", "y": "B"}
    with pytest.raises(UserError, match="is '故事' the passage"):
        read("choice", row, label_column="y")
    for column, context in (("故事", PASSAGE), ("none", "")):
        (record,) = read("choice", row, text_column=column, label_column="y")
        assert (record["context"], record["choices"]) == (context, ["苏州", "杭州"])
    with pytest.raises(UserError, match="from 0 or from 1"):
        read("choice", "question,A,B,C,answer\n几,甲,乙,丙,1\n何,甲,乙,丙,2")


def test_a_pairs_label_is_never_a_text_or_an_index(read):
    def rows(form):
        return "".join(form.format(n=n, odd=n % 2) + "\n" for n in range(60))

    assert read("pair", rows("甲{n}\t{odd}\t乙{n}"))[1] == {
        "text": "甲1",
        "text_pair": "乙1",
        "label": "1",
    }
    named = read("pair", "category,query1,query2,is_match\n" + rows("丙,甲{n},乙{n},{odd}"))
    assert named[1]["label"] == "1"
    for form in ("{n}\t甲{n}\t乙{n}", "甲{n}\t乙{n}\t丙{n}"):
        with pytest.raises(UserError, match="--label-column"):
            read("pair", rows(form))


@pytest.mark.parametrize(("length", "held"), [(10, 20), (30_000, 9)])
def test_documents_are_held_out_one_by_one_up_to_a_size(tmp_path, length, held):
    records = [{"sentences": ["判决书", f"{n:03}" + "字" * length]} for n in range(200)]
    path = write_records(tmp_path / "all.jsonl", records)
    assert (
        len(Split.load(Source.at(path), TASKS["pretrain"].read, Reading()).hold_out(0)[1]) == held
    )


def test_plain_lines_know_their_numbers(tmp_path):
    (path := tmp_path / "texts.txt").write_text("在沪\n\n林岚\n")
    split = Split.load(Source.at(path), TASKS["ner"].read_inputs, Reading())
    assert [record["place"] for record in split] == [":1", ":3"]
