"""Times reading and writing against SimpleITK, nibabel, pydicom, rt-utils, highdicom and pynrrd, on all cores."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import highdicom
import nibabel
import nrrd
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.sr.codedict import codes
from rt_utils import RTStructBuilder

import lungaug

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/python"))

from planning_files import ct_series

NAMES = {1: "normal", 2: "disease"}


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


def time_structure_set_reading(series: Path, labels: np.ndarray, path: Path) -> None:
    """Both libraries read the series and the set, which rt-utils wrote."""
    drawn = RTStructBuilder.create_new(str(series))
    for label, name in NAMES.items():
        drawn.add_roi(np.moveaxis(labels == label, 0, -1), name=name)
    drawn.save(str(path))

    def with_rt_utils() -> list[np.ndarray]:
        found = RTStructBuilder.create_from(str(series), str(path))
        return [found.get_roi_mask_by_name(name) for name in NAMES.values()]

    def with_lungaug() -> np.ndarray:
        return lungaug.read(path, like=series, names=NAMES).array

    print("voxels that differ from those drawn:", np.count_nonzero(with_lungaug() != labels))
    report("read an RT structure set", {"rt-utils": with_rt_utils, "lungaug": with_lungaug})


def write_with_highdicom(series: Path, labels: np.ndarray, path: Path) -> None:
    headers = [pydicom.dcmread(file, stop_before_pixels=True) for file in series.iterdir()]
    headers.sort(key=lambda header: header.ImagePositionPatient[2])
    tissue = codes.SCT.Tissue
    seg = highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=labels,
        segmentation_type="BINARY",
        segment_descriptions=[
            highdicom.seg.SegmentDescription(*named, tissue, tissue, "MANUAL") for named in NAMES.items()
        ],
        series_instance_uid=highdicom.UID(),
        series_number=300,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="none",
        manufacturer_model_name="none",
        software_versions="0",
        device_serial_number="0",
    )
    seg.save_as(path)


def time_segmentations(series: Path, labels: np.ndarray, scratch: Path) -> None:
    ct = lungaug.read(series)
    theirs = scratch / "highdicom.dcm"
    calls = {
        "highdicom": lambda: write_with_highdicom(series, labels, theirs),
        "lungaug": lambda: lungaug.write(scratch / "lungaug.dcm", labels, like=ct, names=NAMES, replace=True),
    }
    report("write a DICOM SEG", calls)
    calls = {
        "highdicom": lambda: highdicom.seg.segread(theirs).get_volume(combine_segments=True),
        "lungaug": lambda: lungaug.read(theirs),
    }
    report("read a DICOM SEG", calls)

    ours = scratch / "lungaug.seg.nrrd"
    lungaug.write(ours, labels, like=ct, names=NAMES)
    header = nrrd.read_header(str(ours))
    calls = {
        "pynrrd": lambda: nrrd.write(
            str(scratch / "pynrrd.seg.nrrd"), labels, header, compression_level=1, index_order="C"
        ),
        "lungaug": lambda: lungaug.write(ours, labels, like=ct, names=NAMES, replace=True),
    }
    report("write a .seg.nrrd", calls)


def write_phantom(scan: dict[str, Any], folder: Path) -> Path:
    affine = np.diag([*scan["spacing"][::-1], 1])
    path = folder / "phantom.nii.gz"
    nibabel.save(nibabel.Nifti1Image(scan["image"].T.astype(np.int16), affine), path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nifti", type=Path, metavar="FILE", help="a .nii.gz volume [default: a synthetic one]")
    parser.add_argument(
        "--series", type=Path, metavar="FOLDER", help="a DICOM series [default: reading one is not timed]"
    )
    parser.add_argument("--slices", type=int, default=130, help="the slices of the synthetic scan, of 512x512 each")
    args = parser.parse_args()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    scan = lungaug.phantom(slices=args.slices, size=512)
    with tempfile.TemporaryDirectory() as scratch:
        path = args.nifti or write_phantom(scan, Path(scratch))
        time_nifti_reading(path)
        time_nifti_writing(path, Path(scratch))
        series = Path(scratch) / "series"
        ct_series(series, scan["image"], PixelSpacing=list(scan["spacing"][1:]))
        labels = np.minimum(scan["mask"], max(NAMES))
        time_structure_set_reading(series, labels, Path(scratch) / "structures.dcm")
        time_segmentations(series, labels, Path(scratch))
    if args.series:
        time_dicom_reading(args.series)


if __name__ == "__main__":
    main()
