"""lungaug as one step of a MONAI pipeline. Run it as it is: the scan is synthetic."""

import tempfile
from pathlib import Path
from typing import Any

import torch

import lungaug

# MONAI 1.6 decorates with this at import time, and PyTorch 2.16 no longer has it.
vars(torch.jit).setdefault("interface", lambda cls: cls)

from monai.transforms.compose import Compose  # noqa: E402
from monai.transforms.io.dictionary import LoadImaged  # noqa: E402

from lungaug.monai import Augmentd  # noqa: E402


def main() -> None:
    transform = Compose(
        [
            LoadImaged(["image", "label"], ensure_channel_first=True),
            Augmentd("dose + kernel + affine + elastic + resample(spacing=[4, 4]) + window", "image", "label"),
        ]
    )
    scan = lungaug.phantom(slices=8)
    with tempfile.TemporaryDirectory() as folder:
        files = {"image": Path(folder, "ct.nii.gz"), "label": Path(folder, "labels.nii.gz")}
        lungaug.write(files["image"], scan["image"], spacing=scan["spacing"])
        lungaug.write(files["label"], scan["mask"], spacing=scan["spacing"])
        result: Any = transform(files)
    print(tuple(result["image"].shape), "at", result["image"].pixdim.tolist(), "mm")


if __name__ == "__main__":
    main()
