"""An nnU-Net v2 trainer whose augmentation is a lungaug pipeline. It was run with nnunetv2 2.9.2.

nnU-Net imports every module in a folder of trainers, so copy this file into a folder of its own:

    nnUNet_extTrainer=FOLDER nnUNetv2_train DATASET_ID 3d_fullres 0 -tr nnUNetTrainerLungaug

For another pipeline, subclass it and set `pipeline`.
"""

from collections.abc import Sequence
from typing import Any

from batchgeneratorsv2.transforms.base.basic_transform import BasicTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.nnunet_masking import MaskImageTransform
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

import lungaug


class AugmentedPatch(BasicTransform):
    """Cuts the network's patch from the larger one that nnU-Net loads, and augments it."""

    def __init__(self, pipeline: str, patch_size: Sequence[int], spacing: Sequence[float]) -> None:
        # Spatial steps right after a crop fill their corners from the anatomy around it.
        self.pipeline = lungaug.Crop(size=[int(side) for side in patch_size], at="centre") + lungaug.Pipeline(pipeline)
        self.spacing = tuple(spacing)

    def apply(self, data_dict: dict[str, Any], **params: Any) -> dict[str, Any]:
        axes = "c" + "zyx"[-len(self.spacing) :]
        # nnU-Net labels what lies outside the scan -1.
        result = self.pipeline(
            data_dict["image"], data_dict["segmentation"], axes=axes, spacing=self.spacing, fill_label=-1
        )
        return {**data_dict, "image": result["image"], "segmentation": result["mask"]}


class nnUNetTrainerLungaug(nnUNetTrainer):  # type: ignore[misc]
    # nnU-Net's test-time augmentation mirrors every axis, as the step `nnunet` does in training. With a pipeline that
    # does not, predict with --disable_tta.
    pipeline = "nnunet + dwt"

    def get_training_transforms(
        self,
        patch_size: Sequence[int],
        rotation_for_DA: Any,
        deep_supervision_scales: Any,
        mirror_axes: Any,
        do_dummy_2d_data_aug: bool,
        use_mask_for_norm: Sequence[bool] | None = None,
        **label_options: Any,
    ) -> BasicTransform:
        if self.is_cascaded:
            raise ValueError("this trainer does not augment a cascade's labels; use 2d, 3d_fullres or 3d_lowres")
        steps: list[BasicTransform] = [AugmentedPatch(self.pipeline, patch_size, self.configuration_manager.spacing)]
        masked_channels = [channel for channel, is_masked in enumerate(use_mask_for_norm or []) if is_masked]
        if masked_channels:
            steps.append(MaskImageTransform(apply_to_channels=masked_channels))
        # These remove the label -1, make regions, and downsample the labels for deep supervision.
        steps.append(self.get_validation_transforms(deep_supervision_scales, **label_options))
        return ComposeTransforms(steps)
