"""Tagging on Ray Data. Needs the extra `ray`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spacy.language import Language

from .extras import require_extra
from .formats.files import parse_json
from .formats.texts import unlabelled_record
from .tagging import tag_records

with require_extra("ray"):
    import pyarrow
    import ray

ROWS_PER_BATCH = 1024


class _Tagger:
    """Lives in a worker, which loads the pipeline once."""

    def __init__(self, pipeline: "ray.ObjectRef[Language]", raw_lines: bool) -> None:
        self.nlp = ray.get(pipeline)
        self.raw_lines = raw_lines

    def __call__(self, table: pyarrow.Table) -> pyarrow.Table:
        rows = table.to_pylist()
        if self.raw_lines:
            rows = [parse_json(row["text"].lstrip("\ufeff"), row["path"]) for row in rows]
        records = (unlabelled_record(row, f"the row {str(row)[:80]}") for row in rows)
        tagged = list(tag_records(self.nlp, records))
        if self.raw_lines:
            return pyarrow.table({"line": [json.dumps(row, ensure_ascii=False) for row in tagged]})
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
    return dataset.map_batches(
        _Tagger,
        fn_constructor_args=(ray.put(nlp), raw_lines),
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
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    try:
        if path.suffix == ".parquet" or any(path.glob("*.parquet")):
            for row in tag_dataset(ray.data.read_parquet(str(path)), nlp, workers).iter_rows():
                spans = [{**span, "value": json.loads(span["value"])} for span in row["spans"]]
                yield {**row, "spans": spans}
        else:
            # As text, because a table would give every record the keys of all the others.
            lines = ray.data.read_text(str(path), include_paths=True)
            for row in _map(lines, nlp, workers, raw_lines=True).iter_rows():
                yield json.loads(row["line"])
    except ray.exceptions.RayTaskError as error:
        raise ValueError(f"{path}: {str(error).strip().splitlines()[-1]}") from None
