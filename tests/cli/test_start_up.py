import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import drivewm

V1 = Path(__file__).parents[1] / "formats" / "v1"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["inspect", "dev"], {"numba", "torch"}),
        (["inspect", V1 / "log"], {"torch"}),
        (["score", V1 / "drive" / "results.json"], {"numba", "torch"}),
    ],
)
def test_light_commands_import_little(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "drivewm", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported and not imported & unwanted


def test_a_read_only_install_caches_its_kernels(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]  # permissions alone would not stop root
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    paint = (
        "import numpy as np; from drivewm.core import raster, grid;"
        "raster.paint(np.zeros(0, raster.RECTANGLE), grid.BevGrid(0, 0, 1, 1, 2, 2));"
        "print(len(raster._paint.stats.cache_hits))"
    )
    script = 'mount --bind -o ro "$1" "$1" && "$2" -c "$3" && "$2" -c "$3"'
    command = [*private, "sh", "-c", script, "-", Path(drivewm.__file__).parent, sys.executable, paint]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"DRIVEWM_CACHE": str(tmp_path)}
    )
    assert done.stdout.split() == ["0", "1"], done.stderr
    assert list(tmp_path.glob("kernels/*/*.nbi"))
