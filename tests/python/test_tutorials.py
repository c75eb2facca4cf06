"""Runs the tutorials' own commands, on the phantom."""

import csv
import json
import re

import numpy as np
import pytest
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
