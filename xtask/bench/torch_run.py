"""Loads a trained lungaug run into PyTorch."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from common import NETWORKS
from safetensors.torch import load_file


class TorchRun:
    """The network and preprocessing of a run that has two poolings (depth 2) and does not resample (zoom 1)."""

    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / "run.json").read_text())
        network = description["network"]
        self.preprocessing = description["preprocessing"]
        self.net = NETWORKS[network["kind"]](network["width"], network["outputs"])
        self.net.load_state_dict(load_file(folder / "weights.safetensors"))
        self.net.to(memory_format=torch.channels_last_3d if network["kind"] == "unet3d" else torch.channels_last)

    def normalise(self, images: torch.Tensor) -> torch.Tensor:
        """Clips to the run's intensity window, then standardises."""
        clipped = images.clamp(*self.preprocessing["window"])
        return (clipped - self.preprocessing["mean"]) / self.preprocessing["std"]

    def logits(self, image: torch.Tensor, patch_size: int | None, stride: int | None, batch_size: int) -> torch.Tensor:
        """One slice's logits, from the whole slice or by sliding-window inference with Hann weights."""
        self.net.eval()
        height, width = image.shape
        batch = self.normalise(image)[None, None]
        if patch_size is None or stride is None:
            return self.net(batch)[0]

        padded = F.pad(batch, (0, (patch_size - width) % stride, 0, (patch_size - height) % stride), "replicate")
        patches = F.unfold(padded, patch_size, stride=stride)[0].T.reshape(-1, 1, patch_size, patch_size)
        logits = torch.cat([self.net(part) for part in patches.split(batch_size)])

        def sum_overlapping(values: torch.Tensor) -> torch.Tensor:
            return F.fold(values.flatten(1).T, padded.shape[-2:], patch_size, stride=stride)

        hann = torch.sin((torch.arange(patch_size) + 0.5) / patch_size * torch.pi) ** 2
        weights = torch.outer(hann, hann).expand(len(patches), 1, patch_size, patch_size)
        blended = sum_overlapping(logits * weights) / sum_overlapping(weights)
        return blended[:, :height, :width]
