"""Images on disk, and synthetic ones."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy, layout


@dataclass(frozen=True, eq=False)
class Image:
    """What a file holds. Geometry that it does not state is None.

    Attributes:
        array: float32 in z, y, x, or in y, x for one slice.
        spacing: Millimetres along each axis of the array.
        origin: The centre of the first voxel, in LPS millimetres.
        direction: The LPS unit vectors of z, y and x, as rows.
        slice_positions: Each slice's first pixel, where the file gives each its own. Uneven gaps show here.
        names: The names of a segmentation's labels.
        warnings: What is doubtful about the file, by code.
    """

    array: NDArray[np.float32]
    spacing: tuple[float, ...] | None
    origin: tuple[float, ...] | None
    direction: NDArray[np.float64] | None
    slice_positions: NDArray[np.float64] | None
    names: dict[int, str]
    warnings: dict[str, str]


def read(
    path: str | PathLike[str],
    *,
    series: int | str | None = None,
    hu_offset: float | None = None,
    hu_window: tuple[float, float] | None = None,
    like: str | PathLike[str] | None = None,
    priority: Sequence[str] = (),
    threads: int | None = None,
) -> Image:
    """Reads an image, a mask or a folder of DICOM files, on all cores unless told otherwise.

    Args:
        series: Which series of a folder: its number in the error that lists them, its UID or its description.
        hu_offset: What was added to HU to store them.
        hu_window: The level and the width that were spread over the stored range.
        like: An image, on whose grid this mask is to be placed.
        priority: Names of segments, of which the earlier wins where two overlap.
    """
    choice = None if series is None else str(series)
    contents = _native.read(path, like, choice, (hu_offset, hu_window), list(priority), threads or 0)
    array, (spacing, origin, direction), positions, names, doubts = contents
    for _, message in doubts:
        warnings.warn(f"{path}: {message}", stacklevel=2)
    array = array[0] if len(array) == 1 else array
    return Image(
        array,
        None if spacing is None else tuple(spacing[-array.ndim :]),
        None if origin is None else tuple(origin),
        None if direction is None else np.array(direction),
        np.array(positions) if positions else None,
        dict(names),
        dict(doubts),
    )


def write(
    path: str | PathLike[str],
    array: Any,
    *,
    spacing: Sequence[float] | None = None,
    origin: Sequence[float] | None = None,
    direction: Any = None,
    replace: bool = False,
    threads: int | None = None,
) -> None:
    """Writes y, x or z, y, x in the format that `path` ends in: as integers if all values are, and else as float32."""
    values = as_numpy(array, "image")
    order = layout("zyx"[-max(values.ndim, 2) :])
    geometry = order.spacing_to_native(spacing), origin, None if direction is None else np.asarray(direction).tolist()
    _native.write(path, order.to_native(values, np.float32, "image"), geometry, replace, threads or 0)


def phantom(patient: int = 0, *, seed: int = 0, slices: int = 1, size: int = 256) -> dict[str, Any]:
    """A synthetic chest CT in HU, as the keywords of a pipeline's call: "image", "mask", "lungs" and "spacing".

    The mask holds 0 outside the lung, 1 normal, 2 ground glass, 3 consolidation, 4 reticular, 5 emphysema and
    6 honeycombing. One slice comes as a 2D array.
    """
    arrays, spacing = _native.phantom(seed, patient, slices, size)
    image, mask, lungs = (array[0] if slices == 1 else array for array in arrays)
    return {"image": image, "mask": mask, "lungs": lungs, "spacing": tuple(spacing[-image.ndim :])}
