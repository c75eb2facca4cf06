"""What a call takes and gives back."""

import numpy as np
import pytest
import scipy.ndimage
import torch

import lungaug

PIPE = lungaug.Pipeline("dwt + flip + affine + elastic + gamma")


def assert_same(first, second):
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key])


@pytest.mark.parametrize("dtype", ["i2", "i4", "i8", "f2", "f4", "f8", ">f4", ">i2"])
@pytest.mark.parametrize("mask_dtype", ["u1", "i1", "i2", "u2", "i8", "f4"])
def test_any_dtype_and_stride_gives_the_same_contiguous_result(scan, dtype, mask_dtype):
    x, m = scan
    expected = PIPE(x, m, seed=1)
    views = [
        lambda a: a,
        np.asfortranarray,
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: a.repeat(2, 1)[:, ::2],
    ]
    for view in views:
        found = PIPE(image=view(x.astype(dtype)), mask=view(m.astype(mask_dtype)), seed=1)
        assert_same(found, expected)
        assert found["image"].dtype == np.float32 and found["mask"].dtype == mask_dtype
        assert all(array.flags.c_contiguous and array.flags.writeable for array in found.values())


def test_inputs_are_neither_changed_nor_shared(scan):
    x, m = (array.copy() for array in scan)
    for text in ["identity", "gamma + cutout + gaussian_noise"]:
        result = lungaug.Pipeline(text)(x, m)
        assert not np.shares_memory(result["image"], x) and not np.shares_memory(result["mask"], m)
    assert_same({"image": x, "mask": m}, {"image": scan[0], "mask": scan[1]})


def test_int16_hu_plus_noise_is_still_hu(scan):
    x = scan[0].astype(np.int16)
    noise = lungaug.GaussianNoise(std=0.1)(x, seed=0)["image"] - x
    assert noise.std() == pytest.approx(0.1 * x.std(), rel=0.05) and (x + noise).min() < -1024


def test_tensors_come_back_as_tensors(scan):
    x, m = scan
    found = PIPE(torch.tensor(x, requires_grad=True), torch.tensor(m).long(), seed=1)
    assert found["image"].dtype == torch.float32 and found["mask"].dtype == torch.int64
    assert_same(found, PIPE(x, m, seed=1))
    assert PIPE(torch.tensor(x).bfloat16(), torch.tensor(m > 0))["mask"].dtype == torch.bool


@pytest.mark.parametrize("values", [[-1, 0, 3], [-1, 0, 255], [0, 1000, 70000], [0, 2.9999999, 7.0000001]])
def test_labels_of_any_value_survive(scan, values):
    x, m = scan
    found = PIPE(x, np.array(values)[m.clip(0, 2)], seed=1, fill_label=values[0])["mask"]
    np.testing.assert_array_equal(found, np.rint(values)[PIPE(x, m.clip(0, 2), seed=1)["mask"]])


def test_a_bool_mask_widens_for_a_partner_s_label(scan):
    x, m = scan
    mixed = lungaug.PerlinMix()(x, m > 0, partner={"image": x, "mask": np.full_like(m, 5)}, seed=0)
    assert set(np.unique(mixed["mask"])) == {0, 1, 5}


@pytest.mark.parametrize("axes", ["cxyz", "zyxc", "xyz", "yzx"])
def test_in_plane_steps_act_in_the_axial_plane_for_any_axis_order(volume, axes):
    x, m = volume
    spacing = {"z": 5.0, "y": 0.8, "x": 0.7}
    expected = PIPE(x, m, spacing=tuple(spacing.values()), seed=2)

    def arranged(array, letters):
        return np.einsum(f"czyx->{letters}", array[None])

    spatial = axes.replace("c", "")
    found = PIPE(arranged(x, axes), arranged(m, spatial), axes=axes, spacing=[spacing[a] for a in spatial], seed=2)
    assert_same(found, {"image": arranged(expected["image"], axes), "mask": arranged(expected["mask"], spatial)})


def test_channels_share_their_random_parameters(scan):
    x, m = scan
    found = PIPE(np.stack([x, x / 2], -1), np.stack([m, m > 1, m > 2], -1), axes="yxc", seed=3)
    assert_same({key: found[key][..., 1] for key in found}, PIPE(x / 2, m > 1, seed=3))
    np.testing.assert_array_equal(found["mask"][..., 2], found["mask"][..., 0] > 2)


def test_soft_labels_come_as_planes(scan):
    x, m = scan
    result = lungaug.PerlinMix(edge=5)(
        x * 0, m * 0 + 1, partner={"image": x * 0 + 1, "mask": m * 0 + 3}, classes=4, seed=0
    )
    np.testing.assert_allclose(result["soft_mask"], [x * 0, 1 - result["image"], x * 0, result["image"]], atol=1e-6)


def test_blur_is_scipy_s_and_true_to_the_spacing(volume):
    found = lungaug.Blur(sigma="1.5mm")(volume[0], spacing=(2, 1, 0.75))["image"]
    np.testing.assert_allclose(found, scipy.ndimage.gaussian_filter(volume[0], (0.75, 1.5, 2)), atol=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.full((4, 4), np.nan)}, "16 NaN or infinite pixels"),
        ({"image": np.zeros((0, 4), np.float32)}, "no pixels"),
        ({"image": np.zeros((8, 8)), "mask": np.zeros((8, 7))}, "the mask is 8x7 but the image is 8x8"),
        ({"image": np.zeros((8, 8)), "mask": np.full((8, 8), 0.5)}, "not whole numbers"),
        ({"image": np.zeros((20, 20)), "mask": np.arange(400).reshape(20, 20)}, "the limit is 256"),
        ({"image": np.zeros((8, 8, 3), np.float32)}, "looks like channels"),
        ({"image": np.zeros((1, 8, 8, 8))}, "needs `axes`"),
        ({"image": np.zeros((8, 8)), "axes": "xx"}, "each once"),
        ({"image": np.zeros((8, 8)), "spacing": (1, 1, 1)}, "one for each of the axes"),
        ({"image": np.zeros((8, 8)), "spacing": (1, 0)}, "positive number"),
        ({"image": np.zeros((8, 8)), "label": 1}, "unknown argument 'label'"),
        ({"image": np.zeros((8, 8)), "left_right_axis": "c"}, "give 'x', 'y' or 'z'"),
        ({"image": np.zeros((8, 8)), "border": "wrap"}, "`border` is .wrap."),
        ({"image": "ct.nii.gz"}, "real numbers"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        PIPE(**arguments)
