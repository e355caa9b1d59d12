"""Files as people bring them: the right records, or a refusal that names the line."""

import csv
import io
import json

import openpyxl
import pytest
from helpers import INPUTS, SAMPLES
from hypothesis import given
from hypothesis import strategies as st

from zhbert import UserError
from zhbert.cli import main
from zhbert.configs.settings import Reading
from zhbert.data import formats, sources
from zhbert.data.notes import Notes
from zhbert.data.records import texts_of
from zhbert.data.sources import Source
from zhbert.tasks.registry import TASKS

CASES = json.loads((INPUTS / "cases.json").read_text())
GOOD_TEXT = [case for case in CASES if "records" in case and "xlsx" not in case["file"]]


def read(path, task, notes=None, **options):
    return list(
        formats.read(Source.at(path), TASKS[task].read, Reading(**options), notes or Notes())
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Under a name that says nothing, so that the content has to."""
    path = tmp_path_factory.mktemp("files") / "corpus"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def brief(records):
    return [(r["text"], *(f"{e['text']}/{e['label']}" for e in r["entities"])) for r in records]


def one(text, *entities, **more):
    keys = ("start", "end", "label", "text")
    return json.dumps(
        {"text": text, "entities": [dict(zip(keys, e, strict=False)) for e in entities], **more}
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_case_through_convert(case, capsys):
    status = main(["data", "convert", str(INPUTS / case["file"]), "--task", case["task"]])
    out, err = capsys.readouterr()
    if "records" in case:
        assert (status, [json.loads(line) for line in out.splitlines()]) == (0, case["records"])
    else:
        assert (status, out) == (2, "")
        assert f"{case['file']}:{case['refused_at_line']}: " in err


@pytest.mark.parametrize("case", GOOD_TEXT, ids=lambda case: case["file"])
def test_each_case_as_other_programs_save_it(case, saved):
    encoding = "gbk" if "gbk" in case["file"] else "utf-8-sig"
    text = (INPUTS / case["file"]).read_text(encoding)
    for variant in (text, text.rstrip("\n"), f"\n\n{text}\n\n\n"):
        for encoding in ("utf-8", "utf-8-sig", "gb18030", "utf-16"):
            for newline in ("\n", "\r\n", "\r"):
                content = variant.replace("\n", newline).encode(encoding)
                assert read(saved(content), case["task"]) == case["records"], (encoding, newline)


def test_the_bundled_samples_read_without_a_repair():
    for task, sizes in {"ner": [380, 60, 60], "classify": [280, 60, 60]}.items():
        notes, splits = Notes(), sources.find_splits(SAMPLES / task, print)
        texts = [[r["text"] for r in read(found.path, task, notes)] for found in splits.values()]
        assert [len(split) for split in texts] == sizes and not notes.counts
        assert len({text for split in texts for text in split}) == sum(sizes)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("去 O\n杭 B-L\n州 L-L\n沪 U-L", [("去杭州沪", "杭州/L", "沪/L")]),
        ("杭 B-L\r\r\n州 I-L\r\r\n\r\r\n去 O", [("杭州", "杭州/L"), ("去",)]),
        (
            "去杭州\tO B-L I-L\n杭州很美\tB-L I-L O O",
            [("去杭州", "杭州/L"), ("杭州很美", "杭州/L")],
        ),
        ("text,labels\n杭 州 美,B-L I-L O", [("杭州美", "杭州/L")]),
        ("text_a\tlabel\n林\x02岚\x02在\tP-B\x02P-I\x02O", [("林岚在", "林岚/P")]),
        ("text,entities\n去沪,\"[(1, 2, 'L')]\"", [("去沪", "沪/L")]),
        ("Sentence #,Word,Tag\nS1,杭,B-L\n,州,I-L\nS2,去,O", [("杭州", "杭州/L"), ("去",)]),
        ("sentence_id,words,labels\n0,沪,B-L\n0,好,O\n1,去,O", [("沪好", "沪/L"), ("去",)]),
        ('[["去沪", {"entities": [[1, 2, "L"]]}]]', [("去沪", "沪/L")]),
        ('{"text": "去沪", "entities": [], "label": [[1, 2, "L"]]}', [("去沪", "沪/L")]),
        (
            '{"text": "沪", "annotator": 1, "mine": [{"start": 0, "end": 1, "labels": ["L"]}]}',
            [("沪", "沪/L")],
        ),
        (
            '{"originalText": "沪", "entities": [{"start_pos": 0, "end_pos": 1, "label_type": 1}]}',
            [("沪", "沪/1")],
        ),
        ("去 o\n杭 b_L\n州 i_L", [("去杭州", "杭州/L")]),
        ("去 O\n杭 LOC-B\n州 LOC-I", [("去杭州", "杭州/LOC")]),
        ("杭 I-L\n州 I-L\n沪 B-L", [("杭州沪", "杭州/L", "沪/L")]),
        ('{ O\n" O\n\u3000 O\n沪 B-L', [('{"\u3000沪', "沪/L")]),
        ("1 O\n2 O\n\n3 B-N", [("12",), ("3", "3/N")]),
        ('沪\tB-L\n \tO\n"\tO\n\t\n去\tO', [('沪 "', "沪/L"), ("去",)]),
        ('标注数据,\nToken,Tag\n沪,B-L\n",",O\n,,O\n,\n去,O', [("沪,,", "沪/L"), ("去",)]),
        ("沪\tB-地 名\n去\tO", [("沪去", "沪/地 名")]),
        (
            "科0\tB-A.B\n技1\tI-A.B\n10\tO\n#0\tO\n\ufffd\ufffd0\tO",
            [("科技1#\ufffd\ufffd", "科技/A.B")],
        ),
        ("去 v O\nNew n B-L\nYork n I-L\n玩 v O", [("去New York玩", "New York/L")]),
        ("EU NNP B-NP B-ORG\nis VBZ B-VP O\na DT B-NP O", [("EU is a", "EU/ORG")]),
        ("沪 B-L\n\n\ufeff去 O", [("沪", "沪/L"), ("去",)]),
        ('{"text": "去沪", "label": [[1, 2, "L"]]}', [("去沪", "沪/L")]),
        ('{"text": "去沪", "labels": "O B-L"}', [("去沪", "沪/L")]),
        ('{"Text": ["去", "沪"], "Labels": ["O", "B-L"]}', [("去沪", "沪/L")]),
        (
            '{\n "text": "去",\n "entities": []\n}\n{\n "text": "来",\n "label": []\n}',
            [("去",), ("来",)],
        ),
        (
            '{"data": [{"text": "去沪", "spans": [{"start": "1", "end": 2.0, "type": 7}]}]}',
            [("去沪", "沪/7")],
        ),
        (
            '[{"text": "胃炎", "entities": [{"start_idx": 0, "end_idx": 1, "type": "dis", '
            '"entity": "胃炎"}, {"start_idx": 0, "end_idx": 0, "type": "bod", "entity": "胃"}]}]',
            [("胃炎", "胃/bod", "胃炎/dis")],
        ),
        (
            '[{"text": "去沪", "annotator": 1, "label": [{"start": 1, "end": 2, "labels": ["L"]}]},'
            '{"text": "去", "annotator": 1}]',
            [("去沪", "沪/L"), ("去",)],
        ),
    ],
)
def test_ner_layouts(saved, content, expected):
    assert brief(read(saved(content), "ner")) == expected


@pytest.mark.parametrize(
    ("content", "expected", "note"),
    [
        (one("去杭州", (1, 2, "L", "杭州")), ("去杭州", "杭州/L"), "include their end"),
        (one("去杭州", (2, 4, "L", "杭州")), ("去杭州", "杭州/L"), "start at 1"),
        (one("去杭州", (3, 9, "L", "杭州")), ("去杭州", "杭州/L"), "UTF-8 bytes"),
        (one("去\r\n沪", (2, 3, "L", "沪")), ("去\r\n沪", "沪/L"), "CRLF as one"),
        (one("😀去沪", (3, 4, "L", "沪")), ("😀去沪", "沪/L"), "UTF-16"),
        (one("沪", (0, 1, "L"), (0, 1, "L")), ("沪", "沪/L"), "listed twice"),
        (one("去 杭州", (1, 4, "L", "杭州")), ("去 杭州", "杭州/L"), "include a blank"),
        (
            '{"text": "杭州", "entities": '
            '[{"start": 0, "end": 1, "type": "L", "mention": "杭州"}]}',
            ("杭州", "杭州/L"),
            "include their end",
        ),
        (one("来", answer="reject") + "\n" + one("去"), ("去",), "rejected"),
        (one(" ") + "\n" + one("去"), ("去",), "empty texts"),
        ("去 O\n杭 M-L\n州 E-L", ("去杭州", "杭州/L"), "without a B- tag"),
        ("沪 S-L\n杭 B-L\n州 M-L\n去 O", ("沪杭州去", "沪/L", "杭州/L"), "without an E- tag"),
        (
            '[{"data": {"text": "来"}, "annotations": [{"was_cancelled": true}]},'
            '{"data": {"text": "去"}, "annotations": [{"result": []}]}]',
            ("去",),
            "nobody has labelled",
        ),
    ],
)
def test_a_repair_is_counted_with_its_place(saved, content, expected, note):
    notes = Notes()
    assert brief(read(saved(content), "ner", notes)) == [expected]
    (line,) = notes.lines("corpus")
    assert note in line and line.endswith(": 1 (first at corpus:1)")


def test_one_stray_surface_among_many_is_reported(saved):
    notes = Notes()
    content = (one("去沪", (1, 2, "L", "沪")) + "\n") * 200 + one("去沪", (1, 2, "L", "京"))
    assert len(read(saved(content), "ner", notes)) == 201
    assert "differs from their offsets" in notes.lines("")[0] and ":201" in notes.lines("")[0]


def test_a_brat_folder(tmp_path):
    (tmp_path / "a.txt").write_bytes("林岚在杭\r\n州".encode())
    (tmp_path / "a.ann").write_text(
        "T1\tP 0 2\t林岚\nR1\tAt Arg1:T1 Arg2:T2\t\nT2\tL 3 4;6 7\t杭 州\n"
    )
    (tmp_path / "b.txt").write_text("没有")
    (tmp_path / "b.ann").touch()
    assert brief(read(tmp_path, "ner")) == [("林岚在杭\r\n州", "林岚/P", "杭\r\n州/L"), ("没有",)]
    (tmp_path / "test.txt").write_text("左右肺部")
    (tmp_path / "test.ann").write_text("T1\tB 0 1;2 4\t左 肺部")
    (source,) = sources.find_splits(tmp_path, print).values()
    assert brief(read(source.path, "ner"))[2] == ("左右肺部", "左右肺部/B")
    (tmp_path / "b.ann").write_text("\nT1\tP 0 9\t没有")
    with pytest.raises(UserError, match=r"b\.ann:2: "):
        read(tmp_path, "ner")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('1\t"好\n0\t差\n1\t真好"\n', [('"好', "1"), ("差", "0"), ('真好"', "1")]),
        ('text\tlabel\n"两\n行"\t甲\n"说""好"""\t乙', [("两\n行", "甲"), ('说"好"', "乙")]),
        (",review,label\n0,很好,1.0\n1,很差,0.0", [("很好", "1"), ("很差", "0")]),
        ("1,很好,正\n2,很差,负\n3,还行,正", [("很好", "正"), ("很差", "负"), ("还行", "正")]),
        ("今天下雨\t新闻\n明天放假\t新闻", [("今天下雨", "新闻"), ("明天放假", "新闻")]),
        ("微博,心情\n" + "真的很好,1\n" * 4, [("真的很好", "1")] * 4),
        ("导出,2027\n文本,类别\n好,正\n文本,类别\n差,负", [("好", "正"), ("差", "负")]),
        ("label,text\n正, 好\0", [(" 好\0", "正")]),
        ('label, text\n正, "好, 真好"', [("好, 真好", "正")]),
        ("label\ttext\n0\t上\r下\n", [("上\r下", "0")]),
        ("0,1\n真的很好,1\n实在很差,0", [("真的很好", "1"), ("实在很差", "0")]),
        (
            "新闻\t今天下午本市普降大到暴雨\n体育\t夺冠了",
            [("今天下午本市普降大到暴雨", "新闻"), ("夺冠了", "体育")],
        ),
        ('{"text": "好", "label": ["正"]}\n{"text": "差", "label": []}', [("好", "正")]),
        ("text,label\n好,['正']", [("好", "正")]),
        ("sep=;\ntext;label\n好, 真好;正", [("好, 真好", "正")]),
        ("[图片]好\t正\n{笑}差\t负", [("[图片]好", "正"), ("{笑}差", "负")]),
        ("65_!_102_!_news_game_!_新游戏_!_游戏", [("新游戏", "news_game")]),
        ('{"label": 100, "label_desc": "story", "sentence": "好", "id": 4}', [("好", "100")]),
        (
            '[{"text": "好", "label": ["正"]}, {"text": 666, "label": 0}]',
            [("好", "正"), ("666", "0")],
        ),
        (
            '[{"data": {"text": "好"}, "annotations": '
            '[{"result": [{"value": {"choices": ["正"]}}]}]}]',
            [("好", "正")],
        ),
    ],
)
def test_classification_layouts(saved, content, expected):
    assert [(r["text"], r["label"]) for r in read(saved(content), "classify")] == expected


def test_several_labels_are_not_taken_for_one(saved):
    records = read(saved("label,content\n甲|乙,好\n甲,差"), "classify")
    assert [record["labels"] for record in records] == [["甲", "乙"], ["甲"]]


def test_options_settle_what_is_ambiguous(saved):
    path = saved("title,content,label\n题,文,正")
    assert read(path, "classify", text_column="Content") == [{"text": "文", "label": "正"}]
    assert read(path, "classify", text_column="1") == [{"text": "题", "label": "正"}]
    assert brief(read(saved("沪 B-L B-CITY"), "ner", label_column="3")) == [("沪", "沪/CITY")]
    assert brief(read(saved("A0 B-X"), "ner", format="columns")) == [("A0", "A0/X")]


@given(
    st.lists(st.text("好差，,;|\t\"' \nNA", min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_spreadsheet_writes_reads_back(saved, texts, separator, quoting):
    out = io.StringIO()
    rows = [("text", "label"), *((text, "正") for text in texts)]
    csv.writer(out, delimiter=separator, quoting=quoting).writerows(rows)
    assert [record["text"] for record in read(saved(out.getvalue()), "classify")] == texts


def test_a_quote_that_swallows_rows_is_pointed_out(saved):
    notes = Notes()
    read(saved('label,text\n1,"好吃\n0,难吃\n0,屏幕5.5"'), "classify", notes)
    assert "check the quotes: 1 (first at :2)" in notes.lines("")[0]


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in (["一季度"], [], ["内容", "类别"], [666, 1.0], [None, None], ["好_x000D_", 0]):
        book.active.append(row)
    book.create_sheet("empty")
    book.save(path)
    assert read(path, "classify") == [{"text": "666", "label": "1"}, {"text": "好\r", "label": "0"}]
    book["empty"].append(["read me"])
    book.save(path)
    assert len(read(path, "classify")) == 2
    book["empty"].append(["text", "label"])
    book.save(path)
    with pytest.raises(UserError, match="several sheets"):
        read(path, "classify")


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("ner", "", "corpus: the file is empty"),
        ("ner", "[]", "has no records"),
        ("ner", bytes(range(256)), "binary"),
        ("ner", "杭 B-L\n州".encode()[:-1], "cut off in the middle"),
        ("ner", "杭 B-L\n州\n去 O", "corpus:2: expected 2 columns"),
        ("ner", "杭 B-L\n州 I-", "corpus:2: expected 2 columns"),
        ("ner", "杭 B-L\n# B-", "corpus:2: expected 2 columns"),
        ("ner", "沪 B-L B-CITY", "--label-column"),
        ("ner", "很好\t正\n很差\t负", "classify task"),
        ("ner", '[\n{"text": "去", "entities": []},\n{"text": "来"', "corpus:3: .*cut off"),
        ("ner", '[\n{"text": "去", "entities": []}', "cut off"),
        ("ner", '{"text": "去", "entities": []}\n{"text": "来"}', "corpus:2: found no entities"),
        ("ner", '{"tokens": ["去"], "tags": ["O", "O"]}', "1 tokens and 2 tags"),
        ("ner", '{"tokens": ["去"], "ner_tags": [0]}', "numbers, with no names"),
        ("ner", one("去沪", (1, 2, "L", "京")), "corpus:1: .*stored as '京'"),
        ("ner", one("去沪", (1, 1, "L")), "empty, or outside"),
        ("ner", one("去沪", (-1, 2, "L")), "empty, or outside"),
        ("ner", one("去沪", (0.5, 2, "L")), "whole number"),
        pytest.param("ner", '{"text": ' + "[" * 101 + "]" * 101 + "}", "100 levels", id="deep"),
        pytest.param("ner", '{"text": ' + "[" * 10**6, "100 levels", id="deeper"),
        pytest.param("ner", one("a" * (10**7 + 1)), "10,000,000 characters", id="long"),
        ("classify", "text,label\n好,正\n差, 很差,负", "corpus:3: this row has 3 cells"),
        ("classify", 'text,label\n好,正\n"差,负\n好,正', "corpus:3: a quoted cell"),
        ("classify", "title,content,label\n题,文,正", "--text-column"),
        ("classify", "甲,好,正\n乙,差,负", "--text-column and --label-column"),
        ("classify", "sentence1,sentence2,label\n好,差,0", "pairs"),
        ("classify", "只有文本\n没有标签", "no label|no columns"),
        ("classify", one("沪", (0, 1, "L")), "ner task"),
        ("classify", b"PK\x03\x04cut", "not a whole xlsx"),
        ("classify", "label\ttext\n0\t第一行\n第二行\n0\t难吃", "corpus:3: .*line break"),
        ("classify", "text,label\n好,正\n差,NULL", "corpus:3: this row has no label"),
        ("classify", "标题,详情,分类\n题,很长的正文,正", "--text-column"),
        ("classify", "text,label\n這家餐廳很好吃，下次也要來,正面".encode("big5"), "Big5"),
        ("classify", "text,label\n好,正\n".encode() + b"\xe5,1\n", "corpus:3: this is not text"),
        ("classify", '[{"text": "好", "label": 1}, {"text": "差"}]', r"corpus:1 \(record 2\)"),
        ("classify", b"\x1f\x8b\x08\x00", "compressed"),
        ("classify", b"PAR1cut", "cut off"),
    ],
)
def test_a_refusal_names_its_cause(saved, task, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(content), task)


def test_the_limits_on_files_and_lines(saved, tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.write(b"[" + b'{"text": "a", "entities": []},' * 200)
        sparse.truncate(sources.MAX_WHOLE_BYTES + 1)
    with pytest.raises(UserError, match="limit of 1 GiB"):
        read(tmp_path / "huge", "ner")
    monkeypatch.setattr(formats.text, "MAX_LINE_LENGTH", 20)
    with pytest.raises(UserError, match="corpus:2: the line is over the limit"):
        read(saved("去 O\n" + "长" * 30 + " O"), "ner")


KEYS = "text tokens entities label labels start end data annotations result value ner_tags".split()  # noqa: SIM905
json_values = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["", "去沪", "O", "B-L", 1.5, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=10,
)


@given(
    st.dictionaries(st.sampled_from(KEYS), json_values).map(json.dumps)
    | st.lists(st.sampled_from([*' \t\n\n,;"#去0', "O", "B-L", "text", "label"])).map("".join)
    | st.binary(),
    st.sampled_from(list(TASKS)),
)
def test_any_file_gives_valid_records_or_a_message(saved, content, task):
    try:
        records = read(saved(content), task)
    except UserError as error:
        assert "corpus" in str(error)
    else:
        assert all("".join(texts_of(record)).strip() for record in records)
        spans = [(r["text"], e) for r in records for e in r.get("entities", [])]
        assert all(text[e["start"] : e["end"]] == e["text"] != "" for text, e in spans)
