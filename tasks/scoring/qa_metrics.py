"""Exact match and F1 of an answer: as CMRC 2018 defines them for Chinese, and SQuAD for English."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

_HAN = "\u4e00-\u9fa5"
_CMRC_IGNORES = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
# CMRC's script splits what is not Chinese with NLTK: at spaces, and around these marks.
_APART = rf"{_HAN}\s;@#$%&?!()\[\]{{}}<>\"«»‘„"
_CMRC_WORD = re.compile(rf"[{_HAN}]|(?:[^{_APART},.]|,(?=\d)|\.(?![{_HAN}]|[\])}}>\"]*\s*$))+|\S")
_SQUAD_IGNORES = str.maketrans("", "", string.punctuation)


def best_match(wanted: Sequence[str], found: str, question: str) -> tuple[bool, float]:
    """Each against the gold answer that suits it best. The question's script picks the rules."""
    if not wanted or not found:
        return (right := not wanted and not found), float(right)
    match = _cmrc if re.search(f"[{_HAN}]", question) else _squad
    exact, f1 = zip(*(match(answer, found) for answer in wanted), strict=True)
    return any(exact), max(f1)


def _cmrc(wanted: str, found: str) -> tuple[bool, float]:
    """By characters and Latin words, of which only the longest unbroken run in common counts."""
    plain = [text.lower().strip().translate(_CMRC_IGNORES) for text in (wanted, found)]
    theirs, ours = map(_CMRC_WORD.findall, plain)
    shared = SequenceMatcher(None, theirs, ours, autojunk=False).find_longest_match().size
    return plain[0] == plain[1], 2 * shared / max(1, len(theirs + ours))


def _squad(wanted: str, found: str) -> tuple[bool, float]:
    """By words in any order, without punctuation and articles."""
    theirs, ours = (
        re.sub(r"\b(?:an?|the)\b", " ", text.lower().translate(_SQUAD_IGNORES)).split()
        for text in (wanted, found)
    )
    shared = (Counter(theirs) & Counter(ours)).total()
    return theirs == ours, 2 * shared / len(theirs + ours) if theirs + ours else 1.0
