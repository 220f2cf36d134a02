"""From recorded runs to the figures of the page."""

from collections.abc import Iterable, Sequence
from statistics import mean, stdev
from typing import Any

from scipy.stats import ttest_1samp

from .published import CORPORA, TARGETS, published

Run = dict[str, Any]
Named = tuple[str, str]  # a system and its variant
SUMMARIES = {
    "mean": "f1",
    "boundaries": "boundary_f1",
    "unseen": "unseen_f1",
    "seen": "seen_f1",
}


def cell(ours: float | None, theirs: float | None = None) -> str:
    """Our figure, and the paper's in brackets."""
    return ("–" if ours is None else f"{ours:.1f}") + ("" if theirs is None else f" ({theirs:.1f})")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


class Figures:
    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs

    def select(self, named: Named, **setting: Any) -> list[Run]:
        setting |= {"system": named[0], "variant": named[1]}
        return [run for run in self.runs if all(run.get(k) == v for k, v in setting.items())]

    def one(self, named: Named, key: str = "f1", **setting: Any) -> Any:
        return next((run.get(key) for run in self.select(named, seed=0, **setting)), None)

    def over_targets(self, named: Named, dataset: str, shots: int, key: str = "f1") -> float | None:
        """The mean over the targets that have the figure, once every target has been run."""
        runs = self.select(named, dataset=dataset, shots=shots, seed=0)
        if len(runs) < len(TARGETS[dataset]):
            return None
        return mean(run[key] for run in runs if run[key] is not None)

    def transfer_table(self, dataset: str, shots: int, columns: dict[str, Named]) -> str:
        def figure(row: str, named: Named) -> str:
            if row in SUMMARIES:
                ours = self.over_targets(named, dataset, shots, SUMMARIES[row])
            else:
                ours = self.one(named, dataset=dataset, shots=shots, target=row)
            return cell(ours, published(dataset, row, shots, *named))

        rows = (
            [f"**{row}**" if row == "mean" else row, *(figure(row, c) for c in columns.values())]
            for row in [*TARGETS[dataset], *SUMMARIES]
        )
        return markdown([f"{shots} shots", *columns], rows)

    def multitask_table(self, rows: dict[str, Named]) -> str:
        def figure(named: Named, corpus: str) -> str:
            ours = self.one(named, dataset=corpus, share=10)
            return cell(ours, published(corpus, "all", "", *named))

        body = ([name, *(figure(named, c) for c in CORPORA)] for name, named in rows.items())
        return markdown(["", *CORPORA.values()], body)

    def gain(self, better: Named, worse: Named, **setting: Any) -> float | None:
        ours, theirs = self.one(better, **setting), self.one(worse, **setting)
        return None if None in (ours, theirs) else ours - theirs

    def difference(self, better: Named, worse: Named, **setting: Any) -> list[str]:
        """The mean and spread of paired runs' differences, their number, and a verdict."""
        pairing = ("dataset", "target", "shots", "seed")
        ours, theirs = (
            {tuple(run[key] for key in pairing): run["f1"] for run in self.select(named, **setting)}
            for named in (better, worse)
        )
        gaps = [ours[pair] - theirs[pair] for pair in sorted(ours.keys() & theirs.keys())]
        if len(gaps) < 3:
            return ["–", "–", "not run"]
        is_clear = ttest_1samp(gaps, 0).pvalue < 0.05
        verdict = ("holds" if mean(gaps) > 0 else "reversed") if is_clear else "not shown"
        return [f"{mean(gaps):+.1f} ± {stdev(gaps):.1f}", str(len(gaps)), verdict]
