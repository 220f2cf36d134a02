"""More training lines from a few: values swapped between lines, and words that are new."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from spacy.language import Language

from ..components.alignment import visible_words
from ..components.entity import MAX_RIVALS
from ..models.lines import Line, WordSpan
from ..models.schema_crf import MAX_SHOWN_PHRASES
from ..schema import Domain, SlotValues

SWAP_RATE = 0.5
NEW_WORD_RATE = 0.3
NOISE_RATE = 0.04
N_SCHEMAS = 8
MAX_SLOTS = 24
UNSEEN_SLOT_RATE = 0.25
UNLISTED_RATE = 0.7  # for a value that the lines have once

Words = tuple[str, ...]


class Variation:
    """Draws endless batches from the lines of one domain."""

    def __init__(
        self,
        lines: Sequence[Line],
        tokenize: Callable[[str], list[str]],
        strange_words: Sequence[str],
        rng: Random,
        list_values: bool,
    ) -> None:
        self.lines = lines
        self.domain = lines[0].domain
        self.strange_words = strange_words
        self.rng = rng
        self.counts: dict[int, Counter[Words]] = defaultdict(Counter)
        for line in lines:
            for start, end, slot in line.spans:
                self.counts[slot][tuple(line.words[start:end])] += 1
        self.counts = dict(self.counts)
        self.values = {slot: list(counts) for slot, counts in self.counts.items()}
        for slot, values in self.values.items():
            phrases = self.domain.slots[slot].phrases
            drawn = rng.sample(phrases, min(len(phrases), 2 * len(values) + 10))
            values += filter(None, (tuple(tokenize(phrase)) for phrase in drawn))
        # The share of a slot's values that occur once estimates how often the next one is new.
        self.novelty = {
            slot: sum(n == 1 for n in counts.values()) / (counts.total() + 1)
            for slot, counts in self.counts.items()
        }
        self._schemas = [self._draw_schema(i) for i in range(N_SCHEMAS * list_values)]
        self._queue = self._shuffled()

    def seen_values(self) -> dict[str, list[str]]:
        """Each slot's values in the lines, the most frequent first."""
        return {
            self.domain.slots[slot].name: [" ".join(words) for words, _ in counts.most_common()]
            for slot, counts in self.counts.items()
        }

    def _draw_schema(self, number: int) -> Domain:
        """List only some of the values, as new texts will have values that are not listed."""
        slots = []
        for i, slot in enumerate(self.domain.slots):
            if slot.closed and i in self.counts:
                slots.append(slot)
            elif i in self.counts:
                seen = [
                    " ".join(words)
                    for rank, (words, n) in enumerate(self.counts[i].most_common())
                    if rank < MAX_SHOWN_PHRASES or self.rng.random() > UNLISTED_RATE ** (n * n)
                ]
                slots.append(replace(slot, examples=[*slot.examples, *seen]))
            elif number < N_SCHEMAS * UNSEEN_SLOT_RATE:
                # Always offered and never right, a slot with no examples would be unlearned.
                slots.append(slot)
        return Domain(self.domain.name, slots or self.domain.slots, self.domain.description)

    def _shuffled(self) -> Iterator[Line]:
        while True:
            yield from self.rng.sample(self.lines, len(self.lines))

    def draw(self, n_lines: int) -> list[Line]:
        lines = [next(self._queue) for _ in range(n_lines)]
        domain = self.rng.choice(self._schemas or [self.domain])
        if len(domain.slots) > MAX_SLOTS:
            domain = self._part(domain, lines)
        return [self._vary(line, domain) for line in lines]

    def _part(self, domain: Domain, lines: Sequence[Line]) -> Domain:
        """Encoding many slots would take most of a step. Keep the lines' own, and some others."""
        used = {self.domain.slots[span.slot].name for line in lines for span in line.spans}
        others = self.rng.sample(
            range(len(domain.slots)), max(MAX_SLOTS - len(used), MAX_SLOTS // 2)
        )
        return domain.part(sorted({*others, *map(domain.index.__getitem__, used)}))

    def _vary(self, line: Line, domain: Domain) -> Line:
        varied, done = Line([], domain, in_domain=line.in_domain), 0
        requested = (self.domain.slots[slot].name for slot in line.requested)
        varied.requested = [domain.index[name] for name in requested if name in domain.index]
        for start, end, slot in line.spans:
            varied.words += self._with_noise(line.words[done:start])
            value = self._value(line.words[start:end], slot)
            index = domain.index[self.domain.slots[slot].name]
            varied.spans.append(WordSpan(len(varied.words), len(varied.words) + len(value), index))
            varied.words += value
            done = end
        varied.words += self._with_noise(line.words[done:])
        return varied

    def _value(self, words: list[str], slot: int) -> list[str]:
        rng = self.rng
        value = list(rng.choice(self.values[slot]) if rng.random() < SWAP_RATE else words)
        if rng.random() < NEW_WORD_RATE * self.novelty[slot] ** 2:
            i = rng.randrange(len(value))
            if value[i].isalpha():
                strange = rng.choice(self.strange_words)
                value[i] = strange.title() if value[i].istitle() else strange
        return value

    def _with_noise(self, words: list[str]) -> list[str]:
        return (
            [word for word in words if self.rng.random() >= NOISE_RATE] if len(words) > 1 else words
        )


class Lessons:
    """Endless batches from lines of any domains."""

    def __init__(
        self,
        nlp: Language,
        lines: Sequence[Line],
        strange_words: Sequence[str],
        rng: Random,
        *,
        list_values: bool,
    ) -> None:
        """With `list_values`, the schemas list some of the lines' values as examples."""
        by_domain: dict[Domain, list[Line]] = {}
        for line in lines:
            if line.words:
                by_domain.setdefault(line.domain, []).append(line)

        def tokenize(text: str) -> list[str]:
            return visible_words(nlp.make_doc(text))[0]

        self.rng = rng
        self.variations = [
            Variation(group, tokenize, strange_words, rng, list_values)
            for group in by_domain.values()
        ]

    def batches(self, n_lines: int, n_domains: int) -> Iterator[list[Line]]:
        """Each domain in a batch adds its slots to what must be encoded, so they are few."""
        sizes = [len(variation.lines) for variation in self.variations]
        while True:
            drawn = Counter(self.rng.choices(self.variations, sizes, k=n_domains))
            yield [line for v, n in drawn.items() for line in v.draw(n * n_lines // n_domains)]

    def rivals(self) -> list[Domain]:
        domains = [v.domain for v in self.variations if any(x.in_domain for x in v.lines)]
        return self.rng.sample(domains, min(len(domains), MAX_RIVALS))

    def seen_values(self) -> SlotValues:
        return {variation.domain.name: variation.seen_values() for variation in self.variations}
