"""Text to token ids, with each token's place in the untouched text."""

import json
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import tokenizers

from ..configs.errors import UserError

INVISIBLE = ("Zs", "Zl", "Zp", "Cc", "Cf")  # Unicode's categories of blanks and controls
# Unicode relates these to no plainer character, so its normal forms do not help.
LOOKALIKES = (
    dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("‘’‚‛`´", "'")
    | dict.fromkeys("—–―‐‑‒−", "-")
    | {"…": "⋯."}
)


class Tokens(NamedTuple):
    ids: list[int]
    starts: Sequence[int]
    ends: Sequence[int]

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """From a stretch of characters to that of the tokens that touch it."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)


def is_visible(character: str) -> bool:
    return unicodedata.category(character) not in INVISIBLE


class Tokenizer:
    def __init__(self, pieces: tokenizers.Tokenizer) -> None:
        pieces.no_padding()
        pieces.no_truncation()
        pieces.encode_special_tokens = True  # A "[SEP]" in a user's text is text.
        self.pieces = pieces
        ids = [pieces.token_to_id(token) for token in ("[UNK]", "[CLS]", "[SEP]")]
        if None in ids:
            raise ValueError("it lacks [UNK], [CLS] or [SEP], so it is not a BERT's")
        self.unknown, self.cls, self.sep = (number for number in ids if number is not None)
        self._folded: _Memo[int, str] = _Memo(lambda code: self.fold(chr(code)))
        self._character_ids = _Memo(self._character_id)

    def __reduce__(self) -> tuple[type, tuple[tokenizers.Tokenizer]]:
        return type(self), (self.pieces,)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            if (folder / "tokenizer.json").exists():
                return cls(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))
            return cls(_from_vocabulary(folder))
        except Exception as error:  # The library raises nothing more specific.
            raise UserError(
                f"{folder}: cannot read tokenizer.json or vocab.txt: {error}"
            ) from error

    def to_json(self) -> str:
        return str(self.pieces.to_str())

    @cached_property
    def size(self) -> int:
        return int(max(self.pieces.get_vocab().values())) + 1

    @cached_property
    def mask(self) -> int:
        if (number := self.pieces.token_to_id("[MASK]")) is None:
            raise UserError("This model's vocabulary has no [MASK].")
        return int(number)

    def frame(self, first: list[int], second: list[int] | None = None) -> dict[str, Any]:
        """The model's input: [CLS] first [SEP], and then second [SEP] if there is one."""
        ids = [self.cls, *first, self.sep]
        if second is None:
            return {"input_ids": ids}
        segments = [0] * len(ids) + [1] * (len(second) + 1)
        return {"input_ids": [*ids, *second, self.sep], "token_type_ids": segments}

    @cached_property
    def spells_by_character(self) -> bool:
        """True of Chinese vocabularies; English and multilingual ones are mostly longer pieces."""
        vocabulary = self.pieces.get_vocab()
        entries = [piece.removeprefix("##") for piece in vocabulary if not piece.startswith("[")]
        return 2 * sum(len(entry) == 1 for entry in entries) >= len(entries)

    def word_pieces(self, texts: Sequence[str]) -> list[Tokens]:
        """The split that the model was pretrained on: `2008` is one token."""
        folded = [text.translate(self._folded) for text in texts]
        results = []
        for encoding in self.pieces.encode_batch(folded, add_special_tokens=False):
            offsets = encoding.offsets
            results.append(Tokens(encoding.ids, [s for s, _ in offsets], [e for _, e in offsets]))
        return results

    def characters(self, text: str) -> Tokens:
        """One token for each visible character, so that an entity can end anywhere."""
        ids = list(map(self._character_ids.__getitem__, text))
        if -1 not in ids:
            return Tokens(ids, range(len(ids)), range(1, len(ids) + 1))
        starts = [index for index, number in enumerate(ids) if number != -1]
        return Tokens([ids[index] for index in starts], starts, [index + 1 for index in starts])

    def is_unknown(self, character: str) -> bool:
        return bool(self._character_ids[character] == self.unknown)

    def fold(self, character: str) -> str:
        """One character that the vocabulary has, in place of one that it lacks: Ａ -> A -> a.

        One for one, so offsets hold. A cased model has its capitals, and so keeps them.
        """
        if unicodedata.category(character) == "Cs":  # half of an emoji that was cut in two
            return "\ufffd"
        if not is_visible(character):
            return character
        plain = unicodedata.normalize("NFKC", character)
        bare = "".join(
            c for c in unicodedata.normalize("NFD", plain) if not unicodedata.combining(c)
        )
        lookalikes = LOOKALIKES.get(character) or LOOKALIKES.get(plain, "")
        for candidate in (character, plain, plain.lower(), bare, bare.lower(), *lookalikes):
            if len(candidate) == 1 and self._first_id(candidate) != self.unknown:
                return candidate
        return character

    def _character_id(self, character: str) -> int:
        return self._first_id(self.fold(character)) if is_visible(character) else -1

    def _first_id(self, text: str) -> int:
        return next(iter(self.pieces.encode(text, add_special_tokens=False).ids), self.unknown)


class _Memo[Key, Value](dict[Key, Value]):
    """A table that fills itself. `str.translate` and `map` read it at the speed of a dict."""

    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self.compute = compute

    def __missing__(self, key: Key) -> Value:
        return self.setdefault(key, self.compute(key))


def _from_vocabulary(folder: Path) -> tokenizers.Tokenizer:
    path = folder / "tokenizer_config.json"
    options = json.loads(path.read_bytes()) if path.exists() else {}
    built = tokenizers.BertWordPieceTokenizer(
        str(folder / "vocab.txt"),
        lowercase=options.get("do_lower_case", True),
        strip_accents=options.get("strip_accents"),
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
    )
    return tokenizers.Tokenizer.from_str(built.to_str())
