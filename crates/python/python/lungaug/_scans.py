"""Trained models, lung segmentation and quantification. lungaug is a research tool, not a medical device."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy, default_axes, layout
from ._files import Image, read
from ._labels import byte_labels
from ._reports import Results, notebook_html, read_report
from ._warnings import warn_all


class _Scan:
    """An image with its masks, each given as a path, an `Image` or an array.

    Attributes:
        shape: The image's shape, which the results take.
        names: The names that the label map's file gives its labels.
        native: The scan as the native module takes it.
    """

    def __init__(
        self, image: Any, spacing: Any, labels: Any = None, lungs: Any = None, names: Mapping[int, str] | None = None
    ) -> None:
        self._image = _as_image(image)
        self.shape = self._image.array.shape
        self._layout = layout(default_axes(self.shape))
        if isinstance(labels, str | PathLike):
            # Any other mask keeps its own labels, which the names then rename.
            labels = self.read_mask(labels, names if names and _native.holds_structure_set(labels) else None)
        if isinstance(lungs, str | PathLike):
            structures = _native.lung_structures(lungs)
            lungs = self.read_mask(lungs, dict(enumerate(structures, 1)), priority=structures)
        self.names: dict[int, str] = labels.names if isinstance(labels, Image) else {}

        direction = self._image.direction
        # A stated spacing replaces the gaps between the slices' own positions.
        positions = self._image.slice_positions if spacing is None else None
        self.native: _native.ScanArrays = {
            "image": self._layout.to_native(self._image.array, np.float32, "image"),
            "labels": self.native_mask(labels, "labels"),
            "lungs": self.native_mask(lungs, "lung mask"),
            "geometry": {
                "spacing": self._layout.spacing_to_native(self._image.spacing if spacing is None else spacing),
                "origin": self._image.origin,
                "direction": None if direction is None else direction.tolist(),
            },
            "slice_positions": [] if positions is None else positions.tolist(),
            "is_hu": self._image.is_hu,
        }

    def read_mask(
        self, path: str | PathLike[str], names: Mapping[int, str] | None, priority: Sequence[str] = ()
    ) -> Image:
        has_grid = self._image._file() is not None or self._image.origin is not None
        return read(path, like=self._image if has_grid else None, names=names, priority=priority)

    def native_mask(self, mask: Any, name: str) -> NDArray[np.uint8] | None:
        if mask is None:
            return None
        values = byte_labels(as_numpy(mask.array if isinstance(mask, Image) else mask, name), name)
        return self._layout.to_native(values, np.uint8, name)


def _as_image(image: Any) -> Image:
    if isinstance(image, Image):
        return image
    if isinstance(image, str | PathLike):
        return read(image)
    array = as_numpy(image, "image")
    return Image(array, spacing=None, origin=None, direction=None, slice_positions=None, names={}, warnings={})


def _predict_keywords(
    tile: int | None = None,
    overlap: float | None = None,
    flips: bool | None = None,
    trained_offset: float | None = None,
    trained_window: tuple[float, float] | None = None,
    postprocessing: bool = True,
) -> _native.PredictKeywords:
    return {
        "tile": tile,
        "overlap": overlap,
        "flips": flips,
        "trained_offset": trained_offset,
        "trained_window": trained_window,
        "postprocessing": postprocessing,
    }


class Run:
    """A model that `lungaug train` wrote, or the ensemble of folds that `lungaug train --folds` wrote.

    Its methods take an image as a path, as what `lungaug.read` gives, or as an array in y, x or z, y, x. An array must
    be oriented as a DICOM series is, and needs `spacing` if the model was trained with one.

    Attributes:
        classes: Each class's name by its label, in the order of the probabilities.
        members: The number of networks whose probabilities are averaged: 1 unless it is an ensemble.
        folder: The run folder, whose report a notebook shows.
        training: What `lungaug train --json` prints, if `lungaug.train` gave this run.
    """

    def __init__(self, folder: str | PathLike[str], *, device: str = "auto") -> None:
        self._native = _native.Run(folder, device)
        self.folder = Path(folder).absolute()
        self.training: Results | None = None
        self.classes = dict(self._native.classes)
        self.members = self._native.members
        if self._native.notice is not None:
            warn_all([self._native.notice])

    def _repr_html_(self) -> str | None:
        return notebook_html(read_report(self.folder))

    def export(self, path: str | PathLike[str], *, replace: bool = False) -> None:
        """Writes the model in its folder as an .onnx file, as `lungaug export` does."""
        warn_all(_native.export(self.folder, path, replace))

    def predict(
        self, image: Any, *, spacing: Any = None, lungs: Any = None, threads: int | None = None, **options: Any
    ) -> NDArray[np.uint8]:
        """The labels, on the image's own grid, by sliding-window inference.

        Args:
            lungs: For a model that has seen only lung, the mask to label. By default it is found from HU.
            threads: By default, one for each core.
            tile: The patch size of the sliding window, in pixels at the model's spacing.
            overlap: The fraction of a patch that the next patch overlaps.
            flips: Test-time augmentation: whether to average over flips along the run's flip axes.
            trained_offset: For a model that was not trained on HU, what was added to HU in its training images.
            trained_window: For such a model, the level and the width of its training images' window.
            postprocessing: False keeps the small or distant components that the run would remove.
        """
        scan = _Scan(image, spacing, lungs=lungs)
        prediction = self._native.predict(scan.native, _predict_keywords(**options), False, False, threads)
        warn_all(prediction["warnings"])
        return prediction["labels"].reshape(scan.shape)

    def probabilities(
        self, image: Any, *, spacing: Any = None, lungs: Any = None, threads: int | None = None, **options: Any
    ) -> NDArray[np.float32]:
        """Like `predict`, but gives each class's probabilities, along a first axis. They are not post-processed."""
        scan = _Scan(image, spacing, lungs=lungs)
        prediction = self._native.predict(scan.native, _predict_keywords(**options), True, False, threads)
        warn_all(prediction["warnings"])
        # Ctrl-C can interrupt this loop, and not np.stack.
        stacked = np.empty((len(self.classes), *scan.shape), np.float32)
        for index, probabilities in enumerate(prediction["probabilities"]):
            stacked[index] = probabilities.reshape(scan.shape)
        return stacked

    def disagreement(
        self, image: Any, *, spacing: Any = None, lungs: Any = None, threads: int | None = None, **options: Any
    ) -> NDArray[np.uint8]:
        """Like `predict`, but gives the percentage of an ensemble's members that prefer another class at each voxel."""
        scan = _Scan(image, spacing, lungs=lungs)
        prediction = self._native.predict(scan.native, _predict_keywords(**options), False, True, threads)
        warn_all(prediction["warnings"])
        percentages = prediction["disagreement"]
        assert percentages is not None
        return percentages.reshape(scan.shape)


def lungs(image: Any, *, spacing: Any = None, threads: int | None = None) -> NDArray[np.uint8]:
    """Segments the lungs of an image in HU, with no model: 1 is the right lung and 2 the left."""
    scan = _Scan(image, spacing)
    found = _native.lungs(scan.native, threads)
    warn_all(found["warnings"])
    return found["mask"].reshape(scan.shape)


@dataclass(frozen=True, eq=False)
class Quantified:
    """The figures and the maps of one scan.

    Attributes:
        summary: The figures, laid out as in the summary.json of `lungaug quantify`.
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
    extrapulmonary: Sequence[int] = (),
    regions: Any = None,
    region_names: Mapping[int, str] | None = None,
    background: Literal["outside", "healthy"] | None = None,
    unlabelled: Literal["ignore", "background"] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Quantified:
    """Measures the lungs of a scan, and each class of a model or of a label map in them.

    The image and the masks are taken as `Run` takes them. Sides and thirds need a direction, which an array lacks.

    Args:
        labels: A label map, or a folder with a binary mask for each class.
        names: The names of the label map's classes. Of an RT structure set, the structures to read.
        disease: Which classes are disease in the lung.
        extrapulmonary: Which are findings outside the lung. By default, those with a name such as "effusion".
        regions: A label map of regions, such as lobes, or a folder with a binary mask for each.
        region_names: The names of the regions' labels.
        background: Whether its 0 is outside the lung, or healthy lung too. By default, as the map shows.
        unlabelled: Whether its empty slices were not annotated, or hold only background. A sparse map needs it.
        options: Those of `Run.predict`.
    """
    if model is not None and labels is not None:
        raise ValueError("a model and labels would both give the classes; give one of the two")
    predict_keywords = _predict_keywords(**options)
    scan = _Scan(image, spacing, labels, lungs, names)
    run = Run(model) if isinstance(model, str | PathLike) else model
    if isinstance(regions, str | PathLike):
        regions = scan.read_mask(regions, None)
    label_keywords: _native.LabelKeywords = {
        "names": scan.names | dict(names or {}),
        "disease": list(disease),
        "extrapulmonary": list(extrapulmonary),
        "region_names": (regions.names if isinstance(regions, Image) else {}) | dict(region_names or {}),
        "background": background,
        "unlabelled": unlabelled,
    }
    native_run = None if run is None else run._native
    native_regions = scan.native_mask(regions, "regions")
    found = _native.quantify(scan.native, native_run, predict_keywords, label_keywords, native_regions, threads)
    warn_all(found["warnings"])
    return Quantified(
        summary=json.loads(found["summary_json"]),
        lungs=found["lungs"].reshape(scan.shape),
        labels=None if found["labels"] is None else found["labels"].reshape(scan.shape),
    )
