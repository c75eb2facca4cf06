"""Scores of a segmentation against its labels, pooled over pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy
from ._labels import LabelCodes, whole

__all__ = ["Scores", "score"]


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores by label. One whose denominator is zero is None.

    Attributes:
        labels: The labels of the rows and columns of `confusion`.
        confusion: Pixels by true label (rows) and predicted label.
    """

    labels: list[int]
    confusion: NDArray[np.int64]
    accuracy: float | None
    f1: dict[int, float | None]
    precision: dict[int, float | None]
    recall: dict[int, float | None]


def score(truth: Any, predicted: Any, *, ignore: int | Iterable[int] = ()) -> Scores:
    """Compares two label maps of one shape. Pixels whose true label is in `ignore` are left out."""
    true, found = whole(as_numpy(truth, "truth")), whole(as_numpy(predicted, "prediction"))
    if true.shape != found.shape:
        raise ValueError(f"the truth has shape {true.shape} and the prediction {found.shape}; give maps of one shape")
    if ignored := list(ignore) if isinstance(ignore, Iterable) else [ignore]:
        counted = ~np.isin(true, ignored)
        true, found = true[counted], found[counted]
    codes = LabelCodes([true, found])
    counts, accuracy, by_code = _native.score(codes.encode(true).ravel(), codes.encode(found).ravel(), 256)
    present = sorted(map(int, np.flatnonzero(counts.sum(0) + counts.sum(1))), key=codes.label)
    f1, precision, recall = ({codes.label(code): by_code[code][i] for code in present} for i in range(3))
    return Scores(list(f1), counts[np.ix_(present, present)].astype(np.int64), accuracy, f1, precision, recall)
