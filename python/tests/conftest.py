import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

HYPSO = os.environ.get("HYPSO", Path(__file__).parents[2] / "target/debug/hypso")


@pytest.fixture
def terrain():
    """Smooth heights from 0 to 1, all distinct."""
    noise = np.random.default_rng(1).standard_normal((240, 320))
    heights = noise.cumsum(0).cumsum(1)
    return (heights - heights.min()) / np.ptp(heights)


@pytest.fixture
def run_cli(tmp_path):
    def run(array, *flags):
        np.save(tmp_path / "in.npy", array)
        command = [HYPSO, "reshape", tmp_path / "in.npy", "-o", tmp_path / "out.npy", *flags]
        subprocess.run(command, check=True, capture_output=True)
        return np.load(tmp_path / "out.npy")

    return run
