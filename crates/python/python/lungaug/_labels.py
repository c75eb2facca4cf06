"""Labels of any dtype, to and from the native module's bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Labels that were saved as scaled floats come back this far from a whole number at most.
_TOLERANCE = 0.05


def rounded_labels(mask: NDArray[Any]) -> NDArray[Any]:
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
        self._label_by_code = np.arange(256)
        # The codes of the labels that lie outside 0 to 255.
        self._remapped: dict[int, int] = {}
        wide_masks = [mask for mask in masks if mask.dtype not in (np.uint8, np.bool_) and mask.size]
        low = min([fill_label, *(int(mask.min()) for mask in wide_masks)])
        high = max([fill_label, *(int(mask.max()) for mask in wide_masks)])
        # Labels that all fit int8, such as nnU-Net's -1, are reinterpreted, which needs no search.
        self._is_signed = low < 0 and low >= -128 and high <= 127 and len(wide_masks) == len(masks)
        if self._is_signed:
            self._label_by_code[128:] -= 256
        elif low < 0 or high > 255:
            present = {fill_label}.union(*(map(int, np.unique(mask)) for mask in masks))
            if len(present) > 256:
                raise ValueError(f"the masks hold {len(present)} labels, and the limit is 256; merge some")
            free = (code for code in range(255, -1, -1) if code not in present)
            self._remapped = {label: next(free) for label in sorted(present) if not 0 <= label <= 255}
            self._label_by_code[list(self._remapped.values())] = list(self._remapped)

    def code(self, label: int) -> int:
        return self._remapped.get(label, label % 256)

    def label(self, code: int) -> int:
        return int(self._label_by_code[code])

    def encode(self, mask: NDArray[Any]) -> NDArray[np.uint8]:
        if self._is_signed:
            return mask.astype(np.int8).view(np.uint8)
        if not self._remapped:
            return mask.astype(np.uint8, copy=False)
        order = np.argsort(self._label_by_code)
        return order.astype(np.uint8)[np.searchsorted(self._label_by_code[order], mask)]

    def decode(self, codes: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[Any]:
        """The labels in `dtype`, unless a partner's labels or the fill need a wider one."""
        labels: NDArray[Any] = codes
        if self._remapped:
            labels = self._label_by_code[codes]
        elif self._is_signed:
            labels = codes.view(np.int8)
        result: NDArray[Any] = labels.astype(dtype.newbyteorder("="), copy=False)
        fits_dtype = np.can_cast(labels.dtype, dtype) or np.array_equal(result, labels)
        return result if fits_dtype else labels


def byte_labels(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Rounded labels, which must lie from 0 to 255."""
    labels = rounded_labels(values)
    if labels.dtype != np.uint8 and labels.size and not 0 <= labels.min() <= labels.max() <= 255:
        raise ValueError(f"the {name} must lie from 0 to 255, and run from {labels.min()} to {labels.max()}")
    return labels
