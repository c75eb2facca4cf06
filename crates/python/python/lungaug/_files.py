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
        warnings: What is doubtful about the file, by code.
    """

    array: NDArray[np.float32]
    spacing: tuple[float, ...] | None
    origin: tuple[float, ...] | None
    direction: NDArray[np.float64] | None
    warnings: dict[str, str]


def read(path: str | PathLike[str], *, threads: int | None = None) -> Image:
    """Reads an image or a mask, on all cores unless told otherwise."""
    array, (spacing, origin, direction), doubts = _native.read(path, threads or 0)
    for _, message in doubts:
        warnings.warn(f"{path}: {message}", stacklevel=2)
    array = array[0] if len(array) == 1 else array
    return Image(
        array,
        None if spacing is None else tuple(spacing[-array.ndim :]),
        None if origin is None else tuple(origin),
        None if direction is None else np.array(direction),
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
