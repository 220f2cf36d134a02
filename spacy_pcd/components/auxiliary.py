"""Other tagging tasks, which train the entity model's shared layers beside the slots."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.util import minibatch

from ..formats.dataset import Dataset
from ..formats.docbin import make_example
from ..formats.records import Record
from ..models.auxiliary import AuxiliaryNetwork
from ..models.batch import Batch
from ..models.decoding import Decoder
from ..models.entity import EntityNetwork
from ..models.lines import Window, cut_windows
from ..models.network import to_numpy
from ..models.wrapper import get_network, wrap
from ..schema import Domain, Slot
from .alignment import Gold

LINES_PER_BATCH = 32
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 300
THRESHOLD = 0.4


def hold_out(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Split into lines to train on and lines to score, the same way every time."""
    shuffled = random.Random(0).sample(records, len(records))
    size = min(max(int(HELD_OUT_SHARE * len(records)), 1), MAX_HELD_OUT)
    return shuffled[size:], shuffled[:size]


class AuxiliaryTask:
    """A corpus in any format of examples, with a head of its own. Some lines only score it."""

    def __init__(self, path: str | Path, nlp: Language, encoder: EntityNetwork) -> None:
        records = Dataset(path).records
        labels = {span.label for record in records for span in record.spans}
        if not labels or len(records) < 2:
            raise ValueError(f"{path}: an auxiliary task needs two lines or more, with some tags.")
        domain = Domain("", map(Slot, labels))
        self.train, self.dev = (
            [Gold(make_example(nlp, record)).line(domain) for record in part]
            for part in hold_out(records)
        )
        self._batches: list[list[Window]] = []
        self.model = wrap(AuxiliaryNetwork(encoder, len(labels)))

    def next_batch(self) -> list[Window]:
        """Lines of similar length. None comes again before all have come."""
        if not self._batches:
            windows = cut_windows(self.train)
            random.shuffle(windows)
            self._batches = list(_by_length(windows))
            random.shuffle(self._batches)
        return self._batches.pop() if self._batches else []

    def score(self, vectors: object) -> float:
        """Span F1 on the lines that were held out."""
        network, score = get_network(self.model), PRFScore()
        decoder = Decoder(network.crf)
        for windows in _by_length(cut_windows(self.dev)):
            batch = Batch(windows, network.device, vectors)
            rows, ends = to_numpy(self.model.predict(batch)), batch.lengths.cumsum()
            lines = [rows[end - len(w.words) : end] for w, end in zip(windows, ends, strict=True)]
            decoded = decoder.decode(lines, THRESHOLD)
            for window, emissions, spans in zip(windows, lines, decoded, strict=True):
                begin, inside = emissions[:, 1:].reshape(len(emissions), 2, -1).swapaxes(0, 1)
                found = {
                    (s, e, (begin[s] + inside[s + 1 : e].sum(0)).argmax()) for s, e, _ in spans
                }
                score.score_set(found, set(window.spans))
        return score.fscore


def score_key(name: str) -> str:
    return f"aux_{name}_f"


def make_tasks(
    paths: dict[str, str], nlp: Language | None, encoder: EntityNetwork
) -> dict[str, AuxiliaryTask]:
    tasks = {}
    for name, path in paths.items():
        if nlp is None:
            raise ValueError("Auxiliary tasks need the pipeline's tokenizer: pass nlp=nlp.")
        tasks[name] = AuxiliaryTask(path, nlp, encoder)
        # The training log has a column for each score that has a weight.
        nlp.config["training"]["score_weights"].setdefault(score_key(name), 0.0)
    return tasks


def _by_length(windows: Sequence[Window]) -> Iterator[list[Window]]:
    return minibatch(sorted(windows, key=lambda window: len(window.words)), LINES_PER_BATCH)
