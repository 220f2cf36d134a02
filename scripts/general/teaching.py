"""A larger model teaches the shipped one, on more kinds of text than there are labels for."""

from collections import defaultdict
from dataclasses import replace
from random import Random

import torch
from torch import Tensor

from spacy_pcd.models.batch import Batch
from spacy_pcd.models.crf import SpanCRF, allowed_tags
from spacy_pcd.models.entity import EntityNetwork
from spacy_pcd.models.lines import Line
from spacy_pcd.models.transformer import Transformer
from spacy_pcd.schema import Domain, Slot, name_words

from .episodes import Episodes
from .sources import Source

GOLD_BONUS = 3.0  # added to the teacher's score of a labelled tag
N_NEIGHBOURS = 20
COMMON_PIECES = 2300  # the vocabulary starts with marks and function words
MIXED_SHARE = 0.5
VALUE_RATE, CONTEXT_RATE, NAME_RATE = 0.3, 0.1, 0.15


def _scores(crf: SpanCRF, emissions: Tensor) -> list[Tensor]:
    return [emissions, crf.start_transitions, crf.transitions, crf.end_transitions]


def taught_loss(
    student: SpanCRF, teacher: EntityNetwork, emissions: Tensor, batch: Batch
) -> Tensor:
    """The cross-entropy of the two CRFs' distributions over whole paths."""
    with torch.no_grad():
        bonus = GOLD_BONUS * allowed_tags(batch, emissions.shape[1])
        taught = teacher.read(batch)[0].emissions + bonus
    lengths = batch.tensor(batch.lengths)
    # The gradient of the log partition is how often each emission and transition is used.
    total = teacher.crf.log_partition(batch.pad(taught.requires_grad_()), lengths).sum()
    counts = torch.autograd.grad(total, _scores(teacher.crf, taught))
    expected = sum((c * s).sum() for c, s in zip(counts, _scores(student, emissions), strict=True))
    return student.log_partition(batch.pad(emissions), lengths).sum() - expected


def find_neighbours(embed: Transformer) -> dict[str, list[str]]:
    """For each content word of the encoder's vocabulary, those nearest to it."""
    vocabulary = sorted(embed.splitter.tokenizer.get_vocab().items())
    rows = {w: i for w, i in vocabulary if i > COMMON_PIECES and w.isalpha() and w.isascii()}
    words = list(rows)
    table = torch.nn.functional.normalize(embed.pieces[list(rows.values())])
    nearest = torch.cat([(part @ table.T).topk(N_NEIGHBOURS + 1)[1] for part in table.split(2048)])
    return {w: [words[i] for i in row[1:]] for w, row in zip(words, nearest.tolist(), strict=True)}


class Exercises:
    """Unlabelled episodes: words give way to related ones, and slots to other domains' slots."""

    def __init__(self, episodes: Episodes, neighbours: dict[str, list[str]]) -> None:
        self.episodes = episodes
        self.neighbours = neighbours
        self.slots_by_word: dict[str, list[tuple[Source, str]]] = defaultdict(list)
        for source in episodes.sources["grammars"]:
            for key, pairs in episodes.bank(source).items():
                for word in {word for _, value in pairs for word in value.text.lower().split()}:
                    self.slots_by_word[word].append((source, key))

    def draw(self, rng: Random, n_lines: int) -> list[Line]:
        episode = self.episodes.draw(rng, n_lines)
        sentences = [self._vary_line(line, rng) for line in episode.lines]
        slots = episode.domain.slots
        if rng.random() < MIXED_SHARE:
            slots = rng.sample(slots, len(slots) // 3) + self._related_slots(sentences, rng)
        named = (replace(slot, name=self._vary_name(slot.name, rng)) for slot in slots)
        by_name = {slot.name: slot for slot in named}
        domain = Domain(episode.domain.name, by_name.values(), episode.domain.description)
        return [Line(words, domain, unknown=list(range(len(words)))) for words in sentences]

    def _vary(self, word: str, rate: float, rng: Random) -> str:
        if rng.random() >= rate or word.lower() not in self.neighbours:
            return word
        other = rng.choice(self.neighbours[word.lower()])
        return other.title() if word.istitle() else other

    def _vary_name(self, name: str, rng: Random) -> str:
        return " ".join(self._vary(word, NAME_RATE, rng) for word in name_words(name))

    def _vary_line(self, line: Line, rng: Random) -> list[str]:
        in_value = {i for span in line.spans for i in range(span.start, span.end)}
        return [
            self._vary(word, VALUE_RATE if i in in_value else CONTEXT_RATE, rng)
            for i, word in enumerate(line.words)
        ]

    def _related_slots(self, sentences: list[list[str]], rng: Random) -> list[Slot]:
        """Slots of any domain, one of whose values shares a content word with the text."""
        words = [word.lower() for words in sentences for word in words]
        shared = [word for word in words if word in self.neighbours and word in self.slots_by_word]
        is_listed, slots = rng.random() < 0.3, []
        for word in rng.sample(shared, min(len(shared), rng.randint(3, 8))):
            source, key = rng.choice(self.slots_by_word[word])
            pairs = rng.choices(self.episodes.bank(source)[key], k=3 * is_listed)
            slots.append(Slot(rng.choice(source.names[key]), examples=[v.text for _, v in pairs]))
        return slots
