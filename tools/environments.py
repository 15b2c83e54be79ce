"""Make the project's virtual environments: python3 tools/environments.py demo|test|wheel FILE FOLDER|pins

This file runs before anything is installed, so it needs only the standard library, of Python 3.9 or later.
uv does the installing, since it is quick and lets the environments share their files.
"""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
PINS = ROOT / "constraints.txt"
MAIN, SECOND, EVALUATOR = ROOT / ".venv", ROOT / ".venv-3.12", ROOT / ".venv-3.10"
PREFERRED = (ROOT / ".python-version").read_text().strip()
LATEST = "3.15"
HAS_CARLA = (sys.platform, platform.machine()) == ("linux", "x86_64")


def run(*command: str | Path) -> None:
    """Run a command in the project's folder, and end this program if it fails."""
    if code := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(code)


def _output(*command: str | Path, **variables: str) -> str:
    """What a command prints, or nothing if there is no such command or it fails."""
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT.anchor, env=os.environ | variables)
    return "" if done.returncode else done.stdout.strip()


def _uv() -> Path:
    """The pinned uv, in a small environment of its own."""
    pin = next(line.split()[0] for line in PINS.read_text().splitlines() if line.startswith("uv=="))
    home = ROOT / ".venv-uv"
    if pin.partition("==")[2] not in _output(home / "bin" / "uv", "--version").split():
        run(sys.executable, "-m", "venv", "--clear", home)
        run(home / "bin" / "python", "-m", "pip", "install", "--quiet", pin)
    return home / "bin" / "uv"


def find_python(version: str) -> str:
    """The path of a Python of this version, or nothing. It may be on the path, or be one of pyenv's or uv's."""
    found = _output(f"python{version}", "-c", "import sys; print(sys.executable)", PYENV_VERSION=version)
    return found or _output(_uv(), "python", "find", "--system", "--no-project", version)


def how_to_get(version: str) -> str:
    return f"there is no Python {version}; `{os.path.relpath(_uv(), ROOT)} python install {version}` gets it"


def _skip(what: str, why: str) -> None:
    if os.environ.get("CI"):
        sys.exit(f"CI may not skip {what}: {why}")
    print(f"skipped {what}: {why}", file=sys.stderr)


def _version(python: str | Path) -> str:
    return _output(python, "-c", "import sys; print(*sys.version_info[:2])")


def _install(folder: Path, python: str, *requirements: str | Path) -> None:
    """Install into an environment, which is made anew if it is missing or has another version of Python."""
    if _version(folder / "bin" / "python") != _version(python):
        run(_uv(), "venv", "--quiet", "--clear", "--seed", "--python", python, folder)
    run(_uv(), "pip", "install", "--compile-bytecode", "--python", folder, *requirements)


def _main_python() -> str:
    found = filter(None, map(find_python, (PREFERRED, LATEST, "3.13", "3.12")))
    return next(found, "") or sys.exit(how_to_get(PREFERRED))


def for_demo() -> None:
    _install(MAIN, _main_python(), "-c", PINS, "-e", ".")


def _for_development(folder: Path, python: str, extras: str) -> None:
    _install(folder, python, "-c", PINS, "-e", f".[{extras}]")
    _install(folder, python, "--quiet", "--no-deps", "nuscenes-devkit==1.2.0")  # it pins numpy<2, and needs no pin


def second_environment() -> Path | None:
    """The Python that has carla and spconv, set up if need be. There is none on a machine without 3.12."""
    if not (python := find_python("3.12")):
        return None
    _for_development(SECOND, python, "dev,oracles")
    return SECOND / "bin" / "python"


def for_tests() -> None:
    _for_development(MAIN, _main_python(), "dev,oracles")
    if not HAS_CARLA:
        return _skip("the tests that need carla or spconv", "they have builds for Linux on x86-64 only")
    if not second_environment():
        _skip("the tests that need carla or spconv", how_to_get("3.12"))
    # It stands for the environment of a Bench2Drive user, and has no drivewm.
    if python := find_python("3.10"):
        return _install(EVALUATOR, python, "carla==0.9.15", "numpy==1.23.5")
    return _skip("the test of the Leaderboard agent under CARLA 0.9.15", how_to_get("3.10"))


def for_wheel(wheel: str, folder: str) -> None:
    """The wheel as a user gets it: on the latest Python, with no extras, and with nothing compiled."""
    python = find_python(LATEST) or sys.exit(how_to_get(LATEST))
    _install(Path(folder), python, "--only-binary", ":all:", "-c", PINS, wheel)


def write_pins() -> None:
    """Pin the latest release of every library, direct or not, for every platform and Python."""
    options = ["--quiet", "--universal", "--upgrade", "--no-annotate", "--python-version", "3.12", "--all-extras"]
    command = ["--custom-compile-command", "make pins", "--output-file", str(PINS)]
    run(_uv(), "pip", "compile", *options, *command, "pyproject.toml")


def run_again_in(python: Path) -> NoReturn:
    """Replace this process with the same command, on another Python."""
    os.execv(python, [str(python), *sys.argv])


if __name__ == "__main__":
    JOBS: dict = {"demo": for_demo, "test": for_tests, "wheel": for_wheel, "pins": write_pins}
    JOBS[sys.argv[1]](*sys.argv[2:])
