"""A pipeline as a MONAI dictionary transform. Importing this module needs MONAI."""

from collections.abc import Hashable, Mapping
from itertools import permutations
from typing import Any

import numpy as np
import torch
from monai.data.meta_tensor import MetaTensor
from monai.transforms.transform import MapTransform, Randomizable
from numpy.typing import NDArray

from ._pipeline import Pipeline

__all__ = ["Augmentd"]


class Augmentd(Randomizable, MapTransform):
    """Augments the image and the label of a dict of channel-first arrays.

    A MetaTensor's affine gives the spacing and says which axis runs from foot to head, so in-plane steps act in the
    axial plane whatever the orientation, and `flip(swap=...)` swaps labels only along the patient's left-right axis.
    Crops and resampling update the affine. Other arrays are taken as channel, x, y, z.

    It follows MONAI's seeding, and still draws differently in each worker and epoch of a plain PyTorch DataLoader.
    """

    def __init__(self, pipeline: Pipeline | str, image: Hashable = "image", label: Hashable | None = "label") -> None:
        MapTransform.__init__(self, [image] if label is None else [image, label])
        self.pipeline = Pipeline(str(pipeline))

    def randomize(self, data: Any = None) -> None:
        self._seed = int(self.R.randint(2**31)) << 31 | int(self.R.randint(2**31))

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        self.randomize()
        result = dict(data)
        given = [result[key] for key in self.key_iterator(result)]
        rank = given[0].ndim - 1
        affine = given[0].affine.numpy() if isinstance(given[0], MetaTensor) else None
        # Each column is the step from one voxel to the next along an axis, in RAS millimetres.
        steps = np.eye(3)[:, :rank] if affine is None else affine[:-1, :rank]
        spacing = np.linalg.norm(steps, axis=0)
        directions = steps / spacing
        worker = torch.utils.data.get_worker_info()
        augmented = self.pipeline(
            *given,
            axes="c" + _axis_letters(directions),
            left_right_axis=_left_right_axis(directions),
            spacing=None if affine is None else spacing,
            seed=self._seed,
            epoch=0 if worker is None else worker.seed,
            record=True,
        )
        for key, name, before in zip(self.keys, ("image", "mask"), given, strict=False):
            result[key] = augmented[name]
            if affine is not None and isinstance(before, MetaTensor):
                moved = affine.copy()
                moved[:-1, -1] += directions @ augmented["origin_shift"]
                moved[:-1, :rank] = directions * augmented["spacing"]
                result[key] = MetaTensor(augmented[name]).copy_meta_from(before)
                result[key].affine = torch.from_numpy(moved)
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
