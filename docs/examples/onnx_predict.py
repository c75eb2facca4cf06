"""Segments a scan with a model from `lungaug export`, using only onnxruntime, SimpleITK and NumPy.

Usage: python onnx_predict.py model.onnx SCAN labels.nii.gz

SCAN is a volume in the model's units: a file, or a folder with one DICOM series.
"""

import itertools
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import SimpleITK as sitk
from numpy.typing import NDArray


def read_scan(path: str) -> sitk.Image:
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(path) if Path(path).is_dir() else path
    return sitk.ReadImage(files, sitk.sitkFloat32)


def resample(image: sitk.Image, grid: sitk.Image) -> sitk.Image:
    resampled: sitk.Image = sitk.Resample(image, grid, interpolator=sitk.sitkLinear)
    return resampled


def preprocess(scan: sitk.Image, metadata: dict[str, Any]) -> sitk.Image:
    """The scan in the model's orientation and at its spacing."""
    image = sitk.DICOMOrient(scan, metadata["orientation"])
    size = np.array(image.GetSize())
    # The metadata lists (z,) y, x, and SimpleITK x, y, z. A 2D model keeps the slices.
    factors = np.ones(3)
    for axis, (mm, zoom) in enumerate(zip(metadata["spacing_mm"][::-1], metadata["zoom"][::-1], strict=True)):
        factors[axis] = zoom if mm is None else image.GetSpacing()[axis] / mm
    new_size = np.maximum(np.floor(size * factors + 0.5), 1).astype(int)
    steps = size / new_size

    # The new grid covers the old one from edge to edge.
    grid = sitk.Image(new_size.tolist(), sitk.sitkUInt8)
    grid.SetSpacing((steps * image.GetSpacing()).tolist())
    grid.SetDirection(image.GetDirection())
    grid.SetOrigin(image.TransformContinuousIndexToPhysicalPoint(((steps - 1) / 2).tolist()))
    anti_aliasing = np.maximum(steps**2 - 4, 0) / 12
    if anti_aliasing.any():
        image = sitk.DiscreteGaussian(image, anti_aliasing.tolist(), useImageSpacing=False)
    return resample(image, grid)


def windows(length: int, size: int) -> list[slice]:
    """Sliding windows along one axis, which overlap by at least half."""
    slack = max(length - size, 0)
    steps = math.ceil(slack / math.ceil(size / 2))
    starts = [number * slack // max(steps, 1) for number in range(steps + 1)]
    return [slice(start, start + size) for start in starts]


def infer(
    session: onnxruntime.InferenceSession, volume: NDArray[np.float32], metadata: dict[str, Any]
) -> NDArray[np.float32]:
    """The logits, as class, z, y, x: slice by slice in 2D, and by sliding windows with Gaussian weights in 3D."""

    def run(image: NDArray[np.float32]) -> NDArray[np.float32]:
        logits: NDArray[np.float32] = session.run(["logits"], {"image": image[None, None]})[0][0]
        return logits

    if len(session.get_inputs()[0].shape) == 4:
        return np.stack([run(plane) for plane in volume], axis=1)
    patch_size = np.minimum(metadata["patch_size"], volume.shape).tolist()
    z, y, x = np.ix_(*(np.exp(-32 * ((np.arange(size) + 0.5) / size - 0.5) ** 2) for size in patch_size))
    weights = z * y * x
    sums = np.zeros((len(metadata["labels"]), *volume.shape), np.float32)
    total_weights = np.zeros(volume.shape, np.float32)
    for window in itertools.product(*map(windows, volume.shape, patch_size)):
        sums[(slice(None), *window)] += weights * run(volume[window])
        total_weights[window] += weights
    return sums / total_weights


def segment(model: str, scan: sitk.Image) -> sitk.Image:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    if metadata["lung_only"] or len(metadata["patch_size"] or []) == 2:
        sys.exit(f"{model} has seen only lung or ROIs, and this example has no lung mask or 2D sliding window")
    image = preprocess(scan, metadata)
    logits = infer(session, sitk.GetArrayFromImage(image), metadata)

    # The argmax on the scan's own grid, one class at a time.
    labels = np.zeros(scan.GetSize()[::-1], np.uint8)
    best = np.full(labels.shape, -np.inf, np.float32)
    for label, channel in zip(metadata["labels"], logits, strict=True):
        class_logits = sitk.GetImageFromArray(channel)
        class_logits.CopyInformation(image)
        on_scan = sitk.GetArrayFromImage(resample(class_logits, scan))
        labels[on_scan > best] = label
        np.maximum(best, on_scan, out=best)
    result = sitk.GetImageFromArray(labels)
    result.CopyInformation(scan)
    return result


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model_path, scan_path, output_path = sys.argv[1:]
    sitk.WriteImage(segment(model_path, read_scan(scan_path)), output_path)
