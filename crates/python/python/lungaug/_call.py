"""Converts a pipeline call's arguments for the native module, and its results back."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy, default_axes, layout, like
from ._labels import LabelCodes, rounded_labels

_MASK_KEYS = ("mask", "lungs")


class Options(TypedDict, total=False):
    """The keywords that every way of running a pipeline takes. `Pipeline.__call__` explains them."""

    axes: str | None
    left_right_axis: str
    scale: tuple[float, float] | None
    normalisation: tuple[float, float] | None
    noise_per_channel: bool
    unsided: Collection[str]
    border: str
    fill_label: int
    classes: int | None
    record: bool


class Call:
    """The samples of one call, which share an axis order: a sample and then its partners, or a batch.

    Attributes:
        arrays: Each sample, as the native module takes it.
        keywords: The options, as the native module takes them.
    """

    def __init__(self, samples: Sequence[Mapping[str, Any]], options: Options) -> None:
        _check_arguments(samples, options)
        self._samples = samples
        self._classes = options.get("classes")
        images = [as_numpy(sample["image"], "image") for sample in samples]
        self._layout = layout((options.get("axes") or default_axes(images[0].shape)).lower())

        fill_label = int(options.get("fill_label", 0))
        self._masks = {key: [_mask_of(sample, key) for sample in samples] for key in _MASK_KEYS}
        self._named_masks = [_named_masks_of(sample) for sample in samples]
        self._sided = sided_names(self._named_masks[0], options.get("unsided", ()))
        # Named masks share the fill label with `mask`, and so its codes.
        labels = [*self._masks["mask"], *(mask for masks in self._named_masks for mask in masks.values())]
        self._codes = {
            "mask": LabelCodes([mask for mask in labels if mask is not None], fill_label),
            "lungs": LabelCodes([mask for mask in self._masks["lungs"] if mask is not None]),
        }
        self.arrays = [self._native_sample(number, image) for number, image in enumerate(images)]
        self.keywords: _native.PipelineKeywords = {
            "scale": options.get("scale"),
            "normalisation": options.get("normalisation"),
            "noise_per_channel": bool(options.get("noise_per_channel")),
            "border": options.get("border", "air"),
            "fill_label": self._codes["mask"].code(fill_label),
            "left_right_axis": "zyx".index(options.get("left_right_axis", "x")),
            "with_soft_labels": self._classes is not None,
            "with_record": bool(options.get("record")),
        }

    def _native_sample(self, number: int, image: NDArray[Any]) -> _native.SampleArrays:
        spacing = self._samples[number].get("spacing", self._samples[0].get("spacing"))
        return {
            "image": self._layout.to_native(image, np.float32, "image"),
            "mask": self._native_mask("mask", number),
            "lungs": self._native_mask("lungs", number),
            "masks": [
                {"name": name, "labels": self._encode(mask, "mask", f"mask {name!r}"), "is_sided": name in self._sided}
                for name, mask in self._named_masks[number].items()
            ],
            "spacing": self._layout.spacing_to_native(spacing),
        }

    def _native_mask(self, key: str, number: int) -> NDArray[np.uint8] | None:
        mask = self._masks[key][number]
        return None if mask is None else self._encode(mask, key, key)

    def _encode(self, mask: NDArray[Any], key: str, name: str) -> NDArray[np.uint8]:
        return self._layout.for_mask(mask).to_native(self._codes[key].encode(mask), np.uint8, name)

    def _decode(self, codes: NDArray[np.uint8], key: str, given: NDArray[Any], stacked: bool = False) -> NDArray[Any]:
        return self._codes[key].decode(self._layout.for_mask(given).from_native(codes, stacked), given.dtype)

    def restore(self, key: str, array: NDArray[Any], number: int = 0, stacked: bool = False) -> Any:
        """An image or a mask in the axis order and the type that sample `number` gave it."""
        if key == "image":
            return like(self._samples[number][key], self._layout.from_native(array, stacked))
        given = self._masks[key][number]
        assert given is not None
        return like(self._samples[number][key], self._decode(array, key, given, stacked))

    def result(self, native: dict[str, Any], number: int = 0) -> dict[str, Any]:
        """The dict that the user gets for sample `number`."""
        result = {key: self.restore(key, native[key], number) for key in ("image", *_MASK_KEYS) if key in native}
        if (given := self._samples[number].get("masks")) is not None:
            named = zip(self._named_masks[number].items(), native.get("masks", []), strict=True)
            result["masks"] = {
                name: like(given[name], self._decode(codes, "mask", mask)) for (name, mask), codes in named
            }
        if self._classes is not None:
            result["soft_mask"] = like(self._samples[number].get("mask"), self._soft_mask(native, self._classes))
        if details := native.get("details"):
            result["record"] = json.loads(details["record_json"])
            if details["spacing"] is not None:
                result["spacing"] = self._layout.vector_from_native(details["spacing"])
                result["origin_shift"] = self._layout.vector_from_native(details["origin_shift"])
        return result

    def _soft_mask(self, native: dict[str, Any], classes: int) -> NDArray[np.float32]:
        if "soft_labels" not in native:
            raise ValueError("`classes` asks for soft labels; give a mask")
        fractions_by_code = dict(native["soft_labels"])
        shape = next(iter(fractions_by_code.values())).shape
        planes = np.zeros((classes, *shape), np.float32)
        for code, fractions in fractions_by_code.items():
            label = self._codes["mask"].label(code)
            if label >= classes:
                raise ValueError(f"the mask holds label {label}; give `classes` of at least {label + 1}")
            if label >= 0:
                planes[label] = fractions
        return layout("c" + self._layout.spatial).from_native(planes)


def _check_arguments(samples: Sequence[Mapping[str, Any]], options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(["mask", "masks", "lungs", "spacing", "partner", "seed", *Options.__annotations__])
        raise TypeError(f"unknown argument {min(unknown)!r}; choose from {known}")
    if any(not isinstance(sample, Mapping) or "image" not in sample for sample in samples):
        raise TypeError("a partner is a dict such as {'image': x, 'mask': m}")
    if options.get("left_right_axis", "x") not in ("z", "y", "x"):
        raise ValueError(f"left_right_axis is {options['left_right_axis']!r}; give 'x', 'y' or 'z'")


def _mask_of(sample: Mapping[str, Any], key: str) -> NDArray[Any] | None:
    mask = sample.get(key)
    return None if mask is None else rounded_labels(as_numpy(mask, key))


def _named_masks_of(sample: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    masks = named_masks(sample.get("masks"))
    return {name: rounded_labels(as_numpy(mask, f"mask {name!r}")) for name, mask in masks.items()}


def named_masks(masks: Any) -> Mapping[str, Any]:
    """The argument `masks`, checked."""
    if masks is None:
        return {}
    if not isinstance(masks, Mapping) or not all(isinstance(name, str) for name in masks):
        raise TypeError("`masks` is a dict of named masks, such as {'lesion': a, 'lobes': b}")
    return masks


def sided_names(masks: Mapping[str, Any], unsided: Collection[str]) -> set[str]:
    """The named masks whose labels a flip swaps. A boolean mask has no room for a second side."""
    unsided = {unsided} if isinstance(unsided, str) else set(unsided)
    if unknown := unsided - masks.keys():
        raise ValueError(f"`unsided` names {min(unknown)!r}, which is not in `masks`; choose from {list(masks)}")
    return {name for name, mask in masks.items() if as_numpy(mask, f"mask {name!r}").dtype != np.bool_} - unsided
