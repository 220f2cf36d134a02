"""The parts of the speed benchmark that need processes of their own."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, takewhile
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import typer
from spacy.language import Language

from .results import PIPELINES

CLIENTS = 32
TURNS = 6
LOAD_SECONDS_PER_TURN = 10
TEXTS_ALONE = 50
TEXTS_PIPED = 1000
IMPORT = """
import time, spacy
t = time.perf_counter(); import spacy_pcd.components.factories
print(time.perf_counter() - t)
"""
LOAD = """
import sys, time, spacy
t = time.perf_counter(); nlp = spacy.load(sys.argv[1]); print(time.perf_counter() - t)
nlp("a first text"); print(time.perf_counter() - t)
"""
STREAM = """
import sys, spacy
from spacy_pcd.formats.records import Record
from spacy_pcd.tagging import tag_records
n = int(sys.argv[2])
records = (Record(f"show me films by director{i} from {i}") for i in range(n))
for i, _ in enumerate(tag_records(spacy.load(sys.argv[1]), records), 1):
    if i in (n // 5, n):
        print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)
"""


def _python(code: str, *arguments: Any) -> list[float]:
    output = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)])
    return [round(float(number), 3) for number in output.split()]


def _command_seconds(model: Path, texts: Sequence[str]) -> float:
    command = [sys.executable, "-m", "spacy_pcd", "tag", "--model", str(model)]
    started = time.perf_counter()
    subprocess.run(command, input="\n".join(texts).encode(), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def _pipe_speed(nlp: Language, texts: Sequence[str]) -> int:
    started = time.perf_counter()
    return round(sum(1 for _ in nlp.pipe(texts)) / (time.perf_counter() - started))


@contextmanager
def _server(model: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "spacy_pcd",
        "serve",
        "--model",
        str(model),
        "--port",
        str(port),
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            yield port
        finally:
            process.terminate()


def _post(connection: HTTPConnection, text: str) -> int:
    connection.request("POST", "/tag", json.dumps({"text": text}).encode())
    response = connection.getresponse()
    response.read()
    return response.status


def _milliseconds(tag: Callable[[str], Any], text: str) -> float:
    started = time.perf_counter()
    tag(text)
    return 1000 * (time.perf_counter() - started)


def _lone_requests(nlp: Language, port: int, texts: Sequence[str]) -> dict[str, float]:
    """The pipeline and the server take turns on the same texts, as the machine's speed drifts."""
    direct: list[float] = []
    served: list[float] = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for turn in range(TURNS):
            part = texts[turn * TEXTS_ALONE : (turn + 1) * TEXTS_ALONE]
            for times, tag in ((direct, nlp), (served, partial(_post, connection))):
                for text in part:  # so that neither meets these words for the first time
                    tag(text)
                times += (_milliseconds(tag, text) for text in part)
    added = (a - b for a, b in zip(served, direct, strict=True))
    return {
        "milliseconds for a lone request": round(median(served), 2),
        "milliseconds for the pipeline alone": round(median(direct), 2),
        "milliseconds added": round(median(added), 2),
    }


def _keep_asking(port: int, end: float, texts: Sequence[str]) -> list[int]:
    """Send one text after another, and get the answers' statuses."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        in_time = takewhile(lambda _: time.perf_counter() < end, cycle(texts))
        return [_post(connection, text) for text in in_time]


def _under_load(nlp: Language, port: int, texts: Sequence[str]) -> dict[str, float]:
    """The clients take turns with `nlp.pipe`."""
    shares = [texts[i::CLIENTS] for i in range(CLIENTS)]
    piped, served, errors = [], [], 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(TURNS):
            piped.append(_pipe_speed(nlp, texts[:TEXTS_PIPED]))
            started = time.perf_counter()
            ask = partial(_keep_asking, port, started + LOAD_SECONDS_PER_TURN)
            statuses = [status for answers in pool.map(ask, shares) for status in answers]
            served.append(len(statuses) / (time.perf_counter() - started))
            errors += len(statuses) - statuses.count(200)
    return {
        f"requests a second from {CLIENTS} clients": round(median(served)),
        "nlp.pipe": round(median(piped)),
        "errors": errors,
    }


def _serving(nlp: Language, model: Path, texts: Sequence[str]) -> dict[str, float]:
    with _server(model) as port:
        return _lone_requests(nlp, port, texts) | _under_load(nlp, port, texts)


def measure(general: Language, texts: Sequence[str], with_server: bool) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        general.to_disk(model := Path(folder))
        start_up = _command_seconds(model, texts[:1])
        results: dict[str, Any] = {
            "seconds to import the plugin": min(_python(IMPORT)[0] for _ in range(3)),
            "seconds to load, and to have tagged a text": {
                "general": _python(LOAD, model),
                **{name: _python(LOAD, PIPELINES / name) for name in ("student", "ner-efficiency")},
            },
            "command line": {
                "seconds for one text": round(start_up, 1),
                "texts a second": round(len(texts) / (_command_seconds(model, texts) - start_up)),
                "nlp.pipe": _pipe_speed(general, texts),
            },
        }
        if with_server:
            results["server"] = _serving(general, model, texts)
    return results


def stream(pipeline: str = "student", texts: int = 1_000_000) -> None:
    """Print the peak memory in MB after a fifth of a stream of distinct texts, and after all."""
    print(*_python(STREAM, PIPELINES / pipeline, texts))


if __name__ == "__main__":
    typer.run(stream)
