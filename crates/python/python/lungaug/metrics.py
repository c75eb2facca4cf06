"""Scores of a segmentation against its labels, pooled over pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_numpy
from ._labels import LabelCodes, rounded_labels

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
    truth = rounded_labels(as_numpy(truth, "truth"))
    predicted = rounded_labels(as_numpy(predicted, "prediction"))
    if truth.shape != predicted.shape:
        shapes = f"the truth has shape {truth.shape} and the prediction {predicted.shape}"
        raise ValueError(f"{shapes}; give maps of one shape")
    ignored = list(ignore) if isinstance(ignore, Iterable) else [ignore]
    if ignored:
        is_counted = ~np.isin(truth, ignored)
        truth = truth[is_counted]
        predicted = predicted[is_counted]

    codes = LabelCodes([truth, predicted])
    scores = _native.score(codes.encode(truth).ravel(), codes.encode(predicted).ravel(), 256)
    confusion = scores["confusion"]
    present_codes = sorted(map(int, np.flatnonzero(confusion.sum(0) + confusion.sum(1))), key=codes.label)

    def by_label(by_code: list[float | None]) -> dict[int, float | None]:
        return {codes.label(code): by_code[code] for code in present_codes}

    return Scores(
        labels=[codes.label(code) for code in present_codes],
        confusion=confusion[np.ix_(present_codes, present_codes)].astype(np.int64),
        accuracy=scores["accuracy"],
        f1=by_label(scores["f1"]),
        precision=by_label(scores["precision"]),
        recall=by_label(scores["recall"]),
    )
