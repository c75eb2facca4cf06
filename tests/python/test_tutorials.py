"""Runs the tutorials' own commands, on the phantom."""

import csv
import json
import re
import shutil

import numpy as np
import pydicom
import pytest
from planning_files import box, contour, ct_series, structure_set
from tutorials import ROOT, follow

import lungaug


def f1_by_name(scores):
    return {each["name"]: each["f1"] for each in json.loads((scores / "scores.json").read_text())["classes"]}


def test_every_tutorial_has_a_test_here():
    pages = {page.stem for page in (ROOT / "docs/tutorials").glob("*.md")} - {"README"}
    assert pages and all(f"test_{page.replace('-', '_')}" in globals() for page in pages)


def test_scans_to_report(tmp_path):
    follow("tutorials/scans-to-report.md", tmp_path, steps=150)
    assert f1_by_name(tmp_path / "scores")["normal"] > 0.7
    true_lung = lungaug.read(tmp_path / "new/labels/phantom01.nii.gz")
    true_ml = np.count_nonzero(true_lung.array) * np.prod(true_lung.spacing) / 1000
    for report in ["report", "report-anatomy"]:
        assert json.loads((tmp_path / report / "summary.json").read_text())["lung_ml"] == pytest.approx(true_ml, 0.2)
        assert "ground glass" in (tmp_path / report / "report.html").read_text()


def test_rois_to_map(tmp_path):
    follow("tutorials/rois-to-map.md", tmp_path, steps=100)
    assert list(f1_by_name(tmp_path / "scores")) == ["normal", "ground glass", "consolidation"]
    found = lungaug.read(tmp_path / "map/labels.nii.gz").array
    truth = lungaug.read(tmp_path / "cohort/labels/phantom13.nii.gz").array
    assert all(np.mean(found[truth == label] == label) > 0.5 for label in np.intersect1d(truth, [0, 1, 2, 3]))


def test_pytorch_loop(tmp_path):
    printed = follow("tutorials/pytorch-loop.md", tmp_path, steps=None)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < losses[0] / 2
    assert float(re.search(r"validation F1: .*\b1: ([\d.]+)", printed)[1]) > 0.7


def test_choosing_an_augmentation(tmp_path):
    follow("tutorials/choosing-an-augmentation.md", tmp_path, steps=10)
    runs = csv.DictReader((tmp_path / "study/runs.csv").read_text().splitlines())
    assert len({(run["arm"], run["seed"]) for run in runs}) == 3 * 5
    best = json.loads((tmp_path / "study/results.json").read_text())["best"]["augmentation"]
    assert best in (tmp_path / "run/recipe.toml").read_text()


def scan_with_tumour(patient):
    """A noisy lung with a box of soft tissue, that box's mask, and its contours."""
    random = np.random.default_rng(patient)
    z, y, x = random.integers([2, 4, 4], [8, 16, 16])
    tumour = np.zeros((16, 32, 32), bool)
    tumour[z : z + 6, y : y + 12, x : x + 10] = True
    image = np.where(tumour, 30, -850) + random.normal(0, 20, tumour.shape).round()
    return image, tumour, [contour(index, box(y, x, y + 12, x + 10)) for index in range(z, z + 6)]


def test_planning_export(tmp_path):
    for patient in range(1, 7):
        image, _, contours = scan_with_tumour(patient)
        folder = tmp_path / f"export/{patient}"
        series, frame = f"1.2.{patient}", f"1.3.{patient}"
        ct_series(folder, image, series, frame, PatientID=str(patient))
        body = [contour(z, box(0, 0, 32, 32)) for z in range(16)]
        structure_set(folder / "RS.dcm", {"BODY": body, "GTV-1": contours}, series, frame)
    image, tumour, _ = scan_with_tumour(7)
    ct_series(tmp_path / "new", image, "1.2.7", "1.3.7")
    shutil.copy(ROOT / "docs/examples/onnx_predict.py", tmp_path)

    follow("tutorials/planning-export.md", tmp_path, steps=40)
    assert f1_by_name(tmp_path / "ensemble")["GTV-1"] > 0.8
    segmentation = pydicom.dcmread(tmp_path / "found.dcm")
    assert [segment.SegmentLabel for segment in segmentation.SegmentSequence] == ["GTV-1"]
    assert segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID == "1.2.7"
    for name in ["found.dcm", "found.nii.gz"]:
        found = lungaug.read(tmp_path / name, like=tmp_path / "new").array == 1
        assert 2 * np.sum(found & tumour) / (found.sum() + tumour.sum()) > 0.8
