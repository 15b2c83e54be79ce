"""Choosing a reader by looking at the folder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from drivewm.core.errors import InputError
from drivewm.core.log import Log
from drivewm.data.kitti_tracking import find_kitti_tracking
from drivewm.data.recording import find_recordings

READERS: dict[str, Callable[[Path], list[Log]]] = {
    "drivewm": find_recordings,
    "kitti_tracking": find_kitti_tracking,
}


@dataclass(frozen=True)
class DataSet:
    format: str
    logs: list[Log]


def open_data(path: str | Path) -> DataSet:
    root = Path(path)
    if not root.is_dir():
        raise InputError(f"{root}: {'not a folder' if root.exists() else 'no such folder'}")
    for name, find in READERS.items():
        if logs := find(root):
            return DataSet(name, logs)
    raise InputError(f"{root}: no logs in a known format ({', '.join(READERS)})")
