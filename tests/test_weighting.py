import pytest
import spacy
import torch
from ferries import examples_of, make_records

from spacy_pcd.components.weighting import weigh_domains
from spacy_pcd.formats.schemas import read_schema
from spacy_pcd.training.corpus import batch_by_domain


def test_the_papers_example():
    schema = read_schema(
        {"domains": {"target": list("abcdefghi"), "source": list("abtuvwx"), "far": ["z"]}}
    )
    weights = weigh_domains(schema, "target", alpha=0.2, beta=15, target_weight=2)
    assert weights == pytest.approx({"source": 1.152, "far": 0.2, "target": 2}, abs=1e-3)


@pytest.fixture
def weighted(capsys):
    nlp = spacy.blank("en")
    embed = {"@layers": "spacy_pcd.WordCharEmbed.v1", "char_width": 0, "rows": 5000}
    model = {"@architectures": "spacy_pcd.BiLSTMCRF.v1", "embed": embed}
    pipe = nlp.add_pipe("pcd_entity", config={"model": model})
    schema = {"domains": {"heavy": ["a"], "light": ["b"]}}
    pipe.initialize(None, nlp=nlp, slots=schema, target="heavy", alpha=0.1, target_weight=1.0)
    assert "heavy (target)" in capsys.readouterr().out
    heavy = examples_of(nlp, [{"text": "qqq", "domain": "heavy", "spans": [[0, 3, "a"]]}])
    light = examples_of(nlp, [{"text": "777", "domain": "light", "spans": [[0, 3, "b"]]}])
    return nlp, pipe, heavy, light


def test_weights_scale_movement_over_interleaved_batches(weighted):
    nlp, pipe, heavy, light = weighted
    words, optimizer = pipe.network.embed.words, nlp.create_optimizer()
    optimizer.learn_rate = 1e-5
    before = words.table.detach().clone()
    for batch in [heavy, light] * 60:
        pipe.update(batch)
        pipe.finish_update(optimizer)
    moved = (words.table.detach() - before).abs()
    by_light, by_heavy = (moved[torch.tensor(row)].mean() for row in words.inputs(["777", "qqq"]))
    assert by_light / by_heavy == pytest.approx(0.1, abs=0.03)


def test_a_mixed_batch_is_refused(weighted):
    _, pipe, heavy, light = weighted
    with pytest.raises(ValueError, match="batch_by_domain"):
        pipe.update(heavy + light)


def test_batches_hold_one_domain_and_every_line():
    records = make_records(50, 0, domain="a") + make_records(5, 0, domain="b")
    examples = examples_of(spacy.blank("en"), records)
    batches = list(batch_by_domain(examples, size=8, min_batches=3, buffer=1000))
    domains = [{example.x._.pcd_domain for example in batch} for batch in batches]
    assert domains.count({"b"}) == 3 and domains.count({"a"}) == 7 == len(batches) - 3
    assert {id(example) for batch in batches for example in batch} == set(map(id, examples))
