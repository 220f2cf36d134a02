import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import spacy
import uvicorn
from ferries import SCHEMA
from playwright.sync_api import expect

import spacy_pcd
from spacy_pcd.formats.records import Record
from spacy_pcd.serve import worker
from spacy_pcd.serve.app import SERVER_OPTIONS, create_app


@pytest.fixture(scope="module")
def url():
    app = create_app(spacy_pcd.load(SCHEMA), local_only=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **SERVER_OPTIONS))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.05)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def call(url, body=None, headers=()):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, dict(headers))) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        return error.code, error.read().decode()


def test_one_record_or_a_list(url):
    assert call(f"{url}/health") == (200, {"status": "ok"})
    _, one = call(f"{url}/tag", {"text": "fly to Oslo", "id": 7})
    assert (one["id"], one["slots"]) == (7, {"destination": "Oslo"})
    _, many = call(f"{url}/tag", [{"text": ""}, {"text": "Leeds", "requested": ["origin"]}])
    assert [record["slots"] for record in many] == [{}, {"origin": "Leeds"}]
    assert "requestBody" in call(f"{url}/openapi.json")[1]["paths"]["/tag"]["post"]


def test_no_request_sees_anothers_schema(url):
    def labels(i):
        own = {"schema": [f"destination{'_' * (i % 5)}"]} if i % 2 else {}
        return list(call(f"{url}/tag", {"text": "fly to Oslo", **own})[1]["slots"])

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(labels, range(60)))
    assert results == [["destination" + "_" * (i % 5) * (i % 2)] for i in range(60)]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{oops", 422),
        (b"\xff", 422),
        (b'{"text": "\\ud800"}', 422),
        (b'{"text": "a", "n": NaN}', 422),
        (b"[" * 100_000, 422),
        ({"txt": "a"}, 422),
        ({"text": "a", "requested": ["port"]}, 422),
        ({"text": "a", "now": "soon"}, 422),
        ({"text": "a", "schema": "setup.cfg"}, 422),
        ({"text": "a", "schema": list(map(str, range(501)))}, 413),
        ({"text": "a" * 50_001}, 413),
        ([{"text": ""}] * 1001, 413),
        (b" " * (2**20 + 1), 413),
    ],
    ids=range(13),
)
def test_bad_requests_are_refused(url, body, status):
    assert call(f"{url}/tag", body)[0] == status


def test_other_host_names_are_refused(url):
    assert call(f"{url}/health", headers={"Host": "elsewhere.example"})[0] == 400


def test_an_offer_of_http2_is_declined_and_the_body_is_read(url):
    connection = HTTPConnection(url.removeprefix("http://"))
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    connection.request("POST", "/tag", b'{"text": "fly to Oslo"}', offer)
    assert json.load(connection.getresponse())["slots"] == {"destination": "Oslo"}


def test_a_client_that_hangs_up_is_no_error(url, caplog):
    connection = HTTPConnection(url.removeprefix("http://"))
    connection.request("POST", "/tag", b"{", {"Content-Length": "50"})
    connection.sock.shutdown(socket.SHUT_WR)
    assert connection.sock.recv(1) == b""
    assert call(f"{url}/health")[0] == 200
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_an_answered_job_no_longer_counts_as_waiting(general, monkeypatch):
    monkeypatch.setattr(worker, "MAX_WAITING_CHARACTERS", worker.MIN_COST)
    tagger, following = worker.Worker(general), []
    first = tagger.submit([Record("fly to Kiel")], None)
    first.add_done_callback(lambda _: following.append(tagger.submit([Record("Oslo")], None)))
    tagger._jobs.put(None)
    tagger._work()
    assert len(following) == 1


def test_overload_is_refused_and_what_was_accepted_is_finished(saved, monkeypatch):
    nlp, gate = spacy.load(saved), threading.Event()
    monkeypatch.setattr(worker, "MAX_WAITING_CHARACTERS", 3 * worker.MIN_COST)
    with worker.Worker(nlp) as tagger:
        tokenizer = nlp.tokenizer
        nlp.tokenizer = lambda text: gate.wait() and tokenizer(text)
        accepted = []
        with pytest.raises(worker.Overloaded):
            for text in ["go to Oslo", "x" * 20, "go to Kiel", "one too many"]:
                accepted.append(tagger.submit([Record(text)], None))
        nlp.max_length = 15
        gate.set()
    assert isinstance(accepted[1].exception(0), ValueError)
    assert [accepted[i].result(0)[0]["slots"]["destination"] for i in (0, 2)] == ["Oslo", "Kiel"]


def test_the_playground(url, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(url)
    page.get_by_label("Sentence").fill("🍕 <b>fly</b> to Oslo for twelve people")
    expect(page.locator("mark")).to_contain_text(["Oslo"])
    page.get_by_role("button", name="Add a slot").press("Enter")
    for text in ("people <i>", "how many travel", "", "number"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    expect(page.locator("#spans tr", has_text="people <i>")).to_contain_text("12")
    assert page.locator("#marked b, #marked i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the schema").click()
    slots = json.loads(download.value.path().read_text())["domains"]["default"]["slots"]
    assert slots["people <i>"] == {"description": "how many travel", "type": "number"}
    page.get_by_label("Type").last.fill("colour")
    expect(page.get_by_role("alert")).to_contain_text("unknown type 'colour'")
