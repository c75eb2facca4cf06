"""The scores of `lungaug evaluate` against scikit-learn, MONAI and SciPy."""

import monai.metrics
import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
import SimpleITK as sitk
import sklearn.metrics
import torch

LABELS = [0, 1, 2, 3]

# MONAI warns of empty classes, and of its own deprecated arguments.
pytestmark = pytest.mark.filterwarnings("ignore:::monai")


def two_readers(seed, shape):
    """Two label maps of blobs that roughly agree."""
    rng = np.random.default_rng(seed)
    shared, own = (scipy.ndimage.gaussian_filter(rng.normal(size=shape), 3) for _ in range(2))
    perturbed = shared + rng.uniform(0.2, 1.2) * own
    return [np.digitize(field / field.std(), [-0.3, 0.8, 1.6]).astype(np.uint8) for field in (shared, perturbed)]


def write_maps(folder, pairs, spacing=None):
    """Writes each pair's maps into the folders `a` and `b`, as NIfTI if there is a spacing."""
    for number, pair in enumerate(pairs):
        for reader, labels in zip("ab", pair, strict=True):
            (folder / reader).mkdir(exist_ok=True)
            if spacing is None:
                np.save(folder / reader / f"{number:02}.npy", labels)
            else:
                image = sitk.GetImageFromArray(labels)
                image.SetSpacing(spacing[::-1])
                sitk.WriteImage(image, folder / reader / f"{number:02}.nii.gz")


def column(rows, key):
    return np.array([row[key] for row in rows], dtype=float)


def assert_matches_scikit_learn(scores, truth, other):
    precision, recall, f1, _ = sklearn.metrics.precision_recall_fscore_support(
        truth, other, labels=column(scores["classes"], "label"), zero_division=np.nan
    )
    for key, expected in {"precision": precision, "recall": recall, "f1": f1}.items():
        np.testing.assert_allclose(column(scores["classes"], key), expected, rtol=1e-12)
    assert scores["accuracy"] == pytest.approx(sklearn.metrics.accuracy_score(truth, other), rel=1e-12)
    assert scores["kappa"] == pytest.approx(sklearn.metrics.cohen_kappa_score(truth, other), rel=1e-12)
    assert scores["majority_accuracy"] == pytest.approx(np.bincount(truth).max() / truth.size, rel=1e-12)


@pytest.mark.parametrize(("flags", "unscored"), [([], []), (["--inside-lung"], [0]), (["--ignore", "2"], [2])])
def test_pooled_scores_match_scikit_learn(command, tmp_path, flags, unscored):
    pairs = [two_readers(seed, (40, 50)) for seed in range(4)]
    write_maps(tmp_path, pairs)
    scores = command("evaluate", "--maps", "a", "b", *flags)
    truth, other = np.stack(pairs, axis=1).reshape(2, -1)
    is_scored = ~np.isin(truth, unscored)
    truth = truth[is_scored]
    other = other[is_scored]

    assert_matches_scikit_learn(scores, truth, other)
    confusion = sklearn.metrics.confusion_matrix(truth, other)
    np.testing.assert_array_equal(scores["confusion"], confusion)
    occurs = confusion.sum(1) > 0
    accuracies = confusion.diagonal()[occurs] / confusion.sum(1)[occurs]
    np.testing.assert_allclose(column(scores["classes"], "accuracy")[occurs], accuracies)
    assert scores["mean_recall"] == pytest.approx(
        sklearn.metrics.recall_score(truth, other, labels=np.unique(truth[truth > 0]), average="macro")
    )


@pytest.mark.parametrize(
    ("shape", "spacing"), [((48, 61), None), ((48, 61), (0.5, 1.25)), ((14, 33, 40), (2.5, 0.75, 0.625))]
)
def test_dice_and_hd95_match_monai(command, tmp_path, shape, spacing):
    pairs = [two_readers(seed, shape) for seed in range(5)]
    # Class 3 is removed from one reference and from one other map, to give a false positive and a miss.
    pairs[0][0] = np.minimum(pairs[0][0], 2)
    pairs[1][1] = np.minimum(pairs[1][1], 2)
    write_maps(tmp_path, pairs, spacing)
    scores = command("evaluate", "--maps", "a", "b", "--unlabelled", "background")

    truth, other = (torch.tensor(np.stack([maps == c for c in LABELS], 1)) for maps in np.stack(pairs, axis=1))
    dice = monai.metrics.compute_dice(other, truth).numpy()
    hd95 = monai.metrics.compute_hausdorff_distance(other, truth, True, percentile=95, spacing=spacing).numpy()
    # Background has no HD95 here, and a class that one map lacks is counted separately, not as infinitely far.
    hd95[:, 0] = np.nan
    hd95[~np.isfinite(hd95)] = np.nan
    assert scores["hd95_unit"] == ("mm" if spacing else "px")
    for key, expected in {"dice": dice, "hd95": hd95}.items():
        found = [column(patient["classes"], key) for patient in scores["by_patient"]]
        np.testing.assert_allclose(found, expected, rtol=1e-5)
        means = [row[key]["mean"] for row in scores["classes"][1:]]
        np.testing.assert_allclose(means, np.nanmean(expected[:, 1:], axis=0), rtol=1e-5)
    in_truth, in_other = (maps.flatten(2).any(2).numpy() for maps in (truth, other))
    np.testing.assert_array_equal(column(scores["classes"], "missed"), (in_truth & ~in_other).sum(0))
    np.testing.assert_array_equal(column(scores["classes"], "false_alarms"), (in_other & ~in_truth).sum(0))


def test_volumes_and_lesions_match_scipy(command, tmp_path):
    spacing = (2.5, 0.75, 0.625)
    pairs = [two_readers(seed, (14, 33, 40)) for seed in range(5)]
    write_maps(tmp_path, pairs, spacing)
    scores = command("evaluate", "--maps", "a", "b", "--unlabelled", "background")

    def overlaps(mask, other):
        components, count = scipy.ndimage.label(mask, np.ones((3, 3, 3)))
        return np.array([other[components == number].any() for number in range(1, count + 1)], bool)

    for label in LABELS[1:]:
        masks = np.array(pairs) == label
        rows = [patient["classes"][label] for patient in scores["by_patient"]]
        ml = masks.sum((2, 3, 4)) * np.prod(spacing) / 1000
        np.testing.assert_allclose([column(rows, "ml"), column(rows, "predicted_ml")], ml.T)
        differences = np.diff(ml[ml.any(1)]).ravel()
        limits = differences.mean() + np.array([-1.96, 1.96]) * differences.std(ddof=1)
        np.testing.assert_allclose(scores["classes"][label]["volume"]["limits_ml"], limits)
        for row, (truth, other) in zip(rows, masks, strict=True):
            found = overlaps(truth, other)
            assert row["lesions"] == {
                "found": found.sum(),
                "missed": (~found).sum(),
                "false": (~overlaps(other, truth)).sum(),
            }


def test_intervals_match_the_percentile_bootstrap_of_scipy(command, tmp_path):
    write_maps(tmp_path, [two_readers(seed, (32, 32)) for seed in range(20)])
    scores = command("evaluate", "--maps", "a", "b", "--resamples", 20000)
    normal = [patient["classes"][1] for patient in scores["by_patient"]]
    for values, found in [
        (column(normal, "dice"), scores["classes"][1]["dice"]["interval"]),
        (column(normal, "hd95"), scores["classes"][1]["hd95"]["interval"]),
        # Images of one size pool to the mean of their accuracies.
        (column(scores["by_patient"], "accuracy"), scores["accuracy_interval"]),
    ]:
        result = scipy.stats.bootstrap(
            [values], np.mean, n_resamples=20000, method="percentile", rng=np.random.default_rng(0)
        )
        np.testing.assert_allclose(found, result.confidence_interval, atol=0.1 * result.standard_error)
    assert command("evaluate", "--maps", "a", "b", "--resamples", 20000, "--seed", 1)["classes"] != scores["classes"]


def test_cell_scores_match_scikit_learn(command, tmp_path):
    pairs = [[np.minimum(labels, 2) for labels in two_readers(seed, (60, 80))] for seed in range(3)]
    write_maps(tmp_path, pairs)
    scores = command("evaluate", "--maps", "a", "b", "--cells", 5, "--disease", 2)
    # One row of 25 pixels for each 5x5 cell.
    truth, other = np.stack(pairs, axis=1).reshape(2, -1, 5, 16, 5).swapaxes(2, 3).reshape(2, -1, 25)
    lung = truth > 0
    is_scored = lung.mean(1) >= 0.5
    # A cell is diseased if any of its lung pixels is, and otherwise takes their majority label.
    outside, healthy, diseased = (((other == label) & lung).sum(1) for label in (0, 1, 2))
    other_cells = np.where(diseased > 0, 2, healthy >= outside)
    assert_matches_scikit_learn(scores["cells"], truth.max(1)[is_scored], other_cells[is_scored])


def test_readers_who_number_their_segments_differently_agree_by_name(command, tmp_path):
    labels = np.minimum(two_readers(0, (6, 30, 30))[0], 2)
    for reader, values in {"a": [0, 1, 2], "b": [0, 2, 1]}.items():
        image = sitk.GetImageFromArray(np.uint8(values)[labels])
        for number, name in enumerate(["normal", "fibrosis"]):
            for key, value in {"Name": name, "LabelValue": values[number + 1], "Layer": 0}.items():
                image.SetMetaData(f"Segment{number}_{key}", str(value))
        sitk.WriteImage(image, tmp_path / f"{reader}.seg.nrrd")
    scores = command("evaluate", "--maps", "a.seg.nrrd", "b.seg.nrrd")
    assert scores["kappa"] == 1
    assert [row["name"] for row in scores["classes"][1:]] == ["normal", "fibrosis"]
