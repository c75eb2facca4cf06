"""Files against SimpleITK, nibabel, Pillow and NumPy, in both directions."""

import gzip
import resource
import subprocess
import sys

import dicom_files
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

import lungaug

VOLUME = np.random.default_rng(0).integers(-1024, 1500, (4, 6, 9))
SPACING = (2.5, 0.8, 0.7)
ORIGIN = (-17.5, 14.25, -310.0)
ENDINGS = ["nii", "nii.gz", "nrrd", "mha", "mhd"]
OBLIQUE = Rotation.from_rotvec([2, -1, 0.5]).as_matrix()
ROTATIONS = [np.eye(3), np.diag([-1.0, -1, 1]), np.diag([1.0, -1, 1]), OBLIQUE]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def itk_image(array, rotation=OBLIQUE):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(SPACING[::-1])
    image.SetOrigin(ORIGIN)
    image.SetDirection(rotation.ravel())
    return image


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize(("array", "dtype"), [(VOLUME, np.int16), (VOLUME % 7, np.uint8), (VOLUME / 8, np.float32)])
def test_others_read_what_we_write(tmp_path, ending, rotation, array, dtype):
    path = tmp_path / f"image.{ending}"
    lungaug.write(path, array, spacing=SPACING, origin=ORIGIN, direction=rotation.T[::-1])
    found = sitk.ReadImage(path)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(found), array.astype(dtype), strict=True)
    geometry = [*found.GetSpacing(), *found.GetOrigin(), *found.GetDirection()]
    np.testing.assert_allclose(geometry, [*SPACING[::-1], *ORIGIN, *rotation.ravel()], atol=1e-5)
    if "nii" in ending:
        loaded = nibabel.load(path)
        to_ras = np.diag([-1, -1, 1])
        np.testing.assert_array_equal(loaded.get_fdata().T, array)
        for affine in (loaded.get_sform(), loaded.get_qform()):
            np.testing.assert_allclose(affine[:3], to_ras @ np.c_[rotation * SPACING[::-1], ORIGIN], atol=1e-3)


def test_large_volumes_of_several_gzip_members_and_of_one(tmp_path):
    large = np.tile(VOLUME, (10, 30, 30))
    lungaug.write(tmp_path / "large.nii.gz", large, spacing=SPACING, direction=np.eye(3)[::-1])
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "large.nii.gz")), large)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "large.nii.gz").get_fdata().T, large)
    nibabel.save(nibabel.load(tmp_path / "large.nii.gz"), tmp_path / "one.nii.gz")
    for name in ("large.nii.gz", "one.nii.gz"):
        np.testing.assert_array_equal(lungaug.read(tmp_path / name).array, large)


@pytest.mark.parametrize("ending", [*ENDINGS, "nhdr", "hdr"])
@pytest.mark.parametrize("dtype", ["i2", "i4", "f8"])
def test_we_read_what_itk_writes(tmp_path, ending, dtype):
    sitk.WriteImage(itk_image(VOLUME.astype(dtype)), tmp_path / f"image.{ending}", useCompression=dtype == "i2")
    found = lungaug.read(tmp_path / f"image.{ending}")
    np.testing.assert_array_equal(found.array, VOLUME)
    np.testing.assert_allclose(
        [found.spacing, found.origin, *found.direction], [SPACING, ORIGIN, *OBLIQUE.T[::-1]], atol=1e-5
    )


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_with_a_slope_a_qform_alone_and_another_byte_order(tmp_path, kind):
    image = kind(VOLUME.T.astype(np.int16), None, kind.header_class(endianness=">"))
    image.set_qform(np.diag([0.7, 0.8, -2.5, 1]), 1)
    image.header.set_slope_inter(0.5, -3)
    nibabel.save(image, tmp_path / "IMAGE.NII")
    found = lungaug.read(tmp_path / "IMAGE.NII")
    np.testing.assert_array_equal(found.array, VOLUME / 2 - 3)
    np.testing.assert_allclose(found.direction, -np.eye(3)[::-1], atol=1e-6)


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_pictures_give_their_stored_values(tmp_path, ending):
    grey = (VOLUME[0] % 7).astype(np.uint8)
    path = tmp_path / f"picture.{ending}"
    palette = Image.fromarray(grey).convert("P")
    palette.putpalette([255, 0, 0, 0, 9, 255] * 4)
    deep = (VOLUME[0] + 1024).astype(np.uint16)
    for picture, expected in [
        (palette, grey),
        (Image.fromarray(grey).convert("RGB"), grey),
        (Image.fromarray(grey > 2), grey > 2),
        (Image.fromarray(deep), deep),
    ]:
        picture.save(path)
        np.testing.assert_array_equal(lungaug.read(path).array, expected)
    np.testing.assert_array_equal(lungaug.read(path, hu_offset=1024).array, VOLUME[0])
    lungaug.write(path, deep, replace=True)
    np.testing.assert_array_equal(Image.open(path), deep)
    lungaug.write(path, [[0, 255]], replace=True)
    assert lungaug.read(path, hu_window=(-600, 1500)).array[0].tolist() == pytest.approx([-1350, 150])


def test_stacks_in_tiff_and_npy(tmp_path):
    for name in ("stack.tif", "stack.npy"):
        lungaug.write(tmp_path / name, VOLUME)
        np.testing.assert_array_equal(lungaug.read(tmp_path / name).array, VOLUME)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "stack.tif")), VOLUME)
    np.testing.assert_array_equal(np.load(tmp_path / "stack.npy"), VOLUME)
    for array in (np.asfortranarray(VOLUME), VOLUME.astype(">f2"), VOLUME[None, ..., None]):
        np.save(tmp_path / "other.npy", array)
        np.testing.assert_array_equal(lungaug.read(tmp_path / "other.npy").array, VOLUME)


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SLA", "PIR"])
def test_a_mask_in_another_order_or_of_a_block_is_placed_exactly(tmp_path, orientation):
    labels = np.zeros_like(VOLUME, np.uint8)
    labels[1:3, 2:5, 3:] = VOLUME[1:3, 2:5, 3:] % 5
    sitk.WriteImage(itk_image(VOLUME.astype("i2")), tmp_path / "ct.mha")
    for mask in (itk_image(labels), itk_image(labels)[3:, 2:5, 1:3]):
        sitk.WriteImage(sitk.DICOMOrient(mask, orientation), tmp_path / "mask.nii")
        np.testing.assert_array_equal(lungaug.read(tmp_path / "mask.nii", like=tmp_path / "ct.mha").array, labels)
    sitk.WriteImage(sitk.Shrink(itk_image(labels), [2, 1, 1]), tmp_path / "mask.nii")
    with pytest.raises(ValueError, match=r"(?s)mask: .*1\.4.*image: .*0\.7"):
        lungaug.read(tmp_path / "mask.nii", like=tmp_path / "ct.mha")


def test_what_others_write_when_given_no_geometry_is_a_placeholder(tmp_path):
    volume = VOLUME.astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), tmp_path / "nibabel.nii")
    for ending in ("nii", "nrrd", "mha"):
        sitk.WriteImage(sitk.GetImageFromArray(volume), tmp_path / f"volume.{ending}")
        sitk.WriteImage(sitk.GetImageFromArray(volume[0]), tmp_path / f"slice.{ending}")
    for path in tmp_path.iterdir():
        found = lungaug.read(path)
        assert found.spacing is None, path.name
        assert list(found.warnings) == ["placeholder_geometry"], path.name


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "mha", "tif"])
@pytest.mark.parametrize(("first", "dtype"), [(-(2**24) - 9, np.int32), (2**32 - 9, np.uint32)])
def test_others_read_the_large_integers_that_we_convert(tmp_path, command, ending, first, dtype):
    values = (first + VOLUME % 7).astype(dtype)
    np.save(tmp_path / "large.npy", values)
    command("convert", "large.npy", f"large.{ending}")
    found = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"large.{ending}"))
    np.testing.assert_array_equal(found, values, strict=True)


def false_headers(folder):
    """File names and contents whose headers claim far more voxels than they hold."""
    for size in (1000, 30000):
        header = nibabel.Nifti1Header()
        header.set_data_shape([size] * 3)
        header["vox_offset"] = 352
        nifti = header.binaryblock + bytes(5000)
        yield "a.nii", nifti
        yield "a.nii.gz", gzip.compress(nifti)
        yield (
            "a.nrrd",
            f"NRRD0004\ntype: float\ndimension: 3\nsizes: {size} {size} {size}\nencoding: raw\n\nabc".encode(),
        )
        yield (
            "a.mha",
            f"NDims = 3\nDimSize = {size} {size} {size}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n".encode(),
        )
        np.save(folder / "a.npy", np.zeros((10001, 1, 1)))
        yield (
            "a.npy",
            (folder / "a.npy")
            .read_bytes()
            .replace(b"(10001, 1, 1), }" + b" " * 9, f"({size},{size},{size})}}".encode().ljust(25)),
        )
        data = dicom_files.ct_slice(VOLUME[0], 0, Rows=size, Columns=size, NumberOfFrames=size)
        yield "a.dcm", dicom_files.save(data, folder / "a.dcm").read_bytes()
    sound = dicom_files.save(dicom_files.ct_slice(VOLUME[0], 0), folder / "a.dcm").read_bytes()
    yield "a.dcm", sound[:-112] + b"\xf0\xff\xff\xff" + sound[-108:]


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_header_that_claims_too_much_is_refused_under_a_memory_cap(tmp_path):
    for name, contents in false_headers(tmp_path):
        (tmp_path / name).write_bytes(contents)
        done = subprocess.run(
            [sys.executable, "-m", "lungaug", "inspect", tmp_path / name, "--threads", "2"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
            env={"OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 1 and ("truncated" in done.stderr or "over the limit" in done.stderr), done.stderr
