"""Split labelled lines for one target domain: train on the others and a few of its own."""

from pathlib import Path

import srsly
import typer

from spacy_pcd.formats.dataset import Dataset


def main(data: Path, output: Path, target: str, shots: int, dev_lines: int) -> None:
    """The target's first lines are the shots, the next choose the checkpoint, the rest test."""
    try:
        records = Dataset(data).records
    except ValueError as error:
        raise SystemExit(str(error)) from None
    own = [record for record in records if record.domain == target]
    if not own:
        domains = ", ".join(sorted({str(record.domain) for record in records}))
        raise SystemExit(f"{data} has no lines of the domain {target!r}. Its domains: {domains}.")
    if shots < 0 or dev_lines < 1 or len(own) <= shots + dev_lines:
        raise SystemExit(
            f"{target} has {len(own)} lines in {data}, which cannot give {shots} shots, "
            f"{dev_lines} development lines and a test set. Change vars.shots or vars.dev_lines."
        )
    parts = {
        "train": [record for record in records if record.domain != target] + own[:shots],
        "dev": own[shots : shots + dev_lines],
        "test": own[shots + dev_lines :],
    }
    output.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        srsly.write_jsonl(output / f"{name}.jsonl", (record.to_dict() for record in part))
        print(f"{output / name}.jsonl: {len(part)} lines")


if __name__ == "__main__":
    typer.run(main)
