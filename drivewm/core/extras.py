"""The libraries that an installation may lack, and what to tell a user who needs one."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec

from drivewm.core.errors import InputError


@dataclass(frozen=True)
class Library:
    extra: str | None  # the extra of drivewm that installs it, unless it belongs to the core
    newest_python: tuple[int, int] | None = None  # the last that it has builds for, as in pyproject.toml


LIBRARIES = {
    "carla": Library("carla", (3, 12)),
    "laspy": Library("las"),
    "lazrs": Library("las"),
    "msgpack": Library("carla"),
    "pypcd4": Library(None, (3, 14)),
    "ray": Library("ray", (3, 14)),
    "rosbags": Library("ros", (3, 14)),
    "small_gicp": Library("odometry", (3, 14)),
    "spconv": Library("spconv", (3, 13)),
}


def why_missing(module: str) -> str | None:
    """Why a library cannot be imported, with the command that mends it, or None if it can be."""
    if find_spec(module):
        return None
    library, python = LIBRARIES[module], sys.version_info[:2]
    target = f'".[{library.extra}]"' if library.extra else "."
    if library.newest_python and python > library.newest_python:
        this, newest = ("{}.{}".format(*version) for version in (python, library.newest_python))
        command = f"python{newest} -m pip install {target}"
        return f"{module} has no build for Python {this}; in drivewm's source folder, run `{command}`"
    return f"{module} is not installed; in drivewm's source folder, run `pip install {target}`"


def require(module: str, purpose: str) -> None:
    """Refuse `purpose`, which is a command, an option or a file, if the library that it needs is missing."""
    if reason := why_missing(module):
        raise InputError(f"{purpose}: {reason}")
