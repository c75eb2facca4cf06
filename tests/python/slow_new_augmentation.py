"""Run by `cargo xtask new-augmentation-test` alone, because it compiles the workspace twice."""

import shutil

from tutorials import ROOT, follow


def test_adding_an_augmentation(tmp_path):
    shutil.copytree(ROOT, tmp_path, symlinks=True, dirs_exist_ok=True, ignore=shutil.ignore_patterns("target", ".git"))
    printed = follow("adding-an-augmentation.md", tmp_path, steps=20)
    assert "beam_hardening (intensity)" in printed and printed.endswith("(256, 256)\n")
    assert "beam_hardening(rise=-0.1..0.1)" in (tmp_path / "target/trial/run/recipe.toml").read_text()
