from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]
_Seed: TypeAlias = tuple[int, int, int] | None

VERSION: str

@type_check_only
class NamedArray(TypedDict):
    name: str
    labels: NDArray[np.uint8]
    is_sided: bool

@type_check_only
class SampleArrays(TypedDict):
    image: NDArray[np.float32]
    mask: NDArray[np.uint8] | None
    lungs: NDArray[np.uint8] | None
    masks: list[NamedArray]
    spacing: Sequence[float] | None

@type_check_only
class PipelineKeywords(TypedDict):
    scale: Sequence[float] | None
    normalisation: Sequence[float] | None
    noise_per_channel: bool
    border: str
    fill_label: int
    left_right_axis: int | None
    with_soft_labels: bool
    with_record: bool

class Inverse:
    def image(self, image: NDArray[np.float32], fills: list[float]) -> NDArray[np.float32]: ...
    def mask(self, mask: NDArray[np.uint8], fill: int, is_sided: bool) -> NDArray[np.uint8]: ...
    def lungs(self, lungs: NDArray[np.uint8]) -> NDArray[np.uint8]: ...
    def label(self, label: int) -> int: ...

class Pipeline:
    def __init__(self, text: str) -> None: ...
    def apply(
        self, sample: SampleArrays, partners: Sequence[SampleArrays], seed: _Seed, keywords: PipelineKeywords
    ) -> dict[str, Any]: ...
    def apply_unconverted(
        self, image: Any, mask: Any, spacing: Any, partner: Any, seed: _Seed
    ) -> dict[str, Any] | None: ...
    def replay(
        self, sample: SampleArrays, partners: Sequence[SampleArrays], record: str, keywords: PipelineKeywords
    ) -> dict[str, Any]: ...
    def inverse(self, record: str, interpolation: str) -> Inverse: ...
    def parameters(self) -> list[tuple[str, Any]]: ...
    def copies(
        self,
        sample: SampleArrays,
        partners: Sequence[SampleArrays],
        seed: _Seed,
        keywords: PipelineKeywords,
        count: int,
    ) -> list[dict[str, Any]]: ...
    def batch(
        self,
        samples: Sequence[SampleArrays],
        seeds: list[_Seed],
        keywords: PipelineKeywords,
        threads: int,
        stacked: dict[str, NDArray[Any] | None],
    ) -> list[dict[str, Any]]: ...

@type_check_only
class Geometry(TypedDict):
    spacing: Sequence[float] | None
    origin: Sequence[float] | None
    direction: Sequence[Sequence[float]] | None

@type_check_only
class ReadKeywords(TypedDict):
    series: str | None
    hu_offset: float | None
    hu_window: Sequence[float] | None
    spacing: Sequence[float] | None
    orientation: str | None
    mask_order: str | None
    priority: list[str]
    names: dict[int, str]

@type_check_only
class ImageGrid(TypedDict):
    shape: Sequence[int]
    geometry: Geometry
    slice_positions: Sequence[Sequence[float]]

@type_check_only
class SeriesChoice(TypedDict):
    path: str
    series: str | None

@type_check_only
class ReadResult(TypedDict):
    array: NDArray[np.float32]
    geometry: Geometry
    slice_positions: list[list[float]]
    is_hu: bool | None
    names: list[tuple[int, str]]
    warnings: list[str]
    warnings_by_code: list[tuple[str, str]]

def read(path: _Path, like: _Path | ImageGrid | None, keywords: ReadKeywords, threads: int | None) -> ReadResult: ...
def holds_structure_set(path: _Path) -> bool: ...
def lung_structures(path: _Path) -> list[str]: ...
def write(path: _Path, array: NDArray[np.float32], geometry: Geometry, replace: bool, threads: int | None) -> None: ...
def write_segmentation(
    path: _Path,
    labels: NDArray[np.uint8],
    names: list[tuple[int, str]],
    geometry: Geometry,
    source: SeriesChoice | None,
    replace: bool,
    threads: int | None,
) -> None: ...
def phantom(seed: int, patient: int, slices: int, size: int) -> dict[str, Any]: ...

@type_check_only
class ScanArrays(TypedDict):
    image: NDArray[np.float32]
    labels: NDArray[np.uint8] | None
    lungs: NDArray[np.uint8] | None
    geometry: Geometry
    slice_positions: list[list[float]]
    is_hu: bool | None

@type_check_only
class PredictKeywords(TypedDict):
    tile: int | None
    overlap: float | None
    flips: bool | None
    trained_offset: float | None
    trained_window: Sequence[float] | None
    postprocessing: bool

@type_check_only
class Prediction(TypedDict):
    labels: NDArray[np.uint8]
    probabilities: list[NDArray[np.float32]]
    disagreement: NDArray[np.uint8] | None
    warnings: list[str]

class Run:
    classes: list[tuple[int, str]]
    members: int
    notice: str | None
    def __init__(self, folder: _Path, device: str) -> None: ...
    def predict(
        self,
        scan: ScanArrays,
        keywords: PredictKeywords,
        with_probabilities: bool,
        with_disagreement: bool,
        threads: int | None,
    ) -> Prediction: ...

@type_check_only
class Lungs(TypedDict):
    mask: NDArray[np.uint8]
    warnings: list[str]

def lungs(scan: ScanArrays, threads: int | None) -> Lungs: ...

@type_check_only
class LabelKeywords(TypedDict):
    names: dict[int, str]
    disease: list[int]
    extrapulmonary: list[int]
    region_names: dict[int, str]
    background: str | None
    unlabelled: str | None

@type_check_only
class Quantified(TypedDict):
    summary_json: str
    lungs: NDArray[np.uint8]
    labels: NDArray[np.uint8] | None
    warnings: list[str]

def quantify(
    scan: ScanArrays,
    model: Run | None,
    predict_keywords: PredictKeywords,
    label_keywords: LabelKeywords,
    regions: NDArray[np.uint8] | None,
    threads: int | None,
) -> Quantified: ...

@type_check_only
class DataKeywords(ReadKeywords):
    assume_even: bool
    map: list[tuple[int, int]]
    names: dict[int, str]
    unlabelled: str | None
    cells: int | None

@type_check_only
class MachineKeywords(TypedDict):
    device: str
    executor: str | None
    precision: str | None

@type_check_only
class CommonKeywords(TypedDict):
    data: DataKeywords
    machine: MachineKeywords
    threads: int | None
    replace: bool
    on_progress: Callable[[str, float, str | None], object]

@type_check_only
class EvaluateKeywords(TypedDict):
    split: str
    under: list[str]
    predict: PredictKeywords
    inside_lung: bool
    ignore: Sequence[int]
    disease: Sequence[int]
    hd95: bool
    resamples: int | None
    seed: int | None

@type_check_only
class StudyKeywords(TypedDict):
    augmentations: list[str]
    recipe: str | None
    seeds: int | None
    sizes: list[str]
    folds: int | None
    score: str | None
    pair: str | None
    under: list[str]
    select: str | None
    reconstructions: list[list[str]]
    jobs: int | None
    dry_run: bool
    detect: float | None
    allow_mixed_hardware: bool

@type_check_only
class Finished(TypedDict):
    json: str
    page: str | None
    warnings: list[str]

def train(
    dataset: _Path, output: _Path, recipe: str, overrides: str, folds: int | None, resume: bool, common: CommonKeywords
) -> Finished: ...
def evaluate(
    run: _Path, dataset: _Path, output: _Path | None, keywords: EvaluateKeywords, common: CommonKeywords
) -> Finished: ...
def compare(
    dataset: _Path, output: _Path, keywords: StudyKeywords, overrides: str, common: CommonKeywords
) -> Finished: ...
def export(run: _Path, path: _Path, replace: bool) -> list[str]: ...

@type_check_only
class Scores(TypedDict):
    confusion: NDArray[np.uint64]
    accuracy: float | None
    f1: list[float | None]
    precision: list[float | None]
    recall: list[float | None]

def score(truth: NDArray[np.uint8], predicted: NDArray[np.uint8], classes: int) -> Scores: ...

@type_check_only
class ParameterDescription(TypedDict):
    name: str
    default: str
    is_range: bool
    is_positional: bool

@type_check_only
class AugmentationDescription(TypedDict):
    name: str
    class_name: str
    doc: str
    parameters: list[ParameterDescription]

def augmentations() -> list[AugmentationDescription]: ...
def join_abandoned_threads() -> None: ...
def main(arguments: list[str], program: list[str]) -> int: ...
