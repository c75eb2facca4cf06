"""A batch on two threads against one, and the peak memory of a large volume."""

import resource
import statistics
import subprocess
import sys
import time

import numpy as np

import lungaug

PIPELINE = "dwt + affine + elastic"


def batch_seconds(images: np.ndarray, masks: np.ndarray, threads: int) -> float:
    pipeline, times = lungaug.Pipeline(PIPELINE), []
    for _ in range(40):
        start = time.perf_counter()
        pipeline.batch(images=images, masks=masks, seed=7, threads=threads)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_memory(slice_mm: float) -> None:
    scan = lungaug.phantom(size=512)
    image, mask = (np.repeat(scan[key][None], 600, 0) for key in ("image", "mask"))
    start = time.perf_counter()
    lungaug.Pipeline(PIPELINE)(image=image, mask=mask, spacing=(slice_mm, 0.7, 0.7))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"600x512x512 at {slice_mm} mm: {seconds:.2f} s, and the process peaks at {peak / image.nbytes:.2f}x the image"
    )


def main() -> None:
    scan = lungaug.phantom(size=512)
    images, masks = (np.repeat(scan[key][None], 32, 0) for key in ("image", "mask"))
    one, two = (batch_seconds(images, masks, threads) for threads in (1, 2))
    print(
        f"32x512x512 through {PIPELINE}: {1e3 * one:.1f} ms on one thread, {1e3 * two:.1f} ms on two, {one / two:.2f}x"
    )
    for slice_mm in ("0.7", "5"):
        subprocess.run([sys.executable, __file__, slice_mm], check=True)


if __name__ == "__main__":
    peak_memory(float(sys.argv[1])) if len(sys.argv) > 1 else main()
