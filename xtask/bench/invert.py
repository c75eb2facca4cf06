"""Times lungaug's inverse against MONAI's on one thread, on two classes' probabilities and on a label map."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import common  # noqa: F401 (lets MONAI import)
import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, Invertd, RandAffined, Spacingd

import lungaug
from lungaug.monai import Augmentd

KEYS = ["image", "label"]


def median_ms(call: Callable[[], object], repeats: int) -> float:
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def inverse_of(transform: Any, item: dict[str, MetaTensor], is_label_map: bool) -> Callable[[], object]:
    """`Invertd` of a prediction on the transform's result."""
    compose = Compose([transform]).set_random_state(0)
    result = compose(item)
    lung = (result["label"].as_tensor() > 0).float()
    prediction = lung if is_label_map else torch.cat([0.9 - 0.8 * lung, 0.1 + 0.8 * lung])
    invert = Invertd("prediction", compose, "image", nearest_interp=is_label_map)
    return lambda: invert({**result, "prediction": MetaTensor(prediction)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=96, help="slices of the volume [default: 96]")
    parser.add_argument("--size", type=int, default=192, help="its height and width [default: 192]")
    parser.add_argument("--repeats", type=int, default=5, help="timed calls of each [default: 5]")
    args = parser.parse_args()
    torch.set_num_threads(1)
    scan = lungaug.phantom(slices=args.slices, size=args.size)
    affine = torch.diag(torch.tensor([1.0, 1.0, 2.0, 1.0], dtype=torch.float64))
    arrays = {"image": scan["image"], "label": scan["mask"]}
    item = {key: MetaTensor(np.ascontiguousarray(array.T[None], "f4"), affine=affine) for key, array in arrays.items()}
    modes = ["bilinear", "nearest"]
    peers = {
        "affine": RandAffined(KEYS, prob=1, rotate_range=[np.radians(10)] * 3, scale_range=[0.1] * 3, mode=modes),
        "resample(spacing=1.5mm)": Spacingd(KEYS, pixdim=[1.5] * 3, mode=modes),
        # MONAI cannot invert an elastic deformation.
        "affine + elastic": None,
    }
    for text, peer in peers.items():
        for content, is_label_map in [("probabilities", False), ("labels", True)]:
            ours = median_ms(inverse_of(Augmentd(text), item, is_label_map), args.repeats)
            line = f"{text}, {content}: lungaug {ours:.1f} ms"
            if peer is not None:
                theirs = median_ms(inverse_of(peer, item, is_label_map), args.repeats)
                line += f", MONAI {theirs:.1f} ms | {theirs / ours:.2f}x"
            print(line)


if __name__ == "__main__":
    main()
