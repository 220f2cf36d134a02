"""Other pipelines' predictions, as input to the entity model."""

import io
import tarfile
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from threading import RLock

import numpy as np
import spacy
from spacy.attrs import ENT_IOB, ENT_TYPE, TAG
from spacy.language import Language
from spacy.tokens import Doc

from ..models.lines import Line

N_IOB_CODES = 4
_ZONE = RLock()  # one thread's zone would free the words of another's


class Taggers:
    """Whole pipelines, saved as archives of their folders: `to_bytes` loses a ruler's phrases."""

    def __init__(self, archives: Sequence[bytes] = ()) -> None:
        self.pipelines = list(map(_unpack, archives))

    @staticmethod
    def pack(names: Iterable[str]) -> list[bytes]:
        archives = []
        for name in names:
            with TemporaryDirectory() as folder:
                spacy.load(name).to_disk(folder)
                with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
                    archive.add(folder, ".")
            archives.append(file.getvalue())
        return archives

    def add_features(self, lines: Sequence[Line]) -> None:
        """Give each word a key for the entity tag and the part of speech from each tagger."""
        if not self.pipelines:
            return
        keys = [_predict(tagger, lines) for tagger in self.pipelines]
        for line, *columns in zip(lines, *keys, strict=True):
            line.features = np.stack(columns, axis=1) + N_IOB_CODES * np.arange(len(columns))


def _unpack(data: bytes) -> Language:
    with (
        TemporaryDirectory() as folder,
        tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive,
    ):
        archive.extractall(folder, filter="data")
        return spacy.load(folder)


def _predict(tagger: Language, lines: Sequence[Line]) -> list[np.ndarray]:
    # Or the tagger's own vocabulary would keep every word that a server ever saw.
    with _ZONE, tagger.memory_zone():
        docs = tagger.pipe(Doc(tagger.vocab, words=line.words) for line in lines)
        keys = [doc.to_array([ENT_IOB, ENT_TYPE, TAG]).sum(1).astype(np.int64) for doc in docs]
    if list(map(len, keys)) != [len(line.words) for line in lines]:
        raise ValueError(f"A tagger must not merge or split tokens: {tagger.pipe_names} does.")
    return keys
