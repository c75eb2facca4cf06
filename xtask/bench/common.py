"""lungaug's networks in PyTorch, for the benchmarks and tests. Their state dicts match a run's weights file."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

# MONAI 1.6 decorates with this at import time, and PyTorch 2.16 no longer has it.
if not hasattr(torch.jit, "interface"):
    torch.jit.interface = lambda cls: cls

_CONV = {2: nn.Conv2d, 3: nn.Conv3d}
_BATCH_NORM = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
_MAX_POOL = {2: F.max_pool2d, 3: F.max_pool3d}


class _ConvNormReLU(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, dimensions: int = 2) -> None:
        super().__init__()
        # A 4x4 kernel keeps the size only with asymmetric padding, which Conv2d lacks.
        self.pad = nn.ZeroPad2d((1, 2, 1, 2)) if kernel_size == 4 else nn.Identity()
        padding = 1 if kernel_size == 3 else 0
        self.conv = _CONV[dimensions](in_channels, out_channels, kernel_size, padding=padding, bias=False)
        self.norm = _BATCH_NORM[dimensions](out_channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(self.conv(self.pad(x))).relu_()


def _double_conv(in_channels: int, out_channels: int, dimensions: int) -> nn.Sequential:
    first = _ConvNormReLU(in_channels, out_channels, 3, dimensions)
    return nn.Sequential(first, _ConvNormReLU(out_channels, out_channels, 3, dimensions))


class ShallowUNet(nn.Module):
    """A U-Net with two poolings, two convolutions a level, nearest upsampling and concatenated skip connections."""

    def __init__(self, width: int = 32, classes: int = 1, dimensions: int = 2) -> None:
        super().__init__()
        self.pool = _MAX_POOL[dimensions]
        self.down0 = _double_conv(1, width, dimensions)
        self.down1 = _double_conv(width, 2 * width, dimensions)
        self.down2 = _double_conv(2 * width, 4 * width, dimensions)
        self.up1 = _double_conv(6 * width, 2 * width, dimensions)
        self.up0 = _double_conv(3 * width, width, dimensions)
        self.head = _CONV[dimensions](width, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip0 = self.down0(x)
        skip1 = self.down1(self.pool(skip0, 2))
        x = self.down2(self.pool(skip1, 2))
        x = self.up1(torch.cat([F.interpolate(x, scale_factor=2), skip1], 1))
        x = self.up0(torch.cat([F.interpolate(x, scale_factor=2), skip0], 1))
        return self.head(x)


class _FusionBlock(nn.Module):
    """A convolution, a residual block of three, and another convolution."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.enter = _ConvNormReLU(in_channels, out_channels, 4)
        self.leave = _ConvNormReLU(out_channels, out_channels, 4)
        self.residual = nn.Sequential(*(_ConvNormReLU(out_channels, out_channels, 4) for _ in range(3)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.enter(x)
        return self.leave(x + self.residual(x))


class _FusionDecoderBlock(_FusionBlock):
    """A block that also holds the transposed convolution before it."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)
        self.deconv = nn.ConvTranspose2d(2 * channels, channels, 2, 2)


class FusionNet(nn.Module):
    """FusionNet with two poolings, 4x4 kernels, 2x2 transposed convolutions and additive skip connections."""

    def __init__(self, width: int = 32, classes: int = 6) -> None:
        super().__init__()
        self.down0 = _FusionBlock(1, width)
        self.down1 = _FusionBlock(width, 2 * width)
        self.down2 = _FusionBlock(2 * width, 4 * width)
        self.up1 = _FusionDecoderBlock(2 * width)
        self.up0 = _FusionDecoderBlock(width)
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip0 = self.down0(x)
        skip1 = self.down1(F.max_pool2d(skip0, 2))
        x = self.down2(F.max_pool2d(skip1, 2))
        x = self.up1(self.up1.deconv(x) + skip1)
        x = self.up0(self.up0.deconv(x) + skip0)
        return self.head(x)


NETWORKS = {"unet": ShallowUNet, "unet3d": partial(ShallowUNet, dimensions=3), "fusionnet": FusionNet}


def soft_dice_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """The Dice loss of one sigmoid output over the whole batch, with a smoothing term of 1."""
    probabilities = logits.float().sigmoid()
    intersection = (probabilities * target).sum()
    return 1 - (2 * intersection + 1) / (probabilities.sum() + target.sum() + 1)
