"""lungaug as a step of nnU-Net's batchgenerators pipeline. Run it as it is: the scan is synthetic."""

from typing import Any

import torch
from batchgeneratorsv2.transforms.base.basic_transform import BasicTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.remove_label import RemoveLabelTansform

import lungaug


class LungaugTransform(BasicTransform):
    """nnU-Net labels what lies outside the scan -1. That label is kept, and spatial steps pad with it."""

    def __init__(self, pipeline: str, spacing: tuple[float, ...]) -> None:
        self.pipeline = lungaug.Pipeline(pipeline)
        self.spacing = spacing

    def apply(self, data_dict: dict[str, Any], **params: Any) -> dict[str, Any]:
        image = data_dict["image"]
        labels = data_dict["segmentation"]
        axes = "c" + "zyx"[-len(self.spacing) :]
        result = self.pipeline(image, labels, axes=axes, spacing=self.spacing, fill_label=-1)
        return {**data_dict, "image": result["image"], "segmentation": result["mask"]}


def main() -> None:
    scan = lungaug.phantom(slices=48, size=64)
    image = torch.from_numpy((scan["image"] + 500) / 500)[None]
    labels = torch.from_numpy(scan["mask"]).short()[None]
    labels[..., :4] = -1
    step = LungaugTransform("dwt + affine + elastic", scan["spacing"])
    print("after lungaug:", step(image=image, segmentation=labels)["segmentation"].unique().tolist())
    whole = ComposeTransforms([step, RemoveLabelTansform(-1, 0)])
    print("after nnU-Net's own last step:", whole(image=image, segmentation=labels)["segmentation"].unique().tolist())


if __name__ == "__main__":
    main()
