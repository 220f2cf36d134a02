"""The systems that the PCD paper compares itself with, made of the product's layers.

They compare spans with descriptions as our type model does, so that they differ from PCD only
in their own ideas.
"""

import random
from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from spacy_pcd.models.batch import Batch
from spacy_pcd.models.bilstm_crf import BiLSTMCRF
from spacy_pcd.models.crf import BEGIN, INSIDE
from spacy_pcd.models.embed import Embed
from spacy_pcd.models.lines import Line
from spacy_pcd.models.lstm import BiLSTM
from spacy_pcd.models.network import Network
from spacy_pcd.models.rows import make_layout, make_runs, sum_runs
from spacy_pcd.models.speed import Dropout
from spacy_pcd.models.typer import MarkedSpanEncoder, MarkerTyper, TagTyper, descriptions
from spacy_pcd.models.wrapper import wrap


class ConceptTagger(BiLSTMCRF):
    """CT (Bapna et al. 2017): a BIO pass for each slot. A batch must be of one domain."""

    JOINED, HIDDEN = 128, 100

    def __init__(self, embed: Embed, hidden: int, word_dropout: float) -> None:
        super().__init__(embed, hidden, 1, word_dropout)
        self.words = nn.Linear(2 * hidden, self.JOINED)
        self.slots = nn.Linear(embed.width, self.JOINED)
        self.slot_lstm = BiLSTM(2 * self.JOINED, self.HIDDEN)
        self.output = nn.Sequential(Dropout(), nn.Linear(2 * self.HIDDEN, 3))

    def passes(self, words: Tensor, batch: Batch) -> Tensor:
        """(slots, words, 3): the logits of O, B and I."""
        [domain] = batch.domains
        slots = self.slots(self.embed_texts(descriptions(domain), batch.vectors))
        words = self.lstm_inputs(words, batch)
        states = self.words(self.lstm(words, batch.tensor(batch.layout))).tanh()
        joined = torch.cat(torch.broadcast_tensors(states, slots[:, None].to(states)), dim=2)
        layout = batch.tensor(make_layout(np.tile(batch.lengths, len(slots))))
        return self.output(self.slot_lstm(joined.flatten(0, 1), layout)).view(len(slots), -1, 3)

    def emit(self, words: Any, slots: Any, batch: Batch) -> Tensor:
        """Each pass's odds against O. The untrained CRF only settles overlaps between passes."""
        logits = self.passes(batch.tensor(words), batch)
        odds = (logits[..., 1:] - logits[..., :1]).permute(1, 2, 0).flatten(1)
        return nn.functional.pad(odds.float(), (1, 0))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.passes(self.embed_words(batch.sentences, batch.vectors), batch)
        tags = np.zeros(logits.shape[:2], dtype=np.int64)
        for _, start, end, slot in batch.spans.tolist():
            tags[slot, start], tags[slot, start + 1 : end] = BEGIN, INSIDE
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), batch.tensor(tags.ravel()), reduction="sum"
        )


class ConceptTyper(TagTyper):
    reads = (ConceptTagger,)


class UnmarkedSpanEncoder(MarkedSpanEncoder):
    @staticmethod
    def inputs(batch: Batch) -> tuple:
        words, sizes = batch.span_words
        rows = 2 + np.arange(batch.lengths.sum())  # past the two markers
        return rows, batch.layout, words, make_layout(sizes), make_runs(sizes)


class UnmarkedTyper(MarkerTyper):
    """PCD's type model with no markers. Given the entity model's layers, it is Coach's."""

    def __init__(self, embed: Embed, hidden: int, depth: int) -> None:
        super().__init__(embed, hidden, depth)
        self.spans = UnmarkedSpanEncoder(embed.width, hidden, depth)

    def share_layers(self, entity: BiLSTMCRF) -> None:
        self.embed, self.spans.context = entity.embed, entity.lstm


class TemplateTyper(UnmarkedTyper):
    """Coach+TR (Liu et al. 2020): a text's vector should be near its own template's alone."""

    WARM_UP_STEPS = 125  # in which only the templates' encoder learns from them

    def __init__(self, embed: Embed, hidden: int, depth: int) -> None:
        super().__init__(embed, hidden, depth)
        self.templates = BiLSTM(embed.width, hidden)
        self.text_attention, self.template_attention = (nn.Linear(2 * hidden, 1) for _ in range(2))
        self.steps = 0
        self.names: list[list[str]] = []  # of all the slots seen so far

    def write_templates(self, line: Line) -> list[list[str]]:
        """The text with each value replaced by its slot's name, and twice by other names."""
        own = descriptions(line.domain)
        self.names += [name for name in own if name not in self.names]
        templates = [list(line.words) for _ in range(3)]
        for start, end, slot in reversed(line.spans):
            others = [name for name in self.names if name != own[slot]] or [["?"]]
            for words, name in zip(
                templates, [own[slot], *random.choices(others, k=2)], strict=True
            ):
                words[start:end] = name
        return templates

    def attend(self, texts: Sequence[list[str]], lstm: BiLSTM, key: nn.Linear, batch: Batch) -> Any:
        sizes = [len(text) for text in texts]
        with torch.set_grad_enabled(self.steps >= self.WARM_UP_STEPS):
            words = self.embed_words(texts, batch.vectors)
        states = lstm(words, batch.tensor(make_layout(sizes)))
        weights, runs = key(states).tanh().exp(), batch.tensor(make_runs(sizes))
        return sum_runs(states * weights, runs) / sum_runs(weights, runs)

    def template_loss(self, batch: Batch) -> Tensor:
        written = [words for line in batch.lines for words in self.write_templates(line)]
        templates = self.attend(written, self.templates, self.template_attention, batch)
        with torch.set_grad_enabled(self.steps >= self.WARM_UP_STEPS):
            texts = self.attend(batch.sentences, self.spans.context, self.text_attention, batch)
        errors = (templates.view(len(texts), 3, -1) - texts[:, None]).square().mean(2)
        return (errors[:, 0] - errors[:, 1:].sum(1)).sum()

    def loss(self, batch: Batch) -> Tensor:
        self.steps += 1
        return super().loss(batch) + self.template_loss(batch)


class ContrastiveTyper(UnmarkedTyper):
    """CZSL (He et al. 2020): a span should be nearer its description than others, by a margin."""

    MARGIN = 0.5

    def contrastive_loss(self, logits: Tensor, slots: Tensor) -> Tensor:
        return nn.functional.multi_margin_loss(
            logits / self.SHARPNESS, slots, margin=self.MARGIN, reduction="sum"
        )

    def loss(self, batch: Batch) -> Tensor:
        logits, slots = self(batch), batch.tensor(batch.spans[:, 3].copy())
        naming = nn.functional.cross_entropy(logits, slots, reduction="sum")
        return naming + self.contrastive_loss(logits, slots)


class Adversarial(Network):
    """Adds the loss of a second pass, whose word vectors have moved along its gradient."""

    STEP = 0.3  # a twentieth of a pretrained vector's length
    shift: Any = None
    words: Sequence[str] | None = None  # the first text of the batch that is being shifted

    def embed_words(self, texts: Sequence[Sequence[str]], vectors: Any) -> Tensor:
        rows = super().embed_words(texts, vectors)
        if texts[0] is not self.words:
            return rows
        if self.shift is None:
            self.shift = torch.zeros_like(rows, requires_grad=True)
        return rows + self.shift

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        self.words, self.shift = batch.sentences[0], None
        plain = super().loss(batch)
        [gradient] = torch.autograd.grad(plain, self.shift, retain_graph=True)
        self.shift = self.STEP * nn.functional.normalize(gradient)
        shifted = super().loss(batch)
        self.words = None
        return plain, shifted

    def loss(self, batch: Batch) -> Tensor:
        return torch.add(*self.losses(batch))


class AdversarialCRF(Adversarial, BiLSTMCRF):
    pass


class AdversarialTyper(Adversarial, ContrastiveTyper):
    pass


NETWORKS = (
    ConceptTagger,
    ConceptTyper,
    UnmarkedTyper,
    TemplateTyper,
    ContrastiveTyper,
    AdversarialCRF,
    AdversarialTyper,
)


@registry.architectures("benchmarks.Baseline.v1")
def build_baseline(network: str, settings: dict[str, Any]) -> Model:
    return wrap({known.__name__: known for known in NETWORKS}[network](**settings))


def model_config(network: type[Network], replaced: dict[str, Any]) -> dict[str, Any]:
    """A baseline's block of the config, with the settings of the model that it replaces."""
    settings = {
        key: value for key, value in replaced.items() if key in signature(network).parameters
    }
    return {
        "@architectures": "benchmarks.Baseline.v1",
        "network": network.__name__,
        "settings": settings,
    }
