"""Both networks in PyTorch, for the benchmarks and the tests. Their tensors have the names of a run's weights."""

import torch
import torch.nn.functional as F
from torch import nn

# MONAI 1.6 decorates with this at import time, and PyTorch 2.16 no longer has it.
if not hasattr(torch.jit, "interface"):
    torch.jit.interface = lambda cls: cls


class _Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.pad = nn.ZeroPad2d((1, 2, 1, 2)) if side == 4 else nn.Identity()
        self.conv = nn.Conv2d(inputs, outputs, side, padding=int(side == 3), bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(self.conv(self.pad(x))).relu_()


class ShallowUNet(nn.Module):
    """Two poolings, two 3x3 convolutions a level with batch norm and ReLU, nearest upsampling, joined skips."""

    def __init__(self, width: int = 32, classes: int = 1) -> None:
        super().__init__()
        w = width
        self.down0, self.down1, self.down2, self.up1, self.up0 = (
            nn.Sequential(_Unit(a, b, 3), _Unit(b, b, 3))
            for a, b in [(1, w), (w, 2 * w), (2 * w, 4 * w), (6 * w, 2 * w), (3 * w, w)]
        )
        self.head = nn.Conv2d(w, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        top = self.down0(x)
        middle = self.down1(F.max_pool2d(top, 2))
        x = self.down2(F.max_pool2d(middle, 2))
        x = self.up1(torch.cat([F.interpolate(x, scale_factor=2), middle], 1))
        return self.head(self.up0(torch.cat([F.interpolate(x, scale_factor=2), top], 1)))


class _FusionBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.enter, self.leave = _Unit(inputs, outputs, 4), _Unit(outputs, outputs, 4)
        self.residual = nn.Sequential(*(_Unit(outputs, outputs, 4) for _ in range(3)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.enter(x)
        return self.leave(x + self.residual(x))


class _RisingBlock(_FusionBlock):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)
        self.deconv = nn.ConvTranspose2d(2 * channels, channels, 2, 2)


class FusionNet(nn.Module):
    """Two poolings (20, 10, 5), 4x4 filters, 2x2 deconvolutions, summed skips."""

    def __init__(self, width: int = 32, classes: int = 6) -> None:
        super().__init__()
        w = width
        self.down0, self.down1, self.down2 = (_FusionBlock(a, b) for a, b in [(1, w), (w, 2 * w), (2 * w, 4 * w)])
        self.up1, self.up0 = _RisingBlock(2 * w), _RisingBlock(w)
        self.head = nn.Conv2d(w, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        top = self.down0(x)
        middle = self.down1(F.max_pool2d(top, 2))
        x = self.down2(F.max_pool2d(middle, 2))
        x = self.up1(self.up1.deconv(x) + middle)
        return self.head(self.up0(self.up0.deconv(x) + top))


NETWORKS = {"unet": ShallowUNet, "fusionnet": FusionNet}


def soft_dice_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    p = logits.float().sigmoid()
    return 1 - (2 * (p * target).sum() + 1) / (p.sum() + target.sum() + 1)
