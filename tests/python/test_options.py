"""Named masks, label interpolation, in-plane warps, channels' noise, normalised images and steps' attributes."""

import inspect

import numpy as np
import pytest
import scipy.ndimage
import torch

import lungaug


@pytest.mark.parametrize("text", ["flip(chance=1, swap=[1, 2]) + affine + dwt + elastic", "crop(size=50) + cutmix"])
def test_each_named_mask_gets_what_a_single_mask_gets(scan, text):
    pipe = lungaug.Pipeline(text)
    image, mask = scan
    masks = {"lesion": (mask > 1).astype("u1"), "lobes": torch.from_numpy(mask).long(), "ids": mask.astype("i4") * 1000}
    partner_masks = {name: masks[name].T for name in reversed(masks)}
    out = pipe(image, masks=masks, partner={"image": image.T, "masks": partner_masks}, seed=3)
    assert list(out) == ["image", "masks"] and list(out["masks"]) == list(masks)
    for name, given in masks.items():
        alone = pipe(image, given, partner={"image": image.T, "mask": given.T}, seed=3)["mask"]
        assert out["masks"][name].dtype == alone.dtype
        np.testing.assert_array_equal(out["masks"][name], alone)


def test_a_flip_swaps_no_label_of_an_unsided_or_a_boolean_mask(scan):
    image, mask = scan
    pipe = lungaug.Flip(axes="x", chance=1, swap=[1, 2])
    masks = {"lobes": mask, "lesion": mask, "lung": mask > 0}
    out = pipe(image, masks=masks, unsided=["lesion"], record=True)
    np.testing.assert_array_equal(out["masks"]["lobes"], np.choose(mask, [0, 2, 1, 3, 4, 5, 6])[:, ::-1])
    np.testing.assert_equal(
        {name: out["masks"][name][:, ::-1] for name in ("lesion", "lung")}, {"lesion": mask, "lung": mask > 0}
    )
    np.testing.assert_equal(pipe.invert(out["record"], masks=out["masks"], unsided=["lesion"])["masks"], masks)
    with pytest.raises(ValueError, match="'lesions', which is not in"):
        pipe(image, masks=masks, unsided=["lesions"])


def test_named_masks_in_a_batch_and_in_a_crop_around_a_label(scan):
    image, mask = scan
    dot = np.zeros_like(mask)
    dot[30, 60] = 9
    pipe = lungaug.Crop(size=5, on=9)
    batch = pipe.batch(np.stack([image] * 2), {"dot": np.stack([dot] * 2), "all": np.stack([mask] * 2)})
    np.testing.assert_array_equal(batch["masks"]["all"], [mask[28:33, 58:63]] * 2)
    with pytest.raises(ValueError, match='"all": the mask is 5x96'):
        pipe(image, masks={"all": mask[:5]})
    with pytest.raises(ValueError, match='"all" but its partner has none'):
        lungaug.Cutmix()(image, masks={"all": mask}, partner={"image": image})


@pytest.mark.parametrize("shape", [(40, 50), (12, 20, 35)])
@pytest.mark.parametrize("step", ["affine({})", "elastic(shift=3, {})", "resize(size=47, {})"])
def test_partial_volume_is_the_argmax_of_interpolated_one_hot_maps(step, shape):
    values = np.array([0, 2, 7])
    labels = np.random.default_rng(0).choice(values, shape)
    pipe = lungaug.Pipeline(step.format("label_interpolation=partial_volume"))
    out = pipe(np.indices(shape), labels, axes="c" + "zyx"[-len(shape) :], border="edge", seed=1)
    fractions = [
        scipy.ndimage.map_coordinates(1.0 * (labels == v), out["image"], order=1, mode="nearest") for v in values
    ]
    *_, second, first = np.sort(fractions, axis=0)
    is_clear = first - second > 1e-3
    assert is_clear.mean() > 0.9
    np.testing.assert_array_equal(out["mask"][is_clear], values[np.argmax(fractions, axis=0)][is_clear])


@pytest.mark.parametrize(("degrees", "plane"), [([20, 0, 0], (1, 2)), ([0, 20, 0], (2, 0)), ([0, 0, 20], (0, 1))])
def test_each_axis_has_its_own_rotation(volume, degrees, plane):
    found = lungaug.Affine(degrees=degrees, scale=1, border="edge")(volume[0])["image"]
    angle = 20 if plane[0] < plane[1] else -20
    expected = scipy.ndimage.rotate(volume[0], angle, plane, reshape=False, order=1, mode="nearest")
    np.testing.assert_allclose(found, expected, atol=0.1)


def test_in_plane_warps_treat_thin_slices_as_thick_ones(volume):
    text = "affine(shift=-3..3, in_plane={0}) + elastic(in_plane={0})"
    thin = lungaug.Pipeline(text.format("true"))(*volume, spacing=(1, 1, 1), seed=2)
    thick = lungaug.Pipeline(text.format("false"))(*volume, spacing=(5, 1, 1), seed=2)
    np.testing.assert_allclose(thin["image"], thick["image"], atol=0.1)
    assert "in_plane" not in str(lungaug.Affine())


@pytest.mark.parametrize("text", ["gaussian_noise", "dose(share=0.2)", "dct", "dwt"])
def test_each_channel_can_have_its_own_noise(scan, text):
    pipe = lungaug.Pipeline(text)
    image = np.stack([scan[0]] * 2)
    shared = pipe(image, axes="cyx", seed=0)["image"] - image
    apart = pipe(image, axes="cyx", seed=0, noise_per_channel=True)["image"] - image
    np.testing.assert_array_equal(shared, [apart[0]] * 2)
    assert np.abs(apart[0] - apart[1]).mean() > 0.2 * np.abs(apart[0]).mean()
    if text not in ("dct", "dwt"):
        assert abs(np.corrcoef(apart.reshape(2, -1))[0, 1]) < 0.1
        assert apart[1].std() == pytest.approx(apart[0].std(), rel=0.1)


def test_scanner_steps_on_a_normalised_image_equal_those_on_hu(scan):
    pipe = lungaug.Pipeline("dose + kernel + affine + window(to=none)")
    normalised = (scan[0] + 500) / 400
    with pytest.raises(ValueError, match="normalisation="):
        pipe(normalised)
    found = pipe(normalised, normalisation=(-500, 400), seed=4)["image"]
    np.testing.assert_allclose(found * 400 - 500, pipe(scan[0], seed=4)["image"], atol=0.01)


def test_steps_show_their_parameters():
    step = lungaug.Affine(degrees=[(-5, 5), 0, (1, 2)], shift="1..2mm", p=0.5)
    assert (step.degrees, step.scale, step.shift) == ([(-5, 5), 0, (1, 2)], (0.9, 1.1), "1..2mm")
    assert (step.border, step.in_plane, step.p) == (None, False, 0.5)
    assert lungaug.Gamma(invert=True).invert_ is True and callable(lungaug.Gamma().invert)
    assert lungaug.OneOf("blur", "flip").choices == [lungaug.Blur(), lungaug.Flip()]
    for name in set(lungaug.augmentations.__all__) - {"OneOf"}:
        step = getattr(lungaug, name)()
        keys = inspect.signature(type(step)).parameters
        assert type(step)(**{key: getattr(step, "invert_" if key == "invert" else key) for key in keys}) == step
