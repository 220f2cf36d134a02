"""The format of a saved component, and finding damage in one."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

FORMAT = 1
CHECKSUM_FILE = "model.crc32"


def write_checksum(folder: Path) -> None:
    (folder / CHECKSUM_FILE).write_bytes(_checksum(folder / "model"))


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        value = 0
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return b"%08x" % value


def check_files(folder: Path, exclude: Iterable[str]) -> None:
    """Find the damage that spaCy would load without a word."""
    if "cfg" not in exclude and not (folder / "cfg").exists():
        raise ValueError("its file `cfg` is missing")
    stored = folder / CHECKSUM_FILE
    is_checked = "model" not in exclude and stored.exists()
    if is_checked and stored.read_bytes() != _checksum(folder / "model"):
        raise ValueError("its file `model` has changed since it was saved")


@contextmanager
def damage_named(name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # msgpack, thinc, safetensors and torch each have their own
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(
            f"{name} is damaged, or does not fit the pipeline's config ({cause})."
        ) from error
