"""Words into the word pieces of a pretrained encoder."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

MAX_PIECES = 9  # a word's; so that a window of any words fits the encoder's 512 positions
SPECIAL, CONTINUATION, LOWER, TITLE, UPPER, MIXED = range(6)
N_SHAPES = 6


class Pieces(NamedTuple):
    ids: list[int]
    shapes: list[int]  # the casing that an uncased vocabulary loses, and where words begin
    lengths: list[int]  # pieces in each sentence
    word_sizes: list[int]  # pieces in each word


class WordPieces:
    """Splits word by word, so that any spaCy tokenizer lines up with the pieces."""

    def __init__(self, json: str) -> None:
        self.json = json
        self._split_word = lru_cache(maxsize=2**16)(self._split_new_word)
        if json:
            # Imported here, so that a pipeline which does not need it loads sooner.
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_str(json)
            self._tokenizer.no_padding()
            self._tokenizer.no_truncation()
            self._first, self._last = self._tokenizer.encode("").ids

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.json,)

    def _split_new_word(self, word: str) -> tuple[list[int], list[int]]:
        ids = self._tokenizer.encode(word, add_special_tokens=False).ids or [self._last]
        if len(ids) > MAX_PIECES:
            ids = ids[: MAX_PIECES - 3] + ids[-3:]
        return ids, [_shape(word)] + [CONTINUATION] * (len(ids) - 1)

    def split(self, sentences: Sequence[Sequence[str]]) -> Pieces:
        pieces = Pieces([], [], [], [])
        for words in sentences:
            start = len(pieces.ids)
            pieces.ids.append(self._first)
            pieces.shapes.append(SPECIAL)
            for ids, shapes in map(self._split_word, words):
                pieces.ids.extend(ids)
                pieces.shapes.extend(shapes)
                pieces.word_sizes.append(len(ids))
            pieces.ids.append(self._last)
            pieces.shapes.append(SPECIAL)
            pieces.lengths.append(len(pieces.ids) - start)
        return pieces


def _shape(word: str) -> int:
    if word == word.lower():
        return LOWER
    return TITLE if word.istitle() else UPPER if word.isupper() else MIXED
