"""Which listed value a text means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from .phrases import exact_key, loose_key

MIN_TYPO_LENGTH = 5
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_ARTICLES = ("a", "an", "the", "my", "some")


class ValueIndex:
    def __init__(self, phrases: Iterable[tuple[str, str]]) -> None:
        """Index (phrase, canonical value) pairs. Of equal phrases, the first counts."""
        self._cased: dict[str, str] = {}
        self._exact: dict[str, str] = {}
        self._loose: dict[str, str] = {}
        for phrase, value in phrases:
            if self._exact.setdefault(key := exact_key(phrase), value) != value:
                self._cased.setdefault(phrase, value)  # "MW" beside "mW"
            self._loose.setdefault(loose_key(key), value)

    def find(self, text: str) -> str | None:
        """See through case, spacing, an article, a plural and one slip of the finger."""
        if text in self._cased:
            return self._cased[text]
        first, _, rest = text.partition(" ")
        keys = [exact_key(text)] + [exact_key(rest)] * (first.lower() in _ARTICLES)
        for key in keys:
            if value := self._exact.get(key) or self._loose.get(loose_key(key)):
                return value
        has_initial = any(len(word) == 1 for word in rest.split())  # "plan B"
        return None if has_initial else self._with_typo(keys[-1])

    def _with_typo(self, key: str) -> str | None:
        # With a digit, one character makes another value: "a380" is no slip for "a350".
        if len(key) < MIN_TYPO_LENGTH - 1 or any(character.isdigit() for character in key):
            return None
        # Imported here, so that a pipeline which does not need it loads sooner.
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        sizes = range(len(key) - 1, len(key) + 2)
        near = [
            other for n in sizes for end in _ends(key, n) for other in self._by_end.get(end, ())
        ]
        found = extract(key, near, scorer=OSA.distance, score_cutoff=1, limit=None)
        values = {self._exact[other] for other, _, _ in found if _is_likely_slip(key, other)}
        return values.pop() if len(values) == 1 else None

    @cached_property
    def _by_end(self) -> dict[tuple[int, str], list[str]]:
        buckets = defaultdict(list)
        for key in self._exact:
            if len(key) >= MIN_TYPO_LENGTH and not any(map(str.isdigit, key)):
                for end in _ends(key, len(key)):
                    buckets[end].append(key)
        return dict(buckets)


def _is_likely_slip(typed: str, meant: str) -> bool:
    """Of words one edit apart, "Ireland" is no slip for "Iceland", nor "mall" for "small"."""
    if len(typed) != len(meant):
        return typed[0] == meant[0]
    changes = [(a, b) for a, b in zip(typed, meant, strict=True) if a != b]
    a, b = changes[0]
    is_near = a + b in _KEYBOARD or b + a in _KEYBOARD or {a, b} <= set("aeiouy")
    return len(changes) == 2 or (is_near and typed[0] == meant[0])


def _ends(key: str, size: int) -> Iterator[tuple[int, str]]:
    """One slip leaves the start or the end of a word of this size as it was."""
    n = (size - 1) // 2
    yield size, key[:n]
    yield -size, key[-n:]
