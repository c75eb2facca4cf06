# Written by `cargo xtask generate` from each augmentation's declaration.
# fmt: off
from collections.abc import Sequence
from typing import Literal

from ._pipeline import Pipeline

class Affine(Pipeline):
    r"""Random rotation, scaling and translation.

    It acts in physical space, about the image's centre. A volume is rotated about all three axes, each by its own
    angle. A slice or a thick stack is rotated in-plane, where a positive angle is counter-clockwise as the image is
    shown.

      degrees=-10..10
          The rotation angle, drawn uniformly for each axis: one range for all, or `[z, y, x]` for that about each.
          Takes a list, each item a number or a range, from -360 to 360 degrees.
      scale=0.9..1.1
          The isotropic zoom factor, drawn uniformly. Above 1 magnifies.
          Takes a number or a range, from 0.01 to 100.
      shift=0
          The translation, drawn uniformly for each axis.
          Takes a length or a range in pixels or mm, from -10000 to 10000.
      interpolation=linear
          The interpolation of the image.
          Takes one of nearest, linear, cubic.
      label_interpolation=nearest
          The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
          Takes one of nearest, partial_volume.
      border=none
          The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
          Takes none or one of air, reflect, edge.
      in_plane=false
          Whether a volume is treated as a thick stack is: every slice alike, and nothing moves across slices.
          Takes true or false.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: affine(degrees=-30..30, scale=0.7..1.3)
    """
    def __init__(
        self,
        *,
        degrees: float | tuple[float, float] | Sequence[float | tuple[float, float]] = ...,
        scale: float | tuple[float, float] = ...,
        shift: float | tuple[float, float] | str = ...,
        interpolation: Literal["nearest", "linear", "cubic"] = ...,
        label_interpolation: Literal["nearest", "partial_volume"] = ...,
        border: Literal["air", "reflect", "edge"] | None = ...,
        in_plane: bool = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def degrees(self) -> float | tuple[float, float] | Sequence[float | tuple[float, float]]: ...
    @property
    def scale(self) -> float | tuple[float, float]: ...
    @property
    def shift(self) -> float | tuple[float, float] | str: ...
    @property
    def interpolation(self) -> Literal["nearest", "linear", "cubic"]: ...
    @property
    def label_interpolation(self) -> Literal["nearest", "partial_volume"]: ...
    @property
    def border(self) -> Literal["air", "reflect", "edge"] | None: ...
    @property
    def in_plane(self) -> bool: ...
    @property
    def p(self) -> float: ...

class Blur(Pipeline):
    r"""Random Gaussian blur.

    The kernel is truncated at four standard deviations and edges are reflected, as in SciPy's `gaussian_filter`.

      sigma=0.5..1
          The Gaussian's standard deviation, drawn uniformly.
          Takes a length or a range in pixels or mm, from 0 to 100.
      per_axis=false
          Whether each axis draws its own sigma.
          Takes true or false.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: blur(sigma=2)
    """
    def __init__(
        self,
        *,
        sigma: float | tuple[float, float] | str = ...,
        per_axis: bool = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def sigma(self) -> float | tuple[float, float] | str: ...
    @property
    def per_axis(self) -> bool: ...
    @property
    def p(self) -> float: ...

class Brightness(Pipeline):
    r"""Random intensity shift and scaling: `image * factor + shift`.

    Nothing is clipped.

      shift=-0.05..0.05
          The offset, drawn uniformly, as a fraction of the intensity scale from floor to ceiling. On HU, 0.05 is about 70.
          Takes a number or a range, from -10 to 10.
      factor=1
          The multiplier, drawn uniformly. On HU, it leaves water at 0.
          Takes a number or a range, from 0.01 to 100.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: brightness(shift=0.15)
    """
    def __init__(
        self,
        *,
        shift: float | tuple[float, float] = ...,
        factor: float | tuple[float, float] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def shift(self) -> float | tuple[float, float]: ...
    @property
    def factor(self) -> float | tuple[float, float]: ...
    @property
    def p(self) -> float: ...

class Contrast(Pipeline):
    r"""Random contrast adjustment about the mean: `mean + factor * (image - mean)`.

      factor=0.75..1.25
          The factor, drawn uniformly. Above 1 raises the contrast, and below 1 lowers it.
          Takes a number or a range, from 0.01 to 100.
      keep_range=false
          Whether to clip the result to the image's former minimum and maximum, as nnU-Net does.
          Takes true or false.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: contrast(factor=0.6)
    """
    def __init__(
        self,
        *,
        factor: float | tuple[float, float] = ...,
        keep_range: bool = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def factor(self) -> float | tuple[float, float]: ...
    @property
    def keep_range(self) -> bool: ...
    @property
    def p(self) -> float: ...

class Crop(Pipeline):
    r"""Cropping to a patch: at a random position, in the centre, or around a voxel of a class.

    An image that is smaller than the patch is padded. A spatial step right after the crop fills its corners from
    the anatomy around the patch, not with air.

      size=128
          The patch size: one for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
          Takes a list, each item a length in pixels or mm, from 0.01 to 100000.
      at=random
          The patch's position: drawn uniformly, or in the centre.
          Takes one of random, centre.
      on=[]
          Labels to centre on (foreground sampling). One of those present is drawn uniformly, then one of its voxels. If none is present, `at` decides.
          Takes a list, each item a whole number, from 0 to 255.
      border=none
          The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
          Takes none or one of air, reflect, edge.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: crop(size=96, on=[2, 3, 4, 5, 6])
    """
    def __init__(
        self,
        *,
        size: float | str | Sequence[float | str] = ...,
        at: Literal["random", "centre"] = ...,
        on: int | Sequence[int] = ...,
        border: Literal["air", "reflect", "edge"] | None = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def size(self) -> float | str | Sequence[float | str]: ...
    @property
    def at(self) -> Literal["random", "centre"]: ...
    @property
    def on(self) -> int | Sequence[int]: ...
    @property
    def border(self) -> Literal["air", "reflect", "edge"] | None: ...
    @property
    def p(self) -> float: ...

class Cutmix(Pipeline):
    r"""CutMix: replaces a random box of the image and its labels by the partner's.

      alpha=1
          The box's fraction of the image is drawn from Beta(alpha, alpha). 1 makes it uniform.
          Takes a number, from 0.01 to 100.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: cutmix
    From Yun et al. (2019), CutMix: regularization strategy to train strong classifiers with localizable features.
    """
    def __init__(
        self,
        *,
        alpha: float = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def alpha(self) -> float: ...
    @property
    def p(self) -> float: ...

class Cutout(Pipeline):
    r"""Random erasing of boxes (Cutout).

    Each box is placed uniformly. The labels are unchanged, so the network learns to use context.

      share=0.1..0.3
          A box's side as a fraction of the image's, drawn uniformly for each box.
          Takes a number or a range, from 0 to 1.
      count=1
          The number of boxes.
          Takes a whole number, from 1 to 1000.
      fill=mean
          The value that fills them. In a lung, air looks like a cyst.
          Takes one of mean, air.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: cutout(count=4)
    From DeVries and Taylor (2017), Improved regularization of convolutional neural networks with Cutout.
    """
    def __init__(
        self,
        *,
        share: float | tuple[float, float] = ...,
        count: int = ...,
        fill: Literal["mean", "air"] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def share(self) -> float | tuple[float, float]: ...
    @property
    def count(self) -> int: ...
    @property
    def fill(self) -> Literal["mean", "air"]: ...
    @property
    def p(self) -> float: ...

class Dct(Pipeline):
    r"""Spectral noise on the discrete cosine transform (DCT) coefficients.

    Each coefficient F of the orthonormal DCT-II of `image - floor` becomes F + N(0, rho |F|). The noise spreads
    over the whole image, air included.

      eta=0.01
          The maximum of rho, which is uniform in (0, eta], or eta k / R for copy k of R.
          Takes a number, from 0 to 10.
      frequencies=0..1
          The band of radial frequencies that gets noise: 0 is the mean, and 1 the highest frequency that the grid holds.
          Takes a number or a range, from 0 to 1.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: dct(eta=0.1)
    From Kayal, Dubost, Tiddens and de Bruijne (2020), Spectral data augmentation techniques to quantify lung pathology from CT-images.
    """
    def __init__(
        self,
        *,
        eta: float = ...,
        frequencies: float | tuple[float, float] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def eta(self) -> float: ...
    @property
    def frequencies(self) -> float | tuple[float, float]: ...
    @property
    def p(self) -> float: ...

class Dose(Pipeline):
    r"""Low-dose simulation: adds noise in HU, with the texture of CT noise.

    Quantum noise falls with the square root of the dose, so the added standard deviation is
    `noise * sqrt(1 / share - 1)`. Filtered back-projection leaves noise with no power at frequency zero and little
    at the highest, so white noise is band-pass filtered by a difference of Gaussians within each slice. The image
    must be in HU, or derive from HU.

      share=0.25..1
          The simulated dose as a fraction of the scan's own, drawn uniformly.
          Takes a number or a range, from 0.001 to 1.
      noise=20
          The standard deviation of the scan's own noise. Real scans had about 9 HU with a soft kernel, and 37 and 55 HU with a sharp one.
          Takes a number, from 0 to 1000 HU.
      grain=0.5
          The standard deviation of the narrower Gaussian. A real soft kernel had a grain of 0.7 pixels, and a sharp one of 0.4 to 0.45.
          Takes a length in pixels or mm, from 0.2 to 20.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: dose(share=0.05)
    """
    def __init__(
        self,
        *,
        share: float | tuple[float, float] = ...,
        noise: float = ...,
        grain: float | str = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def share(self) -> float | tuple[float, float]: ...
    @property
    def noise(self) -> float: ...
    @property
    def grain(self) -> float | str: ...
    @property
    def p(self) -> float: ...

class Dwt(Pipeline):
    r"""Spectral noise on the discrete wavelet transform (DWT) coefficients.

    Each coefficient F of the wavelet transform of `image - floor` becomes F + N(0, rho |F|). The noise is local to
    the tissue, and air gets almost none. Edges and alignment are those of PyWavelets' `periodization` mode.

      eta=0.005
          The maximum of rho, which is uniform in (0, eta], or eta k / R for copy k of R.
          Takes a number, from 0 to 10.
      wavelet=haar
          The wavelet, by its name in PyWavelets.
          Takes one of haar, db2, db3, db4, db5, db6, db7, db8, db9, db10, sym4, sym5, sym6, sym7, sym8, coif1, coif2, coif3, bior2.2, bior4.4.
      levels=2
          The number of decomposition levels.
          Takes a whole number, from 1 to 16.
      bands=all
          The sub-bands that get noise.
          Takes one of all, approximation, details.
      skip=0
          The number of finest detail levels that get no noise.
          Takes a whole number, from 0 to 16.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: dwt(eta=0.1)
    From Kayal, Dubost, Tiddens and de Bruijne (2020), Spectral data augmentation techniques to quantify lung pathology from CT-images.
    """
    def __init__(
        self,
        *,
        eta: float = ...,
        wavelet: Literal["haar", "db2", "db3", "db4", "db5", "db6", "db7", "db8", "db9", "db10", "sym4", "sym5", "sym6", "sym7", "sym8", "coif1", "coif2", "coif3", "bior2.2", "bior4.4"] = ...,
        levels: int = ...,
        bands: Literal["all", "approximation", "details"] = ...,
        skip: int = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def eta(self) -> float: ...
    @property
    def wavelet(self) -> Literal["haar", "db2", "db3", "db4", "db5", "db6", "db7", "db8", "db9", "db10", "sym4", "sym5", "sym6", "sym7", "sym8", "coif1", "coif2", "coif3", "bior2.2", "bior4.4"]: ...
    @property
    def levels(self) -> int: ...
    @property
    def bands(self) -> Literal["all", "approximation", "details"]: ...
    @property
    def skip(self) -> int: ...
    @property
    def p(self) -> float: ...

class Elastic(Pipeline):
    r"""Random elastic deformation.

    A cubic spline interpolates a grid of control points. Each is displaced uniformly between minus and plus the
    shift along each axis. Where that would fold the image over itself, as it nearly always would on an ROI, all
    displacements are scaled down.

      grid=4
          The number of control points along each axis, from edge to edge.
          Takes a whole number, from 2 to 32.
      shift=1..20
          The maximum displacement along an axis, drawn uniformly, or evenly spaced over several copies.
          Takes a length or a range in pixels or mm, from 0 to 10000.
      interpolation=linear
          The interpolation of the image.
          Takes one of nearest, linear, cubic.
      label_interpolation=nearest
          The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
          Takes one of nearest, partial_volume.
      border=none
          The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
          Takes none or one of air, reflect, edge.
      in_plane=false
          Whether a volume is treated as a thick stack is: every slice alike, and nothing moves across slices.
          Takes true or false.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: elastic(grid=6, shift=15)
    """
    def __init__(
        self,
        *,
        grid: int = ...,
        shift: float | tuple[float, float] | str = ...,
        interpolation: Literal["nearest", "linear", "cubic"] = ...,
        label_interpolation: Literal["nearest", "partial_volume"] = ...,
        border: Literal["air", "reflect", "edge"] | None = ...,
        in_plane: bool = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def grid(self) -> int: ...
    @property
    def shift(self) -> float | tuple[float, float] | str: ...
    @property
    def interpolation(self) -> Literal["nearest", "linear", "cubic"]: ...
    @property
    def label_interpolation(self) -> Literal["nearest", "partial_volume"]: ...
    @property
    def border(self) -> Literal["air", "reflect", "edge"] | None: ...
    @property
    def in_plane(self) -> bool: ...
    @property
    def p(self) -> float: ...

class Flip(Pipeline):
    r"""Random flips.

    Each of the axes is mirrored independently. A left-right flip makes the left lung look like a right one, so it
    swaps their labels. The commands find such pairs in the masks. For arrays, state them: `flip(swap=[1, 2])`.

      axes=plane
          The axes that may be flipped. `plane` is both axes within a slice.
          Takes a list, each item one of z, y, x, plane.
      chance=0.5
          The probability of flipping each axis.
          Takes a number, from 0 to 1.
      swap=[]
          Pairs of labels to swap in a left-right flip. `[0, 0]` swaps none, not even those that were found.
          Takes a list, each item [a, b], each a whole number, from 0 to 255.
      swap_lungs=[]
          Pairs of the lung mask's values to swap in a left-right flip, written as for `swap`.
          Takes a list, each item [a, b], each a whole number, from 0 to 255.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: flip(chance=1)
    """
    def __init__(
        self,
        *,
        axes: Literal["z", "y", "x", "plane"] | Sequence[Literal["z", "y", "x", "plane"]] = ...,
        chance: float = ...,
        swap: Sequence[int] | Sequence[Sequence[int]] = ...,
        swap_lungs: Sequence[int] | Sequence[Sequence[int]] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def axes(self) -> Literal["z", "y", "x", "plane"] | Sequence[Literal["z", "y", "x", "plane"]]: ...
    @property
    def chance(self) -> float: ...
    @property
    def swap(self) -> Sequence[int] | Sequence[Sequence[int]]: ...
    @property
    def swap_lungs(self) -> Sequence[int] | Sequence[Sequence[int]]: ...
    @property
    def p(self) -> float: ...

class Gamma(Pipeline):
    r"""Random gamma correction.

    With t running from 0 at the intensity scale's floor to 1 at its ceiling, t becomes t to the power gamma. Values
    outside the scale, such as metal and padding, are unchanged.

      gamma=0.8..1.2
          The exponent, drawn uniformly, or evenly spaced over several copies. Below 1 brightens, and above 1 darkens.
          Takes a number or a range, from 0.01 to 100.
      invert=false
          Whether the curve is applied to the inverted image, so that t runs from the ceiling down.
          Takes true or false.
      keep_moments=false
          Whether to restore the image's mean and standard deviation afterwards.
          Takes true or false.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: gamma(gamma=0.6)
    """
    def __init__(
        self,
        *,
        gamma: float | tuple[float, float] = ...,
        invert: bool = ...,
        keep_moments: bool = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def gamma(self) -> float | tuple[float, float]: ...
    @property
    def invert_(self) -> bool: ...
    @property
    def keep_moments(self) -> bool: ...
    @property
    def p(self) -> float: ...

class GaussianNoise(Pipeline):
    r"""Additive white Gaussian noise.

    Nothing is clipped.

      std=0.1
          The noise's standard deviation as a fraction of the image's, drawn uniformly.
          Takes a number or a range, from 0 to 100.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: gaussian_noise
    """
    def __init__(
        self,
        *,
        std: float | tuple[float, float] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def std(self) -> float | tuple[float, float]: ...
    @property
    def p(self) -> float: ...

class Identity(Pipeline):
    r"""No augmentation: the baseline of a comparison.

      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: identity
    """
    def __init__(
        self,
        *,
        p: float = ...,
    ) -> None: ...
    @property
    def p(self) -> float: ...

class Kernel(Pipeline):
    r"""Simulation of a softer or sharper reconstruction kernel.

    Within each slice, a softer kernel multiplies the image's frequency response by a Gaussian G. A sharper one
    multiplies it by 1 + (1 - G) + (1 - G)^2, which nearly inverts that Gaussian. A sharpness above 1 multiplies the
    detail that this adds, so fine detail and noise grow up to 1 + 2 * `sharpness` times. The mean HU of a region are
    unchanged. In two real pairs of reconstructions, 3 and 5.5 turned the soft one into the sharp one, and -1 turned it
    back.

      sharpness=-1..3
          Drawn uniformly. Below 0 is softer and above 0 is sharper. Up to 1, its magnitude times `width` is the Gaussian's standard deviation.
          Takes a number or a range, from -1 to 10.
      width=0.8
          The Gaussian's standard deviation at a sharpness of -1, and of 1 or more.
          Takes a length in pixels or mm, from 0 to 20.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: kernel(sharpness=3)
    """
    def __init__(
        self,
        *,
        sharpness: float | tuple[float, float] = ...,
        width: float | str = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def sharpness(self) -> float | tuple[float, float]: ...
    @property
    def width(self) -> float | str: ...
    @property
    def p(self) -> float: ...

class LowResolution(Pipeline):
    r"""Simulated low resolution: nearest-neighbour downsampling, then linear upsampling to the original size.

      scale=0.5..1
          The downsampling factor, drawn uniformly. 0.5 halves the resolution.
          Takes a number or a range, from 0.01 to 1.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: low_resolution(scale=0.25)
    """
    def __init__(
        self,
        *,
        scale: float | tuple[float, float] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def scale(self) -> float | tuple[float, float]: ...
    @property
    def p(self) -> float: ...

class Mixup(Pipeline):
    r"""Mixup: a randomly weighted average of two images, with soft labels.

    The balanced form (Galdran et al. 2021) draws a class uniformly and then a partner that holds it, so that rare
    classes appear often.

      alpha=0.2
          The partner's weight is drawn from Beta(alpha, alpha), or from Beta(alpha, 1) if balanced. Small values keep it near 0 or 1.
          Takes a number, from 0.01 to 100.
      balanced=false
          Whether partners are drawn by class-balanced sampling.
          Takes true or false.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: mixup(alpha=8)
    From Zhang et al. (2018), mixup: beyond empirical risk minimization.
    """
    def __init__(
        self,
        *,
        alpha: float = ...,
        balanced: bool = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def alpha(self) -> float: ...
    @property
    def balanced(self) -> bool: ...
    @property
    def p(self) -> float: ...

class Nnunet(Pipeline):
    r"""nnU-Net's default augmentation, with the probabilities and ranges of its 3D configuration.

    Mirroring along every axis; rotation by up to 30 degrees (p=0.2); scaling by 0.7 to 1.4 (0.2); Gaussian noise of
    up to 0.1 standard deviations (0.1); Gaussian blur of 0.5 to 1 pixel (0.1); brightness and contrast by 0.75 to
    1.25 (0.15 each); simulated low resolution down to one half (0.125); and gamma of 0.7 to 1.5, inverted (0.1) and
    plain (0.3).

      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: nnunet
    From Isensee et al. (2021), nnU-Net: a self-configuring method for deep learning-based biomedical image segmentation.
    """
    def __init__(
        self,
        *,
        p: float = ...,
    ) -> None: ...
    @property
    def p(self) -> float: ...

class Normalise(Pipeline):
    r"""Intensity normalisation (z-score): `(image - mean) / std`.

    HU mean the same in every scan, so on CT it is usual to give the data set's mean and standard deviation. The
    intensity scale is normalised with the image, so later steps still know the value of air.

      mean=none
          The mean to subtract. With none, the image's own, without its padding.
          Takes none or a number, from -1000000000 to 1000000000.
      std=none
          The standard deviation to divide by. With none, the image's own, without its padding.
          Takes none or a number, from 0.000000001 to 1000000000.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: normalise
    """
    def __init__(
        self,
        *,
        mean: float | None = ...,
        std: float | None = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def mean(self) -> float | None: ...
    @property
    def std(self) -> float | None: ...
    @property
    def p(self) -> float: ...

class OneOf(Pipeline):
    r"""One of several pipelines, chosen at random.

    Write them first, without names: `one_of(blur, sharpen + gamma, weights=[2, 1])`.

      choices=identity
          The pipelines to choose from.
          Takes pipelines, separated by commas.
      weights=[]
          The relative probability of each pipeline. An empty list makes them equally likely.
          Takes a list, each item a number, from 0 to 1000000000.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: one_of(blur(sigma=3), affine(degrees=30))
    """
    def __init__(
        self,
        *choices: Pipeline | str | Sequence[Pipeline | str],
        weights: float | Sequence[float] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def choices(self) -> list[Pipeline]: ...
    @property
    def weights(self) -> float | Sequence[float]: ...
    @property
    def p(self) -> float: ...

class Pad(Pipeline):
    r"""Symmetric padding to a minimum size or to a multiple.

    It never crops.

      size=1
          The minimum size: one for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
          Takes a list, each item a length in pixels or mm, from 0.01 to 100000.
      multiple=1
          Each size is then rounded up to a multiple of this, as a network that downsamples needs.
          Takes a whole number, from 1 to 4096.
      border=none
          The padding mode. With none, the sample decides: air for a scan, reflection for an ROI.
          Takes none or one of air, reflect, edge.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: pad(size=384)
    """
    def __init__(
        self,
        *,
        size: float | str | Sequence[float | str] = ...,
        multiple: int = ...,
        border: Literal["air", "reflect", "edge"] | None = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def size(self) -> float | str | Sequence[float | str]: ...
    @property
    def multiple(self) -> int: ...
    @property
    def border(self) -> Literal["air", "reflect", "edge"] | None: ...
    @property
    def p(self) -> float: ...

class PerlinMix(Pipeline):
    r"""Mixing of two images and their labels through a Perlin-noise mask.

    The mask is simplex noise at a uniformly drawn offset. Where the noise is positive a voxel is the sample's, and
    elsewhere the partner's, so two ROIs of one class each give an image with a label for every pixel. The paper
    flips both ROIs at random first. The noise is 3D in a volume, and the same on every slice of a thick stack.

      size=20
          The size of the mask's features: the length of one unit of noise.
          Takes a length in pixels or mm, from 0.1 to 10000.
      class_sizes=[]
          Pairs of a label and its own size. The largest size among the labels of both images is used.
          Takes a list, each item [a, b], each a length in pixels or mm, from 0 to 10000.
      octaves=1
          The number of layers of noise. Each has half the feature size of the one before.
          Takes a whole number, from 1 to 8.
      persistence=0.5
          Each octave's amplitude as a fraction of the one before.
          Takes a number, from 0 to 1.
      edge=0
          The width over which one image fades into the other, from 10% to 90%. Above 0 the labels become soft.
          Takes a length in pixels or mm, from 0 to 200.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: perlin_mix(size=60)
    From Bae et al. (2018), A Perlin noise-based augmentation strategy for deep learning with small data samples of HRCT images.
    """
    def __init__(
        self,
        *,
        size: float | str = ...,
        class_sizes: Sequence[float | str] | Sequence[Sequence[float | str]] = ...,
        octaves: int = ...,
        persistence: float = ...,
        edge: float | str = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def size(self) -> float | str: ...
    @property
    def class_sizes(self) -> Sequence[float | str] | Sequence[Sequence[float | str]]: ...
    @property
    def octaves(self) -> int: ...
    @property
    def persistence(self) -> float: ...
    @property
    def edge(self) -> float | str: ...
    @property
    def p(self) -> float: ...

class QuarterTurn(Pipeline):
    r"""Random in-plane rotation by a multiple of 90 degrees.

    It is counter-clockwise and exact, as NumPy's `rot90` is. An odd multiple exchanges the height and the width,
    and their spacings.

      turns=[0, 1, 2, 3]
          The multiples of 90 degrees, of which one is drawn uniformly.
          Takes a list, each item a whole number, from 0 to 3.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: quarter_turn(turns=[1, 2, 3])
    """
    def __init__(
        self,
        *,
        turns: int | Sequence[int] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def turns(self) -> int | Sequence[int]: ...
    @property
    def p(self) -> float: ...

class Resample(Pipeline):
    r"""Resampling to a target spacing.

    The spacing is met exactly, and the image's centre stays in place. An image that shrinks by more than half is
    smoothed first, against aliasing.

      spacing=1mm
          The target spacing, always in mm: one for every axis, thick or not, or `[y, x]`, or `[z, y, x]`.
          Takes a list, each item a length in pixels or mm, from 0.001 to 1000.
      interpolation=linear
          The interpolation of the image.
          Takes one of nearest, linear, cubic.
      label_interpolation=nearest
          The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
          Takes one of nearest, partial_volume.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: resample(spacing=4mm)
    """
    def __init__(
        self,
        *,
        spacing: float | str | Sequence[float | str] = ...,
        interpolation: Literal["nearest", "linear", "cubic"] = ...,
        label_interpolation: Literal["nearest", "partial_volume"] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def spacing(self) -> float | str | Sequence[float | str]: ...
    @property
    def interpolation(self) -> Literal["nearest", "linear", "cubic"]: ...
    @property
    def label_interpolation(self) -> Literal["nearest", "partial_volume"]: ...
    @property
    def p(self) -> float: ...

class Resize(Pipeline):
    r"""Resizing to a given number of voxels.

    The field of view is kept, and the spacing changes. An image that shrinks by more than half is smoothed first,
    against aliasing.

      size=128
          The new size: one for every axis (in-plane on a thick stack), or `[y, x]`, or `[z, y, x]`.
          Takes a list, each item a length in pixels or mm, from 1 to 100000.
      interpolation=linear
          The interpolation of the image.
          Takes one of nearest, linear, cubic.
      label_interpolation=nearest
          The interpolation of labels. `partial_volume` gives smoother outlines, as in nnU-Net.
          Takes one of nearest, partial_volume.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: resize(size=[64, 96])
    """
    def __init__(
        self,
        *,
        size: float | str | Sequence[float | str] = ...,
        interpolation: Literal["nearest", "linear", "cubic"] = ...,
        label_interpolation: Literal["nearest", "partial_volume"] = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def size(self) -> float | str | Sequence[float | str]: ...
    @property
    def interpolation(self) -> Literal["nearest", "linear", "cubic"]: ...
    @property
    def label_interpolation(self) -> Literal["nearest", "partial_volume"]: ...
    @property
    def p(self) -> float: ...

class Sharpen(Pipeline):
    r"""Random sharpening by unsharp masking: `image + amount * (image - blurred)`.

      amount=0.2..1
          The weight of the fine detail that is added, drawn uniformly.
          Takes a number or a range, from 0 to 20.
      sigma=1
          The standard deviation of the Gaussian blur, drawn uniformly.
          Takes a length or a range in pixels or mm, from 0 to 100.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: sharpen(amount=2)
    """
    def __init__(
        self,
        *,
        amount: float | tuple[float, float] = ...,
        sigma: float | tuple[float, float] | str = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def amount(self) -> float | tuple[float, float]: ...
    @property
    def sigma(self) -> float | tuple[float, float] | str: ...
    @property
    def p(self) -> float: ...

class SliceThickness(Pipeline):
    r"""Simulation of thicker slices: each becomes the mean of a slab around it.

    The grid and the labels are unchanged. Slices are assumed to be contiguous, so a stack whose spacing is already
    the thickness or more does not change. It needs a volume.

      thickness=2..5mm
          The simulated slice thickness, drawn uniformly.
          Takes a length or a range in pixels or mm, from 0 to 100.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: slice_thickness(thickness=12mm)
    """
    def __init__(
        self,
        *,
        thickness: float | tuple[float, float] | str = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def thickness(self) -> float | tuple[float, float] | str: ...
    @property
    def p(self) -> float: ...

class Window(Pipeline):
    r"""Intensity windowing: clips to a window, by default a lung window, and maps it onto a range.

    Level and width are in HU, also after `normalise`. On an image that is not in HU they are in its own units.

      level=-600
          The window's centre, drawn uniformly.
          Takes a number or a range, from -1000000 to 1000000 HU.
      width=1500
          The window's width, drawn uniformly.
          Takes a number or a range, from 0.001 to 1000000 HU.
      to=0..1
          The output range. With none, the values are clipped and keep their units.
          Takes none or a number or a range, from -1000000 to 1000000.
      p=1
          The probability that the step runs.
          Takes a number, from 0 to 1.

    Example: window(level=40, width=400)
    """
    def __init__(
        self,
        *,
        level: float | tuple[float, float] = ...,
        width: float | tuple[float, float] = ...,
        to: float | tuple[float, float] | None = ...,
        p: float = ...,
    ) -> None: ...
    @property
    def level(self) -> float | tuple[float, float]: ...
    @property
    def width(self) -> float | tuple[float, float]: ...
    @property
    def to(self) -> float | tuple[float, float] | None: ...
    @property
    def p(self) -> float: ...
