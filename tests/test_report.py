import pytest
import spacy

import spacy_pcd
from spacy_pcd.formats.dataset import Dataset
from spacy_pcd.report.comparison import Comparison
from spacy_pcd.report.page import render_report

EVIL = "<img src=x onerror=alert(1)>'\""


@pytest.fixture(scope="module")
def compared(saved):
    nlp = spacy.load(saved)
    spacy_pcd.set_schema(nlp, {"slots": {"origin": "", EVIL: "destination", "day": ""}})
    records = [
        {"text": "go to Oslo", "spans": [[6, 10, EVIL]]},
        {"text": "go to Kiel", "spans": [[6, 10, "origin"]]},
        {"text": "go to Bari", "spans": [[6, 10, "origin"]]},
        {"text": "fly to Oslo", "spans": [[4, 11, EVIL]]},
        {"text": "fly to Riga", "spans": []},
        {"text": "hey never mind</script>", "spans": [[4, 9, "day"]]},
    ]
    return Comparison(nlp, Dataset(records).records), nlp.get_pipe("pcd_type").schema


def test_errors_are_told_apart(compared):
    scores = compared[0].scores()
    assert scores["errors"] == {"wrong slot": 2, "wrong edges": 1, "extra": 1, "missed": 1}
    assert (scores["ents_p"], scores["ents_r"], scores["bounds_r"]) == pytest.approx(
        (0.2, 0.2, 0.6)
    )
    assert compared[0].at_thresholds([0.3])[0.3].fscore == scores["ents_f"]


def test_the_page(compared, page, tmp_path):
    (path := tmp_path / "report.html").write_text(render_report(*compared, EVIL), "utf-8")
    page.goto(path.as_uri())
    assert page.locator("img").count() == 0 and EVIL in page.inner_text("h1")
    assert "were confused 2 times" in page.inner_text("#advice")
    assert "Describe and give examples of “origin”" in page.inner_text("#advice")
    assert "go to Kiel" in page.inner_text("#doubtful + p + ul")
    shown = page.locator("#errors li:visible")
    assert shown.count() == 5
    page.select_option("#slot", EVIL)
    assert shown.count() == 4
    page.select_option("#slot", "day")
    assert shown.count() == 1 and "mind</script>" in shown.inner_text()
