"""Runs exported models in onnxruntime, against lungaug's own inference."""

import json
import runpy
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import SimpleITK as sitk
from scipy.special import log_softmax
from tutorials import ROOT

import lungaug

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"width": 4, "depth": 2, "batch": 2, "crop": 24, "flips": False, "postprocess": False, "learning_rate": 0.01}
VOLUMES = {"network": "unet3d", "crop_depth": 8}
ANISOTROPIC = {"kernel_sizes": [[1, 3, 3], [3, 3, 3], [3, 3, 3]], "pool_sizes": [[1, 2, 2], [2, 2, 2]]}
SETTINGS = {
    "unet": {"dimensions": 2, "zoom": 1.0},
    "binary": {"dimensions": 2, "zoom": 1.0, "task": "binary", "disease": [1]},
    "fusionnet": {"network": "fusionnet", "zoom": 0.4},
    # Its patch is odd, and holds each of the test's shapes in one sliding window.
    "unet3d": VOLUMES | ANISOTROPIC | {"zoom": 0.8, "slice_mm": 10.0, "crop": 51, "crop_depth": 13},
    # It lacks a class, and has another spacing.
    "coarse": {"dimensions": 2, "zoom": 0.7, "reading": {"map": [[1, 0]]}},
}
ENSEMBLES = {"slices": ["coarse", "unet"], "mixed": ["unet", "unet3d", "coarse"]}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder with a run of each kind, and its ONNX file."""
    folder = tmp_path_factory.mktemp("export")
    for patient in range(2):
        scan = lungaug.phantom(patient, slices=16, size=40)
        lungaug.write(folder / f"image{patient}.nii", scan["image"], spacing=(8, 7, 7))
        # Labels that a few steps can learn.
        labels = np.digitize(scan["image"], [-950, -400])
        lungaug.write(folder / f"mask{patient}.nii", labels, spacing=(8, 7, 7))
    index = folder / "index.csv"
    index.write_text("image,label,split\nimage0.nii,mask0.nii,train\nimage1.nii,mask1.nii,val\n")
    for name, settings in (SETTINGS | {"patches": VOLUMES | {"zoom": 0.8, "slice_mm": 10.0}}).items():
        keywords = {"steps": 50, "augmentation": "identity", "names": {1: 'a "lung"'}, "progress": False}
        lungaug.train(index, output=folder / name, settings=SMALL | settings, **keywords)
    for name, members in ENSEMBLES.items():
        for member in members:
            shutil.copytree(folder / member, folder / name / member)
        (folder / name / "run.json").write_text(json.dumps({"format": 2, "members": members}))
    for name in [*SETTINGS, *ENSEMBLES, "patches"]:
        lungaug.Run(folder / name).export(folder / f"{name}.onnx")
    return folder


def open_model(path):
    session = onnxruntime.InferenceSession(path)
    return session, {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}


@pytest.mark.parametrize("shape", [(13, 37, 29), (5, 11, 51), (2, 1, 3)])
@pytest.mark.parametrize("name", SETTINGS | ENSEMBLES)
def test_onnxruntime_gives_our_logits(runs, name, shape):
    onnx.checker.check_model(runs / f"{name}.onnx", full_check=True)
    session, metadata = open_model(runs / f"{name}.onnx")
    run = lungaug.Run(runs / name)
    assert dict(zip(metadata["labels"], metadata["names"], strict=True)) == run.classes

    # Beyond the window on both sides, so that the clipping counts.
    volume = np.random.default_rng(0).uniform(-1500, 1500, shape).astype(np.float32)
    volume[0, 0, 0] = -1000
    spacing = metadata["spacing_mm"]
    if len(spacing) == 3:
        logits = session.run(["logits"], {"image": volume[None, None]})[0][0]
    else:
        logits = session.run(["logits"], {"image": volume[:, None]})[0].swapaxes(0, 1)
    probabilities = run.probabilities(volume, spacing=(8, *spacing)[-3:])
    assert probabilities.std((1, 2, 3)).max() > 1e-3
    np.testing.assert_allclose(log_softmax(logits, 0), np.log(probabilities), rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["unet", "fusionnet", "patches"])
def test_the_example_gives_our_labels_for_a_scan_in_another_orientation_and_spacing(runs, name, tmp_path):
    scan = sitk.GetImageFromArray(lungaug.phantom(2, slices=21, size=51)["image"])
    scan.SetSpacing((5.5, 5.5, 6))
    sitk.WriteImage(sitk.DICOMOrient(scan, "ARI"), tmp_path / "ct.nii")
    example = runpy.run_path(ROOT / "docs/examples/onnx_predict.py")
    found = example["segment"](str(runs / f"{name}.onnx"), example["read_scan"](str(tmp_path / "ct.nii")))
    expected = lungaug.Run(runs / name).predict(tmp_path / "ct.nii")
    assert 0.1 < np.mean(expected > 0) < 0.9
    assert np.mean(sitk.GetArrayFromImage(found) == expected) > 0.99


def test_the_command_writes_the_same_file_whose_metadata_is_all_documented(runs, command, tmp_path):
    assert command("export", runs / "mixed", "-o", "model.onnx")["files"] == ["model.onnx"]
    assert (tmp_path / "model.onnx").read_bytes() == (runs / "mixed.onnx").read_bytes()
    manual = (ROOT / "docs/export.md").read_text()
    assert all(f"`{key}`" in manual for key in open_model(tmp_path / "model.onnx")[1])


def test_a_run_of_the_first_release_warns_of_the_steps_that_are_left_out(command, tmp_path):
    result = command("export", ROOT / "data-fixtures/format-1/runs/bae", "-o", "model.onnx")
    assert "sliding-window inference" in result["warnings"][-1]["message"]
    assert open_model(tmp_path / "model.onnx")[1]["patch_size"] == [6, 6]


def test_bad_outputs_are_refused(runs, tmp_path):
    run = lungaug.Run(runs / "unet")
    with pytest.raises(ValueError, match=r"model\.pt: .* end its name in \.onnx"):
        run.export(tmp_path / "model.pt")
    (tmp_path / "model.onnx").write_text("kept")
    with pytest.raises(FileExistsError, match="replace=True"):
        run.export(tmp_path / "model.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
    run.export(tmp_path / "model.onnx", replace=True)
    assert open_model(tmp_path / "model.onnx")[1]["spacing_mm"] == [7, 7]
