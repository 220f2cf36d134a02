import re
from pathlib import Path

import pytest

from benchmarks.page import render
from benchmarks.papers.figures import Figures
from benchmarks.results import read_runs
from spacy_pcd.formats.schemas import read_schema

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    """Each page's examples in one language, where it has some."""
    found = {
        p.stem: re.findall(f"```{language}\n(.*?)```", p.read_text("utf-8"), re.S) for p in PAGES
    }
    return [pytest.param(codes, id=page) for page, codes in found.items() if codes]


@pytest.mark.parametrize("codes", blocks("python"))
def test_a_pages_examples_work_in_order(codes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in codes:
        assert "assert " in code
        exec(code, names)


@pytest.mark.parametrize("codes", blocks("yaml"))
def test_a_pages_schemas_are_sound(codes, tmp_path):
    for code in codes:
        (path := tmp_path / "schema.yml").write_text(code, "utf-8")
        assert read_schema(path).all_slots.slots


def test_the_papers_page_shows_the_recorded_runs():
    assert (ROOT / "docs" / "papers.md").read_text("utf-8") == render(Figures(read_runs()))
