"""A run of lungaug's, in PyTorch."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from common import NETWORKS
from safetensors.torch import load_file


class TorchRun:
    """A run of depth 2 and zoom 1."""

    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / "run.json").read_text())
        network, self.preprocessing = description["network"], description["preprocessing"]
        self.net = NETWORKS[network["kind"]](network["width"], network["outputs"])
        self.net.load_state_dict(load_file(folder / "weights.safetensors"))
        self.net.to(memory_format=torch.channels_last)

    def normalise(self, images: torch.Tensor) -> torch.Tensor:
        return (images.clamp(*self.preprocessing["window"]) - self.preprocessing["mean"]) / self.preprocessing["std"]

    def logits(self, image: torch.Tensor, tile: int | None, stride: int | None, batch: int) -> torch.Tensor:
        """One slice's logits. Tiles that overlap by half are blended with a Hann window."""
        self.net.eval()
        image, (height, width) = self.normalise(image)[None, None], image.shape
        if tile is None or stride is None:
            return self.net(image)[0]
        padded = F.pad(image, (0, (tile - width) % stride, 0, (tile - height) % stride), "replicate")
        tiles = F.unfold(padded, tile, stride=stride)[0].T.reshape(-1, 1, tile, tile)
        logits = torch.cat([self.net(part) for part in tiles.split(batch)])
        hann = torch.sin((torch.arange(tile) + 0.5) / tile * torch.pi) ** 2
        weights = torch.outer(hann, hann).expand(len(tiles), 1, tile, tile)
        sums, totals = (
            F.fold(part.flatten(1).T, padded.shape[-2:], tile, stride=stride) for part in (logits * weights, weights)
        )
        return (sums / totals)[:, :height, :width]
