"""Times each augmentation against other libraries: image and mask together, on one thread, called from Python.

It exits with 1 if a speed-up over the fastest other library is below its threshold. At the default sizes each case has
its own threshold, and a run with no arguments must also reach 5x in the geometric mean. At other sizes it is 1x.
"""

import argparse
import statistics
import sys
import time

import cv2
import numpy as np
import SimpleITK
import torch
from augment_cases import Call, Case, roi_cases, slice_cases, volume_cases

import lungaug

SLICE_SHAPE = (512, 512)
ROI_SHAPE = (20, 20)
VOLUME_SHAPE = (128, 128, 128)
MIN_MEAN_SPEEDUP = 5


def milliseconds(call: Call, case: Case) -> float:
    """The median time of a call. nnU-Net's steps are applied at random, so its pipeline gets the mean of many."""
    is_random = case.name.startswith("nnunet")
    min_calls = 200 if is_random else 3
    call()
    times: list[float] = []
    while len(times) < min_calls or sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * (statistics.mean(times) if is_random else statistics.median(times))


def lungaug_call(case: Case, image: np.ndarray, mask: np.ndarray) -> Call:
    """The call to time, after a check that it really augments."""
    pipeline = lungaug.Pipeline(case.pipeline)
    partner = {"partner": {"image": image + 1, "mask": mask}} if "mix" in case.pipeline else {}
    outputs = [pipeline(image=image, mask=mask, **partner)["image"] for _ in range(8)]
    assert all(out.shape == image.shape and np.isfinite(out).all() for out in outputs), f"{case.pipeline}: bad output"
    assert any((out != image).mean() > 0.1 for out in outputs), f"{case.pipeline}: changes nothing"
    if case.copies > 1:
        return lambda: pipeline.copies(image=image, mask=mask, n=case.copies)
    return lambda: pipeline(image=image, mask=mask, **partner)


def measure_speedup(case: Case, image: np.ndarray, mask: np.ndarray, threshold: float) -> float:
    """Prints a case's times, and returns lungaug's speed-up over the fastest other library."""
    peer_times = {name: milliseconds(call, case) for name, call in case.peers.items()}
    own_time = milliseconds(lungaug_call(case, image, mask), case)
    speedup = min(peer_times.values()) / own_time
    peers = ", ".join(f"{name} {peer_times[name]:.3f} ms" for name in sorted(peer_times, key=peer_times.get))
    print(f"{case.name:13} threshold {threshold:>3}x  {peers} | lungaug {own_time:.3f} ms, {speedup:.1f}x", flush=True)
    return speedup


def centre_crop(volume: np.ndarray, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """A 2D shape is cut from the middle slice."""
    shape_3d = (1,) * (3 - len(shape)) + shape
    box = [slice((full - size) // 2, (full + size) // 2) for full, size in zip(volume.shape, shape_3d, strict=True)]
    return np.ascontiguousarray(volume[tuple(box)].reshape(shape), dtype)


def parse_shape(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=parse_shape, default=SLICE_SHAPE, metavar="HxW", help="the size of a slice")
    parser.add_argument("--volume", type=parse_shape, default=VOLUME_SHAPE, metavar="DxHxW", help="that of a volume")
    parser.add_argument("--ct", metavar="FILE", help="a CT volume [default: a synthetic one]")
    parser.add_argument("--mask", metavar="FILE", help="the mask of --ct")
    parser.add_argument("cases", nargs="*", help="the cases to run [default: all]")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    if args.ct:
        ct = lungaug.read(args.ct).array
        lungs = lungaug.read(args.mask).array
    else:
        scan = lungaug.phantom(slices=max(130, args.volume[0]), size=max(512, *args.shape, *args.volume[1:]))
        ct = scan["image"]
        lungs = scan["lungs"]

    speedups = []
    too_slow = []
    for make_cases, shape in [(slice_cases, args.shape), (roi_cases, ROI_SHAPE), (volume_cases, args.volume)]:
        image = centre_crop(ct, shape, np.float32)
        mask = centre_crop(lungs, shape, np.uint8)
        for case in make_cases(image, mask):
            if args.cases and case.name not in args.cases:
                continue
            threshold = case.min_speedup if shape in [SLICE_SHAPE, ROI_SHAPE, VOLUME_SHAPE] else 1
            speedup = measure_speedup(case, image, mask, threshold)
            speedups.append(speedup)
            if speedup < threshold:
                too_slow.append(f"{case.name} {speedup:.1f}x")

    mean = statistics.geometric_mean(speedups)
    if len(sys.argv) == 1 and mean < MIN_MEAN_SPEEDUP:
        too_slow.append("the mean")
    print(f"geometric mean {mean:.1f}x, worst {min(speedups):.1f}x; below threshold: {too_slow or 'none'}")
    return 1 if too_slow else 0


if __name__ == "__main__":
    sys.exit(main())
