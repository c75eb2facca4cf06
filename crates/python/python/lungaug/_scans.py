"""Trained models, lung fields and quantification. lungaug is a research tool, not a medical device."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy, default_axes, layout
from ._files import Image, read
from ._labels import whole


class _Scan:
    """An image with its masks, as the native module takes them."""

    def __init__(self, image: Any, spacing: Any, labels: Any = None, lungs: Any = None) -> None:
        self._path = image if isinstance(image, str | PathLike) else None
        self.names: dict[int, str] = {}
        if self._path is not None:
            image = read(self._path)
        if not isinstance(image, Image):
            image = Image(as_numpy(image, "image"), None, None, None, None, {}, {})
        self.shape = image.array.shape
        self._layout = layout(default_axes(self.shape))
        millimetres = self._layout.spacing_to_native(image.spacing if spacing is None else spacing)
        direction, positions = (a if a is None else a.tolist() for a in (image.direction, image.slice_positions))
        self.native = (
            self._layout.to_native(image.array, np.float32, "image"),
            self._mask(labels, "labels"),
            self._mask(lungs, "lung mask"),
            (millimetres, image.origin, direction),
            positions if positions and spacing is None else [],
        )

    def _mask(self, mask: Any, name: str) -> NDArray[np.uint8] | None:
        if mask is None:
            return None
        if isinstance(mask, str | PathLike):
            mask = read(mask, like=self._path)
        if isinstance(mask, Image):
            self.names, mask = self.names or (mask.names if name == "labels" else {}), mask.array
        values = whole(as_numpy(mask, name))
        if values.size and not 0 <= values.min() <= values.max() <= 255:
            raise ValueError(f"the {name} must lie from 0 to 255, and run from {values.min()} to {values.max()}")
        return self._layout.to_native(values, np.uint8, name)


def _warn(messages: Sequence[str], depth: int) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=depth + 1)


class Run:
    """A model that `lungaug train` wrote.

    Its methods take an image as a path, as what `lungaug.read` gives, or as an array in y, x or z, y, x. An array must
    lie as a DICOM series does, and needs `spacing` if the model was trained with one.

    Attributes:
        classes: Each class's name by its label, in the order of the probabilities.
    """

    def __init__(self, folder: str | PathLike[str], *, device: str = "auto") -> None:
        self._native = _native.Run(folder, device)
        self.classes = dict(self._native.classes())
        _warn([self._native.notice] if self._native.notice else [], 2)

    def predict(
        self, image: Any, *, spacing: Any = None, lungs: Any = None, threads: int | None = None, **options: Any
    ) -> NDArray[np.uint8]:
        """The labels, on the image's own grid.

        Args:
            lungs: For a model that has seen only lung, the mask to label. By default it is found from HU.
            options: `tile`, `overlap`, `flips`, `trained_window` and `trained_offset`, as `lungaug predict` has them.
        """
        return self._predict(_Scan(image, spacing, lungs=lungs), False, threads, options)[0]

    def probabilities(
        self, image: Any, *, spacing: Any = None, lungs: Any = None, threads: int | None = None, **options: Any
    ) -> NDArray[np.float32]:
        """Like `predict`, with a first axis for the classes."""
        return np.stack(self._predict(_Scan(image, spacing, lungs=lungs), True, threads, options)[1])

    def _predict(
        self, scan: _Scan, with_probabilities: bool, threads: int | None, options: Mapping[str, Any]
    ) -> tuple[NDArray[np.uint8], list[NDArray[np.float32]]]:
        labels, planes, doubts = self._native.predict(
            scan.native, _options(**options), with_probabilities, threads or 0
        )
        _warn(doubts, 3)
        return labels.reshape(scan.shape), [plane.reshape(scan.shape) for plane in planes]


def _options(
    tile: int | None = None,
    overlap: float | None = None,
    flips: bool | None = None,
    trained_offset: float | None = None,
    trained_window: tuple[float, float] | None = None,
) -> tuple[Any, ...]:
    return tile, overlap, flips, trained_offset, trained_window


def lungs(image: Any, *, spacing: Any = None, threads: int | None = None) -> NDArray[np.uint8]:
    """The lungs of an image in HU, found with no model: 1 is the right and 2 the left."""
    scan = _Scan(image, spacing)
    mask, doubts = _native.lungs(scan.native, threads or 0)
    _warn(doubts, 2)
    return mask.reshape(scan.shape)


@dataclass(frozen=True, eq=False)
class Quantified:
    """The figures and the maps of one scan.

    Attributes:
        summary: What `lungaug quantify` writes as summary.json.
        lungs: 1 in the right lung and 2 in the left.
        labels: The classes within the lungs, if there were labels or a model.
    """

    summary: dict[str, Any]
    lungs: NDArray[np.uint8]
    labels: NDArray[np.uint8] | None


def quantify(
    image: Any,
    *,
    model: Run | str | PathLike[str] | None = None,
    labels: Any = None,
    lungs: Any = None,
    spacing: Any = None,
    names: Mapping[int, str] | None = None,
    disease: Sequence[int] = (),
    background: Literal["outside", "healthy"] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Quantified:
    """Measures the lungs of a scan, and each class of a model or of a label map in them.

    The image and the masks are taken as `Run` takes them. Sides and thirds need a direction, which an array lacks.

    Args:
        names: The names of the label map's classes.
        disease: Which of them are disease.
        background: Whether its 0 is outside the lung, or healthy lung too. By default, as the map shows.
        options: Those of `Run.predict`.
    """
    if model is not None and labels is not None:
        raise ValueError("a model and labels would both give the classes; give one of the two")
    scan, run, settings = _Scan(image, spacing, labels, lungs), model, _options(**options)
    if isinstance(run, str | PathLike):
        run = Run(run)
    meaning = list((scan.names | dict(names or {})).items()), list(disease), background
    chosen = None if run is None else (run._native, settings)
    text, mask, found = _native.quantify(scan.native, chosen, meaning, threads or 0)
    summary = json.loads(text)
    _warn([warning["message"] for warning in summary["warnings"]], 2)
    return Quantified(summary, mask.reshape(scan.shape), None if found is None else found.reshape(scan.shape))
