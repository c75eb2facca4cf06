"""A study's statistics against SciPy, from the scores of its runs."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

ARM_COUNT = 3
STUDY = ["cohort", "-a", "identity", "-a", "flip", "-a", "gamma + affine", "--seeds=3", "--sizes=2,5", "--steps=12"]


@pytest.mark.parametrize("unit", ["seeds", "patients"])
def test_intervals_and_corrected_tests_agree_with_scipy(unit, command, tmp_path):
    command("phantom", "--patients=12", "--slices=2", "--size=48", "-o", "cohort")
    results = command("compare", *STUDY, "--set=width=4", "--set=batch=2", "--pair", unit, "-o", "study")["results"]
    with (tmp_path / "study/runs.csv").open() as rows:
        runs = list(csv.DictReader(rows))

    def unit_scores(row, split="test"):
        """The F1 of each seed or patient, for the arm and size of a row."""
        row_runs = [run for run in runs if run["arm"] == row["arm"] and int(run["size"]) == row["size"]]
        if unit == "seeds":
            return np.array([float(run[f"{split}_f1"]) for run in row_runs])
        by_run = [json.loads((tmp_path / "study" / run["run"] / "scores.json").read_text())[split] for run in row_runs]
        return np.mean([[patient["f1"] for patient in scores["patients"].values()] for scores in by_run], axis=0)

    rows = results["comparisons"][0]["rows"]
    for row in rows:
        assert row["test"]["interval"] == pytest.approx(stats.ttest_1samp(unit_scores(row), 0).confidence_interval())

    at_small_size = rows[:ARM_COUNT]
    at_large_size = rows[ARM_COUNT:]
    raw_and_adjusted = []
    for baseline, *others in (at_small_size, at_large_size):
        for row in others:
            expected = stats.ttest_rel(unit_scores(row), unit_scores(baseline))
            found = row["versus_baseline"]
            assert [found["t"], found["p"]] == pytest.approx([expected.statistic, expected.pvalue])
            assert found["difference"]["interval"] == pytest.approx(expected.confidence_interval())
            raw_and_adjusted.append((expected.pvalue, found["holm_p"]))
    p_values, adjusted = np.transpose(sorted(raw_and_adjusted))
    assert adjusted == pytest.approx(np.maximum.accumulate(p_values * [4, 3, 2, 1]).clip(max=1))

    best = max(at_large_size, key=lambda row: unit_scores(row, "validation").mean())
    assert results["best"]["name"] == best["arm"]
