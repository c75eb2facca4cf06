"""Times a batch on two threads against one, and measures the peak memory of a large volume."""

import resource
import statistics
import subprocess
import sys
import time

import numpy as np

import lungaug

PIPELINE = "dwt + affine + elastic"


def repeated_slice(count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stack of copies of one 512x512 slice, and the stack of its masks."""
    scan = lungaug.phantom(size=512)
    return np.repeat(scan["image"][None], count, 0), np.repeat(scan["mask"][None], count, 0)


def batch_seconds(images: np.ndarray, masks: np.ndarray, threads: int) -> float:
    pipeline = lungaug.Pipeline(PIPELINE)
    times = []
    for _ in range(40):
        start = time.perf_counter()
        pipeline.batch(images=images, masks=masks, seed=7, threads=threads)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report_peak_memory(slice_mm: float) -> None:
    image, mask = repeated_slice(600)
    start = time.perf_counter()
    lungaug.Pipeline(PIPELINE)(image=image, mask=mask, spacing=(slice_mm, 0.7, 0.7))
    seconds = time.perf_counter() - start
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"600x512x512 at {slice_mm} mm: {seconds:.2f} s, with a peak of {peak_bytes / image.nbytes:.2f}x the image")


def main() -> None:
    if len(sys.argv) > 1:
        report_peak_memory(slice_mm=float(sys.argv[1]))
        return
    images, masks = repeated_slice(32)
    one_thread = batch_seconds(images, masks, threads=1)
    two_threads = batch_seconds(images, masks, threads=2)
    print(
        f"32x512x512 through {PIPELINE}: {1e3 * one_thread:.1f} ms on one thread, "
        f"{1e3 * two_threads:.1f} ms on two, {one_thread / two_threads:.2f}x"
    )
    # Peak memory cannot be reset, so each measurement runs in a new process.
    for slice_mm in ("0.7", "5"):
        subprocess.run([sys.executable, __file__, slice_mm], check=True)


if __name__ == "__main__":
    main()
