"""Fetch public corpora at pinned commits, and check them.

Weasel's own assets exit with 0 on a wrong checksum, and leave the bad file in place.
"""

import csv
import hashlib
import os
from pathlib import Path
from urllib.request import urlopen

import typer

ROOT = Path(__file__).parent.parent
SOURCES = ROOT / "scripts" / "sources.tsv"
DOWNLOADS = ROOT / "downloads"


def rows_of(name: str) -> list[dict[str, str]]:
    with SOURCES.open(encoding="utf-8") as lines:
        rows = [row for row in csv.DictReader(lines, delimiter="\t") if row["set"] == name]
    if not rows:
        raise SystemExit(f"{SOURCES} lists no set {name!r}.")
    return rows


def download(name: str) -> list[Path]:
    """Get the files of a set that sources.tsv lists, fetching those that are missing."""
    return [fetch(r["repository"], r["commit"], r["path"], r["sha256"]) for r in rows_of(name)]


def fetch(repository: str, commit: str, path: str, sha256: str | None) -> Path:
    """Get one file, from the folder PCD_DATA_MIRROR if that is set, or else from GitHub."""

    def is_intact(data: bytes) -> bool:
        return sha256 in (None, hashlib.sha256(data).hexdigest())

    target = DOWNLOADS / repository / path
    if target.exists() and is_intact(target.read_bytes()):
        return target
    if mirror := os.environ.get("PCD_DATA_MIRROR"):
        url = Path(mirror, repository, path).absolute().as_uri()
    else:
        url = f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"
    try:
        with urlopen(url, timeout=60) as response:
            data = response.read()
    except OSError as error:
        raise SystemExit(f"Could not fetch {url}: {error}") from None
    if not is_intact(data):
        raise SystemExit(f"{url} does not have the SHA-256 {sha256}. Nothing was saved.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{os.getpid()}.part")
    partial.write_bytes(data)
    partial.replace(target)
    return target


def main(sets: list[str]) -> None:
    for name in sets:
        print(f"{name}: {len(download(name))} files checked in {DOWNLOADS.name}/")


if __name__ == "__main__":
    typer.run(main)
