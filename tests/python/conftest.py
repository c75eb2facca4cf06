"""Synthetic scans, and the command line as the Python package installs it."""

import json
import subprocess
import sys

import pytest
import torch

import lungaug

# MONAI 1.6 decorates with this at import time, and PyTorch 2.16 no longer has it.
vars(torch.jit).setdefault("interface", lambda cls: cls)


@pytest.fixture(scope="session")
def scan():
    """The image and the mask of one slice."""
    scan = lungaug.phantom(size=96)
    return scan["image"], scan["mask"]


@pytest.fixture(scope="session")
def volume():
    """The image and the mask of a small volume."""
    scan = lungaug.phantom(slices=24, size=40)
    return scan["image"], scan["mask"]


@pytest.fixture
def command(tmp_path):
    """Runs the wheel's command in a scratch folder, and gives its JSON."""

    def run(*arguments):
        line = [sys.executable, "-m", "lungaug", *map(str, arguments), "--json"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
