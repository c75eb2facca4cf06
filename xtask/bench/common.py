"""The networks in PyTorch, shared by the benchmarks."""

import torch
import torch.nn.functional as F
from torch import nn

# MONAI 1.6 decorates with this at import time, and PyTorch 2.16 no longer has it.
if not hasattr(torch.jit, "interface"):
    torch.jit.interface = lambda cls: cls


def _normed(conv: nn.Conv2d) -> nn.Module:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU(True))


class ShallowUNet(nn.Module):
    """Two poolings, two 3x3 convolutions a level with batch norm and ReLU, nearest upsampling, joined skips."""

    def __init__(self, width: int = 32, classes: int = 1) -> None:
        super().__init__()
        w = width
        self.blocks = nn.ModuleList(
            nn.Sequential(*(_normed(nn.Conv2d(c, b, 3, padding=1, bias=False)) for c in (a, b)))
            for a, b in [(1, w), (w, 2 * w), (2 * w, 4 * w), (6 * w, 2 * w), (3 * w, w)]
        )
        self.head = nn.Conv2d(w, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        top = self.blocks[0](x)
        middle = self.blocks[1](F.max_pool2d(top, 2))
        x = self.blocks[2](F.max_pool2d(middle, 2))
        x = self.blocks[3](torch.cat([F.interpolate(x, scale_factor=2), middle], 1))
        x = self.blocks[4](torch.cat([F.interpolate(x, scale_factor=2), top], 1))
        return self.head(x)


def soft_dice_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    p = logits.float().sigmoid()
    return 1 - (2 * (p * target).sum() + 1) / (p.sum() + target.sum() + 1)
