"""The parts of the speed benchmark that need processes of their own."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import typer
from spacy.language import Language

from .results import PIPELINES

CLIENTS = 32
LOAD_SECONDS = 60
IMPORT = """
import time, spacy
t = time.perf_counter(); import spacy_pcd.components.typer, spacy_pcd.models.architectures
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


def _ask(port: int, texts: Sequence[str], duration: float) -> list[tuple[int, float]]:
    """Send one text after another. Gives each answer's status and seconds."""
    connection, answers, end = HTTPConnection("127.0.0.1", port), [], time.perf_counter() + duration
    for text in cycle(texts):
        if (started := time.perf_counter()) > end:
            break
        connection.request("POST", "/tag", json.dumps({"text": text}).encode())
        response = connection.getresponse()
        response.read()
        answers.append((response.status, time.perf_counter() - started))
    return answers


def _serving(model: Path, texts: Sequence[str]) -> dict[str, Any]:
    with _server(model) as port, ThreadPoolExecutor(CLIENTS) as pool:
        alone = median(took for _, took in _ask(port, texts, 3))
        each = pool.map(lambda i: _ask(port, texts[i::CLIENTS], LOAD_SECONDS), range(CLIENTS))
        statuses = [status for answers in each for status, _ in answers]
    return {
        "milliseconds for a lone request": round(1000 * alone, 2),
        f"requests a second from {CLIENTS} clients": round(len(statuses) / LOAD_SECONDS),
        "errors": len(statuses) - statuses.count(200),
    }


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
            results["server"] = _serving(model, texts)
    return results


def stream(pipeline: str = "student", texts: int = 1_000_000) -> None:
    """Print the peak memory in MB after a fifth of a stream of distinct texts, and after all."""
    print(*_python(STREAM, PIPELINES / pipeline, texts))


if __name__ == "__main__":
    typer.run(stream)
