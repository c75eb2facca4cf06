"""One call's arguments on their way to the native module, and its results on their way back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_numpy, default_axes, layout, like
from ._labels import LabelCodes, whole

_MASKS = ("mask", "lungs")


class Options(TypedDict, total=False):
    """The keywords that every way of running a pipeline takes. `Pipeline.__call__` explains them."""

    axes: str | None
    scale: tuple[float, float] | None
    border: str
    fill_label: int
    classes: int | None
    record: bool


class Call:
    """Samples of one axis order: the first is the one to augment, or all are a batch."""

    def __init__(self, samples: Sequence[Mapping[str, Any]], options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(["mask", "lungs", "spacing", "partner", "seed", *Options.__annotations__])
            raise TypeError(f"unknown argument {min(unknown)!r}; choose from {known}")
        if any(not isinstance(sample, Mapping) or "image" not in sample for sample in samples):
            raise TypeError("a partner is a dict such as {'image': x, 'mask': m}")
        self._samples = samples
        self._classes = options.get("classes")
        images = [as_numpy(sample["image"], "image") for sample in samples]
        self.layout = layout((options.get("axes") or default_axes(images[0].shape)).lower())
        self._masks = {
            key: [None if sample.get(key) is None else whole(as_numpy(sample[key], key)) for sample in samples]
            for key in _MASKS
        }
        fill_label = int(options.get("fill_label", 0))
        self._codes = {
            key: LabelCodes([mask for mask in masks if mask is not None], fill_label if key == "mask" else 0)
            for key, masks in self._masks.items()
        }
        self.arrays = [
            (
                self.layout.to_native(image, np.float32, "image"),
                self._native_mask("mask", number),
                self._native_mask("lungs", number),
                self.layout.spacing_to_native(sample.get("spacing", samples[0].get("spacing"))),
            )
            for number, (sample, image) in enumerate(zip(samples, images, strict=True))
        ]
        wants = self._classes is not None, bool(options.get("record"))
        self.options = (
            options.get("scale"),
            options.get("border", "air"),
            self._codes["mask"].code(fill_label),
            *wants,
        )

    def _native_mask(self, key: str, number: int) -> NDArray[np.uint8] | None:
        mask = self._masks[key][number]
        return (
            None if mask is None else self.layout.for_mask(mask).to_native(self._codes[key].encode(mask), np.uint8, key)
        )

    def restore(self, key: str, array: NDArray[Any], number: int = 0, stacked: bool = False) -> Any:
        """An image or a mask in the form that sample `number` gave it."""
        if key == "image":
            return like(self._samples[number][key], self.layout.from_native(array, stacked))
        given = self._masks[key][number]
        assert given is not None
        labels = self._codes[key].decode(self.layout.for_mask(given).from_native(array, stacked), given.dtype)
        return like(self._samples[number][key], labels)

    def result(self, native: dict[str, Any], number: int = 0) -> dict[str, Any]:
        result = {key: self.restore(key, native[key], number) for key in ("image", *_MASKS) if key in native}
        if self._classes is not None:
            result["soft_mask"] = like(self._samples[number].get("mask"), self._soft_mask(native, self._classes))
        if "details" in native:
            record, spacing, shift = native["details"]
            result["record"] = json.loads(record)
            if spacing is not None:
                result["spacing"] = self.layout.vector_from_native(spacing)
                result["origin_shift"] = self.layout.vector_from_native(shift)
        return result

    def _soft_mask(self, native: dict[str, Any], classes: int) -> NDArray[np.float32]:
        if "shares" not in native:
            raise ValueError("`classes` asks for soft labels; give a mask")
        planes = np.zeros((classes, *native["shares"][0][1].shape), np.float32)
        for code, shares in native["shares"]:
            label = self._codes["mask"].label(code)
            if label >= classes:
                raise ValueError(f"the mask holds label {label}; give `classes` of at least {label + 1}")
            if label >= 0:
                planes[label] = shares
        return layout("c" + self.layout.spatial).from_native(planes)
