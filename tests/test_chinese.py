"""The Chinese configs, on a tiny encoder with random weights."""

from pathlib import Path

import pytest
import spacy
import srsly
import torch
from ferries import found, make_records
from safetensors.torch import save_file
from spacy.cli.train import train
from tokenizers import Tokenizer, models, processors

from spacy_pcd.models.transformer import _CHECKPOINT_NAMES, Transformer

CONFIGS = Path(__file__).parent.parent / "configs"
VALUES = {"destination": ["成都", "北京", "哈尔滨"], "day": ["明天", "周五"]}
RECORDS = make_records(64, 0, ["订{day}去{destination}的票", "我想去{destination}"], values=VALUES)
SLOTS = {"destination": "到达城市", "day": "出发日期"}
ENTITY, TYPE = "components.pcd_entity.model", "components.pcd_type.model"
ENCODER = {"width": 24, "depth": 1, "heads": 2, "rows": 50}
SIZES = {
    "chinese_paper": {
        "initialize.before_init.width": 16,
        **{f"{model}.embed.vector_width": 16 for model in (ENTITY, TYPE)},
        **{f"{model}.hidden": 16 for model in (ENTITY, TYPE)},
    },
    "chinese_encoder": {
        **{f"{ENTITY}.embed.{key}": size for key, size in ENCODER.items()},
        f"{ENTITY}.hidden": 16,
        f"{TYPE}.width": 24,
    },
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    characters = sorted(set("".join([*(r["text"] for r in RECORDS), *SLOTS.values()])))
    vocabulary = {piece: i for i, piece in enumerate(["[UNK]", "[CLS]", "[SEP]", *characters])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    theirs = {ours: name for name, ours in _CHECKPOINT_NAMES.items()}
    theirs |= {name: f"attention.self.{name}" for name in ("query", "key", "value")}
    weights = {"embeddings.token_type_embeddings.weight": torch.zeros(2, 24)}
    for name, parameter in Transformer(**ENCODER).named_parameters():
        value = parameter.data.normal_() if name == "pieces" else parameter.data
        name = ".".join(theirs.get(part, part) for part in name.split("."))
        weights[name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")] = value
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("config", SIZES)
def test_chinese_from_config_to_saved_pipeline(config, encoder, tmp_path):
    srsly.write_jsonl(lines := tmp_path / "lines.jsonl", RECORDS)
    srsly.write_json(schema := tmp_path / "schema.json", {"slots": SLOTS})
    paths = {"train": lines, "dev": lines, "schema": schema, "encoder": encoder}
    overrides = {f"paths.{name}": str(path) for name, path in paths.items()} | SIZES[config]
    overrides |= {"training.max_steps": 50, "training.eval_frequency": 50}
    overrides["training.optimizer.learn_rate"] = 0.005
    train(CONFIGS / f"{config}.cfg", tmp_path, overrides=overrides)
    nlp = spacy.load(tmp_path / "model-last")
    assert found(nlp("订明天去成都的票")) == [("明天", "day"), ("成都", "destination")]
    assert nlp.vocab.has_vector("成") == (config == "chinese_paper")
