"""`Augmentd` reads and updates the affine of a MetaTensor, follows MONAI's seeding, and can be inverted."""

import numpy as np
import pytest
import torch
from monai.data import DataLoader, MetaTensor, decollate_batch
from monai.transforms import Compose, Invertd, Orientationd, Spacingd

import lungaug
from lungaug.monai import Augmentd


@pytest.fixture
def item(volume):
    affine = torch.diag(torch.tensor([0.7, 0.7, 5, 1.0], dtype=torch.float64))
    return {
        key: MetaTensor(array.T[None].astype("f4"), affine=affine)
        for key, array in zip(["image", "label"], volume, strict=True)
    }


@pytest.mark.parametrize("orientation", ["RAS", "SAR", "ASR"])
def test_in_plane_steps_act_in_the_axial_plane(item, volume, orientation):
    there, back = (Orientationd(["image", "label"], code, labels=None) for code in (orientation, "RAS"))
    result = Compose([there, Augmentd("affine(degrees=30, scale=1)"), back])(item)
    expected = lungaug.Affine(degrees=30, scale=1)(*volume, spacing=(5, 0.7, 0.7))
    np.testing.assert_allclose(result["image"][0].numpy().T, expected["image"], atol=0.1)
    np.testing.assert_array_equal(result["label"][0].numpy().T, expected["mask"])


@pytest.mark.parametrize(
    ("columns", "swapping_axes"),
    [("RAS", "x"), ("SRA", "x"), ("RA", "x"), ("SR", "x"), ("AS", "")],
)
def test_a_flip_swaps_labels_only_along_the_patient_s_left_right_axis(columns, swapping_axes):
    """`columns` says where each of the array's axes points. "AS" is a sagittal slice, which has no such axis."""
    affine = torch.eye(4, dtype=torch.float64)
    all_columns = columns + "".join(letter for letter in "RAS" if letter not in columns)
    affine[:3, :3] = affine[:3, ["RAS".index(letter) for letter in all_columns]]
    ones = MetaTensor(torch.ones(1, *[6] * len(columns)), affine=affine)
    for axis in "xyz"[: len(columns)]:
        result = Augmentd(f"flip(axes={axis}, chance=1, swap=[1, 2])")({"image": ones, "label": ones})
        assert result["label"].unique().tolist() == [2 if axis in swapping_axes else 1]


def test_a_crop_moves_the_affine(item):
    result = Augmentd("crop(size=[4, 10, 20], at=centre)")(item)
    assert result["image"].shape == (1, 20, 10, 4)
    np.testing.assert_allclose(result["label"].affine[:3, 3], [7, 10.5, 50])
    np.testing.assert_allclose(item["label"].affine[:3, 3], 0)


def test_seeding_repeats_and_plain_workers_still_differ(item):
    first, second = (Compose([Augmentd("gaussian_noise")]).set_random_state(1) for _ in range(2))
    assert torch.equal(first(item)["image"], second(item)["image"])
    loader = torch.utils.data.DataLoader(
        [item] * 4, num_workers=2, collate_fn=lambda items: first(items[0])["image"].sum().item()
    )
    assert len({total for _ in range(2) for total in loader}) == 8


def dice(a, b):
    return 2 * float((a & b).sum()) / float(a.sum() + b.sum())


@pytest.mark.parametrize("orig_key", ["image", "label"])
@pytest.mark.parametrize("is_label_map", [True, False])
def test_invertd_restores_a_prediction_with_its_sides_and_its_affine(orig_key, is_label_map):
    scan = lungaug.phantom(slices=6, size=96)
    sides = (scan["mask"] > 0) * np.where(np.arange(96) < 48, 1, 2)
    affine = torch.diag(torch.tensor([-1.0, -1, 5, 1], dtype=torch.float64))
    arrays = {"image": scan["image"], "label": sides}
    item = {key: MetaTensor(array.T[None].astype("f4"), affine=affine) for key, array in arrays.items()}
    text = "flip(chance=1, swap=[1, 2]) + affine + elastic(shift=4) + gamma + pad(size=100)"
    spacing = Spacingd(list(item), (0.8, 0.8, 5), mode=["bilinear", "nearest"])
    orientation = Orientationd(list(item), "SAR", labels=None)
    transform = Compose([spacing, orientation, Augmentd(text, keys=list(item))]).set_random_state(0)
    (out,) = decollate_batch(next(iter(DataLoader([transform(item)]))))
    labels = out["label"].as_tensor()
    out["prediction"] = MetaTensor(labels if is_label_map else torch.cat([labels == k for k in range(3)]) * 0.7 + 0.1)
    back = Invertd("prediction", transform, orig_key, nearest_interp=is_label_map)(out)["prediction"]
    np.testing.assert_allclose(back.affine, affine, atol=1e-6)
    found = back[0] if is_label_map else back.argmax(0)
    assert all(dice(found == side, item["label"][0] == side) > 0.95 for side in (1, 2))


@pytest.mark.parametrize("container", [np.asarray, MetaTensor])
def test_several_labels_move_together_and_come_back(volume, container):
    image, mask = (container(array.T[None].copy()) for array in volume)
    item = {"ct": (image + 500) / 400, "lobes": mask, "lesion": 1 * (mask > 1)}
    keys = [*item, "absent"]
    text = "dose(share=1) + flip(chance=1, swap=[1, 7]) + pad(size=44)"
    transform = Augmentd(text, keys=keys, unsided="lesion", allow_missing_keys=True, normalisation=(-500, 400))
    out = transform(item)
    assert out["lobes"].shape == (1, 44, 44, 44)
    np.testing.assert_array_equal(out["lesion"], (out["lobes"] > 1) & (out["lobes"] < 7))
    back = transform.inverse(out)
    for key, array in item.items():
        np.testing.assert_array_equal(back[key], array)
