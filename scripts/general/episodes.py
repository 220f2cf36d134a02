"""Training episodes: a few sentences of one domain, under a schema made up for them.

Each episode words its slots afresh and leaves some out, so that the model has to read the schema.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate, combinations
from random import Random

from spacy.lang.en.stop_words import STOP_WORDS

from spacy_pcd.formats.segments import Segment
from spacy_pcd.models.lines import WINDOW, Line, WordSpan
from spacy_pcd.phrases import split_words
from spacy_pcd.schema import Domain, Slot, name_words

from ..grammars import read_pools
from .sources import SHARES, Sentence, Source
from .styles import Style, vary_value

MAX_OWN_SLOTS = 12
BANK_SENTENCES = 80
# Corpora disagree on whether these belong to a value. Example values are to settle it.
ARTICLES = frozenset(("a", "an", "the", "my", "our"))
LEADING_WORDS = ARTICLES | frozenset(
    "in on at for from by to with within under over about around near after before until".split()
)
VAGUE_NAMES = "item,entity,object,value,field,thing,info,detail,attribute,name,type".split(",")
OPENERS = "please,hey,ok,um,hi there,so,well,hello,actually,quick question,sorry,yes,no".split(",")
CLOSERS = "please,thanks,thank you,for me,if you can,if possible".split(",")
ANSWERS = (
    "{} please,it's {},{} I think,make it {},um {},{} thanks,let's say {},that would be {},"
    "I'd like {},{} if possible,probably {},it is {},{} would be great,oh {}"
).split(",")
ROLE_WORDS = frozenset("from to start end source target old new min max pickup return".split())
NER_CORPORA = ("multiconer2", "crossner", "wnut17")


@dataclass
class Episode:
    domain: Domain
    lines: list[Line]


def move_edge(sentence: Sentence, conventions: dict[str, str]) -> Sentence:
    """Take the word before a value into it ("wide"), or put its article out ("narrow")."""
    moved = list(sentence)
    for i, (value, slot) in enumerate(sentence):
        convention = conventions.get(slot or "")
        before = moved[i - 1].text if convention else ""
        rest, _, last = before.rstrip().rpartition(" ")
        first, _, others = value.partition(" ")
        if convention == "wide" and last.lower() in LEADING_WORDS:
            moved[i - 1 : i + 1] = Segment(rest, None), Segment(f"{last} {value}", slot)
        elif convention == "narrow" and first.lower() in ARTICLES and others:
            moved[i - 1 : i + 1] = Segment(f"{before} {first}", None), Segment(others, slot)
    return moved


def _weight(source: Source) -> float:
    """Slots that differ only by role, such as from and to, are the slowest to be learned."""
    twins = [
        {word for slot in pair for name in source.names[slot] for word in name_words(name)}
        for pair in combinations(source.values, 2)
        if set(source.values[pair[0]]) & set(source.values[pair[1]])
    ]
    if any(words & {"origin", "destination"} for words in twins):
        return 5
    return 2 if any(words & ROLE_WORDS for words in twins) else 1


class Episodes:
    def __init__(self, sources: dict[str, list[Source]]) -> None:
        self.sources = sources
        self.pools = read_pools()
        self.small_talk = frozenset(self.pools["small_talk"])
        self._weights = {
            corpus: list(accumulate(map(_weight, group))) for corpus, group in sources.items()
        }
        self._banks: dict[int, dict[str, list[Sentence]]] = {}

    def draw(self, rng: Random, n_lines: int) -> Episode:
        corpus = rng.choices(list(self.sources), [SHARES[name] for name in self.sources])[0]
        source = rng.choices(self.sources[corpus], cum_weights=self._weights[corpus])[0]
        n_lines = n_lines // 2 if corpus == "crossner" else n_lines  # its sentences are long
        sentences = [self._sentence(source, rng, corpus == "grammars") for _ in range(n_lines)]
        is_dialogue = corpus not in NER_CORPORA
        turns = [self._turn(source, s, rng) if is_dialogue else (s, []) for s in sentences]
        sentences = [sentence for sentence, _ in turns]
        style = Style.draw(rng)
        described, listed = rng.choices(
            [(0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5)], [42, 13, 28, 7, 10]
        )[0]
        slots: dict[str, Slot] = {}
        conventions = {}
        for key in self._offered(source, sentences, rng):
            slot = self._word_slot(source, key, rng, described)
            if rng.random() < listed:
                conventions[key] = rng.choices(["", "wide", "narrow"], [70, 15, 15])[0]
                examples = self._examples(source, key, conventions[key], sentences, rng)
                examples = [" ".join(style.words(example, rng)) for example in examples]
                slot = replace(slot, examples=list(filter(None, examples)))
            if (slot.examples or slot.description) and rng.random() < 0.08:
                slot = replace(slot, name=rng.choice(VAGUE_NAMES))
            if any(name_words(other.name) == name_words(slot.name) for other in slots.values()):
                slot = replace(slot, name=key)
            slots[key] = slot
        offered = {slot.name: slot for slot in self._distractors(source, rng, described)}
        offered |= {slot.name: slot for slot in slots.values()}
        name, description = _word_domain(source, rng)
        domain = Domain(name, offered.values(), description)
        index = {key: domain.index[slot.name] for key, slot in slots.items()}
        lines = []
        for sentence, requested in turns:
            line = _line(move_edge(sentence, conventions), domain, index, style, rng)
            line.requested = [index[key] for key in requested if key in index]
            if is_dialogue and not requested:
                line.in_domain = self._is_in_domain(sentence, corpus)
            lines.append(line)
        return Episode(domain, lines)

    def _is_in_domain(self, sentence: Sentence, corpus: str) -> bool | None:
        """A later turn of a dialogue often does not show what the dialogue is about."""
        if any(segment.text in self.small_talk for segment in sentence) and not any(
            slot for _, slot in sentence
        ):
            return False if len(sentence) == 1 else None
        n_words = sum(len(text.split()) for text, _ in sentence)
        return n_words >= (9 if corpus in ("sgd", "multidogo") else 4) or None

    def _turn(self, source: Source, sentence: Sentence, rng: Random) -> tuple[Sentence, list[str]]:
        """Now and then, make the sentence an answer. Gives the slots that were asked for."""
        chance, filled = rng.random(), [segment for segment in sentence if segment.slot]
        if chance > 0.16:
            return sentence, []
        if chance < 0.04 or not filled:  # the user does not answer the question
            return sentence, [rng.choice(list(source.names))]
        value = rng.choice(filled)
        requested = [str(value.slot)] + [rng.choice(list(source.names))] * (rng.random() < 0.1)
        if chance < 0.08:
            return sentence, requested
        before, after = rng.choice(["{}"] * 14 + ANSWERS).split("{}")
        return [Segment(before, None), value, Segment(after, None)], requested

    def _sentence(self, source: Source, rng: Random, is_invented: bool) -> Sentence:
        chance = rng.random()
        if chance < 0.04:
            return [Segment(rng.choice(self.pools["small_talk"]), None)]
        sentence = source.draw(rng)
        if chance < 0.07:
            chatter = rng.choice([rng.choice(OPENERS)] + rng.sample(self.pools["small_talk"], 2))
            repeats = rng.randint(1, 1 + 24 // len(chatter.split())) if chance < 0.05 else 1
            sentence = [Segment(f"{chatter} " * repeats, None), *sentence]
        elif chance < 0.10:
            sentence = [*sentence, Segment(rng.choice([".", ",", "and"]), None), *source.draw(rng)]
        elif chance < 0.16:
            sentence = [Segment(rng.choice(OPENERS), None), *sentence]
        elif chance < 0.20:
            sentence = [*sentence, Segment(rng.choice(CLOSERS), None)]
        elif chance < 0.26 and is_invented:
            sentence = self._with_a_list(source, sentence, rng)
        return [
            Segment(vary_value(text, rng.choice(self.pools["city"]), rng), slot)
            if slot and is_invented and rng.random() < 0.2
            else Segment(text, slot)
            for text, slot in sentence
        ]

    def _with_a_list(self, source: Source, sentence: Sentence, rng: Random) -> Sentence:
        """Make "ham" into "ham, egg and olives": a span for each."""
        i = rng.choice([i for i, segment in enumerate(sentence) if segment.slot] or [0])
        value, slot = sentence[i]
        is_short = len(value.split()) <= 2 and value.replace(" ", "").isalpha()
        if not is_short or slot not in self.bank(source):
            return sentence
        others = [pair[1] for pair in rng.choices(self.bank(source)[str(slot)], k=2)]
        last = [Segment(rng.choice(["and", "and", "and", "or"]), None), others[0]]
        more = [Segment(",", None), others[1]] * (rng.random() < 0.25) + last
        return sentence if others[0].text == value else sentence[: i + 1] + more + sentence[i + 1 :]

    def _offered(self, source: Source, sentences: list[Sentence], rng: Random) -> list[str]:
        used = {slot for sentence in sentences for _, slot in sentence}
        keys = rng.sample(list(source.names), len(source.names))
        if rng.random() < 0.9:
            n_offered = max(MAX_OWN_SLOTS, len(used))
            keys = sorted(keys, key=lambda key: key not in used)[:n_offered]
        dropped = rng.choices([0, 0.2, 0.6], [48, 38, 14])[0]
        return [key for key in keys if rng.random() >= dropped] or keys[:1]

    def _word_slot(self, source: Source, key: str, rng: Random, described: float) -> Slot:
        names, descriptions = source.names[key], source.descriptions[key]
        name = names[0] if rng.random() < 0.2 else rng.choice(names)
        return Slot(
            name, rng.choice(descriptions) if descriptions and rng.random() < described else ""
        )

    def _distractors(self, source: Source, rng: Random, described: float) -> list[Slot]:
        """Slots of other domains, which nothing here fills."""
        own = {word for names in source.names.values() for n in names for word in name_words(n)}
        slots = []
        for _ in range(rng.choices([0, 2, 5, 40], [70, 22, 7, 1])[0]):
            other = rng.choice(self.sources["grammars"])
            key = rng.choice(list(other.names))
            if own.isdisjoint(word for name in other.names[key] for word in name_words(name)):
                slots.append(self._word_slot(other, key, rng, described))
        return slots

    def _examples(
        self, source: Source, key: str, convention: str, sentences: list[Sentence], rng: Random
    ) -> list[str]:
        """Values as a user would list them: seldom complete, and now and then misleading."""
        bank = self.bank(source).get(key, [])
        present = [text for sentence in sentences for text, slot in sentence if slot == key]
        if rng.random() < 0.55:
            bank = [pair for pair in bank if pair[1].text not in present] or bank
        wanted = rng.choices([1, 2, 3, 5, 15], [10, 15, 50, 15, 10])[0]
        drawn = rng.sample(bank, min(len(bank), 3 * wanted))
        examples = list(dict.fromkeys(move_edge(p, {key: convention})[1].text for p in drawn))
        examples = examples[:wanted]
        if wanted > 5 and not convention:
            examples += [value for value in present if rng.random() < 0.6]
        if wanted > 1 and rng.random() < 0.35:
            examples += self._shared_values(source, key, sentences, rng)
        if wanted > 3 and rng.random() < 0.2:
            examples += rng.choice(rng.choice(sentences)).text.split()[-1:]
        return examples

    def _shared_values(
        self, source: Source, key: str, sentences: list[Sentence], rng: Random
    ) -> list[str]:
        """Users give `origin` and `destination` the same list. Context must then decide."""
        kinds = {
            slot: {*source.values.get(slot, ()), *(value.text for _, value in pairs)}
            for slot, pairs in self.bank(source).items()
        }
        twins = {slot for slot, kind in kinds.items() if not kind.isdisjoint(kinds.get(key, ()))}
        present = [text for sentence in sentences for text, slot in sentence if slot in twins]
        return [value for value in present if len(twins) > 1 and rng.random() < 0.7]

    def bank(self, source: Source) -> dict[str, list[Sentence]]:
        """Each slot's values, with the text before them."""
        if id(source) not in self._banks:
            rng = Random(source.name)
            bank = self._banks[id(source)] = defaultdict(list)
            for _ in range(BANK_SENTENCES * (20 if source.records else 1)):
                sentence = source.draw(rng)
                for i, (_, slot) in enumerate(sentence):
                    if slot:
                        bank[slot].append(sentence[i - 1 : i + 1])
        return self._banks[id(source)]


def _word_domain(source: Source, rng: Random) -> tuple[str, str]:
    """A name, which may be the gist of the description, and that description or none."""
    gist = [word for word in split_words(source.description) if word not in STOP_WORDS]
    name = "_".join(gist[: rng.randint(2, 3)]) if gist and rng.random() < 0.6 else source.name
    return name, source.description if rng.random() < 0.4 else ""


def _line(
    sentence: Sentence, domain: Domain, index: dict[str, int], style: Style, rng: Random
) -> Line:
    line = Line([], domain)
    for text, slot in sentence:
        words = style.words(text, rng)
        start, end = len(line.words), len(line.words) + len(words)
        if end > WINDOW - 1:
            break
        if slot in index and words:
            line.spans.append(WordSpan(start, end, index[slot]))
        line.words += words
    if line.words and style.casing == "keep" and rng.random() < 0.6:
        line.words[0] = line.words[0][0].upper() + line.words[0][1:]
    if line.words and style.punctuated and line.words[-1].isalnum() and rng.random() < 0.4:
        line.words.append(rng.choice("..?"))
    return line
