"""Compares training and inference with PyTorch's, from the same weights."""

import csv

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from common import soft_dice_loss
from torch_run import TorchRun

import lungaug

VOLUME_SLICES = 12
SETTINGS = ["-a", "identity", "--set=copies=0", "--set=schedule=constant"]
SLICES = [*SETTINGS, "--set=batch=4", "--set=crop=0"]
UNET = ["--recipe=kayal", "--disease=1", "--set=width=8", "--set=patience=0", "--set=closing=0"]
RECIPES = {
    "unet": [*UNET, *SLICES],
    "unet3d": [
        *UNET,
        *SETTINGS,
        # One patch is the whole training volume.
        *["--set=network=unet3d", "--set=batch=1", "--set=crop=40", f"--set=crop_depth={VOLUME_SLICES}"],
        *["--set=kernel_sizes=[[3,3,3],[3,3,3],[3,3,3]]", "--set=pool_sizes=[[2,2,2],[2,2,2]]"],
    ],
    "fusionnet": ["--recipe=bae", "--rois-per-class=0", "--set=width=8", "--set=validations=0", *SLICES],
}


@pytest.fixture
def training_set(network, tmp_path):
    """Four slices or one volume, so that every batch is the same."""
    is_3d = network == "unet3d"
    scans = [lungaug.phantom(patient, slices=VOLUME_SLICES if is_3d else 4, size=40) for patient in range(2)]
    for number, scan in enumerate(scans):
        lungaug.write(tmp_path / f"image{number}.npy", scan["image"])
        lungaug.write(tmp_path / f"mask{number}.npy", scan["mask"].clip(0, 2))
    (tmp_path / "index.csv").write_text("image,label,split\nimage0.npy,mask0.npy,train\nimage1.npy,mask1.npy,val\n")
    image, labels = torch.tensor(scans[0]["image"]), torch.tensor(scans[0]["mask"]).clamp(0, 2).long()
    return (image[None, None], labels[None]) if is_3d else (image[:, None], labels)


@pytest.mark.parametrize("network", RECIPES)
def test_the_training_curve_follows_pytorch_for_50_steps(network, training_set, command, tmp_path):
    command("train", "index.csv", *RECIPES[network], "--steps=1", "-o", "start")
    command("train", "index.csv", *RECIPES[network], "--steps=50", "--init=start", "-o", "run")
    with (tmp_path / "run/curve.csv").open() as rows:
        curve = [float(row["train_loss"]) for row in csv.DictReader(rows)]

    images, labels = training_set
    peer = TorchRun(tmp_path / "start")
    weights = peer.net.parameters()
    is_unet = network != "fusionnet"
    optimiser = torch.optim.Adagrad(weights, 0.01, eps=1e-7) if is_unet else torch.optim.Adam(weights)
    expected = []
    for _ in range(50):
        optimiser.zero_grad()
        logits = peer.net(peer.normalise(images))
        loss = soft_dice_loss(logits[:, 0], labels == 1) if is_unet else F.cross_entropy(logits, labels)
        loss.backward()
        optimiser.step()
        expected.append(loss.item())

    print("largest differences", np.abs(np.subtract(curve, expected))[[0, 4, 9, 24, 49]], expected[0], expected[-1])
    assert expected[-1] < 0.8 * expected[0]
    np.testing.assert_allclose(curve[:3], expected[:3], rtol=2e-4)
    np.testing.assert_allclose(curve, expected, rtol=0.02)


@pytest.mark.parametrize(
    ("network", "tile", "overlap"), [("unet", None, None), ("fusionnet", 20, 0), ("fusionnet", 20, 0.5)]
)
@pytest.mark.parametrize("flips", [False, True])
def test_probabilities_agree_with_pytorch(network, tile, overlap, flips, training_set, command, tmp_path):
    """With and without sliding-window inference (`tile`) and test-time augmentation (`flips`)."""
    command("train", "index.csv", *RECIPES[network], "--steps=10", "-o", "run")
    image = lungaug.phantom(3, size=60)["image"]
    run = lungaug.Run(tmp_path / "run")
    peer = TorchRun(tmp_path / "run")
    stride = None if tile is None else round(tile * (1 - overlap))
    with torch.no_grad():
        flip_axes = [[], [-1], [-2], [-2, -1]] if flips else [[]]
        views = [peer.logits(torch.tensor(image).flip(axes), tile, stride, 64).flip(axes) for axes in flip_axes]
        logits = sum(views) / len(views)
    # A single logit is the foreground's, and the background's is then 0.
    expected = (torch.cat([0 * logits, logits]) if len(logits) == 1 else logits).softmax(0).numpy()

    options = {"tile": tile, "overlap": overlap, "flips": flips}
    found = run.probabilities(image, **options)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert (run.predict(image, **options) == np.array(list(run.classes))[found.argmax(0)]).all()


@pytest.mark.parametrize("network", ["unet3d"])
def test_probabilities_of_a_volume_agree_with_pytorch(network, training_set, command, tmp_path):
    """The volume is wider than the training patch, and one sliding window is made to fit it."""
    command("train", "index.csv", *RECIPES[network], "--steps=10", "-o", "run")
    image = lungaug.phantom(3, slices=VOLUME_SLICES, size=60)["image"]
    peer = TorchRun(tmp_path / "run")
    with torch.no_grad():
        foreground = peer.net.eval()(peer.normalise(torch.tensor(image))[None, None])[0, 0].sigmoid().numpy()

    found = lungaug.Run(tmp_path / "run").probabilities(image, flips=False, tile=60)
    np.testing.assert_allclose(found, [1 - foreground, foreground], atol=1e-4)
