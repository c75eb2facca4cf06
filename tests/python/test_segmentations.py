"""Masks with names, as highdicom and pynrrd read them."""

import highdicom
import nrrd
import numpy as np
import pydicom
import pytest
from dicom_files import ORIGIN, PATIENT
from planning_files import FRAME, GAP, STUDY, ct_series

import lungaug

NAMES = {2: "ground glass", 4: "absent", 7: "scar: old"}
# The frames do not end on a whole byte, and two slices are empty.
LABELS = np.random.default_rng(0).choice([0, 2, 7], (11, 9, 11)).astype(np.uint8)
LABELS[[0, 4]] = 0


def read_with_highdicom(path, slices):
    """Each segment's voxels on the source slices, by its name."""
    seg = highdicom.seg.segread(path)
    uids = [data.SOPInstanceUID for data in slices]
    stack = seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True)
    return {item.SegmentLabel: stack[..., index] == 1 for index, item in enumerate(seg.SegmentSequence)}


def read_with_pynrrd(path):
    voxels, header = nrrd.read(str(path), index_order="C")
    prefixes = [key.removesuffix("_Name") for key in header if key.endswith("_Name")]
    return {header[f"{prefix}_Name"]: voxels == int(header[f"{prefix}_LabelValue"]) for prefix in prefixes}


def assert_holds(segments, labels, names):
    assert list(segments) == list(names.values())
    for label, name in names.items():
        np.testing.assert_array_equal(segments[name], labels == label)


@pytest.fixture
def slices(tmp_path):
    slices = ct_series(tmp_path / "ct", np.random.default_rng(1).integers(-1000, 400, LABELS.shape))
    lungaug.write(tmp_path / "mask.nii", LABELS, like=lungaug.read(tmp_path / "ct"))
    return slices


def test_convert_writes_names_and_colours(tmp_path, slices, command):
    names = ",".join(f"{label}={name}" for label, name in NAMES.items())
    command("convert", "mask.nii", "mask.seg.nrrd", "--names", names)
    command("convert", "mask.seg.nrrd", "mask.dcm", "--like", "ct")
    assert_holds(read_with_pynrrd(tmp_path / "mask.seg.nrrd"), LABELS, NAMES)
    assert_holds(read_with_highdicom(tmp_path / "mask.dcm", slices), LABELS, NAMES)
    for name in ("mask.seg.nrrd", "mask.dcm"):
        for like in (None, tmp_path / "ct"):
            mask = lungaug.read(tmp_path / name, like=like)
            np.testing.assert_array_equal(mask.array, LABELS)
            assert mask.names == NAMES and mask.origin == tuple(ORIGIN)

    seg = highdicom.seg.segread(tmp_path / "mask.dcm")
    assert seg.get_volume_geometry().spacing == pytest.approx((GAP, 0.8, 0.7))
    colour = highdicom.color.CIELabColor.from_dicom_value(seg.SegmentSequence[0].RecommendedDisplayCIELabValue)
    in_nrrd = [
        255 * float(part) for part in nrrd.read_header(str(tmp_path / "mask.seg.nrrd"))["Segment0_Color"].split()
    ]
    assert colour.to_rgb() == pytest.approx(in_nrrd, abs=1) and in_nrrd == pytest.approx([230, 159, 0], abs=0.01)
    assert PATIENT.encode() not in (tmp_path / "mask.seg.nrrd").read_bytes()


def test_a_seg_is_filed_with_its_series(tmp_path):
    tags = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë"}
    tags["ImageOrientationPatient"] = [0.6, 0.8, 0, -0.8, 0.6, 0]
    slices = ct_series(tmp_path / "ct", LABELS.astype(int) * 50 + np.arange(11), **tags)
    ct = lungaug.read(tmp_path / "ct")
    instances = set()
    for names in (NAMES, {2: "Ödem", 7: "结节"}):
        lungaug.write(tmp_path / "mask.dcm", LABELS, like=ct, names=names, replace=True)
        assert_holds(read_with_highdicom(tmp_path / "mask.dcm", slices), LABELS, names)
        mask = lungaug.read(tmp_path / "mask.dcm", like=ct)
        assert mask.names == names and np.array_equal(mask.array, LABELS)
        seg = pydicom.dcmread(tmp_path / "mask.dcm")
        assert {key: seg[key].value for key in STUDY} == STUDY
        assert (seg.PatientName, seg.PatientID, seg.FrameOfReferenceUID) == ("Müller^Zoë", PATIENT, FRAME)
        assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == "1.2.3"
        assert seg.SOPInstanceUID.is_valid and seg.SOPInstanceUID == seg.file_meta.MediaStorageSOPInstanceUID
        instances |= {seg.SOPInstanceUID, seg.SeriesInstanceUID}
    assert len(instances) == 4


def test_what_a_seg_cannot_hold_is_refused(tmp_path, slices):
    ct = lungaug.read(tmp_path / "ct")
    with pytest.raises(ValueError, match="refers to the DICOM series"):
        lungaug.write(tmp_path / "out/a.dcm", LABELS, like=lungaug.read(tmp_path / "mask.nii"))
    with pytest.raises(ValueError, match="64 characters"):
        lungaug.write(tmp_path / "out/a.dcm", LABELS, like=ct, names={2: "x" * 65})
    with pytest.raises(ValueError, match="control character"):
        lungaug.write(tmp_path / "out/a.seg.nrrd", LABELS, names={2: "a\nencoding: raw"})
    with pytest.raises(ValueError, match="also an input"):
        lungaug.write(tmp_path / "ct/CT995.dcm", LABELS, like=ct, replace=True)
    assert not (tmp_path / "out").exists()


def test_lungs_quantify_and_predict_write_both_formats(tmp_path, command):
    scan = lungaug.phantom(slices=12, size=64)
    slices = ct_series(tmp_path / "ct", scan["image"], PixelSpacing=[5.5, 5.5])
    command("phantom", "-o", "data", "--patients", "4", "--size", "32")
    command("train", "data", "-o", "run", "--steps", "1", "--set", "width=4")
    classes = {label: name for label, name in lungaug.Run(tmp_path / "run").classes.items() if label}
    sides = {1: "right lung", 2: "left lung"}

    command("predict", "run", "ct", "-o", "labels.nii")
    command("predict", "run", "ct", "-o", "labels.dcm")
    predicted = lungaug.read(tmp_path / "labels.nii").array
    assert_holds(read_with_highdicom(tmp_path / "labels.dcm", slices), predicted, classes)

    lungs = lungaug.lungs(tmp_path / "ct")
    command("lungs", "ct", "-o", "lungs.seg.nrrd")
    assert set(np.unique(lungs)) == {0, 1, 2}
    assert_holds(read_with_pynrrd(tmp_path / "lungs.seg.nrrd"), lungs, sides)

    finding = (lungs == 1) & (np.arange(64)[:, None] < 30)
    lungaug.write(tmp_path / "drawn.nii", finding, like=lungaug.read(tmp_path / "ct"))
    command("quantify", "ct", "--labels", "drawn.nii", "--names", "1=fibrosis", "--format", "dcm", "-o", "report")
    assert finding.any()
    np.testing.assert_array_equal(read_with_highdicom(tmp_path / "report/labels.dcm", slices)["fibrosis"], finding)
    assert list(read_with_highdicom(tmp_path / "report/lungs.dcm", slices)) == list(sides.values())
    assert PATIENT not in (tmp_path / "report/summary.json").read_text()
