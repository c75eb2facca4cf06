"""The cases of the augmentation benchmark: each lungaug pipeline, with the same operation in other libraries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import albumentations as A
import cv2
import noise
import numpy as np
import pywt
import scipy.fft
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

# isort: split
import common  # noqa: F401  (lets MONAI import)
import monai.transforms as monai

Call = Callable[[], object]
Pair = tuple[np.ndarray, np.ndarray]

AFFINE = "affine(degrees=-10..10, scale=0.9..1.1)"
MONAI_OPTIONS = {"keys": ["image", "mask"], "prob": 1, "mode": ["bilinear", "nearest"]}
AIR = -1000

rng = np.random.default_rng(0)


@dataclass
class Case:
    """One row of the benchmark."""

    name: str
    pipeline: str
    #: The least speed-up over the fastest other library that passes, at the default sizes.
    min_speedup: float
    #: The same operation in each other library.
    peers: dict[str, Call]
    #: How many augmented copies one call makes.
    copies: int = 1


def gaussian_noise(shape: tuple[int, ...], std: float) -> np.ndarray:
    """Uses OpenCV's generator, which is five times as fast as NumPy's."""
    rows = np.empty((int(np.prod(shape[:-1])), shape[-1]), np.float32)
    return cv2.randn(rows, 0, std).reshape(shape)


def with_multiplicative_noise(coefficients: np.ndarray, std: float) -> np.ndarray:
    result = gaussian_noise(coefficients.shape, std)
    result += 1
    result *= coefficients
    return result


def dct_peers(image: np.ndarray, copies: int) -> dict[str, Call]:
    def augment(forward: Callable, inverse: Callable) -> list[np.ndarray]:
        floor = image.min()
        spectrum = forward(image - floor)
        noise_levels = (0.01 * copy / copies for copy in range(1, copies + 1))
        return [inverse(with_multiplicative_noise(spectrum, std)) + floor for std in noise_levels]

    forward = partial(scipy.fft.dctn, norm="ortho")
    inverse = partial(scipy.fft.idctn, norm="ortho")
    peers: dict[str, Call] = {"SciPy": lambda: augment(forward, inverse)}
    if image.ndim == 2 and all(length % 2 == 0 for length in image.shape):
        peers["OpenCV"] = lambda: augment(cv2.dct, cv2.idct)
    return peers


def pywavelets_dwt(image: np.ndarray, wavelet: str) -> np.ndarray:
    floor = image.min()
    approximation, *levels = pywt.wavedecn(image - floor, wavelet, "periodization", 2)
    noisy = [with_multiplicative_noise(approximation, 0.005)]
    for level in levels:
        noisy.append({name: with_multiplicative_noise(band, 0.005) for name, band in level.items()})
    original_extent = tuple(map(slice, image.shape))
    return pywt.waverecn(noisy, wavelet, "periodization")[original_extent] + floor


def opencv_affine(image: np.ndarray, mask: np.ndarray) -> Pair:
    height, width = image.shape
    centre = ((width - 1) / 2, (height - 1) / 2)
    matrix = cv2.getRotationMatrix2D(centre, rng.uniform(-10, 10), rng.uniform(0.9, 1.1))
    return (
        cv2.warpAffine(image, matrix, (width, height), borderValue=AIR),
        cv2.warpAffine(mask, matrix, (width, height), flags=cv2.INTER_NEAREST),
    )


def opencv_elastic(image: np.ndarray, mask: np.ndarray, grid: Pair) -> Pair:
    """`grid` holds each pixel's x and y, which is computed once outside the timing."""
    height, width = image.shape
    maps = [
        coordinates + cv2.resize(gaussian_noise((4, 4), 10), (width, height), interpolation=cv2.INTER_CUBIC)
        for coordinates in grid
    ]
    return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderValue=AIR), cv2.remap(mask, *maps, cv2.INTER_NEAREST)


def numpy_gamma(image: np.ndarray) -> np.ndarray:
    low = image.min()
    span = image.max() - low
    return ((image - low) / span) ** np.float32(rng.uniform(0.8, 1.2)) * span + low


def slice_cases(image: np.ndarray, mask: np.ndarray) -> list[Case]:
    height, width = image.shape
    # Albumentations takes floats only from 0 to 1.
    normalised = (image - image.min()) / np.ptp(image)
    grid = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    tensors = {"image": torch.tensor(image[None]), "mask": torch.tensor(mask[None]).float()}

    def albumentations(transform: A.BasicTransform) -> Call:
        return partial(A.Compose([transform]), image=normalised, mask=mask)

    def kayal_best() -> Pair:
        flipped = cv2.flip(pywavelets_dwt(image, "haar"), 1), cv2.flip(mask, 1)
        return opencv_elastic(*opencv_affine(*flipped), grid)

    affine_peers = {
        "OpenCV": lambda: opencv_affine(image, mask),
        "Albumentations": albumentations(A.Affine(rotate=(-10, 10), scale=(0.9, 1.1), p=1)),
        "MONAI": partial(monai.RandAffined(rotate_range=0.17, scale_range=0.1, **MONAI_OPTIONS), tensors),
    }
    # GridElasticDeform crashes if a displacement is large enough to fold its grid.
    magnitude = min(10, height // 16, width // 16)
    monai_elastic = monai.Rand2DElasticd(spacing=(height // 4, width // 4), magnitude_range=(1, 2), **MONAI_OPTIONS)
    elastic_peers = {
        "OpenCV": lambda: opencv_elastic(image, mask, grid),
        "Albumentations": albumentations(A.GridElasticDeform((4, 4), magnitude, p=1)),
        "MONAI": partial(monai_elastic, tensors),
    }
    gamma_peers = {"NumPy": lambda: numpy_gamma(image), "Albumentations": albumentations(A.RandomGamma(p=1))}
    noise_peers = {
        "OpenCV": lambda: image + gaussian_noise(image.shape, cv2.meanStdDev(image)[1].item() / 10),
        "Albumentations": albumentations(A.GaussNoise(p=1)),
    }
    return [
        Case("dct", "dct(eta=0.01)", 2, dct_peers(image, 1)),
        Case("dct-5-copies", "dct(eta=0.01)", 2, dct_peers(image, 5), copies=5),
        Case("dwt-haar", "dwt(eta=0.005)", 15, {"PyWavelets": lambda: pywavelets_dwt(image, "haar")}),
        Case("dwt-db4", "dwt(eta=0.005, wavelet=db4)", 10, {"PyWavelets": lambda: pywavelets_dwt(image, "db4")}),
        Case("affine", AFFINE, 1, affine_peers),
        Case("elastic", "elastic", 3, elastic_peers),
        Case("gamma", "gamma", 2, gamma_peers),
        Case("noise", "gaussian_noise", 2.5, noise_peers),
        Case("blur", "blur(sigma=1)", 1, {"OpenCV": lambda: cv2.GaussianBlur(image, (0, 0), 1)}),
        Case("paper-best", f"dwt(eta=0.005) + flip + {AFFINE} + elastic", 10, {"PyWavelets+OpenCV": kayal_best}),
    ]


def roi_cases(image: np.ndarray, mask: np.ndarray) -> list[Case]:
    def perlin_mix() -> Pair:
        ys, xs = ((rng.random() * 256 + np.arange(length) / 20).tolist() for length in image.shape)
        from_first = np.array([[noise.snoise2(x, y) for x in xs] for y in ys]) > 0
        # The ROI is mixed with itself, which takes as long as with another.
        return np.where(from_first, image, image), np.where(from_first, mask, mask)

    return [Case("perlin-roi", "perlin_mix(size=20)", 3, {"noise 1.2.2": perlin_mix})]


def spatial_transform(shape: tuple[int, ...], **settings: object) -> SpatialTransform:
    return SpatialTransform(shape, 0, False, bg_style_seg_sampling=False, mode_seg="nearest", **settings)


def nnunet_transforms(shape: tuple[int, ...]) -> ComposeTransforms:
    """nnU-Net's default training augmentation."""
    wide = BGContrast((0.7, 1.5))
    narrow = BGContrast((0.75, 1.25))
    spatial = spatial_transform(
        shape,
        p_rotation=0.2,
        rotation=(-0.52, 0.52),
        p_scaling=0.2,
        scaling=(0.7, 1.4),
        p_synchronize_scaling_across_axes=1,
    )
    return ComposeTransforms(
        [
            spatial,
            RandomTransform(GaussianNoiseTransform((0, 0.1), 1, True), 0.1),
            RandomTransform(GaussianBlurTransform((0.5, 1.0), False, False, 0.5, benchmark=True), 0.2),
            RandomTransform(MultiplicativeBrightnessTransform(narrow, False, 1), 0.15),
            RandomTransform(ContrastTransform(narrow, True, False, 1), 0.15),
            RandomTransform(SimulateLowResolutionTransform((0.5, 1), False, True, None, None, 0.5), 0.25),
            RandomTransform(GammaTransform(wide, 1, False, 1, 1), 0.1),
            RandomTransform(GammaTransform(wide, 0, False, 1, 1), 0.3),
            MirrorTransform((0, 1, 2)),
        ]
    )


def volume_cases(image: np.ndarray, mask: np.ndarray) -> list[Case]:
    subject = torchio.Subject(image=torchio.ScalarImage(tensor=image[None]), mask=torchio.LabelMap(tensor=mask[None]))

    def batchgenerators(transform: Callable) -> Call:
        return lambda: transform(image=torch.tensor(image[None]), segmentation=torch.tensor(mask[None]).short())

    affine = spatial_transform(image.shape, p_rotation=1, rotation=(-0.17, 0.17), p_scaling=1, scaling=(0.9, 1.1))
    affine_peers = {"TorchIO": lambda: torchio.RandomAffine()(subject), "batchgenerators": batchgenerators(affine)}
    elastic = spatial_transform(
        image.shape, p_elastic_deform=1, elastic_deform_scale=(0.2, 0.3), elastic_deform_magnitude=(1, 20)
    )
    return [
        Case("dct-3d", "dct(eta=0.01)", 2, dct_peers(image, 1)),
        Case("dwt-3d", "dwt(eta=0.005)", 10, {"PyWavelets": lambda: pywavelets_dwt(image, "haar")}),
        Case("affine-3d", AFFINE, 5, affine_peers),
        Case("elastic-3d", "elastic", 10, {"batchgenerators": batchgenerators(elastic)}),
        Case("nnunet-3d", "nnunet", 6, {"batchgenerators": batchgenerators(nnunet_transforms(image.shape))}),
    ]
