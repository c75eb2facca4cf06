"""What the user or a file states about units, geometry and masks, and the keywords that messages point to."""

import warnings

import dicom_files
import numpy as np
import pytest

import lungaug

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def chest():
    return lungaug.phantom(slices=10, size=96)


@pytest.fixture
def ct_path(chest, tmp_path):
    path = tmp_path / "ct.nii"
    lungaug.write(path, chest["image"], spacing=chest["spacing"], origin=(0, 0, 0), direction=np.eye(3)[::-1])
    return path


def warning_codes(quantified):
    return {warning["code"] for warning in quantified.summary["warnings"]}


def test_a_bare_array_with_everything_stated_measures_as_its_file_does(chest, ct_path, tmp_path):
    np.save(tmp_path / "bare.npy", chest["image"][:, :, ::-1] + 1024)
    image = lungaug.read(tmp_path / "bare.npy", hu_offset=1024, spacing=chest["spacing"], orientation="RPS")
    assert image.spacing == pytest.approx(chest["spacing"])
    np.testing.assert_array_equal(image.direction, [[0, 0, 1], [0, 1, 0], [-1, 0, 0]])
    found = lungaug.quantify(image, lungs=chest["lungs"][:, :, ::-1])
    expected = lungaug.quantify(ct_path, lungs=chest["lungs"])
    assert len(found.summary["regions"]) == len(expected.summary["regions"]) > 1
    np.testing.assert_array_equal(found.lungs[:, :, ::-1], expected.lungs)


def test_stated_units_beat_the_guess(chest, tmp_path):
    # A mediastinal window holds no air, so its values do not look like HU.
    windowed = chest["image"].clip(-160, 240).round()
    np.save(tmp_path / "plain.npy", windowed)
    np.save(tmp_path / "offset.npy", windowed + 1024)
    np.save(tmp_path / "grey.npy", (windowed + 160) / 400)
    dicom_files.series(tmp_path / "series", windowed, range(10))

    guessed = lungaug.read(tmp_path / "plain.npy")
    assert guessed.is_hu is None
    assert "not_hu" in warning_codes(lungaug.quantify(guessed, lungs=chest["lungs"]))
    for image in [
        lungaug.read(tmp_path / "offset.npy", hu_offset=1024),
        lungaug.read(tmp_path / "grey.npy", hu_window=(40, 400)),
        lungaug.read(tmp_path / "series"),
    ]:
        assert image.is_hu
        assert "not_hu" not in warning_codes(lungaug.quantify(image, lungs=chest["lungs"]))


def test_a_stated_scale_is_recognised_as_an_image_s_own_is(chest):
    dose = lungaug.Pipeline("dose")
    stored = chest["image"][5] + 1024
    stored[:4] = -2000
    with pytest.raises(ValueError, match="in HU"):
        dose(stored, spacing=1, scale=(-2000, 3000))
    soft_tissue = np.full((32, 32), 40.0)
    assert dose(soft_tissue, spacing=1, scale=(-1024, 3000), seed=0)["image"].std() > 0


def test_a_bare_mask_on_a_dicom_series_needs_its_order(chest, tmp_path):
    folder = dicom_files.series(tmp_path / "series", chest["image"], range(10))
    np.save(tmp_path / "mask.npy", chest["mask"][::-1])
    with pytest.raises(ValueError, match='mask_order="reversed"'):
        lungaug.read(tmp_path / "mask.npy", like=folder)
    for like in [folder, lungaug.read(folder)]:
        placed = lungaug.read(tmp_path / "mask.npy", like=like, mask_order="reversed")
        np.testing.assert_array_equal(placed.array, chest["mask"])
    found = lungaug.quantify(lungaug.read(folder, mask_order="reversed"), labels=tmp_path / "mask.npy")
    np.testing.assert_array_equal(found.labels, lungaug.quantify(folder, labels=chest["mask"]).labels)


def test_a_folder_of_binary_masks_is_a_label_map(chest, ct_path, tmp_path):
    labels = chest["mask"].clip(0, 2)
    for name, label in [("healthy", 1), ("lesion", 2)]:
        lungaug.write(tmp_path / "masks" / f"{name}.npy", labels == label)
    merged = lungaug.read(tmp_path / "masks", like=ct_path)
    assert merged.names == {1: "healthy", 2: "lesion"}
    np.testing.assert_array_equal(merged.array, labels)
    expected = lungaug.quantify(ct_path, labels=labels, names=merged.names, disease=[2])
    found = lungaug.quantify(ct_path, labels=tmp_path / "masks", disease=[2])
    assert found.summary["regions"] == expected.summary["regions"]


def test_a_sparse_mask_asks_what_its_empty_slices_mean():
    scan = lungaug.phantom(slices=60, size=64)
    sparse = np.zeros_like(scan["mask"])
    sparse[[27, 30, 33]] = scan["lungs"][[27, 30, 33]] > 0
    arguments = {"labels": sparse, "lungs": scan["lungs"], "spacing": (2, 5, 5), "disease": [1]}
    with pytest.raises(ValueError, match='help: pass unlabelled="ignore"'):
        lungaug.quantify(scan["image"], **arguments)
    assert lungaug.quantify(scan["image"], unlabelled="ignore", **arguments).summary["labelled_slices"] == 3
    assert lungaug.quantify(scan["image"], unlabelled="background", **arguments).summary["labelled_slices"] is None


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda image, path: lungaug.write(path, image), "replace=True"),
        (lambda image, path: lungaug.lungs(image + 1024), "hu_offset="),
        (lambda image, path: lungaug.quantify(image + 1024), "lungs="),
        (lambda image, path: lungaug.Blur(sigma="1mm")(image), "spacing="),
        (lambda image, path: lungaug.Blur(sigma="1mm").batch([image]), "spacing="),
        (lambda image, path: lungaug.PerlinMix()(image), "partner="),
        (lambda image, path: lungaug.PerlinMix()(image, image > 0, partner={"image": image}), '"mask":'),
    ],
)
def test_an_error_names_a_keyword_and_no_flag(chest, ct_path, call, keyword):
    with pytest.raises((ValueError, FileExistsError)) as raised:
        call(chest["image"], ct_path)
    assert keyword in str(raised.value).partition("\nhelp: ")[2]
    assert "--" not in str(raised.value)


def test_a_model_of_other_units_names_its_keyword(chest, command, tmp_path):
    for patient in range(2):
        scan = lungaug.phantom(patient, slices=2, size=64)
        lungaug.write(tmp_path / f"image{patient}.npy", ((scan["image"] + 1350) / 1500).clip(0, 1))
        lungaug.write(tmp_path / f"mask{patient}.npy", scan["mask"])
    (tmp_path / "index.csv").write_text("image,label,split\nimage0.npy,mask0.npy,train\nimage1.npy,mask1.npy,val\n")
    command("train", "index.csv", "--steps=2", "--set=width=4", "--set=batch=2", "-o", "run")
    run = lungaug.Run(tmp_path / "run")
    with pytest.raises(ValueError, match="help: pass trained_window="):
        run.predict(chest["image"])
    assert run.predict(chest["image"], trained_window=(-600, 1500)).shape == chest["image"].shape


def test_a_warning_gives_the_full_path_the_keyword_and_the_caller_s_line(chest, tmp_path):
    path = tmp_path / "placeholder.nii"
    lungaug.write(path, chest["image"], spacing=(1, 1, 1), origin=(0, 0, 0), direction=np.eye(3)[::-1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lungaug.quantify(path)
    texts = [str(warning.message) for warning in caught]
    assert texts[0].startswith(f"{path}: ") and "help: pass spacing=" in texts[0]
    assert any("orientation=" in text for text in texts)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"spacing": (1, 0, 1)}, "millimetres above 0"),
        ({"orientation": "LLS"}, "three letters"),
        ({"mask_order": "up"}, "reversed"),
        ({"hu_offset": 1024, "hu_window": (40, 400)}, "not both"),
        ({"hu_window": (40, 0)}, "width above 0"),
    ],
)
def test_a_wrong_statement_names_its_cause(ct_path, keywords, message):
    with pytest.raises(ValueError, match=message):
        lungaug.read(ct_path, **keywords)
