"""Trains nnU-Net for two steps with the example's trainer. It is skipped unless nnunetv2 is installed."""

import json
import multiprocessing
import shutil

import numpy as np
import pytest
import torch
from tutorials import ROOT

import lungaug

pytest.importorskip("nnunetv2")

DATASET = "Dataset001_Phantom"


def test_the_trainer_is_found_and_trains_on_augmented_patches(tmp_path, monkeypatch):
    for name in ["nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results", "nnUNet_extTrainer"]:
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("nnUNet_n_proc_DA", "0")
    # Each spawned worker would import PyTorch again.
    monkeypatch.setattr(multiprocessing, "get_context", lambda _=None, get=multiprocessing.get_context: get("fork"))
    shutil.copy(ROOT / "docs/examples/nnunet_trainer.py", tmp_path / "nnUNet_extTrainer")
    raw = tmp_path / "nnUNet_raw" / DATASET
    for patient in range(5):
        scan = lungaug.phantom(patient, slices=24, size=32)
        is_lung = scan["mask"] > 0
        lungaug.write(
            raw / f"imagesTr/p{patient}_0000.nii.gz", np.where(is_lung, scan["image"], 100), spacing=scan["spacing"]
        )
        lungaug.write(raw / f"labelsTr/p{patient}.nii.gz", is_lung, spacing=scan["spacing"])
    description = {"channel_names": {"0": "CT"}, "labels": {"background": 0, "lung": 1}}
    (raw / "dataset.json").write_text(json.dumps(description | {"numTraining": 5, "file_ending": ".nii.gz"}))

    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.run.run_training import get_trainer_from_args

    planning.extract_fingerprints([1], num_processes=1)
    planning.plan_experiments([1])
    planning.preprocess([1], configurations=["2d", "3d_fullres"], num_processes=[1, 1])
    for configuration in ["2d", "3d_fullres"]:
        trainer = get_trainer_from_args(DATASET, configuration, 0, "nnUNetTrainerLungaug", device=torch.device("cpu"))
        trainer.on_train_start()
        for _ in range(2):
            batch = next(trainer.dataloader_train)
            assert list(batch["data"].shape[2:]) == trainer.configuration_manager.patch_size
            assert batch["target"][0].unique().tolist() == [0, 1]
            # The labels still lie on the lungs, the only dark part of these images.
            image, is_lung = batch["data"], batch["target"][0] == 1
            assert image[is_lung].median() < image[~is_lung].median()
            assert np.isfinite(float(trainer.train_step(batch)["loss"]))
