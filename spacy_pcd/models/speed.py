"""Two things that make training on a CPU faster."""

import torch
from torch import Tensor, nn


def mixed_precision(device: torch.device) -> torch.autocast:
    """Multiply in bfloat16 where it is native. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


class Dropout(nn.Module):
    """Draws a byte for each value. torch draws a float, at a tenth of a training step's time."""

    def __init__(self) -> None:
        super().__init__()
        self.rate = 0.0

    def forward(self, x: Tensor) -> Tensor:
        dropped = min(round(256 * self.rate), 255)
        if not self.training or not dropped:
            return x
        noise = torch.empty(x.numel() // 8 + 1, dtype=torch.long, device=x.device)
        kept = noise.random_(-(2**63), None).view(torch.uint8)[: x.numel()] >= dropped
        return x * (kept.view(x.shape).to(x.dtype) * (256 / (256 - dropped)))
