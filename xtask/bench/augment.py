"""Augmentation speed on CT, image and mask together, one thread, called from Python.

usage: augment.py [--ct FILE --mask FILE] [--shape HxW] [--volume DxHxW] [ROW ...]
Each row times every peer and lungaug. Without --ct, the scan is a phantom.
Exits 1 where a row is under its target. The targets hold at the default sizes, where the geometric mean
of all rows must also reach 5x. At any other size every row must reach 1x.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import albumentations as A
import cv2
import noise
import numpy as np
import pywt
import scipy.fft
import SimpleITK
import torch
import torchio
from batchgeneratorsv2.transforms.intensity.brightness import MultiplicativeBrightnessTransform
from batchgeneratorsv2.transforms.intensity.contrast import BGContrast, ContrastTransform
from batchgeneratorsv2.transforms.intensity.gamma import GammaTransform
from batchgeneratorsv2.transforms.intensity.gaussian_noise import GaussianNoiseTransform
from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform
from batchgeneratorsv2.transforms.spatial.mirroring import MirrorTransform
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.random import RandomTransform

import lungaug

# isort: split
import common  # noqa: F401  (lets MONAI import)
import monai.transforms as monai

rng = np.random.default_rng(0)
AFFINE = "affine(degrees=-10..10, scale=0.9..1.1)"
BOTH = {"keys": ["image", "mask"], "prob": 1, "mode": ["bilinear", "nearest"]}


def normal(shape: tuple[int, ...], std: float) -> np.ndarray:
    """OpenCV's generator, five times as fast as NumPy's."""
    return cv2.randn(np.empty((int(np.prod(shape[:-1])), shape[-1]), np.float32), 0, std).reshape(shape)


def corrupt(coefficients: np.ndarray, rho: float) -> np.ndarray:
    field = normal(coefficients.shape, rho)
    field += 1
    field *= coefficients
    return field


def dct_peers(x: np.ndarray, copies: int) -> dict[str, Callable]:
    def with_(forward: Callable, inverse: Callable) -> list[np.ndarray]:
        floor = x.min()
        spectrum = forward(x - floor)
        return [inverse(corrupt(spectrum, 0.01 * k / copies)) + floor for k in range(1, copies + 1)]

    peers = {
        "SciPy": lambda: with_(lambda a: scipy.fft.dctn(a, norm="ortho"), lambda a: scipy.fft.idctn(a, norm="ortho"))
    }
    if x.ndim == 2 and not any(n % 2 for n in x.shape):
        peers["OpenCV"] = lambda: with_(cv2.dct, cv2.idct)
    return peers


def dwt(x: np.ndarray, wavelet: str) -> np.ndarray:
    floor = x.min()
    coarse, *levels = pywt.wavedecn(x - floor, wavelet, "periodization", 2)
    noisy = [corrupt(coarse, 0.005)] + [{k: corrupt(band, 0.005) for k, band in level.items()} for level in levels]
    return pywt.waverecn(noisy, wavelet, "periodization")[tuple(map(slice, x.shape))] + floor


def slice_rows(x: np.ndarray, m: np.ndarray) -> dict:
    h, w = x.shape
    unit = (x - x.min()) / np.ptp(x)  # Albumentations takes floats in 0..1 only
    grid = np.meshgrid(np.arange(w, dtype=np.float32), np.arange(h, dtype=np.float32))
    tensors = {"image": torch.tensor(x[None]), "mask": torch.tensor(m[None]).float()}

    def affine(x: np.ndarray, m: np.ndarray) -> tuple:
        matrix = cv2.getRotationMatrix2D(((w - 1) / 2, (h - 1) / 2), rng.uniform(-10, 10), rng.uniform(0.9, 1.1))
        return cv2.warpAffine(x, matrix, (w, h), borderValue=-1000), cv2.warpAffine(m, matrix, (w, h), flags=0)

    def elastic(x: np.ndarray, m: np.ndarray) -> tuple:
        maps = [g + cv2.resize(normal((4, 4), 10), (w, h), interpolation=cv2.INTER_CUBIC) for g in grid]
        return cv2.remap(x, *maps, cv2.INTER_LINEAR, borderValue=-1000), cv2.remap(m, *maps, cv2.INTER_NEAREST)

    def gamma() -> np.ndarray:
        low, high = x.min(), x.max()
        return ((x - low) / (high - low)) ** np.float32(rng.uniform(0.8, 1.2)) * (high - low) + low

    def album(transform: A.BasicTransform) -> Callable:
        pipeline = A.Compose([transform])
        return lambda: pipeline(image=unit, mask=m)

    def on_tensors(transform: Callable) -> Callable:
        return lambda: transform(tensors)

    # row: (lungaug pipeline, copies, target speed-up over the fastest peer, peers)
    return {
        "dct": ("dct(eta=0.01)", 1, 2, dct_peers(x, 1)),
        "dct-5-copies": ("dct(eta=0.01)", 5, 2, dct_peers(x, 5)),
        "dwt-haar": ("dwt(eta=0.005)", 1, 15, {"PyWavelets": lambda: dwt(x, "haar")}),
        "dwt-db4": ("dwt(eta=0.005, wavelet=db4)", 1, 10, {"PyWavelets": lambda: dwt(x, "db4")}),
        "affine": (AFFINE, 1, 1, {
            "OpenCV": lambda: affine(x, m),
            "Albumentations": album(A.Affine(rotate=(-10, 10), scale=(0.9, 1.1), p=1)),
            "MONAI": on_tensors(monai.RandAffined(rotate_range=0.17, scale_range=0.1, **BOTH)),
        }),
        "elastic": ("elastic", 1, 3, {
            "OpenCV": lambda: elastic(x, m),
            "Albumentations": album(A.GridElasticDeform((4, 4), min(10, h // 16, w // 16), p=1)),  # crashes if cells fold
            "MONAI": on_tensors(monai.Rand2DElasticd(spacing=(h // 4, w // 4), magnitude_range=(1, 2), **BOTH)),
        }),
        "gamma": ("gamma", 1, 2, {"NumPy": gamma, "Albumentations": album(A.RandomGamma(p=1))}),
        "noise": ("gaussian_noise", 1, 2.5, {
            "OpenCV": lambda: x + normal(x.shape, cv2.meanStdDev(x)[1].item() / 10),
            "Albumentations": album(A.GaussNoise(p=1)),
        }),
        "blur": ("blur(sigma=1)", 1, 1, {"OpenCV": lambda: cv2.GaussianBlur(x, (0, 0), 1)}),
        "paper-best": (f"dwt(eta=0.005) + flip + {AFFINE} + elastic", 1, 10, {
            "PyWavelets+OpenCV": lambda: elastic(*affine(cv2.flip(dwt(x, "haar"), 1), cv2.flip(m, 1))),
        }),
    }  # fmt: skip


def roi_rows(x: np.ndarray, m: np.ndarray) -> dict:
    def perlin() -> tuple:
        ys, xs = ((rng.random() * 256 + np.arange(n) / 20).tolist() for n in x.shape)
        mask = np.array([[noise.snoise2(a, b) for a in xs] for b in ys]) > 0
        return np.where(mask, x, x), np.where(mask, m, m)

    return {"perlin-roi": ("perlin_mix(size=20)", 1, 3, {"noise 1.2.2": perlin})}


def volume_rows(x: np.ndarray, m: np.ndarray) -> dict:
    subject = torchio.Subject(image=torchio.ScalarImage(tensor=x[None]), mask=torchio.LabelMap(tensor=m[None]))

    def spatial(**settings: object) -> SpatialTransform:
        return SpatialTransform(x.shape, 0, False, bg_style_seg_sampling=False, mode_seg="nearest", **settings)

    def generators(transform: Callable) -> Callable:
        return lambda: transform(image=torch.tensor(x[None]), segmentation=torch.tensor(m[None]).short())

    wide, narrow = BGContrast((0.7, 1.5)), BGContrast((0.75, 1.25))
    nnunet = ComposeTransforms([
        spatial(p_rotation=0.2, rotation=(-0.52, 0.52), p_scaling=0.2, scaling=(0.7, 1.4), p_synchronize_scaling_across_axes=1),
        RandomTransform(GaussianNoiseTransform((0, 0.1), 1, True), 0.1),
        RandomTransform(GaussianBlurTransform((0.5, 1.0), False, False, 0.5, benchmark=True), 0.2),
        RandomTransform(MultiplicativeBrightnessTransform(narrow, False, 1), 0.15),
        RandomTransform(ContrastTransform(narrow, True, False, 1), 0.15),
        RandomTransform(SimulateLowResolutionTransform((0.5, 1), False, True, None, None, 0.5), 0.25),
        RandomTransform(GammaTransform(wide, 1, False, 1, 1), 0.1),
        RandomTransform(GammaTransform(wide, 0, False, 1, 1), 0.3),
        MirrorTransform((0, 1, 2)),
    ])  # fmt: skip
    return {
        "dct-3d": ("dct(eta=0.01)", 1, 2, dct_peers(x, 1)),
        "dwt-3d": ("dwt(eta=0.005)", 1, 10, {"PyWavelets": lambda: dwt(x, "haar")}),
        "affine-3d": (AFFINE, 1, 5, {
            "TorchIO": lambda: torchio.RandomAffine()(subject),
            "batchgenerators": generators(spatial(p_rotation=1, rotation=(-0.17, 0.17), p_scaling=1, scaling=(0.9, 1.1))),
        }),
        "elastic-3d": ("elastic", 1, 10, {
            "batchgenerators": generators(spatial(p_elastic_deform=1, elastic_deform_scale=(0.2, 0.3), elastic_deform_magnitude=(1, 20))),
        }),
        "nnunet-3d": ("nnunet", 1, 6, {"batchgenerators": generators(nnunet)}),
    }  # fmt: skip


def milliseconds(call: Callable, row: str) -> float:
    """The median; for a recipe whose steps fire at random, the mean of many draws."""
    at_least, average = (200, statistics.mean) if row.startswith("nnunet") else (3, statistics.median)
    call()
    times: list[float] = []
    while len(times) < at_least or sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return average(times) * 1000


def ours(spec: str, copies: int, x: np.ndarray, m: np.ndarray) -> Callable:
    pipeline = lungaug.Pipeline(spec)
    partner = {"partner": {"image": x + 1, "mask": m}} if "mix" in spec else {}
    drawn = [pipeline(image=x, mask=m, **partner)["image"] for _ in range(8)]
    assert all(d.shape == x.shape and np.isfinite(d).all() for d in drawn), f"{spec}: bad output"
    assert any((d != x).mean() > 0.1 for d in drawn), f"{spec}: changes nothing"
    if copies > 1:
        return lambda: pipeline.copies(image=x, mask=m, n=copies)
    return lambda: pipeline(image=x, mask=m, **partner)


def main() -> int:
    parser = argparse.ArgumentParser()
    shape = lambda text: tuple(map(int, text.split("x")))  # noqa: E731
    parser.add_argument("--shape", type=shape, default=(512, 512))
    parser.add_argument("--volume", type=shape, default=(128, 128, 128))
    parser.add_argument("--ct")
    parser.add_argument("--mask")
    parser.add_argument("rows", nargs="*")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    if args.ct:
        ct, lungs = (lungaug.read(path).array for path in (args.ct, args.mask))
    else:
        scan = lungaug.phantom(slices=max(130, args.volume[0]), size=max(512, *args.shape, *args.volume[1:]))
        ct, lungs = scan["image"], scan["lungs"]

    def centre(size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        box = tuple(
            slice((n - k) // 2, (n + k) // 2) for n, k in zip(ct.shape, (1,) * (3 - len(size)) + size, strict=True)
        )
        return tuple(np.ascontiguousarray(a[box].reshape(size), t) for a, t in [(ct, np.float32), (lungs, np.uint8)])

    speedups, short = [], []
    for rows, size in [(slice_rows, args.shape), (roi_rows, (20, 20)), (volume_rows, args.volume)]:
        x, m = centre(size)
        for row, (spec, copies, target, peers) in rows(x, m).items():
            if args.rows and row not in args.rows:
                continue
            target = target if size in [(512, 512), (20, 20), (128, 128, 128)] else 1
            times = sorted((milliseconds(call, row), name) for name, call in peers.items())
            line = f"{row:13} target {target:>3}x  " + ", ".join(f"{name} {ms:.3f} ms" for ms, name in times)
            ms = milliseconds(ours(spec, copies, x, m), row)
            speedups.append(times[0][0] / ms)
            line += f" | lungaug {ms:.3f} ms, {speedups[-1]:.1f}x"
            short += [f"{row} {speedups[-1]:.1f}x"] * (speedups[-1] < target)
            print(line, flush=True)
    mean = statistics.geometric_mean(speedups)
    short += ["the mean"] * (len(sys.argv) == 1 and mean < 5)
    print(f"geometric mean {mean:.1f}x, worst {min(speedups):.1f}x; under target: {short or 'none'}")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
