import re
from pathlib import Path

import pytest

from benchmarks.page import render
from benchmarks.papers.figures import Figures
from benchmarks.results import read_runs
from spacy_pcd.formats.schemas import read_schema

ROOT = Path(__file__).parent.parent
BLOCKS = {
    f"{page.stem}-{i}": block
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for i, block in enumerate(
        re.findall(r"```(python|yaml)\n(.*?)```", page.read_text("utf-8"), re.S)
    )
}


@pytest.mark.parametrize("name", BLOCKS)
def test_an_example_works(name, tmp_path):
    language, code = BLOCKS[name]
    if language == "yaml":
        (path := tmp_path / "schema.yml").write_text(code, "utf-8")
        assert read_schema(path).all_slots.slots
    else:
        assert "assert " in code
        exec(code, {})


def test_the_papers_page_shows_the_recorded_runs():
    assert (ROOT / "docs" / "papers.md").read_text("utf-8") == render(Figures(read_runs()))
