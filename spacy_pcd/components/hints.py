"""What the schema and the dialogue say about a text, applied to the networks' scores."""

import numpy as np

from ..models.lines import Line, WordSpan
from ..phrases import join_words

PHRASE_BONUS = 3.0
JOINT_PENALTY = 5.0
JOINTS = frozenset(("and", "or", ",", "&"))
LISTED_FACTOR = 20.0
REQUESTED_FACTOR = 20.0


def favour_phrases(line: Line, *, all_phrases: bool) -> None:
    """Make spans likelier where a pattern matches, and listed phrases too if `all_phrases`."""
    if line.emissions is None or not (all_phrases or line.domain.patterns):
        return
    find = line.domain.phrases.find if all_phrases else line.domain.phrases.find_patterns
    n_kinds = line.emissions.shape[1] // 2
    for start, end, kind in {(s, e, k % n_kinds) for s, e, k in find(line.words, line.spaces)}:
        line.emissions[start, 1 + kind] += PHRASE_BONUS
        line.emissions[start + 1 : end, 1 + n_kinds + kind] += PHRASE_BONUS


def separate_values(line: Line) -> None:
    """In a `multiple` slot, "ham and olives" is two values, unless it is listed as one."""
    emissions, domain = line.emissions, line.domain
    if emissions is None or not domain.multiple or emissions.shape[1] // 2 != len(domain.slots):
        return
    if joints := {i for i, word in enumerate(line.words) if word.lower() in JOINTS}:
        for start, end, _ in domain.phrases.find(line.words, line.spaces):
            joints -= set(range(start, end))
        inside = [1 + len(domain.slots) + domain.index[name] for name in domain.multiple]
        emissions[np.ix_(sorted(joints), inside)] -= JOINT_PENALTY


def favour_slots(line: Line, types: np.ndarray) -> np.ndarray:
    """Weigh in listed phrases and requested slots, for a model that cannot see them."""
    rows = {span[:2]: i for i, span in enumerate(line.spans)}
    found = line.domain.phrases.find(line.words, line.spaces)
    listed = [(rows[start, end], slot) for start, end, slot in found if (start, end) in rows]
    if not listed and not line.requested:
        return types
    types = types.copy()
    types[:, list(line.requested)] *= REQUESTED_FACTOR
    for cell in set(listed):
        types[cell] *= LISTED_FACTOR
    return types / types.sum(axis=1, keepdims=True)


def rule_out(line: Line, spans: list[WordSpan], types: np.ndarray) -> np.ndarray:
    """A closed slot takes only its values, and a slot with a pattern only what has that shape."""
    types = types.copy()
    for row, (start, end, _) in zip(types, spans, strict=True):
        text = join_words(line.words[start:end], line.spaces[start:end])
        row[[i for i in line.domain.strict_slots if not line.domain.slots[i].accepts(text)]] = 0
    return types
