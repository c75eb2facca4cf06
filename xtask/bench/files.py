"""Reading and writing against SimpleITK, nibabel and pydicom, on all cores.

usage: files.py [--nifti FILE.nii.gz] [--series FOLDER]
Without --nifti the volume is a phantom. Without --series no DICOM is timed.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk

import lungaug


def report(job: str, calls: dict[str, Callable]) -> None:
    times = {}
    for name, call in calls.items():
        runs = []
        try:
            for _ in range(7):
                start = time.perf_counter()
                call()
                runs.append(time.perf_counter() - start)
        except RuntimeError as error:
            print(f"{name} cannot {job}: {str(error).splitlines()[0]}")
            continue
        times[name] = statistics.median(runs)
    best = min(seconds for name, seconds in times.items() if name != "lungaug")
    print(
        f"{job}: " + ", ".join(f"{name} {1e3 * s:.0f} ms" for name, s in times.items()),
        f"| {best / times['lungaug']:.2f}x",
    )


def with_pydicom(folder: Path) -> np.ndarray:
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda file: file.ImagePositionPatient[2])
    return np.stack(
        [file.pixel_array * np.int16(file.RescaleSlope) + np.int16(file.RescaleIntercept) for file in files]
    )


def time_nifti(path: Path, scratch: Path) -> None:
    report(
        "read .nii.gz",
        {
            "SimpleITK": lambda: sitk.GetArrayViewFromImage(sitk.ReadImage(path)).shape,
            "nibabel": lambda: np.asarray(nibabel.load(path).dataobj),
            "lungaug": lambda: lungaug.read(path),
        },
    )
    ours, itk, loaded = lungaug.read(path), sitk.ReadImage(path), nibabel.load(path)
    loaded = nibabel.Nifti1Image(np.asarray(loaded.dataobj), loaded.affine)
    geometry = {"spacing": ours.spacing, "origin": ours.origin, "direction": ours.direction}
    outputs = {name: scratch / f"{name}.nii.gz" for name in ("SimpleITK", "nibabel", "lungaug")}
    report(
        "write .nii.gz",
        {
            "SimpleITK": lambda: sitk.WriteImage(itk, outputs["SimpleITK"]),
            "nibabel": lambda: nibabel.save(loaded, outputs["nibabel"]),
            "lungaug": lambda: lungaug.write(outputs["lungaug"], ours.array, **geometry, replace=True),
        },
    )
    print("sizes:", ", ".join(f"{name} {path.stat().st_size / 1e6:.1f} MB" for name, path in outputs.items()))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--nifti", type=Path)
    parser.add_argument("--series", type=Path)
    args = parser.parse_args()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    with tempfile.TemporaryDirectory() as scratch:
        path = args.nifti or Path(scratch, "phantom.nii.gz")
        if not args.nifti:
            scan = lungaug.phantom(slices=130, size=512)
            volume = nibabel.Nifti1Image(scan["image"].T.astype(np.int16), np.diag([*scan["spacing"][::-1], 1]))
            nibabel.save(volume, path)
        time_nifti(path, Path(scratch))
    if folder := args.series:
        calls = {
            "SimpleITK": lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))),
            "pydicom": lambda: with_pydicom(folder),
            "lungaug": lambda: lungaug.read(folder),
        }
        report("read the series", calls)


if __name__ == "__main__":
    main()
