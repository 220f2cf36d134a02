import shutil

import pytest
import spacy
from ferries import SCHEMA, make_records, train
from playwright.sync_api import sync_playwright

import spacy_pcd


@pytest.fixture(scope="session")
def paper():
    """The paper's models with no config, trained for a few seconds."""
    nlp = spacy.blank("en")
    nlp.add_pipe("pcd_entity")
    nlp.add_pipe("pcd_type")
    spacy_pcd.set_schema(nlp, SCHEMA)
    train(nlp, make_records(400, seed=0), updates=120)
    nlp.to_bytes()  # exports it, as saving does
    return nlp


@pytest.fixture(scope="session")
def general():
    return spacy_pcd.load(SCHEMA)


@pytest.fixture(scope="session")
def fitted():
    return spacy_pcd.fit(SCHEMA, make_records(40, seed=1), progress=False)


@pytest.fixture(scope="session")
def student(fitted):
    texts = [record["text"] for record in make_records(600, seed=2)]
    return spacy_pcd.distill(fitted, texts, progress=False)


@pytest.fixture(scope="session", params=["paper", "general", "fitted", "student"])
def any_pipeline(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def nlp(any_pipeline):
    """Each kind of pipeline, with its schema put back afterwards."""
    yield any_pipeline
    spacy_pcd.set_schema(any_pipeline, SCHEMA)


@pytest.fixture
def with_schema(general):
    """Get the general model with other slots."""

    def use(schema):
        spacy_pcd.set_schema(general, schema)
        return general

    yield use
    spacy_pcd.set_schema(general, SCHEMA)


@pytest.fixture(scope="session")
def saved(paper, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    paper.to_disk(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that must raise no error and ask nothing of other hosts."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    local = ("file:", "data:", "blob:", "http://127.0.0.1")
    page.on("request", lambda r: r.url.startswith(local) or faults.append(r.url))
    yield page
    page.close()
    assert faults == []
