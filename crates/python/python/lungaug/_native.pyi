from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Arrays: TypeAlias = tuple[Any, Any, Any, Sequence[float] | None]
_Seed: TypeAlias = tuple[int, int, int] | None
_Options: TypeAlias = tuple[Sequence[float] | None, str, int, bool, bool] | None
_Geometry: TypeAlias = tuple[Sequence[float] | None, Sequence[float] | None, Sequence[Sequence[float]] | None]

VERSION: str

class Pipeline:
    def __init__(self, text: str) -> None: ...
    def apply(
        self, arrays: _Arrays, partners: Sequence[_Arrays] | None, seed: _Seed, options: _Options
    ) -> dict[str, Any]: ...
    def apply_usual(self, image: Any, mask: Any, spacing: Any, partner: Any, seed: _Seed) -> dict[str, Any] | None: ...
    def replay(
        self, arrays: _Arrays, partners: Sequence[_Arrays] | None, record: str, options: _Options
    ) -> dict[str, Any]: ...
    def copies(
        self, arrays: _Arrays, partners: Sequence[_Arrays] | None, seed: _Seed, options: _Options, count: int
    ) -> list[dict[str, Any]]: ...
    def batch(
        self, batch: Sequence[_Arrays], seeds: list[_Seed], options: _Options, threads: int, stacked: tuple[Any, Any]
    ) -> list[dict[str, Any]]: ...

class Run:
    notice: str | None
    def __init__(self, folder: str | PathLike[str], device: str) -> None: ...
    def classes(self) -> list[tuple[int, str]]: ...
    def predict(
        self, given: tuple[Any, ...], options: tuple[Any, ...], with_probabilities: bool, threads: int
    ) -> tuple[NDArray[np.uint8], list[NDArray[np.float32]], list[str]]: ...

def lungs(given: tuple[Any, ...], threads: int) -> tuple[NDArray[np.uint8], list[str]]: ...
def quantify(
    given: tuple[Any, ...],
    model: tuple[Run, tuple[Any, ...]] | None,
    meaning: tuple[list[tuple[int, str]], list[int], str | None],
    threads: int,
) -> tuple[str, NDArray[np.uint8], NDArray[np.uint8] | None]: ...
def augmentations() -> list[tuple[str, str, str, list[tuple[str, str, bool, bool]]]]: ...
def main(arguments: list[str], program: list[str]) -> int: ...
def phantom(seed: int, patient: int, slices: int, size: int) -> tuple[list[NDArray[Any]], list[float]]: ...
def read(
    path: str | PathLike[str],
    like: str | PathLike[str] | None,
    series: str | None,
    to_hu: tuple[float | None, Sequence[float] | None],
    priority: list[str],
    threads: int,
) -> tuple[NDArray[np.float32], _Geometry, list[list[float]], list[tuple[int, str]], list[tuple[str, str]]]: ...
def score(
    truth: NDArray[np.uint8], predicted: NDArray[np.uint8], classes: int
) -> tuple[NDArray[np.uint64], float | None, list[list[float | None]]]: ...
def write(
    path: str | PathLike[str], array: NDArray[np.float32], geometry: _Geometry, replace: bool, threads: int
) -> None: ...
