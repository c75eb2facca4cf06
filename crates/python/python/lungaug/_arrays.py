"""NumPy arrays and tensors in any axis order, to and from the native module's channel, z, y, x."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ORDER = "czyx"
_MAX_CHANNELS = 4


def is_tensor(array: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def as_numpy(array: Any, name: str) -> NDArray[Any]:
    if is_tensor(array):
        if array.device.type != "cpu":
            raise ValueError(f"the {name} is on {array.device}; augment it before it leaves the CPU")
        array = (array.float() if str(array.dtype) == "torch.bfloat16" else array).detach().numpy()
    result = np.asarray(array)
    if result.dtype.kind not in "biuf":
        raise TypeError(f"the {name} holds {result.dtype}; give an array or a tensor of real numbers")
    return result


def like(given: Any, array: NDArray[Any]) -> Any:
    """`array` as a tensor if `given` is one."""
    return sys.modules["torch"].from_numpy(array) if is_tensor(given) else array


def default_axes(shape: Sequence[int]) -> str:
    if len(shape) not in (2, 3):
        raise ValueError(f"an image of shape {tuple(shape)} needs `axes`, such as axes='czyx'")
    if len(shape) == 3 and shape[2] <= _MAX_CHANNELS < min(shape[:2]):
        raise ValueError(f"the last axis of {tuple(shape)} looks like channels; give axes='yxc', or axes='zyx'")
    return "zyx"[-len(shape) :]


class Layout:
    """One order of axes, such as "cxyz", with its transposition to the native order and back."""

    def __init__(self, axes: str) -> None:
        if not {"y", "x"} <= set(axes) <= set(_ORDER) or len(set(axes)) != len(axes):
            raise ValueError(f"axes={axes!r} must name y and x, and may name z and c, each once")
        self.axes = axes
        self.spatial = axes.replace("c", "")
        self._to_native_order = [axes.index(letter) for letter in _ORDER if letter in axes]
        self._from_native_order = [self._to_native_order.index(axis) for axis in range(len(axes))]
        self._lacks_slices = "c" in axes and "z" not in axes

    def for_mask(self, mask: NDArray[Any]) -> "Layout":
        """A mask may lack the image's channel axis."""
        return layout(self.spatial) if mask.ndim == len(self.spatial) else self

    def to_native(self, array: NDArray[Any], dtype: type[np.generic], name: str) -> NDArray[Any]:
        if array.ndim != len(self.axes):
            raise ValueError(f"the {name} has shape {array.shape}, which does not fit the axes {self.axes!r}")
        array = array.transpose(self._to_native_order)
        return np.require(array[:, None] if self._lacks_slices else array, dtype, ["C", "A"])

    def from_native(self, array: NDArray[Any], stacked: bool = False) -> NDArray[Any]:
        """A `stacked` array has a batch axis first, which stays there."""
        if self._lacks_slices:
            array = array[..., 0, :, :]
        order = self._from_native_order
        if stacked:
            order = [0, *(axis + 1 for axis in order)]
        return np.ascontiguousarray(array.transpose(order))

    def spacing_to_native(self, spacing: Any) -> list[float] | None:
        if spacing is None:
            return None
        given = [float(spacing)] * len(self.spatial) if np.ndim(spacing) == 0 else [float(mm) for mm in spacing]
        if len(given) != len(self.spatial):
            raise ValueError(f"the spacing has {len(given)} numbers; give one for each of the axes {self.spatial!r}")
        return [given[self.spatial.index(letter)] if letter in self.spatial else 1.0 for letter in "zyx"]

    def vector_from_native(self, vector: Sequence[float]) -> tuple[float, ...]:
        return tuple(vector["zyx".index(letter)] for letter in self.spatial)


layout = lru_cache(maxsize=64)(Layout)
