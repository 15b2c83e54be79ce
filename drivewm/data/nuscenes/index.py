"""A version folder's index, cached outside the data set and mapped into memory."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.files import cache_folder, digest, read_json, replacing, write_json
from drivewm.core.geometry import Array
from drivewm.core.progress import say
from drivewm.data.nuscenes.tables import LABEL, SHOT, read_tables

ARRAYS = ("shots", "files", "labels")


def _state(paths: Iterable[Path]) -> str:
    """Changes when a file does, or when a folder gains or loses one."""
    return digest(
        *(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in paths if path.exists())
    )


def _save(path: Path, array: Array) -> None:
    with replacing(path) as scratch:
        np.save(scratch, array)


class Index:
    def __init__(self, version: Path) -> None:
        self.version, self.root = version, version.parent
        layout = digest(str(version.resolve()), str(SHOT), str(LABEL), _state(sorted(version.glob("*.json"))))
        folder = cache_folder() / "nuscenes" / layout
        if not (folder / "tables.json").exists():
            if (version / "sample_data.json").stat().st_size > 50e6:
                say(f"indexing {version}, once, into {folder}")
            small, arrays = read_tables(version)
            for name in ARRAYS:
                _save(folder / f"{name}.npy", arrays[name])
            keys = arrays["shots"]["scene"] * len(small["channels"]) + arrays["shots"]["channel"]
            small["bounds"] = np.searchsorted(
                keys, np.arange(len(small["scenes"]) * len(small["channels"]) + 1)
            ).tolist()
            write_json(folder / "tables.json", small)
        self.tables: dict[str, Any] = read_json(folder / "tables.json")
        self.shots, self.files, self.labels = (
            np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in ARRAYS
        )

        listing = folder / f"on-disk-{_state(self.root / name for name in self.tables['folders'])}.npy"
        if not listing.exists():
            _save(listing, self._find_files())
        self.on_disk = np.load(listing)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.version,)  # a worker maps the files again, and does not copy them

    def _find_files(self) -> Array:
        found = np.zeros(len(self.files), bool)
        for number, name in enumerate(self.tables["folders"]):
            rows, folder = np.flatnonzero(self.shots["folder"] == number), self.root / name
            present = {os.fsencode(entry.name) for entry in folder.iterdir()} if folder.is_dir() else set()
            found[rows] = [file in present for file in self.files[rows].tolist()]
        return found

    def rows(self, scene: int, channel: int) -> Array:
        at = scene * len(self.tables["channels"]) + channel
        return np.arange(*self.tables["bounds"][at : at + 2])

    def path(self, row: int) -> Path:
        return self.root / self.tables["folders"][self.shots["folder"][row]] / self.files[row].decode()
