"""Lung segmentation, prediction and quantification from Python give what the command line gives."""

import json

import numpy as np
import pytest

import lungaug

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def scan_files(tmp_path):
    """Stored from the head down and mirrored, with a gantry tilt."""
    direction = [[0, 0.28, -0.96], [0, 1, 0], [-1, 0, 0]]
    for patient in range(2):
        scan = lungaug.phantom(patient, slices=10, size=96)
        for kind in ["image", "mask"]:
            stored = scan[kind][::-1, :, ::-1]
            path = tmp_path / f"{kind}{patient}.nii"
            lungaug.write(path, stored, spacing=scan["spacing"], origin=(0, 0, 0), direction=direction)
    (tmp_path / "index.csv").write_text("image,label,split\nimage0.nii,mask0.nii,train\nimage1.nii,mask1.nii,val\n")
    return tmp_path / "image1.nii", tmp_path / "mask1.nii"


def test_a_run_predicts_and_quantifies_as_the_command_does(scan_files, command, tmp_path):
    command("train", "index.csv", "--steps=30", "--set=width=4", "--set=batch=2", "--names=1=normal", "-o", "run")
    command("predict", "run", scan_files[0], "--flips", "-o", "found.nii")
    run = lungaug.Run(tmp_path / "run")
    assert run.classes[1] == "normal"
    for image in [scan_files[0], lungaug.read(scan_files[0])]:
        assert (run.predict(image, flips=True) == lungaug.read(tmp_path / "found.nii").array).all()

    expected = command("quantify", scan_files[0], "--model=run", "-o", "figures")
    found = lungaug.quantify(scan_files[0], model=run)
    assert found.summary["regions"] == expected["regions"]
    assert (found.labels == lungaug.read(tmp_path / "figures/labels.nii").array).all()


def test_an_ensemble_averages_its_members_and_maps_their_disagreement(scan_files, command, tmp_path):
    names = ["a", "b"]
    for seed, name in enumerate(names):
        command("train", "index.csv", "--steps=20", "--set=width=4", "--set=batch=2", f"--seed={seed}", "-o", name)
    (tmp_path / "run.json").write_text(json.dumps({"format": 2, "members": names}))
    ensemble = lungaug.Run(tmp_path)
    members = [lungaug.Run(tmp_path / name) for name in names]
    assert (ensemble.members, members[0].members) == (2, 1)

    image = scan_files[0]
    mean = np.mean([member.probabilities(image) for member in members], axis=0)
    np.testing.assert_allclose(ensemble.probabilities(image), mean, atol=1e-6)
    labels = ensemble.predict(image, postprocessing=False)
    differing = sum((member.predict(image, postprocessing=False) != labels).astype(int) for member in members)
    assert differing.any()
    assert (ensemble.disagreement(image) == 50 * differing).all()
    with pytest.raises(ValueError, match="give an ensemble"):
        members[0].disagreement(image)


def test_labels_and_lungs_are_taken_as_paths_or_as_arrays(scan_files, command, tmp_path):
    image, mask = scan_files
    expected = command("quantify", image, "--labels", mask, "--disease=2,3", "-o", "figures")
    for labels in [mask, lungaug.read(mask).array]:
        assert lungaug.quantify(image, labels=labels, disease=[2, 3]).summary["regions"] == expected["regions"]
    command("lungs", image, "-o", "lungs.nii")
    assert (lungaug.lungs(image) == lungaug.read(tmp_path / "lungs.nii").array).all()


def test_an_array_with_a_spacing_has_a_volume_and_no_sides():
    scan = lungaug.phantom(slices=10, size=96)
    with pytest.warns(UserWarning, match="no sides"):
        summary = lungaug.quantify(scan["image"], lungs=scan["lungs"], spacing=scan["spacing"]).summary
    assert summary["lung_ml"] == pytest.approx((scan["lungs"] > 0).sum() * np.prod(scan["spacing"]) / 1000)
    assert lungaug.lungs(scan["image"][5], spacing=scan["spacing"][1:]).shape == (96, 96)


def test_bad_input_names_its_cause(tmp_path):
    image = lungaug.phantom(size=64)["image"]
    with pytest.raises(ValueError, match="give the folder that"):
        lungaug.Run(tmp_path)
    with pytest.raises(ValueError, match="HU"):
        lungaug.lungs(image + 1024)
    with pytest.raises(ValueError, match="from 0 to 255"):
        lungaug.quantify(image, labels=np.full(image.shape, 300))
    with pytest.raises(ValueError, match="64x64"):
        lungaug.quantify(image, lungs=np.ones((3, 3)))
