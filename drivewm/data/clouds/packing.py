"""Headerless scans: rows of floats, with nothing to say how long a row is."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array

WIDTHS = range(3, 17)
SAMPLED_BYTES = 1 << 17  # of each file
BINS = 8


class Packing(NamedTuple):
    columns: int
    dtype: str = "<f4"

    def __str__(self) -> str:
        return f"{self.columns} {np.dtype(self.dtype).name}"

    def read(self, path: Path) -> Array:
        """The file as (N, columns) values."""
        with reading(path):
            raw, size = path.read_bytes(), self.columns * np.dtype(self.dtype).itemsize
        if len(raw) % size:
            raise InputError(
                f"{path}: truncated scan ({len(raw)} bytes is not a whole number of points of {self} columns)"
            )
        return np.frombuffer(raw, self.dtype).reshape(-1, self.columns)


def read_start(path: Path) -> bytes:
    """Enough of a headerless scan to tell its packing by."""
    with reading(path), path.open("rb") as file:
        return file.read(SAMPLED_BYTES)


def guess_packing(starts: Sequence[bytes], stated: int | None, usual: int) -> Packing | None:
    """The packing under which the starts of some files hold coordinates, or None if there is none.

    The number of columns is the `stated` one, or else the one that the values show, or else the `usual` one.
    """
    for dtype in map(np.dtype, ("<f4", "<f8")):
        runs = [np.frombuffer(start, dtype, len(start) // dtype.itemsize) for start in starts]
        with np.errstate(invalid="ignore"):  # bytes of another type can be signalling NaNs
            runs = [np.nan_to_num(run.astype(float), posinf=0, neginf=0) for run in runs]
        columns = stated or _columns(runs) or usual
        sizes = abs(_rows(runs, columns)[:, :3])
        # The lower half of a double, read as a float, is huge, tiny or zero.
        absurd = ((sizes > 1e7) | ((sizes < 1e-18) & (sizes > 0))).sum() > 0.05 * sizes.size
        if not absurd and (sizes[:, 0].any() or not sizes.any()):
            return Packing(columns, dtype.str)
    return None


def _rows(runs: Sequence[Array], width: int) -> Array:
    return np.concatenate([run[: len(run) // width * width].reshape(-1, width) for run in runs])


def _columns(runs: Sequence[Array]) -> int | None:
    """Each column has values of its own kind, so a value's place in the right row says most about its size.

    File sizes are no guide: one in four divides by any width, and a truncated file by the wrong one.
    """
    if sum(map(len, runs)) < 2 * max(WIDTHS):
        return None
    edges = np.quantile(np.concatenate(runs), np.arange(1, BINS) / BINS, method="lower")
    binned = [edges.searchsorted(run) for run in runs]
    evidence = {width: _evidence(_rows(binned, width)) for width in WIDTHS}
    period = max(WIDTHS, key=evidence.__getitem__)
    if evidence[period] <= 0:
        return None
    # Where beams that look up and down take turns, the pattern repeats only after several points.
    rows = _rows(runs, period)
    return next(width for width in WIDTHS if period % width == 0 and _alike(rows[:, ::width], rows[:, 1::width]))


def _evidence(binned: Array) -> float:
    """How much better the columns' own histograms explain the values than one histogram does (Schwarz's rule)."""
    if not binned.size:
        return 0.0
    counts = np.stack([np.bincount(column, minlength=BINS) for column in binned.T])
    gain = counts * np.log(counts.clip(1) / counts.mean(axis=0).clip(1e-9))
    return float(gain.sum() - (len(counts) - 1) * (BINS - 1) * np.log(binned.size) / 2)


def _alike(*coordinates: Array) -> bool:
    """Whether the columns of each array could all be one coordinate, by their signs and sizes."""
    for columns in coordinates:
        returns = [column[column != 0] if column.any() else column for column in columns.T]
        sizes = [np.median(abs(values)) for values in returns]
        if np.ptp([(values < 0).mean() for values in returns]) > 0.25 or max(sizes) > 5 * min(sizes):
            return False
    return True
