"""Times reading and writing against SimpleITK, nibabel and pydicom, on all cores."""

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


def median_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(job: str, calls: dict[str, Callable[[], object]]) -> None:
    """Prints each library's time, and lungaug's speed-up over the fastest other one."""
    times = {}
    for library, call in calls.items():
        try:
            times[library] = median_seconds(call)
        except RuntimeError as error:
            print(f"{library} cannot {job}: {str(error).splitlines()[0]}")
    fastest_peer = min(seconds for library, seconds in times.items() if library != "lungaug")
    listed = ", ".join(f"{library} {1e3 * seconds:.0f} ms" for library, seconds in times.items())
    print(f"{job}: {listed} | {fastest_peer / times['lungaug']:.2f}x")


def read_with_pydicom(folder: Path) -> np.ndarray:
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda file: file.ImagePositionPatient[2])
    slices = [file.pixel_array * np.int16(file.RescaleSlope) + np.int16(file.RescaleIntercept) for file in files]
    return np.stack(slices)


def time_nifti_reading(path: Path) -> None:
    calls = {
        "SimpleITK": lambda: sitk.GetArrayViewFromImage(sitk.ReadImage(path)).shape,
        "nibabel": lambda: np.asarray(nibabel.load(path).dataobj),
        "lungaug": lambda: lungaug.read(path),
    }
    report("read .nii.gz", calls)


def time_nifti_writing(path: Path, scratch: Path) -> None:
    scan = lungaug.read(path)
    geometry = {"spacing": scan.spacing, "origin": scan.origin, "direction": scan.direction}
    itk_image = sitk.ReadImage(path)
    # nibabel loads lazily, so the voxels are read here, outside the timing.
    lazy_image = nibabel.load(path)
    nibabel_image = nibabel.Nifti1Image(np.asarray(lazy_image.dataobj), lazy_image.affine)
    outputs = {library: scratch / f"{library}.nii.gz" for library in ("SimpleITK", "nibabel", "lungaug")}
    calls = {
        "SimpleITK": lambda: sitk.WriteImage(itk_image, outputs["SimpleITK"]),
        "nibabel": lambda: nibabel.save(nibabel_image, outputs["nibabel"]),
        "lungaug": lambda: lungaug.write(outputs["lungaug"], scan.array, **geometry, replace=True),
    }
    report("write .nii.gz", calls)
    print("sizes:", ", ".join(f"{library} {file.stat().st_size / 1e6:.1f} MB" for library, file in outputs.items()))


def time_dicom_reading(folder: Path) -> None:
    calls = {
        "SimpleITK": lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))),
        "pydicom": lambda: read_with_pydicom(folder),
        "lungaug": lambda: lungaug.read(folder),
    }
    report("read the series", calls)


def write_phantom(folder: Path) -> Path:
    scan = lungaug.phantom(slices=130, size=512)
    affine = np.diag([*scan["spacing"][::-1], 1])
    path = folder / "phantom.nii.gz"
    nibabel.save(nibabel.Nifti1Image(scan["image"].T.astype(np.int16), affine), path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nifti", type=Path, metavar="FILE", help="a .nii.gz volume [default: a synthetic one]")
    parser.add_argument("--series", type=Path, metavar="FOLDER", help="a DICOM series [default: DICOM is not timed]")
    args = parser.parse_args()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    with tempfile.TemporaryDirectory() as scratch:
        path = args.nifti or write_phantom(Path(scratch))
        time_nifti_reading(path)
        time_nifti_writing(path, Path(scratch))
    if args.series:
        time_dicom_reading(args.series)


if __name__ == "__main__":
    main()
