from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch

from spacy_pcd.models.crf import SpanCRF
from spacy_pcd.models.decoding import Decoder


@pytest.fixture
def crf():
    torch.manual_seed(0)
    crf = SpanCRF()
    with torch.no_grad():
        crf.transitions += torch.randn(3, 3)
    return crf


def spans_of(tags):
    starts = [i for i, tag in enumerate(tags) if tag == 1]
    return [(i, next(j for j, t in enumerate([*tags, 0]) if j > i and t != 2)) for i in starts]


def test_sure_spans_are_the_librarys_best_path(crf):
    emissions = 30 * torch.randn(50, 9, 3).clamp(-0.8, 0.8)
    decoded = Decoder(crf).decode(list(emissions.numpy()), 0.5)
    pairs = zip(decoded, crf.decode(emissions), strict=True)
    sure = [(spans, path) for spans, path in pairs if all(p > 0.9 for *_, p in spans)]
    agreeing = [[span[:2] for span in spans] == spans_of(path) for spans, path in sure]
    assert len(sure) > 15 and sum(agreeing) >= len(sure) - 1


def test_probabilities_are_exact(crf):
    lines = [torch.randn(n, 3) for n in (5, 1, 3)]
    for emissions, spans in zip(
        lines, Decoder(crf).decode([x.numpy() for x in lines], 0.02), strict=True
    ):
        exact = Counter()
        for tags in product(range(3), repeat=len(emissions)):
            probability = crf(emissions[None], torch.tensor([tags])).exp().item()
            exact.update(dict.fromkeys(spans_of(tags), probability))
        assert spans and all(p == pytest.approx(exact[s, e], abs=1e-5) for s, e, p in spans)


def test_the_partition_is_the_librarys(crf):
    emissions, lengths = torch.randn(2, 4, 3), torch.tensor([4, 2])
    mask = torch.arange(4) < lengths[:, None]
    expected = crf._compute_normalizer(emissions.transpose(0, 1), mask.T)
    assert torch.allclose(crf.log_partition(emissions, lengths), expected)


def test_o_i_i_gives_only_valid_spans(crf):
    emissions = np.array([[9, 0, 0], [0, 3, 9], [0, 0, 9]], dtype="f")
    assert [span[:2] for span in Decoder(crf).decode([emissions], 0.5)[0]] == [(1, 3)]


def test_kinds_are_summed_and_unlikely_ones_cost_nothing(crf):
    one = np.random.default_rng(0).normal(size=(6, 3)).astype("f")
    many = np.full((6, 1 + 2 * 40), -40, dtype="f")
    many[:, [0, 8, 48, 31, 71]] = one[:, [0, 1, 2, 1, 2]]
    many[:, [8, 31]] -= np.log(2)  # two kinds share each start
    expected, found = Decoder(crf).decode([one, many], 0.05)
    assert expected and np.allclose(found, expected, atol=1e-5)
