"""`lungaug train`, `evaluate` and `compare` as functions."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._options import EvaluationOptions, TrainingOptions, check_range, common_keywords, overrides_json, own_options
from ._pipeline import Pipeline
from ._reports import Progress, Results, following, read_report
from ._scans import Run, _predict_keywords
from ._warnings import warn_all

if TYPE_CHECKING:
    from typing_extensions import Unpack


def train(
    dataset: str | PathLike[str],
    *,
    output: str | PathLike[str],
    recipe: str | PathLike[str] = "auto",
    augmentation: Pipeline | str | None = None,
    steps: int | None = None,
    max_seconds: float | None = None,
    seed: int | None = None,
    folds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    replace: bool = False,
    progress: bool | Callable[[Progress], object] = True,
    **options: Unpack[TrainingOptions],
) -> Run:
    """Trains a segmentation network, and writes its run folder.

    Args:
        dataset: A CSV of images and labels, or a folder in a known layout.
        output: The run folder.
        recipe: "auto", "kayal", "bae", or a TOML file.
        augmentation: A pipeline in place of the recipe's, or "auto" for the planner's.
        steps: The number of training steps. Unlike a time limit, it makes a run reproducible.
        max_seconds: The time limit: for the whole call, or with `folds` for each fold.
        seed: The seed of the initial weights, the data order and the augmentation.
        folds: Cross-validates over this many folds by patient. The run is then their ensemble.
        settings: Overrides any setting of the recipe, such as {"width": 32, "dimensions": 2}.
        resume: Continues from the checkpoint in the run folder.
        replace: Replaces files that are already there.
        progress: Whether to print the progress, or a function that is called with it.
        options: The command's other options, such as `disease=[2]`, `names={2: "fibrosis"}` or `device="cpu"`.

    Returns:
        The run. Its `training` holds the outcome, and with `folds` the out-of-fold scores.
    """
    keywords = {"augmentation": augmentation, "steps": steps, "max_seconds": max_seconds, "seed": seed}
    overrides = overrides_json(keywords | own_options("train", options, TrainingOptions), settings)
    with following(progress) as on_progress:
        common = common_keywords(options, replace, on_progress)
        finished = _native.train(dataset, output, os.fspath(recipe), overrides, folds, resume, common)
    run = Run(output, device=common["machine"]["device"])
    run.training = _results(finished)
    run.training.html = read_report(run.folder)
    return run


def evaluate(
    run: Run | str | PathLike[str],
    dataset: str | PathLike[str],
    *,
    split: Literal["train", "val", "test"] = "test",
    under: Sequence[Pipeline | str] | Pipeline | str = (),
    output: str | PathLike[str] | None = None,
    inside_lung: bool = False,
    ignore: Sequence[int] = (),
    disease: Sequence[int] = (),
    hd95: bool = True,
    resamples: int | None = None,
    seed: int | None = None,
    replace: bool = False,
    progress: bool | Callable[[Progress], object] = True,
    **options: Unpack[EvaluationOptions],
) -> Results:
    """Computes Dice, HD95, volumes and lesion counts for a run on one split of a data set.

    Args:
        under: Pipelines after which the scans are also scored. "scanners" sweeps kernel, dose and slice thickness.
        output: A folder for the HTML report, and for the scores as JSON and CSV.
        inside_lung: Scores only pixels in the lung masks or, without those, pixels not labelled as background.
        ignore: Reference labels to leave out of every metric.
        disease: The labels that make a grid cell count as diseased, for `cells`.
        hd95: False skips the 95th percentile Hausdorff distance, the slowest metric.
        resamples: The number of bootstrap resamples for the confidence intervals, or 0 for none.
        seed: The seed of the bootstrap.
        options: Those of `Run.predict`, and the command's options for reading files and for the device.
    """
    check_range("resamples", resamples, 0, 100_000)
    keywords: _native.EvaluateKeywords = {
        "split": split,
        "under": _texts(under),
        "predict": _predict_keywords(**own_options("evaluate", options, EvaluationOptions)),
        "inside_lung": inside_lung,
        "ignore": list(ignore),
        "disease": list(disease),
        "hd95": hd95,
        "resamples": resamples,
        "seed": seed,
    }
    folder = run.folder if isinstance(run, Run) else run
    with following(progress) as on_progress:
        finished = _native.evaluate(folder, dataset, output, keywords, common_keywords(options, replace, on_progress))
    return _results(finished)


def compare(
    dataset: str | PathLike[str],
    augmentations: Sequence[Pipeline | str] | Pipeline | str = (),
    *,
    output: str | PathLike[str],
    recipe: str | PathLike[str] | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    sizes: Sequence[int | str] = (),
    folds: int | None = None,
    score: str | None = None,
    pair: Literal["seeds", "patients", "cases"] | None = None,
    under: Sequence[Pipeline | str] | Pipeline | str = (),
    select: Literal["clean", "worst"] | None = None,
    reconstructions: Sequence[Sequence[str | PathLike[str]]] = (),
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
    detect: float | None = None,
    allow_mixed_hardware: bool = False,
    replace: bool = False,
    progress: bool | Callable[[Progress], object] = True,
    **options: Unpack[TrainingOptions],
) -> Results:
    """Trains with each of several augmentation pipelines, and compares them statistically.

    Args:
        dataset: A data set, or a study's TOML file, which the keywords override.
        augmentations: Each arm's pipeline. The first is the baseline, and a lone one is compared with "identity".
        output: The study's folder. Repeating the call resumes the study.
        seeds: The number of training seeds, by default 5.
        sizes: Sizes of the training set, such as [5, 20] or ["25%", "100%"].
        folds: Cross-validates over this many folds by patient, instead of using the data set's split.
        score: The primary metric. By default "f1", or "accuracy" for a model of ROIs.
        pair: The unit of the paired tests.
        under: Pipelines after which the test scans are also scored, as in `evaluate`.
        select: Whether the best arm has the highest validation score on clean scans, or in its worst case.
        reconstructions: Pairs of files, each with two reconstructions of one scan, whose predictions are compared.
        jobs: The number of runs to train in parallel.
        dry_run: Only estimates the time and, from the seeds that are finished, the statistical power.
        detect: With `dry_run`, a difference in the primary metric for which to find the number of seeds.
        allow_mixed_hardware: Lets runs differ in device, executor or precision.
        options: Those of `train`, which also describes the other keywords.
    """
    check_range("jobs", jobs, 1, 256)
    if detect is not None and not (dry_run and detect > 0):
        raise ValueError("detect is the difference that a dry run plans for; give one above 0, with dry_run=True")
    if any(isinstance(pair, str | PathLike) or len(pair) != 2 for pair in reconstructions):
        raise ValueError('reconstructions is a list of pairs; write it as [("soft.nii", "sharp.nii")]')
    overrides = overrides_json({"steps": steps} | own_options("compare", options, TrainingOptions), settings)
    keywords: _native.StudyKeywords = {
        "augmentations": _texts(augmentations),
        "recipe": None if recipe is None else os.fspath(recipe),
        "seeds": seeds,
        "sizes": [str(size) for size in sizes],
        "folds": folds,
        "score": score,
        "pair": pair,
        "under": _texts(under),
        "select": select,
        "reconstructions": [[os.fspath(scan) for scan in pair] for pair in reconstructions],
        "jobs": jobs,
        "dry_run": dry_run,
        "detect": detect,
        "allow_mixed_hardware": allow_mixed_hardware,
    }
    with following(progress) as on_progress:
        finished = _native.compare(dataset, output, keywords, overrides, common_keywords(options, replace, on_progress))
    return _results(finished)


def _texts(pipelines: Sequence[Pipeline | str] | Pipeline | str) -> list[str]:
    return [str(pipelines)] if isinstance(pipelines, Pipeline | str) else [str(pipeline) for pipeline in pipelines]


def _results(finished: _native.Finished) -> Results:
    warn_all(finished["warnings"])
    return Results(json.loads(finished["json"]), finished["page"])
