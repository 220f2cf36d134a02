"""What to do next, read from the errors."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from spacy.scorer import PRFScore

from ..schema import Schema
from .comparison import EXTRA, WRONG_EDGES, WRONG_SLOT, Comparison, Outcome

GOOD_F1 = 0.85
SURE = 0.9
MAX_OF_A_KIND = 3


def advise(comparison: Comparison, schema: Schema, curve: dict[float, PRFScore]) -> Iterator[str]:
    weak = {slot: prf for slot, prf in comparison.by_slot.items() if prf.fscore < GOOD_F1}
    listed = {slot.name for slot in schema.all_slots.slots if slot.phrases}
    for slot in sorted(weak, key=lambda s: -weak[s].fn - weak[s].fp)[:MAX_OF_A_KIND]:
        prf = weak[slot]
        if prf.fn >= prf.fp:
            step = "Label more lines with" if slot in listed else "Describe and give examples of"
            missed = f"{prf.fn} of its {prf.tp + prf.fn} values were not found exactly."
            yield f"{step} “{slot}”: {missed}"
        else:
            yield (
                f"Add lines where similar words are not “{slot}”, or narrow its description: "
                f"{prf.fp} of the {prf.tp + prf.fp} values found for it were wrong."
            )
    yield from _confusions(comparison.errors, schema)
    yield from _edges(comparison.errors)
    best = max(curve, key=lambda threshold: curve[threshold].fscore)
    if (gain := curve[best].fscore - comparison.total.fscore) >= 0.01 and len(
        comparison.outcomes
    ) >= 50:
        yield f"A threshold of {best:g} would give {100 * gain:.1f} points more F1 on these lines."


def _confusions(errors: list[Outcome], schema: Schema) -> Iterator[str]:
    pairs = Counter(tuple(sorted(error.slots)) for error in errors if error.kind == WRONG_SLOT)
    descriptions = {slot.name: slot.description for slot in schema.all_slots.slots}
    for pair, count in pairs.most_common(MAX_OF_A_KIND):
        if count > 1:
            first, second = (f"“{s}” ({descriptions.get(s) or 'no description'})" for s in pair)
            yield (
                f"{first} and {second} were confused {count} times. "
                "Say in their descriptions what sets them apart."
            )


def _edges(errors: list[Outcome]) -> Iterator[str]:
    disputed: Counter[tuple[str, str]] = Counter()
    for error in errors:
        if error.kind == WRONG_EDGES and error.gold and error.found and len(error.slots) == 1:
            gold, found = (
                set(error.record.text[s.start : s.end].lower().split())
                for s in (error.gold, error.found)
            )
            disputed.update((error.gold.label, word) for word in gold ^ found)
    for (slot, word), count in disputed.most_common(MAX_OF_A_KIND):
        if count > 2:
            yield (
                f"Labels and pipeline disagree {count} times on whether “{word}” is part of "
                f"“{slot}”. Label it the same way everywhere, and show that way in its examples."
            )


def doubtful_labels(comparison: Comparison) -> list[Outcome]:
    """Errors where the pipeline is sure, or where other lines label the same words as it does."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for record in comparison.records:
        for start, end, label in record.spans:
            labels[record.text[start:end].lower()][label] += 1

    def is_doubtful(error: Outcome) -> bool:
        if error.found is None:
            return False
        others = labels[error.record.text[error.found.start : error.found.end].lower()]
        is_usual = others[error.found.label] >= max(2, 0.75 * others.total())
        return error.score >= SURE or (
            is_usual and error.kind in (EXTRA, WRONG_SLOT) and error.score >= 0.6
        )

    return sorted(filter(is_doubtful, comparison.errors), key=lambda error: -error.score)
