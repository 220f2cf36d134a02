"""Where the phrases that a schema lists stand in a text, however it was tokenised."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_HAN}]+|\S")

# What a word can have in common with a slot.
STARTS_PHRASE, CONTINUES_PHRASE, ENDS_PHRASE, FIRST_WORD, LATER_WORD, IN_DESCRIPTION = range(6)
N_MATCH_KINDS = 6


def split_words(text: str) -> list[str]:
    """Split schema text into words, punctuation marks and Chinese characters."""
    return _WORD.findall(text)


def _key(text: str) -> str:
    return "".join(text.casefold().split())


class PhraseIndex:
    def __init__(self, phrases: Sequence[Iterable[str]], descriptions: Sequence[Iterable[str]]):
        """Index each slot's listed phrases, and the words that describe it."""
        self._slots_by_phrase: dict[str, set[int]] = defaultdict(set)
        self._kinds_by_word: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for slot, (listed, description) in enumerate(zip(phrases, descriptions, strict=True)):
            for phrase in listed:
                self._slots_by_phrase[_key(phrase)].add(slot)
                for i, word in enumerate(split_words(phrase.casefold())):
                    self._kinds_by_word[word].add((slot, LATER_WORD if i else FIRST_WORD))
            for word in description:
                self._kinds_by_word[word.casefold()].add((slot, IN_DESCRIPTION))
        self._sorted_phrases = sorted(self._slots_by_phrase)

    def slots_listing(self, text: str) -> set[int]:
        return self._slots_by_phrase.get(_key(text), set())

    def match(self, words: Sequence[str]) -> list[tuple[int, int, int]]:
        """Find (word, slot, kind of match) rows. Some may be repeated."""
        keys = [_key(word) for word in words]
        rows: list[tuple[int, int, int]] = []
        for start, key in enumerate(keys):
            rows += [(start, *found) for found in self._kinds_by_word.get(key, ())]
            text = ""
            for last in range(start, len(keys)):
                text += keys[last]
                if not self._is_prefix(text):
                    break
                for slot in self._slots_by_phrase.get(text, ()):
                    rows += [(start, slot, STARTS_PHRASE), (last, slot, ENDS_PHRASE)]
                    rows += [(i, slot, CONTINUES_PHRASE) for i in range(start + 1, last + 1)]
        return rows

    def _is_prefix(self, text: str) -> bool:
        i = bisect_left(self._sorted_phrases, text)
        return i < len(self._sorted_phrases) and self._sorted_phrases[i].startswith(text)
