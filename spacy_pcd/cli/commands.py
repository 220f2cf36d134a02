import json
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from wasabi import table

from ..formats.dataset import SHOWN_PLACES, Dataset
from ..formats.docbin import write_docbin
from ..formats.findings import Findings
from ..formats.records import Record, parse_record
from ..formats.schemas import schema_as_text
from ..formats.texts import read_texts
from ..general import fitting
from ..report.comparison import Comparison
from ..report.page import render_report
from ..tagging import by_uncertainty, find_typer, label_studio_task, tag_records
from ..training import distillation
from . import options as o
from .options import clear_errors, open_pipeline, printable, progress, read_data, say
from .output import json_line, new_file, new_pipeline_folder, show_tagged

app = typer.Typer(
    help="Fill slots in text, with few labelled examples or none.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
@clear_errors()
def tag(
    texts: Annotated[list[str] | None, typer.Argument(help="Texts to tag.")] = None,
    input: Annotated[
        Path | None,
        typer.Option(help="A text a line, JSON Lines or CSV. By default, standard input."),
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write to this file.")] = None,
    slots: o.Slots = None,
    schema: o.SchemaFile = None,
    model: o.Model = None,
    threshold: o.Threshold = None,
    format: Annotated[
        Literal["text", "jsonl", "csv"] | None, typer.Option(help="The input's format.")
    ] = None,
    uncertain_first: Annotated[
        bool, typer.Option("--uncertain-first", help="Order the texts for labelling.")
    ] = False,
    to: Annotated[
        Literal["jsonl", "prodigy", "label-studio"], typer.Option(help="The output's format.")
    ] = "jsonl",
    ray: Annotated[bool, typer.Option("--ray", help="Tag JSON Lines or Parquet on Ray.")] = False,
    force: o.Force = False,
) -> None:
    """Find slot values: marked on a terminal, as JSON Lines in a pipe or a file.

    Example: spacy-pcd tag "fly to Oslo on Friday" --slots origin,destination,date
    """
    if (texts and input) or not (texts or input or not sys.stdin.isatty()):
        raise ValueError("Give either texts or --input.")
    if input and str(input) != "-" and not input.exists():
        raise ValueError(f"{input}: no such file.")
    if ray and (uncertain_first or not input):
        raise ValueError("--ray needs --input, and cannot order texts by uncertainty.")
    if input and input.suffix == ".parquet" and not ray:
        raise ValueError(f"{input}: Parquet is read with --ray.")
    found = Findings()
    arguments = [parse_record({"text": text}, f"text {i}") for i, text in enumerate(texts or (), 1)]
    records: Iterable[Record] = arguments or read_texts(input or Path("-"), format, found)
    with ExitStack() as stack:
        file = stack.enter_context(new_file(output, force)) if output else sys.stdout.buffer
        nlp = open_pipeline(slots, schema, model, threshold)
        records = records if file.isatty() else progress(records)
        tagged: Iterable[dict[str, Any]]
        if ray and input:
            from ..cluster import tag_files

            tagged = progress(tag_files(input, nlp))
        else:
            tagged = by_uncertainty(nlp, records) if uncertain_first else tag_records(nlp, records)
        if to == "label-studio":
            file.write(json_line(list(map(label_studio_task, tagged))))
        else:
            for record in tagged:
                show_tagged(record, file)
    for what, places in found.notes.items():
        say(f"{what.capitalize()}: {', '.join(places[:SHOWN_PLACES])}")


@app.command()
@clear_errors()
def fit(
    data: o.Data,
    output: o.Folder,
    schema: o.SchemaFile = None,
    format: o.DataFormat = None,
    intents_as_domains: o.Intents = False,
    seed: o.Seed = 0,
    force: o.Force = False,
) -> None:
    """Adapt the general model to labelled examples.

    Example: spacy-pcd fit data/nlu.yml --output my-model
    """
    with new_pipeline_folder(output, force) as folder:
        dataset = Dataset(data, format, intents_as_domains)
        try:
            learnable = fitting.learnable_schema(schema, dataset)
        finally:
            say(dataset.summary())
        nlp = fitting.adapt(learnable, dataset, seed=seed)
        nlp.to_disk(folder)
    say(f"Saved in {output}.")
    if estimate := nlp.meta.get("pcd_estimate"):
        say(
            f"Expect an F1 of about {100 * estimate['f1']:.0f} on lines like these. That was the "
            f"score part-way through, on {estimate['lines']} lines ({estimate['spans']} values) "
            "not yet learned from."
        )
    else:
        say(f"To estimate its accuracy, give at least {fitting.MIN_LINES_TO_ESTIMATE} lines.")


@app.command()
@clear_errors()
def distill(
    input: Annotated[
        Path, typer.Option(help="Unlabelled texts: a text a line, JSON Lines or CSV.")
    ],
    output: o.Folder,
    model: o.Model = None,
    schema: o.SchemaFile = None,
    examples: Annotated[list[Path] | None, typer.Option(help="Labelled lines as well.")] = None,
    intents_as_domains: o.Intents = False,
    seed: o.Seed = 0,
    force: o.Force = False,
) -> None:
    """Train a small, fast pipeline to tag as a larger one does.

    Example: spacy-pcd distill --model my-model --input texts.txt --output my-student
    """
    with new_pipeline_folder(output, force) as folder:
        labelled = read_data(examples, None, intents_as_domains) if examples else None
        teacher = open_pipeline(None, schema, model, None)
        distillation.distill(teacher, input, examples=labelled, seed=seed).to_disk(folder)
    say(f"Saved in {output}.")


@app.command()
@clear_errors()
def evaluate(
    data: o.Data,
    slots: o.Slots = None,
    schema: o.SchemaFile = None,
    model: o.Model = None,
    threshold: o.Threshold = None,
    format: o.DataFormat = None,
    intents_as_domains: o.Intents = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    output: Annotated[Path | None, typer.Option(help="Also write that JSON to a file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a page of what to fix.")] = None,
    force: o.Force = False,
) -> None:
    """Score a pipeline on labelled lines.

    Example: spacy-pcd evaluate test.jsonl --model my-model --report report.html
    """
    with ExitStack() as stack:
        scores_file, page = (
            p and stack.enter_context(new_file(p, force)) for p in (output, report)
        )
        records, title = (
            read_data(data, format, intents_as_domains).records,
            ", ".join(p.name for p in data),
        )
        if not (labels := {span.label for record in records for span in record.spans}):
            raise ValueError(f"{title}: there is no labelled span to score against.")
        nlp = open_pipeline(slots, schema, model, threshold)
        own_schema = find_typer(nlp).schema
        if unknown := sorted(labels - own_schema.all_slots.index.keys()):
            say(f"Labels that the pipeline lacks, and that count as missed: {', '.join(unknown)}")
        comparison = Comparison(nlp, records, progress)
        scores = comparison.scores()
        if scores_file:
            scores_file.write(json.dumps(scores, indent=2).encode())
        if page:
            page.write(render_report(comparison, own_schema, title).encode())
    rows = [
        (
            printable(name),
            prf.tp + prf.fn,
            *(f"{100 * share:.1f}" for share in prf.to_dict().values()),
        )
        for name, prf in [*sorted(comparison.by_slot.items()), ("(all slots)", comparison.total)]
    ]
    header = ("Slot", "Values", "Precision", "Recall", "F1")
    as_table = table(rows, header=header, divider=True, aligns=("l", "r", "r", "r", "r"))
    typer.echo(json.dumps(scores, indent=2) if as_json else as_table)


@app.command()
@clear_errors()
def convert(
    data: o.Data,
    output: Annotated[Path, typer.Option(help="A .jsonl or .spacy file.")],
    schema_output: Annotated[Path | None, typer.Option(help="Write a schema to edit.")] = None,
    format: o.DataFormat = None,
    intents_as_domains: o.Intents = False,
    language: Annotated[str, typer.Option(help="Whose tokenizer a .spacy file gets.")] = "en",
    verbose: Annotated[bool, typer.Option("--verbose", help="List every adjustment.")] = False,
    force: o.Force = False,
) -> None:
    """Write examples of any known format as JSON Lines or a DocBin.

    Example: spacy-pcd convert data/ --output examples.jsonl --schema-output schema.yml
    """
    if output.suffix not in (".jsonl", ".spacy"):
        raise ValueError(f"{output}: the output must end in .jsonl or .spacy.")
    if output.exists() and any(
        p.is_dir() and output.resolve().is_relative_to(p.resolve()) for p in data
    ):
        raise ValueError(f"{output} is in the folder to convert, and would be read too. Remove it.")
    if schema_output and schema_output.resolve() == output.resolve():
        raise ValueError("--output and --schema-output must be different files.")
    with ExitStack() as stack:
        file = stack.enter_context(new_file(output, force))
        schema_file = schema_output and stack.enter_context(new_file(schema_output, force))
        dataset = Dataset(data, format, intents_as_domains)
        schema = dataset.schema  # deriving it adds to the summary
        say(dataset.summary(None if verbose else SHOWN_PLACES))
        if not dataset.records and not (schema_output and schema.all_slots.slots):
            raise ValueError(f"{data[0]}: there are no examples to convert.")
        if schema_file and schema_output:
            if not schema.all_slots.slots:
                raise ValueError(f"{data[0]}: there are no slots to write a schema of.")
            schema_file.write(schema_as_text(schema, schema_output.suffix).encode())
        if output.suffix == ".spacy":
            file.write(write_docbin(progress(dataset.records, "Writing"), language))
        else:
            file.writelines(json_line(record.to_dict()) for record in dataset.records)
        file.flush()  # a full disk must show before the schema takes its place


@app.command()
@clear_errors()
def serve(
    slots: o.Slots = None,
    schema: o.SchemaFile = None,
    model: o.Model = None,
    threshold: o.Threshold = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Answer POST /tag over HTTP, with a playground at /.

    Example: spacy-pcd serve --slots origin,destination,date
    """
    from ..serve.app import serve

    serve(open_pipeline(slots, schema, model, threshold), host, port)
