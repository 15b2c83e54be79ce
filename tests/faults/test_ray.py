import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from test_interruptions import contents

import drivewm

# When its first process ends, so does every other one in it.
SEALED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.mark.slow
def test_a_cluster_that_loses_workers_gives_the_same_files(logs, run, tmp_path):
    if not find_spec("ray") or not shutil.which("unshare") or subprocess.run([*SEALED, "true"]).returncode:
        pytest.skip("needs ray, and a network namespace to keep it on loopback")
    commands = {
        "collect": {"config": "smoke", "limit": 3},
        "drive": {"agent": "blind", "limit": 3, "video": False},
        "search_scenarios": {"agent": "blind", "episodes": 9, "shrink": False, "video": False},
        "train": {"stage": "world", "data": str(logs), "model": str(run), "config": "smoke", "device": "cpu"},
    }
    script = [sys.executable, Path(__file__).with_name("on_ray.py"), json.dumps(list(commands.items()))]
    done = subprocess.run([*SEALED, *script], cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    for name, options in commands.items():
        getattr(drivewm, name)(**options, out=tmp_path / "here" / name)
        assert contents(tmp_path / name) == contents(tmp_path / "here" / name)


def test_carla_is_not_spread(tmp_path):
    with pytest.raises(drivewm.InputError, match="only the embedded simulator"):
        drivewm.drive("blind", sim="carla", ray="127.0.0.1:1", out=tmp_path)
