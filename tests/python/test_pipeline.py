"""Classes, seeds, batches, workers and forks."""

import inspect
import json
import multiprocessing
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.metrics
import torch

import lungaug

PIPE = lungaug.Pipeline("dct + affine + elastic + gaussian_noise")


def test_the_classes_are_the_command_s_augmentations(command):
    listed = command("list")
    assert [str(getattr(lungaug, name)()).split("(")[0] for name in lungaug.augmentations.__all__] == [
        s["name"] for s in listed
    ]
    assert "periodization" in lungaug.Dwt.__doc__ and "wavelet" in inspect.signature(lungaug.Dwt).parameters


def test_objects_compose_into_the_same_pipeline_as_text():
    steps = [
        lungaug.Affine(degrees=(-5, 5), border=None),
        lungaug.OneOf(lungaug.Blur(sigma="1..2mm"), "gamma", weights=np.array([1, 2]), p=0.5),
        lungaug.Crop(size=(32, 48)) + lungaug.Flip(swap=[(1, 2)]),
    ]
    text = """affine(degrees=-5..5) + one_of(blur(sigma=1..2mm), gamma, weights=[1, 2], p=0.5)
        + crop(size=[32, 48]) + flip(swap=[[1, 2]])"""
    assert lungaug.Compose(steps) == lungaug.Pipeline(text)
    for step in [*steps, lungaug.Compose(steps, p=0.5)]:
        copy = pickle.loads(pickle.dumps(step))
        assert copy == step and type(copy) is type(step)
    with pytest.raises(ValueError, match="did you mean `degrees`"):
        lungaug.Affine(degree=3)


def test_a_record_replays_from_json(scan):
    pipe = lungaug.Pipeline("nnunet + perlin_mix + dwt")
    partners = [lungaug.phantom(patient, size=96) for patient in range(3)]
    first = pipe(*scan, partner=partners, record=True)
    again = lungaug.Pipeline(first["record"]["pipeline"]).replay(json.dumps(first["record"]), *scan, partner=partners)
    np.testing.assert_array_equal(again["image"], first["image"])


def test_a_record_carries_the_left_right_axis(scan):
    image, mask = scan
    flip = lungaug.Flip(axes="y", chance=1, swap=[1, 2])
    swapped = np.choose(mask, [0, 2, 1, 3, 4, 5, 6])[::-1]
    first = flip(image, mask, left_right_axis="y", record=True)
    np.testing.assert_array_equal(first["mask"], swapped)
    np.testing.assert_array_equal(flip.replay(first["record"], image, mask)["mask"], swapped)
    np.testing.assert_array_equal(flip(image, mask)["mask"], mask[::-1])


@pytest.mark.parametrize("text", ["dct + affine", "crop(size=40) + dwt", "pad(size=100, p=0) + cutmix"])
def test_a_batch_equals_single_calls_on_any_threads(scan, text):
    pipe = lungaug.Pipeline(text)
    images = np.stack([scan[0] + i for i in range(5)])
    masks = np.stack([scan[1]] * 5).astype(int)
    partners = [{"image": x, "mask": m} for x, m in zip(images, masks, strict=True)]
    singles = [pipe(images[i], masks[i], partner=partners, seed=7, epoch=2, index=10 + i) for i in range(5)]
    for threads, container in [(1, np.asarray), (2, torch.tensor), (7, list)]:
        batch = pipe.batch(images=container(images), masks=container(masks), seed=7, epoch=2, index=10, threads=threads)
        assert type(batch["images"]) is type(container(images))
        np.testing.assert_array_equal(batch["images"], [single["image"] for single in singles])
        np.testing.assert_array_equal(batch["masks"], [single["mask"] for single in singles])


class Slices(torch.utils.data.Dataset):
    def __init__(self, image, seed):
        self.image = image
        self.seed = seed
        self.epoch = 0

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return PIPE(self.image, seed=self.seed, epoch=self.epoch, index=index)["image"]


def two_epochs(dataset, workers):
    loader = torch.utils.data.DataLoader(dataset, num_workers=workers)
    images = []
    for epoch in range(2):
        dataset.epoch = epoch
        images.extend(image.numpy().tobytes() for image in loader)
    return images


@pytest.mark.filterwarnings("ignore:This DataLoader")
def test_four_workers_and_two_epochs_draw_differently_without_a_seed(scan):
    PIPE(scan[0])
    assert len(set(two_epochs(Slices(scan[0], None), 4))) == 16


@pytest.mark.filterwarnings("ignore:This DataLoader")
def test_one_seed_gives_one_result_for_any_number_of_workers(scan):
    alone, *others = (two_epochs(Slices(scan[0], 7), workers) for workers in (0, 1, 4))
    assert len(set(alone)) == 16 and all(other == alone for other in others)


def threaded_work(path):
    images = np.stack([lungaug.read(path).array] * 4)
    return PIPE.batch(images, seed=0, threads=2)["images"].sum()


def test_threads_then_a_fork_then_threads_again(scan, tmp_path):
    lungaug.write(tmp_path / "ct.nii.gz", scan[0], spacing=(0.7, 0.7), direction=np.eye(3)[::-1])
    expected = threaded_work(tmp_path / "ct.nii.gz")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_work, [tmp_path / "ct.nii.gz"]).get(timeout=60) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_call_uses_one_thread_and_releases_the_gil():
    script = """
import os, sys, threading, numpy, lungaug
sys.setswitchinterval(1000)
pipe = lungaug.Pipeline("dct + affine + elastic")
image = numpy.zeros((60, 256, 256), "f4")
counts = set()
before = len(os.listdir("/proc/self/task"))
worker = threading.Thread(target=lambda: (pipe(image), counts.add("done")))
worker.start()
assert "done" not in counts  # With no switching, only a released GIL lets this line run before the call ends.
while worker.is_alive():
    counts.add(len(os.listdir("/proc/self/task")))
assert max(counts - {"done"}) == before + 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice([-1, 0, 2, 700], (40, 50))
    predicted = np.where(rng.random(truth.shape) < 0.6, truth.clip(0), rng.choice([0, 2, 700], truth.shape))
    scores = lungaug.metrics.score(truth, torch.tensor(predicted), ignore=-1)
    kept = truth >= 0
    precision, recall, f1, _ = sklearn.metrics.precision_recall_fscore_support(truth[kept], predicted[kept])
    assert scores.labels == [0, 2, 700] and scores.accuracy == pytest.approx((truth == predicted)[kept].mean())
    np.testing.assert_allclose(
        [list(s.values()) for s in (scores.precision, scores.recall, scores.f1)], [precision, recall, f1]
    )
    np.testing.assert_array_equal(scores.confusion, sklearn.metrics.confusion_matrix(truth[kept], predicted[kept]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dataloader", "epoch 2: loss"),
        ("monai_pipeline", "(1, 90, 90, 8) at [4.0, 4.0, 30.0]"),
        ("nnunet_step", "lungaug: [-1, 0, 1"),
    ],
)
def test_the_examples_run(name, expected):
    example = Path(__file__).parents[2] / "docs" / "examples" / f"{name}.py"
    assert expected in subprocess.run([sys.executable, example], check=True, stdout=subprocess.PIPE, text=True).stdout
