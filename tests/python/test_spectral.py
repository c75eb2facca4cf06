"""The spectral steps against SciPy and PyWavelets."""

import numpy as np
import pytest
import pywt
import scipy.fft
import scipy.stats

import lungaug

WAVELETS = ["haar", "bior2.2", "bior4.4"] + [
    f"{family}{order}"
    for family, low, high in [("db", 2, 10), ("sym", 4, 8), ("coif", 1, 3)]
    for order in range(low, high + 1)
]
pytestmark = pytest.mark.filterwarnings("ignore:Level value")


def textured(*shape):
    return np.random.default_rng(0).uniform(-1000, 400, shape).astype(np.float32)


def dct(x, axes=None):
    return scipy.fft.dctn(x, norm="ortho", axes=axes)


def dwt(x, wavelet="haar", levels=2, axes=None):
    return pywt.coeffs_to_array(pywt.wavedecn(x, wavelet, "periodization", levels, axes), axes=axes)[0]


def factors(transform, before, after, rho):
    """Each coefficient's change over rho |F|, and which coefficients are large enough to tell."""
    floor = before.min()
    old, new = (transform(x.astype(np.float64) - floor) for x in (before, after))
    with np.errstate(all="ignore"):
        return (new - old) / (rho * old), np.abs(old) > 2


def assert_standard_normal(values, usable):
    assert usable.mean() > 0.5
    assert scipy.stats.kstest(values[usable], "norm").pvalue > 1e-4


@pytest.mark.parametrize("shape", [(128, 128), (111, 157), (12, 35, 26), (3, 2003)])
def test_dct_coefficients_differ_by_rho_times_their_size(shape):
    x = textured(*shape)
    for k, copy in enumerate(lungaug.Dct(eta=0.06).copies(x, n=3, seed=1), 1):
        assert_standard_normal(*factors(dct, x, copy["image"], 0.02 * k))


@pytest.mark.parametrize("wavelet", WAVELETS)
@pytest.mark.parametrize(("shape", "levels"), [((64, 160), 1), ((64, 160), 5), ((16, 24, 32), 2)])
def test_dwt_coefficients_get_the_same_factors_whatever_the_image(wavelet, shape, levels):
    # Any error in a filter or its alignment would make the factors depend on the image.
    images = textured(*shape), textured(*shape)[::-1, ::-1] ** 2 / 700 - 1000
    step = lungaug.Dwt(eta=0.1, wavelet=wavelet, levels=levels)
    first, second = (
        factors(lambda a: dwt(a, wavelet, levels), x, step.copies(x, n=1, seed=1)[0]["image"], 0.1) for x in images
    )
    assert_standard_normal(*first)
    usable = first[1] & second[1]
    np.testing.assert_allclose(first[0][usable], second[0][usable], atol=5e-3)


@pytest.mark.parametrize("shape", [(129, 255), (22, 155, 128), (7, 5)])
@pytest.mark.parametrize("wavelet", ["haar", "db4", "bior4.4"])
def test_odd_sizes_are_extended_as_in_pywavelets(shape, wavelet):
    x = textured(*shape)
    even = np.pad(x, [(0, n % 2) for n in shape], "edge")
    step = lungaug.Dwt(eta=0.1, wavelet=wavelet, levels=1)
    np.testing.assert_array_equal(step(x, seed=1)["image"], step(even, seed=1)["image"][tuple(map(slice, shape))])
    assert lungaug.Dwt(wavelet=wavelet, levels=6)(x)["image"].shape == shape


@pytest.mark.parametrize("name", ["dct", "dwt"])
def test_eta_zero_is_the_identity_and_the_energy_is_rho_squared(name, scan):
    x = scan[0]
    np.testing.assert_array_equal(lungaug.Pipeline(f"{name}(eta=0)")(x)["image"], x)
    step = lungaug.Pipeline(f"{name}(eta=0.1)")
    energy = np.mean([np.sum((step.copies(x, n=1, seed=seed)[0]["image"] - x) ** 2) for seed in range(2000)])
    assert energy / np.sum((x - x.min()) ** 2) == pytest.approx(0.01, rel=0.08)


@pytest.mark.parametrize(("name", "transform"), [("dct", dct), ("dwt", dwt)])
@pytest.mark.parametrize("thick", [0, 1, 2])
def test_a_thick_stack_is_transformed_slice_by_slice(name, transform, thick):
    x = textured(20, 24, 28)
    spacing = [5 if axis == thick else 0.7 for axis in range(3)]
    copy = lungaug.Pipeline(f"{name}(eta=0.05)").copies(x, n=1, seed=2, spacing=spacing)[0]["image"]
    assert_standard_normal(*factors(lambda a: transform(a, axes=[i for i in range(3) if i != thick]), x, copy, 0.05))


def test_bands_and_frequencies_can_be_chosen():
    x = textured(64, 64)

    def changed(step, transform):
        return np.abs(transform((step.copies(x, n=1, seed=3)[0]["image"] - x).astype(np.float64))) > 1e-3

    index = np.maximum(*np.indices(x.shape))
    radius = np.hypot(*np.indices(x.shape)) / np.hypot(64, 64)
    for found, expected in [
        (changed(lungaug.Dwt(eta=0.5, bands="approximation"), dwt), index < 16),
        (changed(lungaug.Dwt(eta=0.5, bands="details", skip=1), dwt), (index >= 16) & (index < 32)),
        (changed(lungaug.Dct(eta=0.5, frequencies=(0.2, 0.6)), dct), (radius >= 0.2) & (radius <= 0.6)),
    ]:
        assert not (found & ~expected).any() and found[expected].mean() > 0.98


def test_air_stays_quiet_and_a_crop_keeps_the_scan_s_floor():
    x = np.full((64, 64), -1000, np.float32)
    x[16:48, 16:48] = 40
    assert np.abs(lungaug.Dwt(eta=0.1)(x, seed=0)["image"][:16] + 1000).max() < 1e-3
    assert lungaug.Pipeline("crop(size=20, at=centre) + dwt").copies(x, n=1, seed=0)[0]["image"].std() > 3
    assert lungaug.Dwt().copies(x[22:42, 22:42], n=1, seed=0, scale=(-1000, 400))[0]["image"].std() > 3
