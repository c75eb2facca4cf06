"""Times inference in PyTorch (float32, channels last) and in lungaug, with the same weights and sliding window.

Both go from an array in memory to its labels. PyTorch gets the fastest of three batch sizes.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch_run import TorchRun

import lungaug


class Case(NamedTuple):
    network: str
    width: int
    slices: int
    size: int
    #: The patch size of the sliding window, or None for whole slices.
    patch_size: int | None = None
    overlap: float | None = None


CASES = [
    Case("unet", width=32, slices=4, size=512),
    Case("unet", width=16, slices=16, size=256),
    Case("unet", width=24, slices=1, size=332),
    Case("fusionnet", width=32, slices=1, size=512, patch_size=20, overlap=0.0),
    Case("fusionnet", width=16, slices=1, size=512, patch_size=20, overlap=0.0),
    Case("fusionnet", width=16, slices=1, size=300, patch_size=20, overlap=0.5),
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
    """Trains a network for a few steps on two synthetic scans, and returns the run's folder."""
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


def measure(run_folder: Path, case: Case) -> dict[str, float]:
    image = lungaug.phantom(2, slices=case.slices, size=case.size)["image"].reshape(case.slices, case.size, case.size)
    run = lungaug.Run(run_folder)
    torch_run = TorchRun(run_folder)
    stride = round(case.patch_size * (1 - case.overlap)) if case.patch_size and case.overlap is not None else None
    labels = np.array(list(run.classes), np.uint8)

    def predict_with_lungaug() -> np.ndarray:
        return run.predict(image, tile=case.patch_size, overlap=case.overlap)

    @torch.inference_mode()
    def predict_with_torch(batch_size: int) -> np.ndarray:
        logits = (torch_run.logits(plane, case.patch_size, stride, batch_size) for plane in torch.tensor(image))
        return labels[np.stack([plane.max(0).indices for plane in logits])]

    batch_sizes = [32, 128, 1024] if case.patch_size else [1]
    torch_seconds = min(median_seconds(partial(predict_with_torch, batch_size)) for batch_size in batch_sizes)
    lungaug_seconds = median_seconds(predict_with_lungaug)
    agreement = (predict_with_lungaug() == predict_with_torch(128)).mean()
    return {
        "torch_f32": round(torch_seconds, 4),
        "lungaug": round(lungaug_seconds, 4),
        "speedup": round(torch_seconds / lungaug_seconds, 2),
        "same_labels": round(float(agreement), 6),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            run_folder = train(Path(scratch), case.network, case.width)
            print(json.dumps({"case": ":".join(map(str, case))} | measure(run_folder, case)), flush=True)


if __name__ == "__main__":
    main()
