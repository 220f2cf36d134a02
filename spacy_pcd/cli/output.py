"""Outputs that appear whole or not at all, and replace nothing unasked."""

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import typer

from ..formats.files import parse_json
from .options import printable

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)  # Parquet has dates
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _check_free(path: Path, force: bool) -> None:
    names = {child.name for child in path.iterdir()} if path.is_dir() else None
    if names and not names >= {"meta.json", "config.cfg"}:
        raise ValueError(f"{path} exists and is not a pipeline. Choose another output.")
    if names:
        meta = path / "meta.json"
        components = parse_json(meta.read_text("utf-8"), str(meta)).get("components", ())
        if foreign := sorted(
            names - {"meta.json", "config.cfg", "tokenizer", "vocab", *components}
        ):
            raise ValueError(f"{path} holds {foreign[0]}, which is no part of the pipeline.")
    if path.exists() and names != set() and not force:
        raise ValueError(f"{path} exists. Choose another output, or replace it with --force.")


@contextmanager
def _staged(path: Path, force: bool) -> Iterator[Path]:
    """Give a path beside this one, whose content takes its place if all goes well."""
    path = path.resolve()
    _check_free(path, force)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".spacy-pcd-") as folder:
        new, old = Path(folder, "new"), Path(folder, "old")
        try:
            yield new
            _check_free(path, force)  # again, as the work may have taken long
            if path.is_dir():
                path.rename(old)
            new.replace(path)
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise OSError(f"{path} was not written: {error.strerror}.") from None
            raise
        finally:
            if old.exists() and new.exists():  # stopped between the two moves
                old.rename(path)


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file.")
    with _staged(path, force) as staged, staged.open("wb") as file:
        yield file


@contextmanager
def new_pipeline_folder(path: Path, force: bool) -> Iterator[Path]:
    if path.is_file():
        raise ValueError(f"{path} exists and is not a pipeline. Choose another output.")
    with _staged(path, force) as staged:
        yield staged


def json_line(value: Any) -> bytes:
    return _ENCODER.encode(value).encode(errors="backslashreplace") + b"\n"


def show_tagged(record: dict[str, Any], file: BinaryIO) -> None:
    if not file.isatty():
        file.write(json_line(record))
        return
    text = printable(record["text"])
    parts, done = [], 0
    for span in record["spans"]:
        value = typer.style(text[span["start"] : span["end"]], fg="green", bold=True)
        label = typer.style(printable(f"{span['label']} {span['score']:.2f}"), fg="cyan")
        parts += [text[done : span["start"]], f"[{value}]({label})"]
        done = span["end"]
    typer.echo("".join(parts) + text[done:])
