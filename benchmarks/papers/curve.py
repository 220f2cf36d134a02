"""Two lines of the learning curve: `fit` and spaCy's `ner`, on the target's lines alone."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import spacy_pcd

from ..datasets import labels_of, snips, split_target
from ..peers import spacy_ner, train
from ..results import calibration_error, score, score_both_ways

NER_UPDATES = 300


class FewShot(NamedTuple):
    system: str  # "general" or "ner"
    target: str
    shots: int
    seed: int = 0

    def settings(self) -> list[dict[str, Any]]:
        variant = "fit" if self.system == "general" else "efficiency"
        return [{**self._asdict(), "variant": variant, "dataset": "snips_coach"}]

    def run(self) -> Iterator[dict[str, Any]]:
        lines, [run] = snips()[self.target], self.settings()
        split, started = split_target(lines, self.shots), time.monotonic()
        if self.system == "general":
            nlp = spacy_pcd.fit(labels_of(lines), split.train, seed=self.seed, progress=False)
        else:
            nlp = train(spacy_ner("efficiency"), split.train, NER_UPDATES, self.seed)
        run["seconds"] = round(time.monotonic() - started)
        if self.system == "general":
            run["calibration_error"] = calibration_error(nlp, split.test)
        yield run | (score_both_ways if self.system == "general" else score)(nlp, split.test)
