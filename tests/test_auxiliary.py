"""The second paper's recipes: a single-step tagger, auxiliary tasks, and taggers as features."""

import shutil
from pathlib import Path

import pytest
import spacy
import srsly
import torch
from fastapi.testclient import TestClient
from ferries import DAYS, PORTS, assert_same, examples_of, found, make_records, train
from spacy.cli.train import train as spacy_train

import spacy_pcd
from spacy_pcd.models.wrapper import get_network
from spacy_pcd.serve.app import create_app

CONFIGS = Path(__file__).parent.parent / "configs"
SMALL = {"@layers": "spacy_pcd.WordCharEmbed.v1", "word_width": 32, "char_width": 16, "rows": 500}
TEXT, RIGHT = "go to Riga", [("Riga", "destination")]


def pipeline(model="TypedCRF", start=None, **settings):
    nlp = spacy.blank("en")
    network = {"@architectures": f"spacy_pcd.{model}.v1", "embed": SMALL, "hidden": 24, **settings}
    nlp.add_pipe("pcd_entity", config={"model": network})
    typer = {"model": {"@architectures": "spacy_pcd.TagTyper.v1"}} if model == "TypedCRF" else {}
    nlp.add_pipe("pcd_type", config=typer)
    nlp.config["initialize"]["components"]["pcd_entity"] = start or {}
    return nlp


def weights(network):
    return {name: p.detach().clone() for name, p in network.named_parameters()}


def moved(network, before):
    return {n.split(".")[0] for n, p in weights(network).items() if not torch.equal(p, before[n])}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    templates = ["we saw {place} last {date}", "{place} is lovely", "it rained on {date}"]
    names = make_records(120, 0, templates, values={"place": PORTS, "date": DAYS})
    srsly.write_jsonl(folder / "names.jsonl", names)
    (folder / "tags.conll").write_text("boats\tB-CON\nsail\tB-ENS\n\nfast\tB-IST\n\n" * 10)
    return {"ner": str(folder / "names.jsonl"), "semtag": str(folder / "tags.conll")}


@pytest.fixture(scope="module")
def single_step():
    return train(pipeline(), make_records(200, 0), updates=120)


def test_a_single_step_tagger_names_slots_and_survives_saving(single_step, tmp_path):
    text = "sail from Bari to Le Havre on Friday"
    expected = [("Bari", "origin"), ("Le Havre", "destination"), ("Friday", "day")]
    assert found(single_step(text)) == expected
    single_step.to_disk(tmp_path)
    assert_same([spacy.load(tmp_path)(text)], [single_step(text)])


def test_a_single_step_tagger_takes_fewer_slots_and_refuses_new_ones(single_step):
    with pytest.raises(ValueError, match="'cabin' is not one"):
        spacy_pcd.set_schema(single_step, ["cabin", "day"])
    spacy_pcd.set_schema(single_step, ["day"])
    assert found(single_step("on Friday we go to Riga"))[0] == ("Friday", "day")
    assert {label for _, label in found(single_step(TEXT))} <= {"day"}
    spacy_pcd.set_schema(single_step, ["origin", "destination", "day"])


def test_a_request_cannot_give_a_single_step_tagger_new_slots(single_step):
    with TestClient(create_app(single_step)) as client:
        answer = client.post("/tag", json={"text": TEXT, "schema": ["cabin"]})
    assert answer.status_code == 422 and "'cabin' is not one" in answer.text


def test_a_single_step_tagger_learns_from_batches_of_unlike_domains():
    records = make_records(60, 0, ["go to {destination}"], "trip")
    records += make_records(60, 0, ["from {origin} on {day}"], "back")
    assert found(train(pipeline(), records, updates=80)(TEXT)) == RIGHT


@pytest.mark.parametrize("model", ["TypedCRF", "BiLSTMCRF"])
def test_auxiliary_tasks_are_learned_and_not_saved(model, corpora, tmp_path):
    corpus = shutil.copy(corpora["ner"], tmp_path)
    nlp = pipeline(model, {"auxiliary": {"ner": str(corpus), "unset": None}})
    train(nlp, make_records(200, 0), updates=80)
    scores = nlp.evaluate(examples_of(nlp, make_records(27, 1)))
    assert scores["aux_ner_f"] > 0.9 and scores["ents_f"] > 0.8
    nlp.to_disk(tmp_path / "model")
    Path(corpus).unlink()
    assert found((nlp := spacy.load(tmp_path / "model"))(TEXT)) == RIGHT
    with pytest.warns(UserWarning, match="without its auxiliary tasks"):
        nlp.update(examples_of(nlp, make_records(2, 0)))


def test_a_task_moves_the_shared_layers_and_its_own_head_alone(corpora):
    nlp = train(pipeline(start={"auxiliary": corpora}, own_depth=1), make_records(50, 0), updates=0)
    finder, optimizer = nlp.get_pipe("pcd_entity"), nlp.create_optimizer()
    nlp.update(examples_of(nlp, make_records(16, 0)), sgd=optimizer)  # gives everything momentum
    names, tags = (task.model for task in finder.tasks.values())
    networks = finder.network, get_network(names), get_network(tags)
    before = list(map(weights, networks))
    finder.backpropagate(names, finder.tasks["ner"].next_batch())
    names.finish_update(optimizer)
    changed = list(map(moved, networks, before))
    assert changed == [{"embed", "lstm"}, {"encoder", "output", "crf"}, {"encoder"}]


def test_a_taggers_predictions_are_what_tells_unseen_values_apart(tmp_path):
    words = [f"w{i:03}" for i in range(300)]
    kinds = {"port": words[0::3], "day": words[1::3]}
    tagger = spacy.blank("en")
    patterns = [{"label": kind, "pattern": word} for kind in kinds for word in kinds[kind]]
    tagger.add_pipe("entity_ruler").add_patterns(patterns)
    tagger.to_disk(tmp_path / "tagger")
    seen = {kind: values[:80] for kind, values in kinds.items()}
    nlp = pipeline(start={"taggers": {"kinds": str(tmp_path / "tagger")}}, feature_width=16)
    train(nlp, make_records(200, 0, ["say {port}", "say {day}"], values=seen), updates=60)
    nlp.to_disk(tmp_path / "model")
    shutil.rmtree(tmp_path / "tagger")
    nlp = spacy.load(tmp_path / "model")
    for kind, values in kinds.items():
        assert sum(found(nlp(f"say {v}")) == [(v, kind)] for v in values[80:]) >= 18  # of 20
    assert [bool(doc.ents) for doc in nlp.pipe(["", "say w000 " * 40])] == [False, True]
    [inner] = nlp.get_pipe("pcd_entity").taggers.pipelines
    nlp("say unheard")
    assert "unheard" not in inner.vocab.strings
    inner.add_pipe("merge_entities")
    inner.get_pipe("entity_ruler").add_patterns([{"label": "port", "pattern": "Le Havre"}])
    with pytest.raises(ValueError, match="must not merge"):
        nlp("say Le Havre")


@pytest.mark.parametrize(
    "start, settings, message",
    [
        ({"auxiliary": {"ner": None, "semtag": None}}, {}, "needs a path for ner or semtag"),
        ({"auxiliary": {"ner": "nowhere.conll"}}, {}, "nowhere.conll: no such file"),
        ({}, {"feature_width": 8}, "both or neither"),
    ],
)
def test_a_recipe_that_lacks_a_part_is_refused(start, settings, message):
    with pytest.raises(ValueError, match=message):
        train(pipeline(start=start, **settings), make_records(9, 0), updates=0)


def test_spacy_train_logs_each_tasks_score(corpora, tmp_path, capsys):
    srsly.write_jsonl(lines := tmp_path / "lines.jsonl", make_records(36, 0))
    overrides = {f"paths.{name}": path for name, path in corpora.items()}
    overrides |= {"paths.train": str(lines), "paths.dev": str(lines), "training.max_steps": 1}
    overrides["components.pcd_entity.model.embed.vector_width"] = 0
    spacy_train(CONFIGS / "h_mtl.cfg", tmp_path, overrides=overrides)
    assert {"AUX_NER_F", "AUX_SEMTAG_F", "ENTS_F"} <= set(capsys.readouterr().out.split())
