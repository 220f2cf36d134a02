import torch
from torch import Tensor, nn

from .speed import Dropout


class BiLSTM(nn.Module):
    """A BiLSTM whose results do not depend on padding.

    Packed sequences would do the same, but miss torch's fused CPU kernel and do not export.
    """

    def __init__(self, input_width: int, hidden: int, depth: int = 1) -> None:
        super().__init__()
        widths = [input_width] + [2 * hidden] * (depth - 1)
        self.forwards = nn.ModuleList(nn.LSTM(w, hidden, batch_first=True) for w in widths)
        self.backwards = nn.ModuleList(nn.LSTM(w, hidden, batch_first=True) for w in widths)
        self.dropout = Dropout()

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """(sequences, steps, input width) -> (sequences, steps, 2 * hidden)"""
        n_sequences, n_steps, _ = states.shape
        steps = torch.arange(n_steps, device=states.device)
        starts = torch.arange(n_sequences, device=states.device)[:, None] * n_steps
        mirror = (starts + (lengths[:, None] - 1 - steps) % n_steps).flatten()

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, mirror).view(x.shape)

        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(states)
            # cuDNN would use float16, in which small gradients vanish.
            with torch.autocast("cuda", enabled=False):
                states = states.float()
                states = torch.cat([ahead(states)[0], reverse(back(reverse(states))[0])], dim=-1)
        return states
