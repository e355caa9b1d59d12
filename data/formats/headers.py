"""Finding a table's header, if it has one, and the columns that hold the text and the label."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from ...configs.settings import Reading
from ..notes import Malformed, Notes, Unlabelled
from .cells import as_text

Line = tuple[int, list[str]]  # a row's line number and its cells

SAMPLE_ROWS = 1000
# A name in an earlier tier wins. Two columns in the same tier are ambiguous.
TEXT_NAMES = (
    "text 文本",
    "texta sentence content review comment title headline query question message body document "
    "doc tweet utterance 句子 内容 正文 评论 评价 标题 问题 语句 文字 文本内容 评论内容 新闻 "
    "新闻内容 新闻正文 新闻标题 微博内容 留言",
)
LABEL_NAMES = (
    "label labels 标签",
    "labelname labeldesc category class target tag intent sentiment topic type cat y "
    "类别 分类 类型 情感 意图 主题 标注 类别名称 情感倾向",
)
PAIR_NAMES = [
    *[("text", "textpair"), ("texta", "textb"), ("premise", "hypothesis"), ("query", "title")],
    *[
        (f"{stem}1", f"{stem}2")
        for stem in ["sentence", "text", "question", "query", "s", "q", "句子", "文本", "问题"]
    ],
    ("前提", "假设"),
]
CONTEXT_NAMES = (
    "context contexttext sent1 passage article 文章 段落 材料 上下文",
    "text 文本 content paragraph premise dialogue story 背景 原文",
)
QUESTION_NAMES = ("question querytext sent2 问题 题目", "query")
ANSWER_NAMES = ("answers answer 答案 正确答案", "label 标签")
USUAL_NAMES = {
    *" ".join(TEXT_NAMES + LABEL_NAMES + CONTEXT_NAMES + QUESTION_NAMES + ANSWER_NAMES).split(),
    *chain.from_iterable(PAIR_NAMES),
}


@lru_cache(maxsize=256)
def plain_name(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", name).lower()


def names_columns(cells: Iterable[str]) -> bool:
    return sum(plain_name(cell).strip('"') in USUAL_NAMES for cell in cells) > 1


@lru_cache(maxsize=256)
def find_column(
    names: tuple[str, ...], chosen: str | None, usual: tuple[str, ...], flag: str
) -> str | None:
    """The column that the user chose by name or number, or else the one with a usual name."""
    if chosen is not None:
        matches = [name for name in names if plain_name(name) == plain_name(chosen)]
        if not matches and chosen.isdecimal() and 1 <= int(chosen) <= len(names):
            return names[int(chosen) - 1]
        if not matches:
            raise _absence(flag)(f"{flag} {chosen}: there is no such column, only {list(names)}.")
        return matches[0]
    for tier in usual:
        matches = [name for name in names if plain_name(name) in tier.split()]
        if len(matches) > 1:
            remedy = f"Choose with {flag}." if flag else "Rename all but one."
            raise Malformed(f"any of the columns {matches} could be meant. {remedy}")
        if matches:
            return matches[0]
    return None


def column_of(
    row: dict[str, Any], usual: tuple[str, ...], chosen: str | None = None, flag: str = ""
) -> str:
    if (column := find_column(tuple(row), chosen, usual, flag)) is None:
        raise _absence(flag)(f"found nothing called {usual[0].split()[0]} among {list(row)}.")
    return column


def _absence(flag: str) -> type[Malformed]:
    return Unlabelled if flag == "--label-column" else Malformed


def cell_of(row: dict[str, Any], names: str) -> Any:
    """The cell under the first of these names that the row has."""
    cells = {plain_name(name): cell for name, cell in row.items()}
    return next((cells[name] for name in names.split() if name in cells), None)


def text_in(row: dict[str, Any], column: str) -> str:
    if column not in row or isinstance(row[column], list | dict):
        raise Malformed(
            f"this row has no text in {column!r}. Is it the rest of a text that has a "
            "line break in it? Such a text must be in double quotes."
        )
    return as_text(row[column])


def recur(values: list[str]) -> bool:
    """As labels do, in enough rows to tell."""
    return len(values) < 50 or len(set(values)) <= len(values) / 2


def is_index(name: str, values: list[str]) -> bool:
    numbered = (
        len(values) > 2 and all(map(str.isdecimal, values)) and len(set(values)) == len(values)
    )
    return numbered or plain_name(name) in ("id", "index", "序号", "编号")


def name_rows(lines: Iterable[Line], options: Reading, notes: Notes) -> Iterator[dict[str, str]]:
    """Rows by column name. Without a header, the names are "1", "2" and so on."""
    filled = ((number, cells) for number, cells in lines if any(cell.strip() for cell in cells))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        return
    width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    header, names = _header_index(sample, options, notes), [str(n + 1) for n in range(width)]
    if header is not None:
        for number, _ in sample[:header]:
            notes.add("lines above the header, skipped", at=f":{number}")
        notes.at = f":{sample[header][0]}"
        names = [cell.strip() or f"column {n}" for n, cell in enumerate(sample[header][1], 1)]
        if sum(plain_name(name) in USUAL_NAMES for name in names) < min(2, len(names)):
            notes.add(f"rows taken for a header, {names}")
        if len(set(names)) < len(names):
            raise Malformed(f"the header repeats a name: {names}. Rename or remove a column.")
    for number, cells in chain(sample[0 if header is None else header + 1 :], filled):
        notes.at = f":{number}"
        if any(cell.strip() for cell in cells[len(names) :]):
            raise (Unlabelled if len(names) == 1 else Malformed)(
                f"this row has {len(cells)} cells, and the table has {len(names)} columns. "
                "A text that holds the separator must be in double quotes."
            )
        if header is not None and [cell.strip("\ufeff") for cell in cells] == sample[header][1]:
            notes.add("repeats of the header, skipped")
        else:
            yield dict(zip(names, cells, strict=False))


def _header_index(sample: Sequence[Line], options: Reading, notes: Notes) -> int | None:
    given = [options.text_column, options.label_column]
    given += [name for names in given if names for name in names.split(",")]
    chosen = [plain_name(name) for name in given if name]
    known = USUAL_NAMES | {name for name in chosen if not name.isdecimal()}
    rows = [[cell.strip("\ufeff") for cell in cells] for _, cells in sample]

    def names_in(cells: list[str]) -> int:
        # A label can be called 新闻 or "question" too, but then it comes again in another row.
        return sum(
            plain_name(cell) in known
            and not any(row[column : column + 1] == [cell] for row in rows if row != cells)
            for column, cell in enumerate(cells)
        )

    # 问题 and 新闻 are everyday words too. These are not, in a Chinese corpus.
    sure = {name for name in known if name.isascii() or name in (*chosen, "文本")}

    def is_data(index: int) -> bool:
        cells = rows[index]
        return sure.isdisjoint(map(plain_name, cells)) and _has_a_label(cells, rows[index + 1 :])

    wide = [i for i, cells in enumerate(rows[:20]) if sum(bool(c.strip()) for c in cells) > 1]
    for index in wide:
        if names_in(rows[index]) > 1 and not is_data(index):
            return index
    index = wide[0] if wide and len(rows[-1]) > 1 else 0
    first = rows[index]
    numbered = [cell for cell in first if cell] == [
        str(n) for n in range(len(first) - (not first[0]))
    ]
    if numbered and len(first) > 1:  # by pandas, for columns without names
        return index
    short = all(len(cell) <= (20 if cell.isascii() else 8) for cell in first)
    if not (short and (names_in(first) or _stands_out(first, rows[index + 1 :]))):
        return None
    if is_data(index):
        notes.add("first rows like a header, kept for their usual label", at=f":{sample[index][0]}")
        return None
    return index


def _values_in(column: int, rows: list[list[str]]) -> Counter[str]:
    return Counter(row[column] for row in rows if len(row) > column)


def _has_a_label(first: list[str], others: list[list[str]]) -> bool:
    """As a row of data has: one cell is among the few values of its column."""
    unlike = [row for row in others if row != first]
    for column, cell in enumerate(first):
        values = _values_in(column, unlike)
        if cell.strip() and cell in values and 2 * len(values) <= values.total() + 1:
            return True
    return False


def _stands_out(first: list[str], others: list[list[str]]) -> bool:
    """A header with unusual names: alone in a column whose other values recur."""
    if len(others) < 4:
        return False
    for column, cell in enumerate(first):
        values = _values_in(column, others)
        numbers = all(value.lstrip("-").isdecimal() for value in values)
        if numbers and not cell.lstrip("-").isdecimal():
            return True
        if cell not in values and len(others) >= 20 and 5 * len(values) <= len(others):
            return True
    return False
