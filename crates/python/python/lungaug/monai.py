"""A pipeline as a MONAI dictionary transform. Importing this module needs MONAI."""

import json
from collections.abc import Hashable, Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch
from monai.data.meta_tensor import MetaTensor
from monai.transforms.inverse import InvertibleTransform
from monai.transforms.transform import MapTransform, Randomizable
from monai.utils.enums import TraceKeys
from monai.utils.misc import ensure_tuple
from numpy.typing import NDArray

from ._arrays import as_numpy
from ._call import Options
from ._inverse import sums_to_one
from ._pipeline import Pipeline

__all__ = ["Augmentd"]


class Augmentd(Randomizable, MapTransform, InvertibleTransform):
    """Augments the image and the labels of a dict of channel-first arrays. `Invertd` undoes its warps.

    A MetaTensor's affine gives the spacing and says which axis runs from foot to head, so in-plane steps act in the
    axial plane whatever the orientation, and `flip(swap=...)` swaps labels only along the patient's left-right axis.
    Crops and resampling update the affine. Other arrays are taken as channel, x, y, z.

    It follows MONAI's seeding, and still draws differently in each worker and epoch of a plain PyTorch DataLoader.

    Args:
        image: The key of the image.
        label: The key of the label map, or several, or None.
        keys: All keys, in place of `label`. The image is the one that `image` names, or else the first.
        unsided: The keys whose labels `flip(swap=...)` leaves alone, such as those of lesions.
        allow_missing_keys: Whether a label may be missing.
        scale, normalisation, noise_per_channel, border, fill_label: As in a call of a `Pipeline`.
    """

    def __init__(
        self,
        pipeline: Pipeline | str,
        image: Hashable = "image",
        label: Hashable | Sequence[Hashable] | None = "label",
        *,
        keys: Hashable | Sequence[Hashable] | None = None,
        unsided: Hashable | Sequence[Hashable] = (),
        allow_missing_keys: bool = False,
        scale: tuple[float, float] | None = None,
        normalisation: tuple[float, float] | None = None,
        noise_per_channel: bool = False,
        border: str = "air",
        fill_label: int = 0,
    ) -> None:
        if keys is None and isinstance(image, list):
            raise TypeError(f"`image` is one key; write keys={image!r}")
        if keys is None:
            keys = (image,) if label is None else (image, *ensure_tuple(label))
        MapTransform.__init__(self, keys, allow_missing_keys)
        if len(set(self.keys)) < len(self.keys):
            raise ValueError(f"the keys {self.keys} repeat; give each once")
        self.image_key = image if image in self.keys else self.keys[0]
        self.unsided = ensure_tuple(unsided)
        if not set(self.unsided) <= set(self.keys):
            raise ValueError(f"`unsided` is {self.unsided}; choose from the keys {self.keys}")
        self.pipeline = Pipeline(str(pipeline))
        self.options: Options = {
            "scale": scale,
            "normalisation": normalisation,
            "noise_per_channel": noise_per_channel,
            "border": border,
            "fill_label": fill_label,
        }

    def randomize(self, data: Any = None) -> None:
        self._seed = int(self.R.randint(2**31)) << 31 | int(self.R.randint(2**31))

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        self.randomize()
        result = dict(data)
        image = data[self.image_key]
        label_keys = [key for key in self.key_iterator(data) if key != self.image_key]
        rank = image.ndim - 1
        affine = image.affine.numpy() if isinstance(image, MetaTensor) else None
        # Each column is the step from one voxel to the next along an axis, in RAS millimetres.
        steps = np.eye(3)[:, :rank] if affine is None else affine[:-1, :rank]
        spacing = np.linalg.norm(steps, axis=0)
        directions = steps / spacing
        axes = "c" + _axis_letters(directions)
        options: Options = {
            **self.options,
            "axes": axes,
            "left_right_axis": _left_right_axis(directions),
            "unsided": [str(key) for key in label_keys if key in self.unsided],
            "record": True,
        }
        worker = torch.utils.data.get_worker_info()
        augmented = self.pipeline(
            image,
            masks={str(key): data[key] for key in label_keys},
            spacing=None if affine is None else spacing,
            seed=self._seed,
            epoch=0 if worker is None else worker.seed,
            **options,
        )

        moved = None
        if affine is not None:
            moved = affine.copy()
            moved[:-1, -1] += directions @ augmented["origin_shift"]
            moved[:-1, :rank] = directions * augmented["spacing"]
        record = json.dumps(augmented["record"])
        for key in (self.image_key, *label_keys):
            array = augmented["image"] if key == self.image_key else augmented["masks"][str(key)]
            result[key] = _with_metadata(array, data[key], moved)
            # `Invertd(nearest_interp=True)` sets "mode" to "nearest".
            trace = {"record": record, "axes": axes, "channels": len(array), "mode": "bilinear"}
            if isinstance(data[key], MetaTensor):
                trace["affine"] = data[key].affine.tolist()
            elif self.trace_key(key) in data:
                # MONAI appends to this list, which belongs to the caller.
                result[self.trace_key(key)] = list(data[self.trace_key(key)])
            self.push_transform(result, key, extra_info=trace)  # type: ignore[no-untyped-call]
        return result

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """Maps what each key holds back onto the grid that it had, be it the image, a label map or a prediction."""
        result = dict(data)
        for key in self.key_iterator(data):
            trace = self.pop_transform(result, key)[TraceKeys.EXTRA_INFO]
            given = data[key]
            is_tensor = isinstance(given, torch.Tensor)
            inverted = self._invert(given.cpu() if is_tensor else given, trace, key)
            result[key] = _with_metadata(
                inverted.to(given.device) if is_tensor else inverted, given, trace.get("affine")
            )
        return result

    def _invert(self, given: Any, trace: Mapping[str, Any], key: Hashable) -> Any:
        """`Invertd` puts a prediction under the key of the image or of a label, so only its values tell what it is."""
        values = as_numpy(given, "array")
        is_nearest = trace["mode"] == "nearest"
        has_own_channels = len(values) == int(trace["channels"])
        if key != self.image_key:
            is_label_map = has_own_channels and _is_whole(values)
        else:
            is_label_map = (
                is_nearest and len(values) == 1 and 0 <= values.min() <= values.max() < 256 and _is_whole(values)
            )
        is_sided = key not in self.unsided
        if is_label_map:
            name = str(key)
            return self.pipeline.invert(
                trace["record"],
                masks={name: given},
                unsided=() if is_sided else name,
                axes=trace["axes"],
                fill_label=self.options["fill_label"],
            )["masks"][name]
        return self.pipeline.invert(
            trace["record"],
            given,
            axes=trace["axes"],
            interpolation="nearest" if is_nearest else "linear",
            class_channels=is_sided and len(values) > 1 and (not has_own_channels or sums_to_one(values)),
        )["image"]


def _is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or np.array_equal(values, np.rint(values))


def _with_metadata(array: Any, source: Any, affine: Any) -> Any:
    """`array` with the metadata of `source` if that is a MetaTensor, and with `affine` if there is one."""
    if not isinstance(source, MetaTensor):
        return array
    result = MetaTensor(array).copy_meta_from(source)
    if affine is not None:
        result.affine = torch.tensor(affine, dtype=torch.float64)
    return result


def _axis_letters(directions: NDArray[np.float64]) -> str:
    """Names each of the array's axes after the patient's axis that it lies closest to. A slice has only x and y."""
    rank = directions.shape[1]

    def alignment(patient_axes: tuple[int, ...]) -> float:
        return float(sum(abs(directions[patient_axis, axis]) for axis, patient_axis in enumerate(patient_axes)))

    return "".join("xyz"[patient_axis] for patient_axis in max(permutations(range(rank)), key=alignment))


def _left_right_axis(directions: NDArray[np.float64]) -> str:
    """Which of the axes that `_axis_letters` names runs from left to right. In a sagittal slice, it is the normal."""
    if directions.shape != (3, 2):
        return "x"
    normal = np.cross(directions[:, 0], directions[:, 1])
    columns = np.column_stack([directions, normal])
    return (_axis_letters(directions) + "z")[int(np.argmax(np.abs(columns[0])))]
