"""Where the phrases and patterns of a schema stand in a text, however it was tokenised."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any
from unicodedata import normalize

_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_HAN}]+|\S")
_ANCHOR = re.compile(r"(\\Q.*?\\E|\\[^Az]|\[\^?\]?(?:\\.|[^\]])*\])|[$^]|\\[Az]")  # group 1 is kept
_PLURAL = re.compile(r"(?<=\w\w)(ies|ie|y|(?<=[sxzho])es?|(?<!s)s)$")

# What a word can have in common with a slot.
STARTS_PHRASE, CONTINUES_PHRASE, ENDS_PHRASE, FIRST_WORD, LATER_WORD, IN_DESCRIPTION = range(6)
REQUESTED = 6
N_MATCH_KINDS = 7

Match = tuple[int, int, int]


def split_words(text: str) -> list[str]:
    """Split schema text into words, punctuation marks and Chinese characters."""
    return _WORD.findall(text)


def join_words(words: Sequence[str], spaces: Sequence[bool]) -> str:
    return "".join(_spaced(words, spaces)).rstrip()


def _spaced(words: Sequence[str], spaces: Sequence[bool]) -> list[str]:
    return [word + " " * (not spaces or spaces[i]) for i, word in enumerate(words)]


def exact_key(text: str) -> str:
    return "".join(normalize("NFKC", text).casefold().replace("’", "'").split())


def loose_key(key: str) -> str:
    """The same for an English singular and its plural."""
    if len(key) < 4 or key[-1] not in "sey":
        return key
    return _PLURAL.sub(lambda ending: "y" * (ending[0] in ("ies", "ie", "y")), key)


@lru_cache(maxsize=2**15)
def _word_keys(word: str) -> tuple[str, str]:
    return (key := exact_key(word)), loose_key(key)


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    """Compile with RE2, whose time is linear in the text for any pattern."""
    # Imported here, so that a pipeline which does not need it loads sooner.
    import re2

    options = re2.Options()
    options.longest_match, options.log_errors = True, False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"not a pattern in RE2 syntax ({error.args[0].decode()}).") from None


class PhraseIndex:
    def __init__(
        self,
        phrases: Sequence[Iterable[str]],
        descriptions: Sequence[Iterable[str]],
        patterns: Mapping[int, str],
    ) -> None:
        """Index each slot's listed phrases, the words that describe it, and its pattern."""
        self._patterns = patterns
        slots_by_phrase: dict[str, set[int]] = defaultdict(set)
        kinds_by_word: dict[str, set[tuple[int, int]]] = defaultdict(set)
        keys = set()
        for slot, (listed, description) in enumerate(zip(phrases, descriptions, strict=True)):
            for phrase in listed:
                keys.add(key := exact_key(phrase))
                slots_by_phrase[loose_key(key)].add(slot)
                for i, word in enumerate(split_words(phrase.casefold())):
                    kinds_by_word[loose_key(word)].add((slot, LATER_WORD if i else FIRST_WORD))
            for word in description:
                kinds_by_word[loose_key(word.casefold())].add((slot, IN_DESCRIPTION))
        self._slots_by_phrase, self._kinds_by_word = dict(slots_by_phrase), dict(kinds_by_word)
        self._sorted_keys = [*sorted(keys), "\U0010ffff"]

    def match(self, words: Sequence[str], spaces: Sequence[bool] = ()) -> list[Match]:
        """Find (word, slot, kind of match) rows. Some may be repeated."""
        kinds = self._kinds_by_word
        rows = [
            (i, *found)
            for i, (_, key) in enumerate(map(_word_keys, words))
            if key in kinds
            for found in kinds[key]
        ]
        for start, end, slot in self.find(words, spaces):
            rows += [(start, slot, STARTS_PHRASE), (end - 1, slot, ENDS_PHRASE)]
            rows += [(i, slot, CONTINUES_PHRASE) for i in range(start + 1, end)]
        return rows

    def find(self, words: Sequence[str], spaces: Sequence[bool] = ()) -> Iterator[Match]:
        """Find (start, end, slot) for each listed phrase, and each match of a pattern."""
        if self._slots_by_phrase:
            yield from self._find_phrases(list(map(_word_keys, words)))
        if self._patterns:
            yield from self.find_patterns(words, spaces)

    def _find_phrases(self, keys: list[tuple[str, str]]) -> Iterator[Match]:
        listed, ordered = self._slots_by_phrase, self._sorted_keys
        for start, (text, loose) in enumerate(keys):
            end = start + 1
            while True:
                if loose in listed:
                    yield from ((start, end, slot) for slot in listed[loose])
                next_key = ordered[bisect_left(ordered, text, hi=len(ordered) - 1)]
                if end == len(keys) or not next_key.startswith(text):
                    break
                text += keys[end][0]
                loose, end = loose_key(text), end + 1

    def find_patterns(self, words: Sequence[str], spaces: Sequence[bool]) -> Iterator[Match]:
        if not self._patterns:
            return
        # As bytes, because RE2 would encode a whole text again for each search.
        spaced = [word.encode() for word in _spaced(words, spaces)]
        text = b"".join(spaced)
        starts = list(accumulate(map(len, spaced), initial=0))
        ends = {starts[i] + len(word.encode()): i + 1 for i, word in enumerate(words)}
        for slot, pattern in self._patterns.items():
            # In a whole text, ^ and $ would mean its ends and not the value's.
            search, i = compile_pattern(_ANCHOR.sub(r"\1", pattern)).search, 0
            while i < len(words) and (found := search(text, starts[i])):
                i = bisect_left(starts, found.start())
                if starts[i] == found.start() and ends.get(found.end(), 0) > i:
                    yield i, (i := ends[found.end()]), slot
                elif starts[i] == found.start():
                    i += 1


class PartialIndex(PhraseIndex):
    """Answers for some of another index's slots, numbered anew, and builds nothing."""

    def __init__(self, whole: PhraseIndex, slots: Sequence[int]) -> None:
        self._whole = whole
        self._numbers = {slot: i for i, slot in enumerate(slots)}

    def match(self, words: Sequence[str], spaces: Sequence[bool] = ()) -> list[Match]:
        rows, numbers = self._whole.match(words, spaces), self._numbers
        return [(word, numbers[slot], kind) for word, slot, kind in rows if slot in numbers]
