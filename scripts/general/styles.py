"""The ways people type and speak, applied to the words of a clean sentence."""

import string
from dataclasses import dataclass
from functools import cache
from random import Random

import spacy

_MARKS = frozenset(',.?!;:"()')
_TOKENIZER = spacy.blank("en").tokenizer


@cache
def _tokenize_chunk(chunk: str) -> tuple[str, ...]:
    return tuple(token.text for token in _TOKENIZER(chunk))


def tokenize(text: str) -> list[str]:
    return [word for chunk in text.split() for word in _tokenize_chunk(chunk)]


@dataclass
class Style:
    casing: str
    punctuated: bool
    apostrophe: str
    typo_rate: float

    @classmethod
    def draw(cls, rng: Random) -> "Style":
        casing = rng.choices(["keep", "lower", "upper", "title"], [42, 56, 1, 1])[0]
        punctuated = rng.random() < (0.3 if casing == "lower" else 0.9)
        apostrophe = rng.choice("'''’" if punctuated else ["'", "'", "", " "])
        return cls(casing, punctuated, apostrophe, rng.choice([0, 0, 0.01, 0.05]))

    def words(self, text: str, rng: Random) -> list[str]:
        text = text.replace("'", self.apostrophe)
        if self.casing != "keep":
            text = getattr(text, self.casing)()
        words = [word for word in tokenize(text) if self.punctuated or word not in _MARKS]
        return [mistype(word, rng) if rng.random() < self.typo_rate else word for word in words]


def mistype(word: str, rng: Random) -> str:
    if len(word) < 4 or not word.isalpha():
        return word
    i = rng.randrange(1, len(word) - 1)
    pair = rng.choice(
        [word[i], word[i + 1] + word[i], word[i] + rng.choice(string.ascii_lowercase)]
    )
    return word[:i] + pair + word[i + 2 :]


def vary_value(value: str, donor: str, rng: Random) -> str:
    """Make a value that no list holds: other digits, or a name crossed with another one."""
    chunks, others = value.split(), donor.split()
    if any(character.isdigit() for character in value):
        return "".join(str(rng.randint(1, int(c))) if c in "23456789" else c for c in value)
    i = rng.randrange(len(chunks))
    other = rng.choice(others)
    if chunks[i].istitle() and other.isalpha():
        chunks[i] = chunks[i][: rng.randint(1, 4)] + other[rng.randint(1, 3) :].lower()
    return " ".join(chunks)
