"""Saved pipelines: an earlier release's opens, and a newer or damaged one is refused."""

from pathlib import Path

import pytest
import spacy
import srsly

from spacy_pcd.formats.texts import read_texts
from spacy_pcd.tagging import tag_records

STORED = Path(__file__).parent / "stored" / "format-1"


def test_a_pipeline_of_format_1_gives_the_results_that_it_gave():
    """Never regenerate `stored/format-1`: it stands for the pipelines that users have saved.

    If this fails, mend the code. A new format gets a folder of its own beside it.
    """
    expected = list(srsly.read_jsonl(STORED / "expected.jsonl"))
    for span in (span for record in expected for span in record["spans"]):
        span["score"] = pytest.approx(span["score"], abs=1e-3)
    nlp = spacy.load(STORED / "pipeline")
    assert list(tag_records(nlp, read_texts(STORED / "expected.jsonl"), frames=True)) == expected
