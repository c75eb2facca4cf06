"""Labels of any dtype, to and from the native module's bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TOLERANCE = 0.05


def whole(mask: NDArray[Any]) -> NDArray[Any]:
    """Floats are rounded, so that 2.9999999 is label 3."""
    if mask.dtype.kind != "f":
        return mask
    rounded: NDArray[Any] = np.rint(mask)
    if not np.all(np.abs(mask - rounded) <= _TOLERANCE):
        raise ValueError("the mask holds values that are not whole numbers; give a map of labels")
    return rounded


class LabelCodes:
    """A byte for each label of some masks. Labels from 0 to 255 are their own code, so a pipeline can name them."""

    def __init__(self, masks: Sequence[NDArray[Any]], fill_label: int = 0) -> None:
        self._values = np.arange(256)
        self._foreign: dict[int, int] = {}
        wide = [mask for mask in masks if mask.dtype not in (np.uint8, np.bool_) and mask.size]
        low = min([fill_label, *(int(mask.min()) for mask in wide)])
        high = max([fill_label, *(int(mask.max()) for mask in wide)])
        self._is_signed = low < 0 and low >= -128 and high <= 127 and len(wide) == len(masks)
        if self._is_signed:
            self._values[128:] -= 256
        elif low < 0 or high > 255:
            present = {fill_label}.union(*(map(int, np.unique(mask)) for mask in masks))
            if len(present) > 256:
                raise ValueError(f"the masks hold {len(present)} labels, and the limit is 256; merge some")
            free = (code for code in range(255, -1, -1) if code not in present)
            self._foreign = {label: next(free) for label in sorted(present) if not 0 <= label <= 255}
            self._values[list(self._foreign.values())] = list(self._foreign)

    def code(self, label: int) -> int:
        return self._foreign.get(label, label % 256)

    def label(self, code: int) -> int:
        return int(self._values[code])

    def encode(self, mask: NDArray[Any]) -> NDArray[np.uint8]:
        if self._is_signed:
            return mask.astype(np.int8).view(np.uint8)
        if not self._foreign:
            return mask.astype(np.uint8, copy=False)
        order = np.argsort(self._values)
        return order.astype(np.uint8)[np.searchsorted(self._values[order], mask)]

    def decode(self, codes: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[Any]:
        """In `dtype`, unless a partner's labels or the fill need a wider one."""
        labels = self._values[codes] if self._foreign else codes.view(np.int8) if self._is_signed else codes
        result: NDArray[Any] = labels.astype(dtype.newbyteorder("="), copy=False)
        is_safe = np.can_cast(labels.dtype, dtype) or np.array_equal(result, labels)
        return result if is_safe else labels
