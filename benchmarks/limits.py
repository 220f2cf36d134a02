"""Each refusal under a cap on memory and time, and the cost of ten times the usual input."""

import json
import os
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import typer

from spacy_pcd.formats.dialogflow import MAX_UNPACKED_BYTES
from spacy_pcd.formats.docbin import MAX_DOCBIN_BYTES, write_docbin
from spacy_pcd.formats.records import CharSpan, Record
from spacy_pcd.formats.schemas import MAX_SLOTS, MAX_VALUES

MEGABYTE = bytes(2**20)
TEXTS = "tag --slots origin,destination --output out.jsonl --input"
SCHEMA = "tag --input texts.txt --output out.jsonl --schema"
EXAMPLES = "convert --output out.jsonl"
Maker = Callable[[Path, int], object]


def text(path: Path, characters: int) -> None:
    path.write_text(("fly from Kiel to Oslo. " * (characters // 20))[:characters])


def marks(path: Path, count: int) -> None:
    path.write_text("=" * count)


def slots(path: Path, count: int) -> None:
    path.write_text(json.dumps([f"slot {i}" for i in range(count)]))


def values(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write('{"slots": {"destination": {"values": ["Oslo"')
        file.writelines(f', "port {i}"' for i in range(1, count))
        file.write("]}}}")


def nested(path: Path, levels: int) -> None:
    path.write_text("[" * levels + "]" * levels)


def aliases(path: Path, levels: int) -> None:
    lines = [f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]" for i in range(levels)]
    path.write_text("\n".join(["a0: &a0 hello", *lines]))


def agent(path: Path, phrases: int) -> None:
    phrase = {"data": [{"text": "fly to "}, {"text": "Oslo", "meta": "@port"}]}
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("agent.json", '{"language": "en"}')
        archive.writestr("intents/a.json", '{"name": "a"}')
        archive.writestr("intents/a_usersays_en.json", json.dumps([phrase] * phrases))


def docbin(path: Path, lines: int) -> None:
    records = (Record(f"fly to Oslo at {i}", [CharSpan(7, 11, "port")]) for i in range(lines))
    path.write_bytes(write_docbin(records, "en"))


def zipped_zeros(path: Path, size: int) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED) as archive, archive.open("agent.json", "w") as file:
        file.writelines([MEGABYTE] * (size // len(MEGABYTE) + 1))


def packed_zeros(path: Path, size: int) -> None:
    packer = zlib.compressobj(1)
    parts = map(packer.compress, [MEGABYTE] * (size // len(MEGABYTE) + 1))
    path.write_bytes(b"".join(parts) + packer.flush())


# A file, what writes it, a size, and the command that reads it.
PAST_LIMITS: list[tuple[str, Maker, int, str]] = [
    ("characters.txt", text, 10_000_000, TEXTS),
    ("marks.txt", marks, 100_000, TEXTS),
    ("slots.json", slots, MAX_SLOTS + 1, SCHEMA),
    ("values.json", values, MAX_VALUES + 1, SCHEMA),
    ("nested.json", nested, 1_000_000, EXAMPLES),
    ("nested.yml", nested, 1_000_000, SCHEMA),
    ("aliases.yml", aliases, 30, SCHEMA),
    ("bytes.zip", zipped_zeros, MAX_UNPACKED_BYTES, EXAMPLES),
    ("bytes.spacy", packed_zeros, MAX_DOCBIN_BYTES, EXAMPLES),
]
USUAL: list[tuple[str, Maker, int, str]] = [
    ("characters.txt", text, 10_000, TEXTS),
    ("slots.json", slots, 100, SCHEMA),
    ("values.json", values, 10_000, SCHEMA),
    ("phrases.zip", agent, 10_000, EXAMPLES),
    ("lines.spacy", docbin, 10_000, EXAMPLES),
]


def run(name: str, make: Maker, size: int, command: str, caps: str) -> tuple[int, str]:
    """Print the command's time and peak memory, and get its exit code and its messages."""
    with TemporaryDirectory() as folder:
        make(Path(folder, name), size)
        Path(folder, "texts.txt").write_text("fly from Kiel to Oslo\n" * 100)
        arguments = ["sh", "-c", f'{caps} "$0" -m spacy_pcd {command} {name}', sys.executable]
        started = time.perf_counter()
        with subprocess.Popen(arguments, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            said = process.stderr.read() if process.stderr else ""
            _, status, usage = os.wait4(process.pid, 0)
    print(
        f"{name:15} {size:13,} {time.perf_counter() - started:5.1f} s "
        f"{usage.ru_maxrss // 1024:5,} MB  {said.strip()[-120:]}"
    )
    return os.waitstatus_to_exitcode(status), said


def main(gigabytes: int = 8, seconds: int = 120, only: str = "") -> None:
    """The caps are on address space and wall time. `--only` takes a part of a file's name."""
    caps, failed = f"ulimit -v {gigabytes * 2**20}; exec timeout {seconds}", []
    print("Past the limits")
    for name, make, size, command in PAST_LIMITS:
        if only in name:
            code, said = run(name, make, size, command, caps)
            failed += [name] * (code != 1 or not said.startswith(f"Error: {name}"))
    print("The usual size, and ten times that")
    for name, make, size, command in USUAL:
        if only in name:
            failed += [name for n in (size, 10 * size) if run(name, make, n, command, caps)[0]]
    if failed:
        sys.exit(f"Not as promised: {', '.join(failed)}")


if __name__ == "__main__":
    typer.run(main)
