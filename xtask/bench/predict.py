"""Inference in PyTorch (float32, channels last) and in lungaug, with the same weights and the same tiles.

Both go from an array in memory to its labels. PyTorch gets the fastest of three batch sizes.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch_run import TorchRun

import lungaug

# The network, its width, the slices and their side, the tile and its overlap.
CASES = [
    ("unet", 32, 4, 512, None, None),
    ("unet", 16, 16, 256, None, None),
    ("unet", 24, 1, 332, None, None),
    ("fusionnet", 32, 1, 512, 20, 0.0),
    ("fusionnet", 16, 1, 512, 20, 0.0),
    ("fusionnet", 16, 1, 300, 20, 0.5),
]


def median_seconds(work: Callable[[], object]) -> float:
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def train(folder: Path, network: str, width: int) -> Path:
    rows = ["image,label,split"]
    for patient, split in enumerate(["train", "val"]):
        scan = lungaug.phantom(patient, slices=4, size=64)
        for kind in ["image", "mask"]:
            lungaug.write(folder / f"{kind}{patient}.npy", scan[kind], replace=True)
        rows.append(f"image{patient}.npy,mask{patient}.npy,{split}")
    (folder / "index.csv").write_text("\n".join(rows))
    settings = [f"--set={setting}" for setting in [f"network={network}", f"width={width}", "depth=2", "batch=2"]]
    command = [sys.executable, "-m", "lungaug", "train", "index.csv", "--steps=20", "--force", "-o", "run", *settings]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "run"


def measure(folder: Path, slices: int, size: int, tile: int | None, overlap: float | None) -> dict:
    image = lungaug.phantom(2, slices=slices, size=size)["image"].reshape(slices, size, size)
    run, peer = lungaug.Run(folder), TorchRun(folder)
    stride = round(tile * (1 - overlap)) if tile and overlap is not None else None
    labels = np.array(list(run.classes), np.uint8)

    def ours() -> np.ndarray:
        return run.predict(image, tile=tile, overlap=overlap)

    @torch.inference_mode()
    def theirs(batch: int) -> np.ndarray:
        return labels[np.stack([peer.logits(one, tile, stride, batch).max(0).indices for one in torch.tensor(image)])]

    batches = [32, 128, 1024] if tile else [1]
    torch_seconds, seconds = min(median_seconds(lambda b=b: theirs(b)) for b in batches), median_seconds(ours)
    return {
        "torch_f32": round(torch_seconds, 4),
        "lungaug": round(seconds, 4),
        "speedup": round(torch_seconds / seconds, 2),
        "same_labels": round(float((ours() == theirs(128)).mean()), 6),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for network, width, *sizes in CASES:
            case = ":".join(map(str, [network, width, *sizes]))
            print(json.dumps({"case": case} | measure(train(Path(scratch), network, width), *sizes)), flush=True)
