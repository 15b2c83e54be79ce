"""How a log's scans are to be read, as worked out from a few of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array
from drivewm.data.clouds.files import READERS, cloud_of, column_names, read_values, written_by_carla
from drivewm.data.clouds.packing import Packing, guess_packing, read_start
from drivewm.data.clouds.settings import SETTINGS_FILE, FormatSettings

SAMPLED_SCANS = 3
FULL_INTENSITIES = (1, 255, 4095, 65535)
# Signs and number plates outshine the scale of many sensors. Neither they nor a stray value may set it.
BRIGHT_QUANTILE, HEADROOM = 0.95, 1.5


def sample[T, R](scans: Sequence[T], read: Callable[[T], R]) -> list[R]:
    """The first, the middle and the last scan. A damaged one is named when it is needed, unless all three are."""
    found, errors = [], []
    for index in np.unique(np.linspace(0, len(scans) - 1, SAMPLED_SCANS).astype(int)).tolist():
        try:
            found.append(read(scans[index]))
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


@dataclass(frozen=True)
class ScanFormat:
    settings: FormatSettings
    packing: Packing = Packing(4)  # noqa: RUF009 (a tuple)
    left_handed: bool = False
    full_intensity: float = 1.0
    columns: str = ""  # in words

    @classmethod
    def of_files(cls, paths: Sequence[Path], settings: FormatSettings, usual_columns: int = 4) -> "ScanFormat":
        packing: Packing | None = Packing(settings.columns or usual_columns)
        if headerless := [path for path in paths if path.suffix.lower() not in READERS]:
            packing = guess_packing(sample(headerless, read_start), settings.columns, usual_columns)
        if packing is None:
            raise InputError(f"{headerless[0]}: its columns cannot be told, as it is not rows of floats")
        scans = sample(paths, lambda path: (path, read_values(path, packing)))
        found = cls.of_values(
            [values for _, values in scans], scans[0][0], settings, written_by_carla(scans[0][0])
        )
        return replace(found, packing=packing)

    @classmethod
    def of_values(
        cls, scans: Sequence[Array], source: object, settings: FormatSettings, left_handed: bool = False
    ) -> "ScanFormat":
        """From what a few scans hold. `left_handed` is what to assume where the settings do not say."""
        with reading(source):
            intensity = np.concatenate([cloud_of(values, settings.intensity_column)[:, 3] for values in scans])
            columns = _in_words(scans[0], settings.intensity_column)
            full_intensity = settings.full_intensity or _full_intensity(intensity)
        mirrored = left_handed if settings.left_handed is None else settings.left_handed
        return cls(settings, left_handed=mirrored, full_intensity=full_intensity, columns=columns)

    def read(self, path: Path) -> Array:
        return self.convert(read_values(path, self.packing), path)

    def convert(self, values: Array, source: object) -> Array:
        """(N, 4) returns in metres, in the sensor's own axes made right-handed, with intensity in [0, 1]."""
        with reading(source):
            cloud, unit = cloud_of(values, self.settings.intensity_column), self.settings.unit
        cloud *= np.array([unit, -unit if self.left_handed else unit, unit, 1], cloud.dtype)
        cloud[:, 3] = (cloud[:, 3] / self.full_intensity).clip(0, 1)
        return cloud

    def guesses(self) -> dict[str, Any]:
        return {"columns": self.columns, "intensity_scale": self.full_intensity}


def _in_words(values: Array, intensity_column: int | None) -> str:
    names = column_names(values, intensity_column)
    if values.dtype.names:
        return ", ".join(map(str, names))
    return f"{values.shape[1]} {values.dtype.name}: x, y, z" + ", intensity" * (len(names) > 3)


def _full_intensity(intensity: Array) -> float:
    bright = np.quantile(intensity[intensity > 0], BRIGHT_QUANTILE) if (intensity > 0).any() else 0
    fitting = [full for full in FULL_INTENSITIES if bright <= HEADROOM * full]
    if not fitting or (intensity < 0).sum() > 0.05 * len(intensity):
        raise ValueError(
            f"the column taken for the intensity runs from {intensity.min():g} to {intensity.max():g}; "
            f"set `columns:`, `intensity_column:` or `full_intensity:` in a {SETTINGS_FILE} beside it"
        )
    return fitting[0]
