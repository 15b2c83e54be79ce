"""A version folder's index, cached outside the data set and mapped into memory."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.files import cache_folder, digest, read_json, replacing, write_json
from drivewm.core.geometry import Array
from drivewm.core.progress import say
from drivewm.data.clouds.format import ScanFormat, sample
from drivewm.data.clouds.settings import SETTINGS_FILE, FormatSettings
from drivewm.data.folders import nearest_settings
from drivewm.data.nuscenes.tables import LABEL, SHOT, read_tables

ARRAYS = ("shots", "files", "samples", "labels")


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
        self.settings, self.described = nearest_settings(FormatSettings, SETTINGS_FILE, version, self.root)
        sources = [*sorted(version.glob("*.json")), *self.described]
        layout = digest(str(version.resolve()), str(SHOT), str(LABEL), _state(sources))
        folder = cache_folder() / "nuscenes" / layout
        if not (folder / "tables.json").exists():
            if (version / "sample_data.json").stat().st_size > 50e6:
                say(f"indexing {version}, once, into {folder}")
            small, arrays = read_tables(version, self.settings.lidar)
            for name in ARRAYS:
                _save(folder / f"{name}.npy", arrays[name])
            keys = arrays["shots"]["scene"] * len(small["channels"]) + arrays["shots"]["channel"]
            small["bounds"] = np.searchsorted(
                keys, np.arange(len(small["scenes"]) * len(small["channels"]) + 1)
            ).tolist()
            write_json(folder / "tables.json", small)
        self.tables: dict[str, Any] = read_json(folder / "tables.json")
        self.shots, self.files, self.samples, self.labels = (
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

    @cached_property
    def scan_format(self) -> ScanFormat:
        rows = np.flatnonzero(self.on_disk & (self.shots["channel"] == 0))
        return ScanFormat.of_files(sample(rows.tolist(), self.path), self.settings, usual_columns=5)

    def rows(self, scene: int, channel: int) -> Array:
        at = scene * len(self.tables["channels"]) + channel
        return np.arange(*self.tables["bounds"][at : at + 2])

    def path(self, row: int) -> Path:
        return self.root / self.tables["folders"][self.shots["folder"][row]] / self.files[row].decode()
