"""What several commands share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import spacy
import typer
from spacy.language import Language
from tqdm import tqdm

from ..formats.dataset import READERS, Dataset
from ..general.pipeline import load
from ..tagging import find_typer, set_threshold

T = TypeVar("T")

Data = Annotated[list[Path], typer.Argument(help="Labelled examples: files or folders.")]
DataFormat = Annotated[
    str | None, typer.Option("--format", help=f"If it is not recognised: {', '.join(READERS)}.")
]
Intents = Annotated[bool, typer.Option("--intents-as-domains", help="Make each intent a domain.")]
Slots = Annotated[str | None, typer.Option(help="Slot names, separated by commas.")]
SchemaFile = Annotated[Path | None, typer.Option(help="A schema in YAML or JSON.")]
Model = Annotated[str | None, typer.Option(help="A saved pipeline: a folder or a package.")]
Threshold = Annotated[float | None, typer.Option(min=0, max=1, help="The lowest score to keep.")]
Force = Annotated[bool, typer.Option("--force", help="Replace outputs that exist.")]
Folder = Annotated[Path, typer.Option("--output", help="The folder to save the pipeline in.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same pipeline.")]


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (ValueError, OSError, ImportError) as error:
        say(f"Error: {' '.join(str(error).splitlines()).strip()}")
        raise typer.Exit(1) from None


def printable(text: str) -> str:
    """Control characters in users' text must not reach the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(message: str) -> None:
    typer.echo(printable(message), err=True)


def progress(items: Iterable[T], title: str = "Tagging") -> Iterable[T]:
    return tqdm(items, title, unit=" texts", delay=2, disable=None)


def read_data(paths: list[Path], format: str | None, intents_as_domains: bool) -> Dataset:
    dataset = Dataset(paths, format, intents_as_domains)
    say(dataset.summary())
    return dataset


def open_pipeline(
    slots: str | None, schema: Path | None, model: str | None, threshold: float | None
) -> Language:
    if sum(choice is not None for choice in (slots, schema, model)) != 1:
        raise ValueError("Give exactly one of --slots, --schema and --model.")
    if model is None:
        nlp = load(schema or [name.strip() for name in (slots or "").split(",") if name.strip()])
    elif Path(model, "config.cfg").is_file() or spacy.util.is_package(model):
        find_typer(nlp := _load_saved(model))
    else:
        raise ValueError(f"{model} is neither a saved pipeline nor an installed one.")
    if threshold is not None:
        set_threshold(nlp, threshold)
    return nlp


def _load_saved(model: str) -> Language:
    try:
        return spacy.load(model)
    except Exception as error:  # spaCy's errors for its own files name neither them nor the folder
        cause = str(error).strip() or type(error).__name__
        raise ValueError(f"{model} cannot be opened: {cause}") from error
