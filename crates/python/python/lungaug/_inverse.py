"""Converts the arguments of `Pipeline.invert` for the native module, and its results back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy, layout, like
from ._labels import LabelCodes, rounded_labels

_AIR_HU = -1024.0
_LABEL_COUNT = 256


class Inverse:
    """The inverse of one record, for arrays with these `axes`, which may each lack the channel axis."""

    def __init__(self, native: _native.Inverse, axes: str) -> None:
        self._native = native
        self._layout = layout(axes if "c" in axes else "c" + axes)

    def image(self, given: Any, fill: float | Sequence[float] | None, class_channels: bool | None) -> Any:
        array = as_numpy(given, "image")
        own_layout = self._layout.for_mask(array)
        image = own_layout.to_native(array, np.float32, "image")
        count = len(image) if "c" in own_layout.axes else 1
        fills = np.asarray(_default_fill(image) if fill is None else fill, np.float32).ravel()
        if len(fills) not in (1, count) or not np.isfinite(fills).all():
            raise ValueError(f"fill is {fill}; give a finite number, or one for each of the {count} channels")
        if count > 1 and class_channels is not False:
            image = self._with_classes_swapped_back(image, is_stated=bool(class_channels))
        return like(given, own_layout.from_native(self._native.image(image, np.resize(fills, count).tolist())))

    def mask(self, given: Any, name: str, fill_label: int, is_sided: bool = True) -> Any:
        return self._labels(given, name, fill_label, lambda codes, fill: self._native.mask(codes, fill, is_sided))

    def lungs(self, given: Any) -> Any:
        return self._labels(given, "lungs", 0, lambda codes, _: self._native.lungs(codes))

    def _labels(
        self, given: Any, name: str, fill_label: int, invert: Callable[[NDArray[np.uint8], int], NDArray[np.uint8]]
    ) -> Any:
        mask = rounded_labels(as_numpy(given, name))
        own_layout = self._layout.for_mask(mask)
        codes = LabelCodes([mask], fill_label)
        inverted = invert(own_layout.to_native(codes.encode(mask), np.uint8, name), codes.code(fill_label))
        return like(given, codes.decode(own_layout.from_native(inverted), mask.dtype))

    def _with_classes_swapped_back(self, image: NDArray[np.float32], is_stated: bool) -> NDArray[np.float32]:
        """Channel k holds label k, so a flip that swapped labels swapped their channels."""
        channels = list(range(len(image)))
        labels = [self._native.label(channel) if channel < _LABEL_COUNT else channel for channel in channels]
        if labels == channels:
            return image
        if not (is_stated or sums_to_one(image)):
            raise ValueError(
                "the record swapped left and right labels, and the image's channels may or may not be classes; "
                "pass class_channels=True if channel k belongs to label k, and else class_channels=False"
            )
        if max(labels) >= len(image):
            raise ValueError(f"the record swapped label {max(labels)}, which has no channel; give one for each label")
        return image[np.argsort(labels)]


def sums_to_one(channels: NDArray[Any]) -> bool:
    """Whether the channels are the probabilities of a softmax, perhaps in half precision."""
    return bool(channels.min() >= 0 and np.allclose(channels.sum(axis=0), 1, atol=0.01))


def _default_fill(image: NDArray[np.float32]) -> float:
    """Air for a scan, and 0 for probabilities. All channels share it, so that an argmax there gives the background."""
    lowest = float(image.min(initial=0))
    if np.isnan(lowest):
        raise ValueError("the image holds NaN; replace it")
    return max(lowest, _AIR_HU)
