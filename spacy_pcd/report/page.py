"""The report, as one page that needs nothing else."""

from collections import Counter
from pathlib import Path

import jinja2

from ..schema import Schema
from .advice import advise, doubtful_labels
from .comparison import EXTRA, MISSED, WRONG_EDGES, WRONG_SLOT, Comparison, Outcome

THRESHOLDS = [step / 20 for step in range(1, 20)]
MAX_ERRORS_PER_SLOT = 200
MAX_DOUBTFUL = 20
MAX_MATRIX_SLOTS = 25


def render_report(comparison: Comparison, schema: Schema, title: str) -> str:
    errors, curve = comparison.errors, comparison.at_thresholds(THRESHOLDS)
    kinds = Counter(error.kind for error in errors)
    by_slot = comparison.by_slot
    worst_first = sorted(by_slot, key=lambda slot: (-by_slot[slot].fp - by_slot[slot].fn, slot))
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
        comparison=comparison,
        advice=list(advise(comparison, schema, curve)),
        doubtful=doubtful_labels(comparison)[:MAX_DOUBTFUL],
        slots=worst_first,
        domains={name: prf for name, prf in comparison.by_domain.items() if name},
        kinds={kind: kinds[kind] for kind in (WRONG_EDGES, WRONG_SLOT, MISSED, EXTRA)},
        kinds_by_slot=Counter((error.slots[0], error.kind) for error in errors),
        matrix_slots=sorted(worst_first[:MAX_MATRIX_SLOTS]),
        matrix=Counter(outcome.labels for outcome in comparison.outcomes),
        curve=curve,
        errors=_sample(errors),
        n_errors=len(errors),
    )


def _sample(errors: list[Outcome]) -> list[Outcome]:
    shown: Counter[str] = Counter()
    sample = []
    for error in errors:
        shown[error.slots[0]] += 1
        if shown[error.slots[0]] <= MAX_ERRORS_PER_SLOT:
            sample.append(error)
    return sample
