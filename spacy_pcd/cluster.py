"""Tagging on Ray Data. Needs the extra `ray`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.util import minibatch

from .extras import require_extra
from .formats.files import json_lines, read_lines
from .formats.texts import unlabelled_record
from .tagging import find_typer, tag_records
from .values import get_parser, value_types

with require_extra("ray"):
    import pyarrow
    import ray
    from ray.data.datasource import FileBasedDatasource

ROWS_PER_BATCH = 1024


class _JsonLines(FileBasedDatasource):
    """Keeps records as text, because a table would give each the keys of all the others.

    Ray's `read_text` holds a whole file, and also ends lines at U+2028, which JSON may contain.
    """

    def _read_stream(self, file: pyarrow.NativeFile, path: str) -> Iterator[pyarrow.Table]:
        for batch in minibatch(json_lines(read_lines(file, path), path), ROWS_PER_BATCH):
            yield pyarrow.Table.from_pylist(
                [{"origin": origin, "line": json.dumps(item)} for origin, item in batch]
            )


class _Tagger:
    """Lives in a worker, which loads the pipeline once."""

    def __init__(
        self, pipeline: "ray.ObjectRef[Language]", parsers: dict[str, Callable], raw_lines: bool
    ) -> None:
        for name, parser in parsers.items():  # the user's own were registered in another process
            value_types.register(name, func=parser)
        self.nlp = ray.get(pipeline)
        self.raw_lines = raw_lines

    def __call__(self, table: pyarrow.Table) -> pyarrow.Table:
        rows = table.to_pylist()
        if self.raw_lines:
            records = [unlabelled_record(json.loads(row["line"]), row["origin"]) for row in rows]
        else:
            records = [unlabelled_record(row, f"the row {str(row)[:80]}") for row in rows]
        tagged = list(tag_records(self.nlp, records))
        if self.raw_lines:
            return pyarrow.table({"line": [json.dumps(row) for row in tagged]})
        # A column has one type, and values have many.
        for span in (span for row in tagged for span in row["spans"]):
            span["value"] = json.dumps(span["value"], ensure_ascii=False)
        kept = table.select([n for n in table.column_names if n not in ("spans", "domain")])
        return kept.append_column(
            "domain", pyarrow.array([row.get("domain") for row in tagged], pyarrow.string())
        ).append_column("spans", pyarrow.array([row["spans"] for row in tagged], _SPANS))


_SPANS = pyarrow.list_(
    pyarrow.struct(
        {"start": "int64", "end": "int64", "label": "string", "text": "string"}
        | {"score": "float64", "value": "string"}
    )
)


def _map(dataset: Any, nlp: Language, workers: int | None, raw_lines: bool) -> Any:
    domains = find_typer(nlp).schema.domains.values()
    parsers = {slot.type: get_parser(slot.type) for d in domains for slot in d.slots if slot.type}
    return dataset.map_batches(
        _Tagger,
        fn_constructor_args=(ray.put(nlp), parsers, raw_lines),
        batch_format="pyarrow",
        batch_size=ROWS_PER_BATCH,
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
    )


def tag_dataset(dataset: "ray.data.Dataset", nlp: Language, workers: int | None = None) -> Any:
    """Add the columns `domain` and `spans` to a dataset with a column `text`.

    Each span's `value` is JSON. Ray does the work of a worker that dies again, on another one.
    """
    return _map(dataset, nlp, workers, raw_lines=False)


def tag_files(path: Path, nlp: Language, workers: int | None = None) -> Iterator[dict[str, Any]]:
    """Tag a JSON Lines or Parquet file, or a folder of them, and give the records in order."""
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.raise_original_map_exception = True
    try:
        if path.suffix == ".parquet" or any(path.glob("*.parquet")):
            for row in tag_dataset(ray.data.read_parquet(str(path)), nlp, workers).iter_rows():
                spans = [{**span, "value": json.loads(span["value"])} for span in row["spans"]]
                yield {**row, "spans": spans}
        else:
            lines = ray.data.read_datasource(_JsonLines(str(path)))
            for row in _map(lines, nlp, workers, raw_lines=True).iter_rows():
                yield json.loads(row["line"])
    except ray.exceptions.RayTaskError as error:
        cause = str(error.cause)
        raise ValueError(cause if path.name in cause else f"{path}: {cause}") from None
