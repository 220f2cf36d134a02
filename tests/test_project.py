import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
import srsly
from ferries import found, make_records
from spacy.cli.debug_config import debug_config
from spacy.cli.train import train

from scripts import download
from scripts.grammars import read_grammars, read_pools

ROOT = Path(__file__).parent.parent


def test_the_workflow_trains_scores_and_packages(tmp_path):
    shutil.copy(ROOT / "project.yml", tmp_path)
    for folder in ("assets", "configs", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in ("project run all", "evaluate training/model-best test.spacy -o stock.json"):
        subprocess.run(
            [sys.executable, "-m", "spacy", *command.split()], cwd=tmp_path, env=env, check=True
        )
        if not (tmp_path / "test.spacy").exists():
            convert = "-m spacy_pcd convert corpus/test.jsonl --output test.spacy".split()
            subprocess.run([sys.executable, *convert], cwd=tmp_path, check=True)
    assert srsly.read_json(tmp_path / "metrics" / "test.json")["ents_f"] >= 0.5
    assert srsly.read_json(tmp_path / "stock.json")["ents_f"] >= 0.4
    assert list(tmp_path.glob("packages/en_pcd_sample-*/dist/*.tar.gz"))


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.cfg")), ids=lambda p: p.stem)
def test_every_config_is_valid(config, tmp_path, capsys):
    srsly.write_jsonl(lines := tmp_path / "lines.jsonl", make_records(9, 0))
    debug_config(config, overrides={"paths.train": str(lines), "paths.dev": str(lines)})
    assert "Config is valid" in capsys.readouterr().out


def test_spacy_train_starts_from_the_general_model(tmp_path):
    srsly.write_jsonl(lines := tmp_path / "lines.jsonl", make_records(18, 0))
    overrides = {"paths.train": str(lines), "paths.dev": str(lines), "training.max_steps": 2}
    train(ROOT / "configs" / "general.cfg", tmp_path, overrides=overrides)
    assert found(spacy.load(tmp_path / "model-last")("fly to Lima")) == [("Lima", "destination")]


def test_a_download_is_checked(tmp_path, monkeypatch):
    (source := tmp_path / "mirror" / "owner" / "repo" / "a.txt").parent.mkdir(parents=True)
    source.write_bytes(b"data")
    monkeypatch.setenv("PCD_DATA_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setattr(download, "DOWNLOADS", tmp_path / "downloads")
    with pytest.raises(SystemExit, match="SHA-256"):
        download.fetch("owner/repo", "commit", "a.txt", "0" * 64)
    assert not (tmp_path / "downloads").exists()
    right = hashlib.sha256(b"data").hexdigest()
    assert download.fetch("owner/repo", "commit", "a.txt", right).read_bytes() == b"data"


def test_the_grammars_are_sound():
    grammars, pools = read_grammars(), read_pools()
    assert len(grammars) > 2000 and all(g.templates and g.names for g in grammars)
    values = {value for g in grammars for listed in g.values.values() for value in listed}
    assert {value[1:] for value in values if value[0] == "*" and value[1:].isalpha()} <= set(pools)
