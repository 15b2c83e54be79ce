import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import drivewm
from drivewm.core import extras

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.fixture
def bare_python(monkeypatch):
    """Makes this look like another Python, with no optional library."""
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    return lambda *version: monkeypatch.setattr(extras, "sys", type(sys.implementation)(version_info=version))


@pytest.mark.parametrize("module", extras.LIBRARIES)
@pytest.mark.parametrize("minor", range(12, 16))
def test_the_advice_is_what_pyproject_would_install(module, minor, bare_python):
    bare_python(3, minor)
    extra = extras.LIBRARIES[module].extra
    listed = map(Requirement, PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"])
    (wanted,) = (each for each in listed if each.name.replace("-", "_").startswith(module))
    installs = not wanted.marker or wanted.marker.evaluate(
        {"python_version": f"3.{minor}", "sys_platform": "linux"}
    )
    assert ("has no build" in extras.why_missing(module)) != installs


def test_a_command_and_doctor_give_the_same_line(bare_python, tmp_path):
    bare_python(3, 15)
    line = "carla has no build for Python 3.15; in drivewm's source folder, run "
    line += '`python3.12 -m pip install ".[carla]"`'
    with pytest.raises(drivewm.InputError, match=re.escape(f"--sim carla: {line}")):
        drivewm.drive("blind", sim="carla", limit=1, out=tmp_path)
    assert drivewm.doctor()["checks"]["carla"].endswith(line)


def test_every_library_is_pinned_with_no_address():
    pins = (Path(__file__).parents[2] / "constraints.txt").read_text()
    wanted = [
        *PROJECT["dependencies"],
        *(each for group in PROJECT["optional-dependencies"].values() for each in group),
    ]
    pinned = {Requirement(line).name for line in pins.splitlines() if not line.startswith("#")}
    assert {Requirement(each).name.lower() for each in wanted} - pinned == {"drivewm"} and "://" not in pins
