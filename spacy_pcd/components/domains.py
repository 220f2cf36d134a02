"""Choosing the domain of texts that were given none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc

from ..models.entity import EntityNetwork
from ..models.lines import Line
from ..models.network import probabilities
from ..models.rows import IMPOSSIBLE, to_tensors
from ..schema import DEFAULT_DOMAIN, Schema
from .attributes import REQUESTED, given_domain


class Choice(NamedTuple):
    name: str | None  # None for a text that fits no domain
    scores: dict[str, float]  # what they lack of 1 is the probability of none


def choose_domains(
    network: EntityNetwork,
    schema: Schema,
    docs: Sequence[Doc],
    lines: Sequence[Line],
    none_bias: float,
) -> dict[int, Choice]:
    """Choose for each Doc that has no domain, by its position. The lines have their states."""
    names = list(schema.domains)
    if names == [DEFAULT_DOMAIN] or not names:
        return {}
    undecided = [i for i, doc in enumerate(docs) if given_domain(doc) is None]
    if len(names) == 1:
        return {i: Choice(names[0], {names[0]: 1.0}) for i in undecided}
    choices = {i: Choice(None, dict.fromkeys(names, 0.0)) for i in undecided}
    sums = {i: states.sum(0) for i in undecided if (states := lines[i].states) is not None}
    if not sums:
        return choices
    texts = to_tensors(np.array(list(sums.values())), network.device)
    logits = network.score_domains(texts, schema, docs[0].vocab.vectors)
    logits[:, 0] += none_bias
    for row, i in enumerate(sums):
        if requested := docs[i].user_data.get(REQUESTED):
            logits[row, _without(schema, requested)] = IMPOSSIBLE
    for i, scores in zip(sums, probabilities(logits).tolist(), strict=True):
        best = [None, *names][scores.index(max(scores))]
        choices[i] = Choice(best, dict(zip(names, scores[1:], strict=True)))
    return choices


def _without(schema: Schema, requested: Sequence[str]) -> list[int]:
    """An answer belongs to a domain that has the requested slots. Gives the other columns."""
    lacking = [
        i for i, d in enumerate(schema.domains.values(), 1) if not d.index.keys() >= set(requested)
    ]
    if len(lacking) == len(schema.domains):
        raise ValueError(f"No domain has all of the requested slots {requested!r}.")
    return [0, *lacking]
