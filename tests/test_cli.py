import json
import multiprocessing
import resource
import shutil
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import spacy
import srsly
from ferries import found, make_records
from typer.testing import CliRunner

from spacy_pcd.cli import app
from spacy_pcd.extras import require_extra


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    srsly.write_jsonl("lines.jsonl", make_records(18, seed=4))

    def run(*arguments, input=None, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_tag_with_slot_names(run):
    [record] = records(run("tag", "fly to Oslo", "--slots", "origin, destination"))
    assert 0.3 < record["spans"][0].pop("score") <= 1
    span = {"start": 7, "end": 11, "label": "destination", "text": "Oslo", "value": "Oslo"}
    assert record == {"text": "fly to Oslo", "spans": [span]}


@pytest.mark.parametrize(
    ("input", "kept"),
    [
        ("go to Oslo\r\n", {}),
        ('\ufeff{"id": 7, "text": "go to Oslo", "spans": "stale"}\n', {"id": 7}),
        ("id;text\n007;go to Oslo\n", {"id": "007"}),
    ],
)
def test_tag_streams_any_input_and_keeps_its_fields(run, saved, input, kept):
    [record] = records(run("tag", "--model", saved, input=input))
    assert [span["text"] for span in record.pop("spans")] == ["Oslo"]
    assert record == {"text": "go to Oslo", **kept}


def test_uncertain_texts_come_first_for_label_studio(run, saved, tmp_path):
    texts = "go to Oslo\nOslo Kiel on to Bari zork from\nwell thanks a lot\n"
    options = ["--uncertain-first", "--to", "label-studio", "--output", "tasks.json"]
    run("tag", "--model", saved, *options, input=texts)
    tasks = srsly.read_json(tmp_path / "tasks.json")
    assert tasks[0]["data"]["text"].startswith("Oslo Kiel") and len(tasks) == 3
    [plain] = (task for task in tasks if task["data"]["text"] == "go to Oslo")
    assert plain["predictions"][0]["result"][0]["value"]["labels"] == ["destination"]


def test_evaluate(run, saved):
    scores = json.loads(run("evaluate", "lines.jsonl", "--model", saved, "--json").stdout)
    assert scores["ents_f"] > 0.9 and set(scores["ents_per_type"]) == {
        "day",
        "destination",
        "origin",
    }


def test_convert_and_fit(run, tmp_path):
    (tmp_path / "a.csv").write_text("text\n" + "ship it to [Oslo](port)\nhello\n" * 3)
    run("convert", "a.csv", "--output", "a.spacy", "--schema-output", "schema.yml")
    result = run("fit", "a.spacy", "--schema", "schema.yml", "--output", "model")
    assert "Lines: 6. Spans: 3. Slots: 1." in result.stderr
    assert found(spacy.load(tmp_path / "model")("ship it to Kiel")) == [("Kiel", "port")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tag hi", "exactly one of"),
        ("tag hi --model nowhere", "nowhere is neither"),
        ("tag --input missing.txt --slots a", "missing.txt: no such file"),
        ("fit missing.yml --output model", "missing.yml: no such file"),
        ("fit lines.jsonl --output . --force", "is not a pipeline"),
        ("convert lines.jsonl --output lines.jsonl", "exists"),
        ("convert lines.jsonl --output a.jsonl --format word", "Unknown format"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(run, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    [line] = run(*arguments.split(), code=1).stderr.splitlines()
    assert line.startswith("Error: ") and message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_users_file_in_a_pipeline_folder_is_never_removed(run, paper, tmp_path):
    paper.to_disk(tmp_path / "model")
    (notes := tmp_path / "model" / "notes.txt").write_text("mine")
    assert (
        "holds notes.txt"
        in run("fit", "lines.jsonl", "--output", "model", "--force", code=1).stderr
    )
    assert notes.read_text() == "mine"


def test_a_failure_half_way_leaves_the_old_output(run, saved, tmp_path):
    (tmp_path / "out.jsonl").write_text("old")
    lines = '{"text": "go to Oslo"}\n' * 2000 + "{oops\n"
    result = run("tag", "--model", saved, "--output", "out.jsonl", "--force", input=lines, code=1)
    assert "line 2001: not JSON" in result.stderr
    assert (tmp_path / "out.jsonl").read_text() == "old"


WRITERS = [
    "fit lines.jsonl --output model",
    "distill --model model --input lines.jsonl --output model",
    "convert lines.jsonl --output old.jsonl --schema-output old.yml",
    "convert lines.jsonl --output old.spacy",
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def earlier(run, paper, saved, tmp_path, monkeypatch):
    """The outputs of earlier runs. Training is left out, as it writes nothing."""
    monkeypatch.setattr("spacy_pcd.general.fitting.adapt", lambda *args, **options: paper)
    monkeypatch.setattr("spacy_pcd.training.distillation.distill", lambda *args, **options: paper)
    shutil.copytree(saved, tmp_path / "model")
    for name in ("old.jsonl", "old.spacy", "old.yml"):
        (tmp_path / name).write_text("old")
    return contents(tmp_path)


def with_no_room(work, on_signal):
    """Get the exit code of a process in which a write past 300 bytes fails, or kills it."""

    def limited():
        signal.signal(signal.SIGXFSZ, on_signal)
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        work()

    process = multiprocessing.get_context("fork").Process(target=limited)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_earlier_output(run, earlier, tmp_path, command):
    def work():
        assert "was not written: File too large" in run(*command.split(), "--force", code=1).stderr

    assert with_no_room(work, signal.SIG_IGN) == 0
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize("command", WRITERS)
def test_a_kill_while_writing_leaves_the_earlier_output(run, earlier, tmp_path, command):
    assert with_no_room(lambda: run(*command.split(), "--force"), signal.SIG_DFL) == -signal.SIGXFSZ
    assert contents(tmp_path).items() > earlier.items()  # and the hidden, unfinished output


def test_an_interrupt_between_two_moves_puts_the_earlier_pipeline_back(
    run, earlier, tmp_path, monkeypatch
):
    def interrupt(*paths):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt)
    run(*WRITERS[0].split(), "--force", code=130)
    assert contents(tmp_path) == earlier


def test_it_is_a_spacy_command(saved):
    command = [sys.executable, "-m", "spacy", "pcd", "tag", "go to Oslo", "--model", saved]
    assert json.loads(subprocess.check_output(command))["spans"][0]["text"] == "Oslo"


def test_a_missing_extra_is_named_with_its_packages():
    message = "extra 'serve'.*pip install 'fastapi.*'uvicorn"
    with pytest.raises(ModuleNotFoundError, match=message), require_extra("serve"):
        import_module("not_installed")
