import torch
from torch import Tensor, nn

from .rows import Layout, gather
from .speed import Dropout


class BiLSTM(nn.Module):
    """A BiLSTM whose results do not depend on padding.

    Packed sequences would do the same, but miss torch's fused CPU kernel and do not export.
    """

    def __init__(self, input_width: int, hidden: int, depth: int = 1) -> None:
        super().__init__()
        widths = [input_width] + [2 * hidden] * (depth - 1)
        self.forwards = nn.ModuleList(nn.LSTM(width, hidden) for width in widths)
        self.backwards = nn.ModuleList(nn.LSTM(width, hidden) for width in widths)
        self.dropout = Dropout()

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        """(rows, input width) -> (rows, 2 * hidden)"""
        grid, cells = layout
        for directions in zip(self.forwards, self.backwards, strict=True):
            rows = self.dropout(rows).float()
            # cuDNN would use float16, in which small gradients vanish.
            with torch.autocast("cuda", enabled=False):
                read = [lstm(gather(rows, grid[i]))[0] for i, lstm in enumerate(directions)]
            rows = torch.cat([gather(x.flatten(0, 1), cells[i]) for i, x in enumerate(read)], dim=1)
        return rows
