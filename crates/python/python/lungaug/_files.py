"""Images on disk, and synthetic ones."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy, layout
from ._labels import byte_labels
from ._warnings import warn_all


@dataclass(frozen=True)
class _Source:
    """Where an image was read from and how, so that a mask can be placed on it later."""

    path: str
    keywords: _native.ReadKeywords
    shape: tuple[int, ...]
    origin: tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Image:
    """What a file holds. Geometry that neither the file nor the user states is None.

    Attributes:
        array: float32 in z, y, x, or in y, x for one slice.
        spacing: Millimetres along each axis of the array.
        origin: The centre of the first voxel, in LPS millimetres.
        direction: The LPS unit vectors of z, y and x, as rows.
        slice_positions: Each slice's first pixel, where the file gives each its own. Uneven gaps show here.
        names: The names of a segmentation's labels.
        warnings: What is doubtful about the file, by code.
        is_hu: Whether the values are HU, where the user or the file states it. With None, their appearance decides.
    """

    array: NDArray[np.float32]
    spacing: tuple[float, ...] | None
    origin: tuple[float, ...] | None
    direction: NDArray[np.float64] | None
    slice_positions: NDArray[np.float64] | None
    names: dict[int, str]
    warnings: dict[str, str]
    is_hu: bool | None = None
    _source: _Source | None = field(default=None, repr=False)

    def _file(self) -> _Source | None:
        """Its source, unless `dataclasses.replace` has since moved it to another grid."""
        source = self._source
        origin = None if self.origin is None else tuple(self.origin)
        return source if source is not None and (source.shape, source.origin) == (self.array.shape, origin) else None

    def _grid(self) -> _native.ImageGrid:
        return {
            "shape": (1, *self.array.shape)[-3:],
            "geometry": _geometry(self.array.ndim, self.spacing, self.origin, self.direction),
            "slice_positions": [] if self.slice_positions is None else self.slice_positions.tolist(),
        }


def _geometry(
    ndim: int, spacing: Sequence[float] | None, origin: Sequence[float] | None, direction: Any
) -> _native.Geometry:
    return {
        "spacing": layout("zyx"[-max(ndim, 2) :]).spacing_to_native(spacing),
        "origin": origin,
        "direction": None if direction is None else np.asarray(direction).tolist(),
    }


def read(
    path: str | PathLike[str],
    *,
    series: int | str | None = None,
    hu_offset: float | None = None,
    hu_window: tuple[float, float] | None = None,
    spacing: Sequence[float] | None = None,
    orientation: str | None = None,
    like: str | PathLike[str] | Image | None = None,
    mask_order: Literal["same", "reversed"] | None = None,
    priority: Sequence[str] = (),
    names: Mapping[int, str] | None = None,
    threads: int | None = None,
) -> Image:
    """Reads an image, a mask or a folder of DICOM files. What a keyword states beats what the file does.

    Args:
        series: Which series of a folder: its number in the error that lists them, its UID or its description.
        hu_offset: What was added to HU to store them.
        hu_window: The level and the width of the window that was spread over the stored range.
        spacing: Millimetres along z, y and x, or along y and x to keep the file's gap between slices.
        orientation: Where the stored x, y and z axes point, such as "LPS", as nibabel's `aff2axcodes` gives it.
        like: An image, as a path or an `Image`. `path` is then a mask, an RT structure set, or a folder with a binary
            mask for each class, and is placed on that image's grid. The keywords above then describe the image's file.
        mask_order: The slice order of a mask without geometry, relative to its image. A DICOM series needs it.
        priority: Names of segments, of which the earlier wins where two overlap.
        names: The label to give each named segment, such as {1: "GTV-1"}. Of an RT structure set, only these are read.
        threads: By default, one for each core.
    """
    keywords: _native.ReadKeywords = {
        "series": None if series is None else str(series),
        "hu_offset": hu_offset,
        "hu_window": hu_window,
        "spacing": None if spacing is None else [float(mm) for mm in spacing],
        "orientation": orientation,
        "mask_order": mask_order,
        "priority": list(priority),
        "names": dict(names or {}),
    }
    if isinstance(like, Image):
        source = like._file()
        if source is None:
            contents = _native.read(path, like._grid(), keywords, threads)
            warn_all(contents["warnings"])
            return _image(contents)
        stated: Any = {key: value for key, value in keywords.items() if value is not None}
        stated["priority"] = list(priority) or source.keywords["priority"]
        keywords = source.keywords | stated
        like = source.path

    contents = _native.read(path, like, keywords, threads)
    warn_all(contents["warnings"])
    image = _image(contents)
    file = os.path.abspath(path if like is None else like)
    return dataclasses.replace(image, _source=_Source(file, keywords, image.array.shape, image.origin))


def _image(contents: _native.ReadResult) -> Image:
    volume = contents["array"]
    array = volume[0] if len(volume) == 1 else volume
    geometry = contents["geometry"]
    return Image(
        array=array,
        spacing=None if geometry["spacing"] is None else tuple(geometry["spacing"][-array.ndim :]),
        origin=None if geometry["origin"] is None else tuple(geometry["origin"]),
        direction=None if geometry["direction"] is None else np.array(geometry["direction"]),
        slice_positions=np.array(contents["slice_positions"]) if contents["slice_positions"] else None,
        names=dict(contents["names"]),
        warnings=dict(contents["warnings_by_code"]),
        is_hu=contents["is_hu"],
    )


def write(
    path: str | PathLike[str],
    array: Any,
    *,
    spacing: Sequence[float] | None = None,
    origin: Sequence[float] | None = None,
    direction: Any = None,
    like: Image | None = None,
    names: Mapping[int, str] | None = None,
    replace: bool = False,
    threads: int | None = None,
) -> None:
    """Writes y, x or z, y, x in the format that `path` ends in: as integers if all values are, and else as float32.

    The file appears whole or not at all. The geometry is given as `Image` has it.

    Args:
        like: An image on the same grid, which gives the geometry that is not stated. A DICOM SEG (.dcm) needs the
            series that it refers to, as `read` gave it, and carries its patient's and its study's tags.
        names: The names of a label map's labels, which a .seg.nrrd and a DICOM SEG hold.
    """
    values = as_numpy(array, "image")
    order = layout("zyx"[-max(values.ndim, 2) :])
    is_dicom = os.fspath(path).lower().endswith(".dcm")
    if like is not None:
        if like.array.shape != values.shape:
            raise ValueError(f"the array is {values.shape} but `like` is {like.array.shape}; give both on one grid")
        if "uneven_spacing" in like.warnings and spacing is None and not is_dicom:
            raise ValueError("`like` has unevenly spaced slices, and the file holds one gap; state `spacing`")
        spacing = like.spacing if spacing is None else spacing
        origin = like.origin if origin is None else origin
        direction = like.direction if direction is None else direction
    geometry = _geometry(values.ndim, spacing, origin, direction)
    if not is_dicom and not os.fspath(path).lower().endswith(".seg.nrrd"):
        if names:
            raise ValueError(f"{path}: its format holds no names; end the name in .seg.nrrd or .dcm")
        _native.write(path, order.to_native(values, np.float32, "image"), geometry, replace, threads)
        return

    series: _native.SeriesChoice | None = None
    if is_dicom:
        source = None if like is None else like._file()
        if source is None:
            raise ValueError(f"{path}: a DICOM SEG refers to a series; pass like=lungaug.read(SERIES)")
        series = {"path": source.path, "series": source.keywords["series"]}
    labels = order.to_native(byte_labels(values, "labels"), np.uint8, "labels")
    _native.write_segmentation(path, labels, list((names or {}).items()), geometry, series, replace, threads)


def phantom(patient: int = 0, *, seed: int = 0, slices: int = 1, size: int = 256) -> dict[str, Any]:
    """A synthetic chest CT in HU, as the keywords of a pipeline's call: "image", "mask", "lungs" and "spacing".

    The mask holds 0 outside the lung, 1 normal, 2 ground glass, 3 consolidation, 4 reticular, 5 emphysema and
    6 honeycombing. One slice comes as a 2D array.
    """
    scan = _native.phantom(seed, patient, slices, size)
    if slices == 1:
        for key in ("image", "mask", "lungs"):
            scan[key] = scan[key][0]
    scan["spacing"] = tuple(scan["spacing"][-scan["image"].ndim :])
    return scan
