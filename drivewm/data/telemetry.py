"""A CSV of time, speed and curvature, as people and spreadsheets save it."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from drivewm.core.action import MAX_CURVATURE, MAX_SPEED
from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_text
from drivewm.core.geometry import Array

# The units that each column may name after its own name, and what turns them into SI.
UNITS: dict[str, dict[str, float]] = {
    "time": {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e-3},
    "speed": {"": 1, "ms": 1, "mps": 1, "kmh": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704},
    "curvature": {"": 1, "1m": 1, "m": 1, "perm": 1, "radm": 1},
}


def _columns(header: list[str]) -> dict[str, tuple[int, str]]:
    """The place and the unit of each known column."""
    words = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in header]
    found = (
        (name, place, word.removeprefix(name))
        for place, word in enumerate(words)
        for name in UNITS
        if word.startswith(name)
    )
    return {
        name: (place, unit) for name, place, unit in sorted(found, key=lambda match: match[2] in UNITS[match[0]])
    }


def read_telemetry(path: Path, untimed_step_s: float | None = None) -> Array:
    """(N, 3) seconds, m/s and 1/m. Anything above the header row, and other columns, are ignored.

    With `untimed_step_s` the time column may be missing, and rows are then that far apart.
    """
    needed = [name for name in UNITS if name != "time" or untimed_step_s is None]
    with reading(path, csv.Error):
        lines = read_text(path).splitlines()
        tables = (list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|")
        headed = (
            (rows, at) for rows in tables for at, row in enumerate(rows[:50]) if _columns(row).keys() >= {*needed}
        )
        rows, start = next(headed, ([], 0))
    if not rows:
        raise InputError(f"{path}: no header row names the columns {', '.join(needed)}")
    columns = _columns(rows[start])
    for name, (place, unit) in columns.items():
        if unit not in UNITS[name]:
            raise InputError(
                f"{path}: unknown unit in {rows[start][place]!r}; use {', '.join(filter(None, UNITS[name]))}"
            )

    table: list[list[float]] = []
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if not "".join(row).strip():
            continue
        with reading(f"{path}, line {number}"):
            if len(row) <= max(place for place, _ in columns.values()) or "".join(row[len(rows[start]) :]).strip():
                raise ValueError(f"{len(row)} cells under a header of {len(rows[start])}")
            values = {name: _number(row[place]) * UNITS[name][unit] for name, (place, unit) in columns.items()}
            time = values.get("time", len(table) * (untimed_step_s or 0))
            speed, curvature = values["speed"], values["curvature"]
            if abs(speed) > MAX_SPEED or abs(curvature) > MAX_CURVATURE:
                raise ValueError(
                    f"speed must be within {MAX_SPEED:g} m/s, and curvature within {MAX_CURVATURE:g} /m"
                )
        table.append([time, speed, curvature])
    if not table:
        raise InputError(f"{path}: has no rows under its header")
    return np.array(sorted(table))


def _number(cell: str) -> float:
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not math.isfinite(value):
        raise ValueError(f"{cell!r} is not a finite number")
    return value
