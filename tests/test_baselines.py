"""Each baseline's own loss or pass does what its paper says."""

import pytest
import torch

from benchmarks.papers import baselines
from spacy_pcd.models.batch import Batch
from spacy_pcd.models.bilstm_crf import BiLSTMCRF
from spacy_pcd.models.embed import WordCharEmbed
from spacy_pcd.models.lines import Line, WordSpan
from spacy_pcd.models.typer import MarkerTyper
from spacy_pcd.schema import Domain, Slot

WORDS = "from Oslo to Le Havre".split()
SPANS = [WordSpan(1, 2, 2), WordSpan(3, 5, 1)]


def batch(slots=("day", "destination", "origin"), spans=SPANS):
    return Batch([Line(WORDS, Domain("", map(Slot, slots)), spans)], torch.device("cpu"))


def build(network, *sizes):
    torch.manual_seed(0)
    built = network(WordCharEmbed(0, 16, 0, 100), 8, *sizes)
    built.reset()
    return built.eval()


def learn(network, loss, steps=40):
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def test_ct_tags_each_slot_in_a_pass_of_its_own():
    network = build(baselines.ConceptTagger, 0.0)
    learn(network, lambda: network.loss(batch()))
    words = network.embed_words([WORDS], None)
    passes = network.passes(words, batch())
    assert passes.argmax(2).tolist() == [[0, 0, 0, 0, 0], [0, 0, 0, 1, 2], [0, 1, 0, 0, 0]]
    assert torch.allclose(network.passes(words, batch(["origin"], []))[0], passes[2], atol=1e-4)


@pytest.mark.parametrize("network, sees", [(baselines.UnmarkedTyper, False), (MarkerTyper, True)])
def test_only_markers_tell_a_span_of_the_others(network, sees):
    typer = build(network, 1)
    assert torch.allclose(typer(batch())[0], typer(batch(spans=SPANS[:1]))[0], atol=1e-5) != sees


def test_coachs_two_steps_train_one_bilstm():
    entity, typer = build(BiLSTMCRF, 1, 0.0), build(baselines.TemplateTyper, 1)
    typer.share_layers(entity)
    typer.loss(batch()).backward()
    assert all(parameter.grad.any() for parameter in entity.lstm.parameters())


def test_templates_put_right_and_wrong_names_in_the_place_of_values():
    right, *wrong = build(baselines.TemplateTyper, 1).write_templates(batch().lines[0])
    assert right == "from origin to destination".split()
    for words in wrong:
        assert words[::2] == right[::2] and words[1] != right[1] and words[3] != right[3]


def test_templates_teach_their_own_encoder_first_and_then_draw_the_text_to_the_right_one():
    typer, two = build(baselines.TemplateTyper, 1), batch(["a", "b"], [WordSpan(1, 2, 0)])
    typer.template_loss(two).backward()
    assert next(typer.templates.parameters()).grad.any()
    assert all(p.grad is None for p in [*typer.spans.parameters(), *typer.embed.parameters()])
    typer.steps = typer.WARM_UP_STEPS
    learn(typer.spans.context, lambda: typer.template_loss(two), steps=1)
    assert next(typer.spans.context.parameters()).grad.any()
    learn(typer, lambda: typer.template_loss(two), steps=100)
    [text] = typer.attend([WORDS], typer.spans.context, typer.text_attention, two)
    written = typer.write_templates(two.lines[0])
    right, wrong, _ = typer.attend(written, typer.templates, typer.template_attention, two)
    assert 2 * (text - right).norm() < (text - wrong).norm()


def test_the_contrastive_loss_pulls_and_pushes_within_its_margin():
    typer = build(baselines.ContrastiveTyper, 1)
    cosines = torch.tensor([[0.6, 0.5, -0.2]], requires_grad=True)
    typer.contrastive_loss(cosines * typer.SHARPNESS, torch.tensor([0])).backward()
    assert cosines.grad.sign().tolist() == [[-1, 1, 0]]


@pytest.mark.parametrize(
    "network, sizes", [(baselines.AdversarialCRF, (1, 0.0)), (baselines.AdversarialTyper, (1,))]
)
def test_the_adversarial_shift_has_its_length_and_raises_the_loss(network, sizes):
    network = build(network, *sizes)
    plain, shifted = network.losses(batch())
    assert shifted > plain
    assert network.shift.norm(dim=1).tolist() == pytest.approx([network.STEP] * len(WORDS))
