"""Pipelines of augmentations."""

from __future__ import annotations

import json
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import is_tensor, like
from ._call import Call, Options, named_masks, sided_names
from ._inverse import Inverse

if TYPE_CHECKING:
    from typing_extensions import Unpack

Partner = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

_PLURALS = {"image": "images", "mask": "masks", "soft_mask": "soft_masks", "record": "records"}


class Pipeline:
    """Augmentations that run in order, from text such as `"dwt(eta=0.005) + flip + elastic(p=0.5)"`.

    It holds no random state, so it is safe to pickle, to fork and to share between threads.
    """

    def __init__(self, text: str) -> None:
        self._native = _native.Pipeline(text)

    def __str__(self) -> str:
        """The text, with every parameter spelt out."""
        return str(self._native)

    def __repr__(self) -> str:
        return f"Pipeline({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __add__(self, other: Pipeline | str) -> Pipeline:
        return Compose([self, other])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": str(self._native)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=_native.Pipeline(state["_native"]))

    def __call__(
        self,
        image: Any,
        mask: Any = None,
        *,
        masks: Mapping[str, Any] | None = None,
        lungs: Any = None,
        spacing: Any = None,
        partner: Partner = None,
        seed: int | None = None,
        epoch: int = 0,
        index: int = 0,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Augments one sample on one thread, and gives a dict of new arrays under the names they were given by.

        Arrays and CPU tensors of any real dtype and stride are taken, and are never changed. The image comes back as
        float32, and masks in their own dtype.

        Args:
            image: y, x or z, y, x, unless `axes` says otherwise.
            mask: Its labels.
            masks: Further masks by name, which come back under "masks". Each is treated as `mask` is.
            lungs: A second mask that moves with it.
            spacing: Millimetres along each spatial axis, in the array's order.
            partner: For a mix, a dict with the same keys, or a list of them to draw from.
            seed: With `epoch` and `index`, decides every random parameter. With none, each call takes fresh entropy.
            axes: The order of the axes, such as "cxyz" or "yxc". All channels get the same random parameters.
            left_right_axis: Which of "x", "y" and "z" runs between the patient's sides. Flips along it swap labels.
            scale: The values of air and of dense tissue, for a crop that lacks them. By default the image's own.
            normalisation: The mean and the standard deviation of an image that is `(HU - mean) / std`.
            noise_per_channel: Draws each channel's noise apart, at the same strength.
            unsided: The names in `masks` whose labels `flip(swap=...)` leaves alone, as it does a boolean mask's.
            border: The padding mode of spatial steps: "air", "reflect" or "edge".
            fill_label: The label of what "air" pads with.
            classes: Adds "soft_mask": for each label below this, its fraction of every voxel.
            record: Adds "record", for `replay` and `invert`, and the result's "spacing" and "origin_shift" in mm.
        """
        seed_parts = None if seed is None else _seed_parts(seed, epoch, index)
        if not options and lungs is None and masks is None:
            result = self._native.apply_unconverted(image, mask, spacing, partner, seed_parts)
            if result is not None:
                return result
        call = _call(image, mask, masks, lungs, spacing, partner, options)
        return call.result(self._native.apply(call.arrays[0], call.arrays[1:], seed_parts, call.keywords))

    def copies(
        self,
        image: Any,
        mask: Any = None,
        *,
        n: int,
        masks: Mapping[str, Any] | None = None,
        lungs: Any = None,
        spacing: Any = None,
        partner: Partner = None,
        seed: int | None = None,
        epoch: int = 0,
        index: int = 0,
        **options: Unpack[Options],
    ) -> list[dict[str, Any]]:
        """Algorithm 1 of Kayal et al.: `n` copies, over which the first eta, gamma or elastic shift is spread."""
        if n < 0:
            raise ValueError(f"n is {n}; ask for 0 copies or more")
        seed_parts = None if seed is None else _seed_parts(seed, epoch, index)
        call = _call(image, mask, masks, lungs, spacing, partner, options)
        copies = self._native.copies(call.arrays[0], call.arrays[1:], seed_parts, call.keywords, n)
        return [call.result(copy) for copy in copies]

    def replay(
        self,
        drawn: Mapping[str, Any] | str,
        image: Any,
        mask: Any = None,
        *,
        masks: Mapping[str, Any] | None = None,
        lungs: Any = None,
        spacing: Any = None,
        partner: Partner = None,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Repeats the random parameters of a record, or of its JSON, on a sample of the same size."""
        call = _call(image, mask, masks, lungs, spacing, partner, options)
        text = drawn if isinstance(drawn, str) else json.dumps(drawn)
        return call.result(self._native.replay(call.arrays[0], call.arrays[1:], text, call.keywords))

    def invert(
        self,
        record: Mapping[str, Any] | str,
        image: Any = None,
        mask: Any = None,
        *,
        masks: Mapping[str, Any] | None = None,
        lungs: Any = None,
        unsided: Collection[str] = (),
        axes: str | None = None,
        interpolation: str = "linear",
        fill: float | Sequence[float] | None = None,
        fill_label: int = 0,
        class_channels: bool | None = None,
    ) -> dict[str, Any]:
        """Maps arrays back through the warps of a record, or of its JSON, and gives them under the same keys.

        They lie on the grid of the pipeline's result, and come back on that of its input. Labels that a flip swapped
        are swapped back. Intensity steps and mixes are not undone.

        Args:
            image: An image, or a network's probabilities or logits, with any number of channels.
            unsided: As in the call that made the record.
            axes: As in the call that made the record. Where it has no "c", any array may have its channels first.
            interpolation: That of `image`: "nearest", "linear" or "cubic".
            fill: The value of `image` where the result did not reach, or one for each channel. By default its minimum,
                held between -1024 and 0: air for a scan, and 0 for probabilities.
            fill_label: The label there.
            class_channels: Whether channel k of `image` belongs to label k, and so is swapped with it. By default,
                channels that sum to 1 are, and others are an error if the record swapped their labels.
        """
        named = named_masks(masks)
        sided = sided_names(named, unsided)
        arrays = [array for array in (image, mask, lungs, *named.values()) if array is not None]
        if not arrays:
            raise TypeError("there is nothing to invert; give an image or a mask")
        text = record if isinstance(record, str) else json.dumps(record)
        native = self._native.inverse(text, interpolation)
        is_volume = json.loads(text)["shape_zyx"][0] > 1
        if axes is None:
            axes = "zyx" if is_volume or any(np.ndim(array) > 3 for array in arrays) else "yx"
        elif is_volume and "z" not in axes.lower():
            raise ValueError(f"the record is of a volume, and axes={axes!r} has no z; give the axes of its call")
        inverse = Inverse(native, axes.lower())

        result: dict[str, Any] = {}
        if image is not None:
            result["image"] = inverse.image(image, fill, class_channels)
        if mask is not None:
            result["mask"] = inverse.mask(mask, "mask", fill_label)
        if lungs is not None:
            result["lungs"] = inverse.lungs(lungs)
        if masks is not None:
            result["masks"] = {
                name: inverse.mask(named[name], f"mask {name!r}", fill_label, name in sided) for name in named
            }
        return result

    def batch(
        self,
        images: Any,
        masks: Any = None,
        *,
        lungs: Any = None,
        spacing: Any = None,
        seed: int | None = None,
        epoch: int = 0,
        index: int | Iterable[int] = 0,
        threads: int = 1,
        **options: Unpack[Options],
    ) -> dict[str, Any]:
        """Augments a batch, and gives "images" and "masks": stacked if the input was, and else lists.

        Item i gets what a single call with `index + i` gets, or with the i-th of a list of indices, on any number of
        threads. Mixes take their partners from the batch. `axes` and `spacing` describe one item. `masks` may be a
        dict of batches by name, and then comes back as one.
        """
        if threads < 1:
            raise ValueError(f"threads is {threads}; give 1 or more")
        named = named_masks(masks) if isinstance(masks, Mapping) else None
        inputs = {"image": images, "mask": masks if named is None else None, "lungs": lungs}
        given = {key: arrays for key, arrays in inputs.items() if arrays is not None}
        indices = list(index) if isinstance(index, Iterable) else list(range(index, index + len(images)))
        count = len(indices)
        if count == 0 or any(len(arrays) != count for arrays in [*given.values(), *(named or {}).values()]):
            raise ValueError("a batch needs at least one image, and as many masks and indices as images")
        samples = [{"spacing": spacing, **{key: given[key][number] for key in given}} for number in range(count)]
        if named is not None:
            for number, sample in enumerate(samples):
                sample["masks"] = {name: arrays[number] for name, arrays in named.items()}
        call = Call(samples, options)

        is_stacked = isinstance(images, np.ndarray) or is_tensor(images)
        stacked_outputs: dict[str, NDArray[Any] | None] = {"image": None, "mask": None}
        if is_stacked:
            first = call.arrays[0]
            stacked_outputs["image"] = np.empty((count, *first["image"].shape), np.float32)
            if first["mask"] is not None:
                stacked_outputs["mask"] = np.empty((count, *first["mask"].shape), np.uint8)
        seeds = [None if seed is None else _seed_parts(seed, epoch, number) for number in indices]
        outcomes = self._native.batch(call.arrays, seeds, call.keywords, threads, stacked_outputs)

        result: dict[str, Any] = {}
        for key, stacked in stacked_outputs.items():
            if stacked is not None:
                resized = [outcome.pop(key, None) for outcome in outcomes]
                result[_PLURALS[key]] = call.restore(key, _with_resized(stacked, resized), stacked=True)
        items = [call.result(outcome, number) for number, outcome in enumerate(outcomes)]
        for key in items[0]:
            values = [item[key] for item in items]
            if key == "masks":
                result[key] = {name: _collated([masks[name] for masks in values], is_stacked) for name in values[0]}
            else:
                result[_PLURALS.get(key, key)] = _collated(values, is_stacked and key in ("lungs", "soft_mask"))
        return result


class Compose(Pipeline):
    """Pipelines, augmentation objects or texts, one after another. Consecutive spatial steps still resample once."""

    def __init__(self, steps: Iterable[Pipeline | str], p: float = 1.0) -> None:
        steps = list(steps)
        if foreign_steps := [step for step in steps if not isinstance(step, Pipeline | str)]:
            raise TypeError(f"{foreign_steps[0]!r} is not a lungaug step; call it before or after the pipeline")
        text = " + ".join(map(str, steps)) or "identity"
        super().__init__(text if p == 1 else f"one_of({text}, p={p})")


def _seed_parts(seed: int, epoch: int, index: int) -> tuple[int, int, int]:
    return operator.index(seed) % 2**64, operator.index(epoch) % 2**64, operator.index(index) % 2**64


def _call(image: Any, mask: Any, masks: Any, lungs: Any, spacing: Any, partner: Partner, options: Options) -> Call:
    partners: Sequence[Mapping[str, Any]] = []
    if partner is not None:
        partners = partner if isinstance(partner, Sequence) else [partner]
    sample = {"image": image, "mask": mask, "masks": masks, "lungs": lungs, "spacing": spacing}
    return Call([sample, *partners], options)


def _with_resized(stacked: NDArray[Any], resized: list[NDArray[Any] | None]) -> Any:
    """A batch's results, from those that kept their size and so are in `stacked`, and those that did not."""
    if all(array is None for array in resized):
        return stacked
    return _stack([slot if array is None else array for array, slot in zip(resized, stacked, strict=True)])


def _collated(values: list[Any], is_stacked: bool) -> Any:
    return like(values[0], _stack(values)) if is_stacked else values


def _stack(arrays: list[Any]) -> Any:
    if len({tuple(array.shape) for array in arrays}) > 1:
        raise ValueError("the results differ in size; end the pipeline with a crop or a resize, or pass lists")
    return np.stack(arrays)
