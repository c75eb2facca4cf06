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
    axial plane whatever the orientation. Crops and resampling update it. Other arrays are taken as channel, x, y, z.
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
        steps = np.eye(3)[:, :rank] if affine is None else affine[:-1, :rank]
        spacing = np.linalg.norm(steps, axis=0)
        worker = torch.utils.data.get_worker_info()
        augmented = self.pipeline(
            *given,
            axes="c" + _letters(steps / spacing),
            spacing=None if affine is None else spacing,
            seed=self._seed,
            epoch=0 if worker is None else worker.seed,
            record=True,
        )
        for key, name, before in zip(self.keys, ("image", "mask"), given, strict=False):
            result[key] = augmented[name]
            if affine is not None and isinstance(before, MetaTensor):
                moved = affine.copy()
                moved[:-1, -1] += steps / spacing @ augmented["origin_shift"]
                moved[:-1, :rank] = steps / spacing * augmented["spacing"]
                result[key] = MetaTensor(augmented[name]).copy_meta_from(before)
                result[key].affine = torch.from_numpy(moved)
        return result


def _letters(directions: NDArray[np.float64]) -> str:
    """The name of the patient's axis that each of the array's axes lies closest to."""
    rank = directions.shape[1]
    best = max(permutations(range(rank)), key=lambda order: sum(abs(directions[order[i], i]) for i in range(rank)))
    return "".join("xyz"[axis] for axis in best)
