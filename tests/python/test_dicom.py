"""DICOM that pydicom and GDCM wrote."""

import dicom_files as files
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import encaps, uid

import lungaug

VOLUME = np.random.default_rng(0).integers(-1100, 1500, (5, 9, 11))
HEIGHTS = [0, 2.5, 5, 7.5, 10]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
def test_transfer_syntaxes(tmp_path, syntax):
    data = files.ct_slice(VOLUME[0], 0, syntax=uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax)
    if syntax.is_compressed:
        data.compress(syntax)
    image = lungaug.read(files.save(data, tmp_path / "slice"))
    np.testing.assert_array_equal(image.array, VOLUME[0])
    assert image.spacing == (0.8, 0.7) and image.origin == tuple(files.ORIGIN)


@pytest.mark.parametrize(("codec", "syntax"), [("JPEG", uid.JPEGLosslessSV1), ("JPEG2000", uid.JPEG2000Lossless)])
@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_codecs_that_gdcm_wrote(tmp_path, scan, codec, syntax, dtype):
    values = (scan[0] + (1024 if dtype == np.uint16 else 0)).astype(dtype)
    sitk.WriteImage(sitk.GetImageFromArray(values), tmp_path / "slice.dcm", useCompression=True, compressor=codec)
    assert syntax.encode() in (tmp_path / "slice.dcm").read_bytes()
    np.testing.assert_array_equal(lungaug.read(tmp_path / "slice.dcm").array, values)


def test_jpeg_ls_that_charls_wrote(tmp_path, scan):
    data = files.ct_slice(scan[0] - 50, 0)
    data.compress(uid.JPEGLSLossless)
    np.testing.assert_array_equal(lungaug.read(files.save(data, tmp_path / "slice")).array, scan[0] - 50)


@pytest.mark.parametrize("predictor", range(1, 8))
@pytest.mark.parametrize("restart_rows", [0, 1, 4])
def test_lossless_jpeg_with_every_predictor_and_restarts(tmp_path, predictor, restart_rows):
    hu = VOLUME[0].copy()
    hu[0, 0] = -1024  # A difference of 32768, which has a code of its own.
    data = files.ct_slice(hu, 0, syntax=uid.JPEGLossless)
    frame = files.jpeg_lossless((hu + 1024).astype(np.uint16), predictor, restart_rows)
    data.PixelData = encaps.encapsulate([frame], fragments_per_frame=3)
    np.testing.assert_array_equal(lungaug.read(files.save(data, tmp_path / "slice")).array, hu)


def test_a_series_is_ordered_and_skips_scouts_duplicates_and_strays(tmp_path):
    files.series(tmp_path / "deep", VOLUME, HEIGHTS)
    files.save(files.ct_slice(VOLUME[2], 5), tmp_path / "again.dcm")
    files.save(files.ct_slice(VOLUME[0], 0, ImageOrientationPatient=[1, 0, 0, 0, 0, -1]), tmp_path / "plan.dcm")
    files.save(files.ct_slice(VOLUME[0], 0, "1.2.4", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), tmp_path / "s")
    (tmp_path / "notes.txt").write_text("not an image")
    image = lungaug.read(tmp_path)
    np.testing.assert_array_equal(image.array, VOLUME)
    assert image.spacing == (2.5, 0.8, 0.7) and not image.warnings


def test_a_damaged_slice_and_two_images_at_one_position_are_errors(tmp_path):
    files.series(tmp_path, VOLUME, HEIGHTS)
    other = files.save(files.ct_slice(VOLUME[0], 5), tmp_path / "other")
    with pytest.raises(ValueError, match="different images at one position"):
        lungaug.read(tmp_path)
    other.unlink()
    (tmp_path / "99").write_bytes((tmp_path / "99").read_bytes()[:-20])
    with pytest.raises(ValueError, match="99: the file is truncated"):
        lungaug.read(tmp_path)


@pytest.mark.parametrize("difference", [{"series": "1.2.4"}, {"AcquisitionNumber": 2}])
def test_several_series_are_listed_and_never_guessed(tmp_path, difference):
    files.series(tmp_path, VOLUME, HEIGHTS)
    files.series(tmp_path, VOLUME + 1, HEIGHTS, "b", SeriesDescription="sharp", **difference)
    with pytest.raises(ValueError, match=r'(?s)several series.*1: 5x9x11, 2.50 mm apart.*2: .*"sharp"') as error:
        lungaug.read(tmp_path)
    assert "Secret" not in str(error.value)
    for choice, expected in [(1, VOLUME), (2, VOLUME + 1), ("SHARP", VOLUME + 1)]:
        np.testing.assert_array_equal(lungaug.read(tmp_path, series=choice).array, expected)


def test_an_empty_slice_is_an_error_and_an_empty_log_is_not(tmp_path):
    files.series(tmp_path, VOLUME, HEIGHTS)
    (tmp_path / "export.log").touch()
    np.testing.assert_array_equal(lungaug.read(tmp_path).array, VOLUME)
    (tmp_path / "99").write_bytes(b"")
    with pytest.raises(ValueError, match="99: the file is empty"):
        lungaug.read(tmp_path)


def test_padding_is_air_and_tissue_of_the_same_value_is_not(tmp_path):
    row = np.array([[0, 0, 40, 0, 40, 0]])
    for hu, expected in [
        (row, [-1024, -1024, 40, 0, 40, -1024]),
        (row - 3024, [-1024, -1024, -2984, -1024, -2984, -1024]),
    ]:
        data = files.ct_slice(hu, 0)
        data.add_new("PixelPaddingValue", "SS", int(hu[0, 0]) + 1024)
        assert lungaug.read(files.save(data, tmp_path / "slice")).array.tolist() == [expected]


def test_a_tilt_is_written_as_a_shear(tmp_path, command):
    files.series(tmp_path / "ct", VOLUME, HEIGHTS, ImageOrientationPatient=[1, 0, 0, 0, 0.96, -0.28])
    assert [warning["code"] for warning in command("convert", "ct", "ct.nii.gz")["warnings"]] == ["gantry_tilt"]
    np.testing.assert_allclose(nibabel.load(tmp_path / "ct.nii.gz").affine @ [0, 0, 4, 1], [20, -10, 110, 1], atol=1e-4)
    assert sitk.ReadImage(tmp_path / "ct.nii.gz").GetSize() == (11, 9, 5)
    assert b"Secret" not in nibabel.load(tmp_path / "ct.nii.gz").header.binaryblock


def test_uneven_gaps_are_kept_and_are_averaged_only_when_asked(tmp_path, command):
    image = lungaug.read(files.series(tmp_path / "ct", VOLUME, [0, 1, 2, 3, 8]))
    assert list(image.warnings) == ["uneven_spacing"]
    assert image.slice_positions[:, 2].tolist() == [100, 101, 102, 103, 108]
    with pytest.raises(AssertionError, match=r"(?s)from 1\.00 to 5\.00 mm apart.*--assume-even"):
        command("convert", "ct", "ct.nii.gz")
    command("convert", "ct", "ct.nii.gz", "--assume-even")
    assert lungaug.read(tmp_path / "ct.nii.gz").spacing[0] == 2


def test_a_sparse_seg_lands_on_its_slices_and_overlaps_need_a_priority(tmp_path):
    heights = [0, 1, 2, 3, 8]
    ct = files.series(tmp_path / "ct", VOLUME, heights)
    nodule = VOLUME > 1000
    scar = VOLUME > 0
    nodule[[0, 2, 3]] = scar[[0, 2]] = False
    seg = files.save(files.segmentation({"nodule": nodule, "scar": scar}, heights), ct / "seg.dcm")
    with pytest.raises(ValueError, match="`nodule` and `scar` overlap"):
        lungaug.read(seg, like=ct)
    mask = lungaug.read(seg, like=ct, priority=["Nodule"])
    np.testing.assert_array_equal(mask.array, np.where(nodule, 1, 2 * scar))
    assert mask.names == {1: "nodule", 2: "scar"}


def test_a_draft_numbers_the_patients(tmp_path, command):
    files.series(tmp_path / "scans/a", VOLUME, HEIGHTS)
    files.series(tmp_path / "scans/a", VOLUME, HEIGHTS, "b", series="1.2.4")
    for name in ("b.nii.gz", "b_mask.nii.gz", "=c.nii.gz"):
        lungaug.write(tmp_path / "scans" / name, VOLUME)
    command("inspect", "scans", "--draft", "scans/index.csv")
    assert (tmp_path / "scans/index.csv").read_text().splitlines() == [
        "image,series,label,lungs,patient",
        "'=c.nii.gz,,,,patient001",
        "a,1,,,patient002",
        "a,2,,,patient002",
        "b.nii.gz,,b_mask.nii.gz,,patient003",
    ]
