"""`lungaug.train`, `evaluate` and `compare`, against the commands."""

import csv
import html
import json
import pickle
import threading

import pytest

import lungaug

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SMALL = {"width": 2, "batch": 2, "crop": 16}
SMALL_FLAGS = [f"--set={key}={value}" for key, value in SMALL.items()]


@pytest.fixture(autouse=True)
def data_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["image,label,patient,split"]
    for patient, split in enumerate(["train", "train", "train", "val", "test", "test"]):
        scan = lungaug.phantom(patient, slices=2, size=32)
        lungaug.write(f"image{patient}.nii", scan["image"] + 1024, spacing=scan["spacing"])
        lungaug.write(f"mask{patient}.nii", scan["mask"].clip(0, 2) * 3, spacing=scan["spacing"])
        rows.append(f"image{patient}.nii,mask{patient}.nii,p{patient},{split}")
    (tmp_path / "index.csv").write_text("\n".join(rows))


def test_training_and_scores_are_those_of_the_commands(command, tmp_path, capsys):
    reading = {"hu_offset": 1024, "map": {3: 1, 6: 2}, "names": {2: "<b>lesion</b>"}}
    pipeline = lungaug.Flip() + lungaug.Affine(degrees=(-5, 5))
    run = lungaug.train(
        "index.csv", output="python", steps=5, seed=3, augmentation=pipeline, disease=[2], settings=SMALL, **reading
    )
    assert "validation loss" in capsys.readouterr().err
    flags = ["--hu-offset=1024", "--map=3=1,6=2", "--names=2=<b>lesion</b>", "--disease=2", *SMALL_FLAGS]
    printed = command("train", "index.csv", "-o", "run", "--steps=5", "--seed=3", "-a", pipeline, *flags)
    for name in ["weights.safetensors", "recipe.toml"]:
        assert (run.folder / name).read_bytes() == (tmp_path / "run" / name).read_bytes()
    assert run.training.keys() == printed.keys() and run.training["classes"] == printed["classes"]
    assert html.escape((run.folder / "report.html").read_text()) in run._repr_html_()

    files = set(tmp_path.iterdir())
    scores = lungaug.evaluate(run, "index.csv", hu_offset=1024, flips=True, ignore=[1], resamples=20, progress=False)
    assert set(tmp_path.iterdir()) == files and capsys.readouterr().err == ""
    assert scores == command(
        "evaluate", "run", "index.csv", "--hu-offset=1024", "--flips", "--ignore=1", "--resamples=20"
    )
    assert html.escape("<b>lesion</b>") in scores.html and html.escape(scores.html) in scores._repr_html_()
    assert pickle.loads(pickle.dumps(scores)).html == scores.html

    written = lungaug.evaluate("run", "index.csv", split="val", hu_offset=1024, output="scores")
    assert written["classes"] == json.loads((tmp_path / "scores/scores.json").read_text())["classes"]
    assert written["split"] == "val" and "scores/report.html" in written["files"]


def test_a_study_is_that_of_the_command(command, tmp_path):
    arms = ["identity", lungaug.Pipeline("flip")]
    keywords = {"output": "study", "steps": 2, "seeds": 2, "sizes": [2], "pair": "patients", "settings": SMALL}
    assert lungaug.compare("index.csv", arms, dry_run=True, **keywords)["pending"] == 4
    assert not (tmp_path / "study").exists()
    study = lungaug.compare("index.csv", arms, jobs=2, **keywords)
    assert study["trained"] == 4 and study.html == (tmp_path / "study/report.html").read_text()

    flags = ["--steps=2", "--seeds=2", "--sizes=2", "--pair=patients", *SMALL_FLAGS]
    printed = command("compare", "index.csv", "-a", arms[0], "-a", arms[1], "-o", "study", *flags)
    assert printed["trained"] == 0 and printed["results"] == study["results"]


def test_perturbations_and_reconstructions_are_those_of_the_commands(command):
    noise = lungaug.Pipeline("gaussian_noise(std=0.5)")
    lungaug.train("index.csv", output="run", steps=2, settings=SMALL)
    scores = lungaug.evaluate("run", "index.csv", under=noise)
    assert scores["under"] == command("evaluate", "run", "index.csv", "--under", str(noise))["under"]
    assert "Under perturbations" in scores.html

    with open("index.csv") as lines:
        scan = next(csv.DictReader(lines))["image"]
    keywords = {"output": "study", "steps": 2, "seeds": 2, "settings": SMALL, "score": "accuracy"}
    study = lungaug.compare(
        "index.csv", "flip", under=[noise], select="worst", reconstructions=[(scan, scan)], **keywords
    )
    assert (
        study["results"]["under"][1]["pipeline"] == "gaussian_noise(std=0.5)" and study["results"]["select"] == "worst"
    )
    assert {row["dice"]["mean"] for row in study["results"]["agreement"] if row["dice"]} == {1}
    assert lungaug.compare("index.csv", "flip", dry_run=True, detect=0.1, **keywords)["power"]["pilot_seeds"] == 2
    with pytest.raises(ValueError, match="a list of pairs"):
        lungaug.compare("index.csv", "flip", reconstructions=(scan, scan), **keywords)


def test_folds_give_an_ensemble_and_report_their_progress_on_the_calling_thread():
    seen = []

    def follow(progress):
        assert threading.current_thread() is threading.main_thread()
        seen.append(progress)

    run = lungaug.train("index.csv", output="run", folds=2, steps=3, settings=SMALL, progress=follow)
    assert run.members == 2 and [fold["steps"] for fold in run.training["folds"]] == [3, 3]
    assert {progress.stage for progress in seen if progress.fraction == 1} >= {"reading", "training", "predicting"}
    assert sum("of 2): " in (progress.message or "") for progress in seen) == 2


def test_a_training_that_its_callback_stops_resumes_at_once(tmp_path):
    def stop(progress):
        if (tmp_path / "run/checkpoint.safetensors").exists():
            raise KeyboardInterrupt

    keywords = {"output": "run", "max_seconds": 600, "settings": SMALL, "progress": stop}
    with pytest.raises(KeyboardInterrupt):
        lungaug.train("index.csv", **keywords)
    with pytest.raises(ValueError, match="pass resume=True"):
        lungaug.train("index.csv", **keywords)
    with pytest.raises(KeyboardInterrupt):
        lungaug.train("index.csv", resume=True, **keywords)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"width": 4}, TypeError, "unexpected keyword argument 'width'.*settings="),
        ({"settings": {"widht": 4}}, ValueError, "did you mean `width`"),
        ({"settings": {"width": None}}, ValueError, "holds None"),
        ({"steps": 0}, ValueError, "`steps` is 0"),
        ({"steps": 2.5}, ValueError, "`steps` cannot be 2.5"),
        ({"executor": "fast"}, ValueError, "`executor` is"),
        ({"recipe": "missing.toml"}, ValueError, "missing.toml: file not found"),
        ({"recipe": "kayal"}, ValueError, r"pass disease=, such as disease=\[6\]"),
    ],
)
def test_bad_keywords_are_named(keywords, error, message, tmp_path):
    with pytest.raises(error, match=message):
        lungaug.train("index.csv", output="run", **keywords)
    assert not (tmp_path / "run").exists()


def test_missing_inputs_are_named():
    with pytest.raises(FileNotFoundError, match=r"none\.csv"):
        lungaug.train("none.csv", output="run")
    with pytest.raises(ValueError, match="a study needs arms"):
        lungaug.compare("index.csv", output="study")
    with pytest.raises(ValueError, match=r"run\.json: file not found"):
        lungaug.evaluate("run", "index.csv")
