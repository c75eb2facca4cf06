"""`Pipeline.invert` maps arrays back through the warps of a record."""

import json

import numpy as np
import pytest
import scipy.ndimage
import torch

import lungaug


def coordinates(shape):
    """An image whose channels are each voxel's own coordinates, so that a warp of it shows where each came from."""
    return np.indices(shape, dtype="f4")


@pytest.mark.parametrize(
    ("shape", "spacing"), [((90, 120), (0.7, 0.9)), ((30, 44, 50), (2, 1, 1)), ((4, 70, 80), (8, 1, 1))]
)
@pytest.mark.parametrize(
    "text",
    [
        "affine(degrees=-30..30, shift=-5..5)",
        "elastic(shift=20)",
        "flip + quarter_turn + elastic(shift=3mm) + affine + elastic(grid=3, shift=3)",
        "crop(size=28) + affine(scale=0.8) + elastic(shift=3)",
        "one_of(resample(spacing=0.8mm) + elastic, resize(size=[50, 60]) + affine)",
    ],
)
def test_each_voxel_is_read_where_the_warp_took_it(text, shape, spacing):
    pipe = lungaug.Pipeline(text)
    axes = "c" + "zyx"[-len(shape) :]
    for seed in range(3):
        out = pipe(coordinates(shape), axes=axes, spacing=spacing, border="edge", seed=seed, record=True)
        result_shape = out["image"].shape[1:]
        landed = pipe.invert(out["record"], coordinates(result_shape), fill=-1)["image"]
        is_inside = np.all([(at > 0) & (at < n - 1) for at, n in zip(landed, result_shape, strict=True)], axis=0)
        is_inside &= scipy.ndimage.binary_erosion(np.ones(shape), iterations=1)
        assert is_inside.sum() > 0.2 * min(np.prod(shape), np.prod(result_shape))
        origin = [scipy.ndimage.map_coordinates(channel, landed[:, is_inside], order=1) for channel in out["image"]]
        errors = np.abs(origin - coordinates(shape)[:, is_inside]).max(axis=0)
        assert errors.mean() < 0.06 and np.quantile(errors, 0.99) < 0.2


def test_exact_warps_come_back_exactly_in_any_axis_order(volume):
    image, mask = (array[:, :30].T for array in volume)
    pipe = lungaug.Pipeline("flip(chance=1, swap=[1, 2], swap_lungs=[0, 1]) + quarter_turn(turns=1) + pad(size=50)")
    given = {"image": torch.from_numpy(image), "mask": mask.astype("i8") - 1, "lungs": mask}
    out = pipe(**given, masks={"lobes": mask}, axes="xyz", record=True)
    arrays = {key: out[key] for key in ("image", "mask", "lungs", "masks")}
    back = pipe.invert(json.dumps(out["record"]), **arrays, axes="xyz")
    for key, array in given.items():
        assert back[key].dtype == array.dtype
        np.testing.assert_array_equal(back[key], array)
    np.testing.assert_array_equal(back["masks"]["lobes"], mask)


def test_what_a_crop_removed_is_filled_even_where_a_padding_followed(scan):
    pipe = lungaug.Pipeline("crop(size=32, at=centre) + gamma + pad(size=64)")
    record = pipe(scan[0], record=True)["record"]
    back = pipe.invert(record, image=np.full((2, 64, 64), 0.9), mask=np.ones((64, 64), "i2"), fill_label=-1)
    kept = np.pad(np.ones((32, 32)), 32)
    np.testing.assert_allclose(back["image"], [0.9 * kept] * 2)
    np.testing.assert_array_equal(back["mask"], 2 * kept - 1)


def test_a_resampling_that_rounds_its_size_loses_no_edge():
    pipe = lungaug.Resample(spacing="5mm")
    out = pipe(np.ones((52, 52)), np.ones((52, 52), "u1"), spacing=(1, 1), record=True)
    assert pipe.invert(out["record"], mask=out["mask"])["mask"].all()


def test_the_channels_of_swapped_classes_are_swapped_back(scan):
    pipe = lungaug.Flip(axes="x", chance=1, swap=[1, 2])
    out = pipe(*scan, classes=7, record=True)
    np.testing.assert_array_equal(pipe.invert(out["record"], out["soft_mask"])["image"].argmax(0), scan[1])
    logits = 9 * out["soft_mask"] - 4
    with pytest.raises(ValueError, match="class_channels"):
        pipe.invert(out["record"], logits)
    np.testing.assert_array_equal(pipe.invert(out["record"], logits, class_channels=True)["image"].argmax(0), scan[1])
    np.testing.assert_array_equal(pipe.invert(out["record"], logits, class_channels=False)["image"], logits[..., ::-1])


def test_a_record_without_a_spacing_entry_is_inverted_through_its_replay(scan):
    pipe = lungaug.Affine()
    out = pipe(scan[0], spacing=(1, 2), record=True)
    bare = {key: value for key, value in out["record"].items() if key != "spacing_zyx"}
    with pytest.raises(ValueError, match="replay it"):
        pipe.invert(bare, out["image"])
    assert pipe.replay(bare, scan[0], spacing=(1, 2), record=True)["record"] == out["record"]


def test_bad_input_is_named(scan):
    pipe = lungaug.Pipeline("affine + crop(size=40)")
    out = pipe(scan[0], record=True)
    record, image = out["record"], out["image"]
    flat = {**record["steps"][0], "drawn": {**record["steps"][0]["drawn"], "scale": 0}}
    for bad_record, keywords, message in [
        (record, {"image": scan[0]}, "96x96 but the record's result is 40x40"),
        (record, {"mask": image + 0.5}, "not whole numbers"),
        (record, {"image": image * np.nan}, "NaN"),
        (record, {"image": image, "fill": [0, 1]}, "one for each"),
        (record, {"image": image, "interpolation": "spline"}, "nearest, linear, cubic"),
        ({**record, "pipeline": "flip"}, {"image": image}, "made by `flip`"),
        ({**record, "steps": []}, {"image": image}, "steps are not"),
        ({**record, "steps": [flat, record["steps"][1]]}, {"image": image}, "no inverse"),
        ({**record, "shape_zyx": [9999] * 3}, {"image": image}, "over the limit"),
        ({**record, "spacing_zyx": [1, 0, 1]}, {"image": image}, "positive"),
        ("{", {"image": image}, "record"),
    ]:
        with pytest.raises(ValueError, match=message):
            pipe.invert(bad_record, **keywords)
