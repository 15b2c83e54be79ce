"""A plain folder of scans. An optional `scans.yaml` says what the files cannot."""

import re
from pathlib import Path

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.clouds.files import SCAN_SUFFIXES
from drivewm.data.clouds.format import ScanFormat
from drivewm.data.clouds.settings import SETTINGS_FILE, ScanSettings
from drivewm.data.folders import files_in, folders_under, nearest_settings
from drivewm.data.sensors import rate_of
from drivewm.data.uncalibrated import UncalibratedLog

USUAL_RATE_HZ = 10.0
EPOCH_S = (3e8, 3e9)  # a name in this range, or in that of a smaller unit, is a time
MOST_FRAMES = 1e8


def find_scans(root: Path) -> list[Log]:
    """Each folder that holds scans is a log."""
    if root.is_file():
        return [ScanLog([root], root.parent)] if root.suffix.lower() in SCAN_SUFFIXES else []
    groups = (files_in(folder, SCAN_SUFFIXES) for folder in folders_under(root))
    # A scan that was converted to a second format is still one scan.
    return [ScanLog(list({path.stem: path for path in paths}.values()), root) for paths in groups if paths]


def _numbers(paths: list[Path]) -> Array | None:
    """The number that each name ends in, if the names differ in nothing else."""
    parts = [re.fullmatch(r"(.*?)(\d{1,20}(?:\.\d+)?)(\D*)", path.stem) for path in paths]
    if len({part and (part[1], part[3]) for part in parts}) > 1:
        return None
    numbers = np.array([float(part[2]) for part in parts if part])
    return numbers if len(np.unique(numbers)) == len(paths) > 1 else None


def _timed(paths: list[Path], rate_hz: float | None) -> tuple[list[Path], Array]:
    """The scans in order, and their times. A name may be a time, or a frame number that shows dropped scans."""
    rate = rate_hz or USUAL_RATE_HZ
    if (numbers := _numbers(paths)) is not None:
        paths, numbers = [paths[index] for index in numbers.argsort()], np.sort(numbers)
        for per_second in (1, 1e3, 1e6, 1e9):
            if EPOCH_S[0] < numbers[0] / per_second < EPOCH_S[1] and not rate_hz:
                return paths, (numbers - numbers[0]) / per_second
        if numbers[-1] < MOST_FRAMES:
            steps = (np.diff(numbers) / np.quantile(np.diff(numbers), 0.5, method="lower")).round().clip(1)
            return paths, np.append(0, steps.cumsum()) / rate
    return paths, np.arange(len(paths)) / rate


class ScanLog(UncalibratedLog):
    def __init__(self, paths: list[Path], root: Path) -> None:
        folder = paths[0].parent
        self.name = folder.resolve().name
        self.settings, self._described = nearest_settings(ScanSettings, SETTINGS_FILE, folder, root)
        self._paths, self.times = _timed(paths, self.settings.rate_hz)
        self.rate_hz = self.settings.rate_hz or rate_of(self.times, USUAL_RATE_HZ)
        self.missing_frames = int(((np.diff(self.times) * self.rate_hz).round() - 1).clip(0).sum())
        nuscenes = paths[0].name.lower().endswith(".pcd.bin")  # five columns, and x to the right
        self.scan_format = ScanFormat.of_files(self._paths, self.settings, usual_columns=5 if nuscenes else 4)
        self.place(paths[0], named_as_nuscenes=nuscenes)

    def files(self) -> list[Path]:
        return [*self._paths, *self._described]

    def scan(self, index: int) -> Array:
        return self.scan_format.read(self._paths[index])

    def image(self, index: int, camera: str) -> Array:
        raise InputError(f"{self.name}: has no camera")
