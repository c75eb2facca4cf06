"""How closely each augmentation turns the noise of a soft reconstruction into that of its sharp twin.

usage: spectrum.py SOFT SHARP [SOFT SHARP ...]

The noise power spectrum is measured in the most uniform patches of soft tissue, and averaged over rings of equal
frequency. The distance between two spectra is the root mean square of their ratio in decibels, over those rings.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import lungaug

PATCH_SIDE = 24
PATCH_COUNT = 60
# A patch of soft tissue has its mean in this range, and no pixel as dark as fat.
SOFT_TISSUE_HU = (10, 300)
FAT_HU = -120
# Means over blocks of this side keep the anatomy and lose most of the noise.
BLOCK_SIDE = 4

# Each step with the values of its strength that are tried.
STEPS = {
    "dct(eta={})": np.geomspace(0.01, 0.64, 13),
    "dwt(eta={})": np.geomspace(0.01, 0.64, 13),
    "gaussian_noise(std={})": np.geomspace(0.01, 0.32, 11),
    "dose(share={})": np.geomspace(0.0125, 0.8, 13),
    "kernel(sharpness={})": np.arange(0.5, 8.1, 0.5),
}
# The paper's best settings.
PUBLISHED = ["dct(eta=0.01)", "dwt(eta=0.005)"]
SOFTENING = np.linspace(-1.0, -0.5, 6)
GRAINS = np.arange(0.2, 1.0, 0.05)


class Pair:
    """Two reconstructions of one scan, and where their noise is measured."""

    def __init__(self, soft: str, sharp: str) -> None:
        self.name = Path(soft).name
        images = [np.asarray(lungaug.read(path).array, np.float32) for path in (soft, sharp)]
        if images[0].shape != images[1].shape:
            sys.exit(f"{soft} and {sharp} differ in size; give two reconstructions on one grid")
        self.soft, self.sharp = images
        self.patches = uniform_patches(self.soft)
        if len(self.patches) < PATCH_COUNT:
            sys.exit(f"{soft} shows too little soft tissue; give a chest CT in HU")

    def spectrum(self, image: np.ndarray, pipeline: str = "identity") -> np.ndarray:
        """The power in each ring of frequencies, up to the Nyquist frequency, after `pipeline` on each slice."""
        augment = lungaug.Pipeline(pipeline)
        # As the last of the paper's copies, a spectral step has exactly the strength `eta`.
        slices = {z: augment.copies(image=image[z], n=1, seed=z)[0]["image"] for z in {z for z, _, _ in self.patches}}
        patches = np.array([slices[z][y : y + PATCH_SIDE, x : x + PATCH_SIDE] for z, y, x in self.patches])
        patches -= patches.mean((1, 2), keepdims=True)
        taper = np.hanning(PATCH_SIDE + 2)[1:-1]
        window = np.outer(taper, taper)
        power = (np.abs(np.fft.fft2(patches * window)) ** 2).mean(0) / (window**2).sum()
        frequency = np.fft.fftfreq(PATCH_SIDE, 1 / PATCH_SIDE)
        ring = np.rint(np.hypot(frequency[:, None], frequency))
        return np.array([power[ring == radius].mean() for radius in range(1, PATCH_SIDE // 2 + 1)])

    def noise_hu(self, image: np.ndarray) -> float:
        return float(np.mean([image[z, y : y + PATCH_SIDE, x : x + PATCH_SIDE].std() for z, y, x in self.patches]))


def uniform_patches(image: np.ndarray) -> list[tuple[int, int, int]]:
    """The corners of the patches of soft tissue that show the least anatomy."""
    stride = PATCH_SIDE // 2
    patches = sliding_window_view(image, (PATCH_SIDE, PATCH_SIDE), (1, 2))[:, ::stride, ::stride]
    means = patches.mean((3, 4))
    is_soft_tissue = (means > SOFT_TISSUE_HU[0]) & (means < SOFT_TISSUE_HU[1]) & (patches.min((3, 4)) > FAT_HU)
    blocks = PATCH_SIDE // BLOCK_SIDE
    anatomy = patches[is_soft_tissue].reshape(-1, blocks, BLOCK_SIDE, blocks, BLOCK_SIDE).mean((2, 4)).std((1, 2))
    chosen = np.argwhere(is_soft_tissue)[np.argsort(anatomy)[:PATCH_COUNT]]
    return [(int(z), int(row) * stride, int(column) * stride) for z, row, column in chosen]


def distance_db(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.sqrt(np.mean((10 * np.log10(first / second)) ** 2)))


def best_fit(pair: Pair, source: np.ndarray, target: np.ndarray, step: str, strengths: Iterable[float]) -> str:
    """The least distance from the spectrum of `target` that the step reaches, with its strength in brackets."""
    wanted = pair.spectrum(target)
    distance, strength = min((distance_db(pair.spectrum(source, step.format(x)), wanted), x) for x in strengths)
    return f"{distance:.1f} ({strength:.3g})"


def best_grain(pair: Pair, image: np.ndarray) -> str:
    """The same for the shape alone of the noise that `dose` adds, against that of the image's own."""
    water = np.zeros_like(image)
    water[:, 0, 0] = -1000
    wanted = pair.spectrum(image)
    spectra = {grain: pair.spectrum(water, f"dose(share=0.5, grain={grain})") for grain in GRAINS}
    distance, grain = min((np.std(10 * np.log10(power / wanted)), grain) for grain, power in spectra.items())
    return f"{distance:.1f} ({grain:.2f})"


def column(pair: Pair) -> dict[str, str]:
    soft, sharp = pair.soft, pair.sharp
    cells = {"noise of soft and sharp, HU": f"{pair.noise_hu(soft):.0f} and {pair.noise_hu(sharp):.0f}"}
    for pipeline in ["identity", *PUBLISHED]:
        cells[pipeline] = f"{distance_db(pair.spectrum(soft, pipeline), pair.spectrum(sharp)):.1f}"
    for step, strengths in STEPS.items():
        cells[step.format("best")] = best_fit(pair, soft, sharp, step, strengths)
    cells["sharp to soft: kernel(sharpness=best)"] = best_fit(pair, sharp, soft, "kernel(sharpness={})", SOFTENING)
    cells["shape of soft: dose(grain=best)"] = best_grain(pair, soft)
    cells["shape of sharp: dose(grain=best)"] = best_grain(pair, sharp)
    return cells


def main(paths: list[str]) -> None:
    if not paths or len(paths) % 2:
        sys.exit(__doc__)
    pairs = [Pair(soft, sharp) for soft, sharp in zip(paths[::2], paths[1::2], strict=True)]
    columns = [column(pair) for pair in pairs]
    print(f"| distance in dB (best value) | {' | '.join(pair.name for pair in pairs)} |")
    print("|---|" + "--:|" * len(pairs))
    for row in columns[0]:
        print(f"| {row} | {' | '.join(cells[row] for cells in columns)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
