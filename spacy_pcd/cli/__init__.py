"""The command line: `spacy-pcd`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import spacy
import srsly
import typer
from spacy.language import Language
from wasabi import table

from ..formats.records import Record, parse_record, read_jsonl, read_records
from ..general import fitting
from ..general.pipeline import load
from ..tagging import set_threshold, tag_records
from ..training.corpus import read_examples
from .output import new_file, new_pipeline_folder, show_tagged

app = typer.Typer(
    help="Fill slots in text, with few labelled examples or none.",
    no_args_is_help=True,
    add_completion=False,
)

Slots = Annotated[str | None, typer.Option(help="Slot names, separated by commas.")]
SchemaFile = Annotated[Path | None, typer.Option(help="A schema in YAML or JSON.")]
Model = Annotated[str | None, typer.Option(help="A saved pipeline: a folder or a package.")]
Threshold = Annotated[float | None, typer.Option(min=0, max=1, help="The lowest score to keep.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def _pipeline(
    slots: str | None, schema: Path | None, model: str | None, threshold: float | None
) -> Language:
    if sum(choice is not None for choice in (slots, schema, model)) != 1:
        raise ValueError("Give exactly one of --slots, --schema and --model.")
    if model is not None:
        nlp = spacy.load(model)
    else:
        nlp = load(schema or [name.strip() for name in (slots or "").split(",") if name.strip()])
    if threshold is not None:
        set_threshold(nlp, threshold)
    return nlp


@app.command()
@_clear_errors()
def tag(
    texts: Annotated[list[str] | None, typer.Argument(help="Texts to tag.")] = None,
    input: Annotated[
        Path | None, typer.Option(help="JSON Lines to tag, or - for standard input.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write JSON Lines to this file.")] = None,
    slots: Slots = None,
    schema: SchemaFile = None,
    model: Model = None,
    threshold: Threshold = None,
    force: Force = False,
) -> None:
    """Find slot values: marked on a terminal, as JSON Lines in a pipe or a file.

    Example: spacy-pcd tag "fly to Oslo on Friday" --slots origin,destination,date
    """
    if bool(texts) == (input is not None):
        raise ValueError("Give either texts or --input.")
    records: Iterator[Record]
    if input is None:
        records = (parse_record({"text": text}, "argument") for text in texts or ())
    elif input == Path("-"):
        records = read_jsonl(sys.stdin.buffer, "standard input")
    else:
        records = read_records(input)
    with ExitStack() as stack:
        file = stack.enter_context(new_file(output, force)) if output else sys.stdout.buffer
        for tagged in tag_records(_pipeline(slots, schema, model, threshold), records):
            show_tagged(tagged, file)


@app.command()
@_clear_errors()
def fit(
    data: Annotated[list[Path], typer.Argument(help="Labelled JSON Lines: files or folders.")],
    output: Annotated[Path, typer.Option(help="The folder to save the pipeline in.")],
    schema: SchemaFile = None,
    seed: int = 0,
    force: Force = False,
) -> None:
    """Adapt the general model to labelled examples.

    Example: spacy-pcd fit examples.jsonl --output my-model
    """
    with new_pipeline_folder(output, force) as folder:
        records = [record for path in data for record in read_records(path)]
        fitting.fit(schema, records, seed=seed).to_disk(folder)
    typer.echo(f"Fitted on {len(records)} lines, and saved in {output}", err=True)


@app.command()
@_clear_errors()
def evaluate(
    data: Annotated[Path, typer.Argument(help="Labelled JSON Lines or DocBins.")],
    slots: Slots = None,
    schema: SchemaFile = None,
    model: Model = None,
    threshold: Threshold = None,
    json: Annotated[bool, typer.Option("--json", help="Print spaCy's scores as JSON.")] = False,
    output: Annotated[Path | None, typer.Option(help="Also write that JSON to a file.")] = None,
    force: Force = False,
) -> None:
    """Score a pipeline on labelled lines, each with the slots of its own domain.

    Example: spacy-pcd evaluate test.jsonl --model my-model
    """
    nlp = _pipeline(slots, schema, model, threshold)
    examples = list(read_examples(nlp, data))
    if not any(example.reference.ents for example in examples):
        raise ValueError(f"{data}: there is no labelled span to score against.")
    scores = nlp.evaluate(examples)
    as_json = srsly.json_dumps(scores, indent=2)
    if output:
        with new_file(output, force) as file:
            file.write(as_json.encode())
    rows = [
        *scores["ents_per_type"].items(),
        ("(all slots)", {key: scores[f"ents_{key}"] for key in "prf"}),
    ]
    cells = [(name, *(f"{100 * prf[key]:.1f}" for key in "prf")) for name, prf in rows]
    header = ("Slot", "Precision", "Recall", "F1")
    typer.echo(as_json if json else table(cells, header=header, divider=True, aligns=list("lrrr")))
