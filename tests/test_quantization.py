"""The other tests' LSTMs are too small to be exported in 8 bits."""

import torch

from spacy_pcd.models.batch import Batch
from spacy_pcd.models.bilstm_crf import BiLSTMCRF
from spacy_pcd.models.embed import WordCharEmbed
from spacy_pcd.models.export import export
from spacy_pcd.models.lines import Line
from spacy_pcd.schema import Domain, Slot

DOMAIN = Domain("", [Slot("destination")])


@torch.no_grad()
def emissions(network, *texts):
    batch = Batch([Line(text.split(), DOMAIN) for text in texts], network.device)
    return network.emit(network.embed_words(batch.sentences, None), (), batch)


def test_large_lstms_in_8_bits_are_near_floats_and_ignore_batch_mates():
    torch.manual_seed(0)
    network = BiLSTMCRF(WordCharEmbed(0, 200, 0, 100), hidden=200, depth=2, word_dropout=0.0)
    network.reset()
    floats = emissions(network.eval(), "fly to Oslo")
    network.use_runtime(export(network, None))
    assert network.runtime.graphs["tag"].count(b"DynamicQuantizeLSTM") == 4
    alone = emissions(network, "fly to Oslo")
    assert (alone - floats).norm() < 0.2 * (floats - floats.mean(0)).norm()
    with_mates = emissions(network, "fly to Oslo", "any boats from Le Havre on Friday", "hey")
    assert torch.allclose(alone, with_mates[:3], atol=1e-6)
