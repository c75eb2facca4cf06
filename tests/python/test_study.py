"""A study's statistics against SciPy, from the scores of its runs."""

import csv
import json

import numpy as np
import pytest
from scipy import stats

STUDY = ["cohort", "-a", "identity", "-a", "flip", "-a", "gamma + affine", "--seeds=3", "--sizes=2,5", "--steps=12"]


@pytest.mark.parametrize("unit", ["seeds", "patients"])
def test_intervals_and_corrected_tests_agree_with_scipy(unit, command, tmp_path):
    command("phantom", "--patients=12", "--slices=2", "--size=48", "-o", "cohort")
    results = command("compare", *STUDY, "--set=width=4", "--set=batch=2", "--pair", unit, "-o", "study")["results"]
    with (tmp_path / "study/runs.csv").open() as rows:
        runs = list(csv.DictReader(rows))

    def values(row, split="test"):
        own = [run for run in runs if (run["arm"], int(run["size"])) == (row["arm"], row["size"])]
        if unit == "seeds":
            return np.array([float(run[f"{split}_f1"]) for run in own])
        scores = [json.loads((tmp_path / "study" / run["run"] / "scores.json").read_text())[split] for run in own]
        return np.mean([[patient["f1"] for patient in one["patients"].values()] for one in scores], axis=0)

    rows, tested = results["comparisons"][0]["rows"], []
    for index, row in enumerate(rows):
        assert row["test"]["interval"] == pytest.approx(stats.ttest_1samp(values(row), 0).confidence_interval())
        if index % 3:
            test, found = stats.ttest_rel(values(row), values(rows[index // 3 * 3])), row["versus_baseline"]
            assert [found["t"], found["p"]] == pytest.approx([test.statistic, test.pvalue])
            assert found["difference"]["interval"] == pytest.approx(test.confidence_interval())
            tested.append((test.pvalue, found["holm_p"]))
    p_values, corrected = np.transpose(sorted(tested))
    assert corrected == pytest.approx(np.maximum.accumulate(p_values * [4, 3, 2, 1]).clip(max=1))
    assert results["best"]["name"] == max(rows[3:], key=lambda row: values(row, "validation").mean())["arm"]
