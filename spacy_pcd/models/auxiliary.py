from torch import Tensor, nn

from .batch import Batch
from .crf import SpanCRF
from .entity import EntityNetwork
from .network import Network
from .speed import Dropout


class AuxiliaryNetwork(Network):
    """Another task's CRF, on the shared layers of an entity network.

    That network does not hold it in return, so it is neither saved nor run at prediction time.
    """

    def __init__(self, encoder: EntityNetwork, n_labels: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.output = nn.Sequential(Dropout(), nn.Linear(encoder.shared_width, 1 + 2 * n_labels))
        self.crf = SpanCRF()

    def forward(self, batch: Batch) -> Tensor:
        return self.output(self.encoder.shared_states(batch)).float()

    def loss(self, batch: Batch) -> Tensor:
        return self.crf.loss(self(batch), batch)

    def weights_changed(self) -> None:
        self.encoder.weights_changed()
