"""A CSV of time, speed and curvature, as loggers, people and spreadsheets save it."""

import csv
import math
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivewm.core.action import MAX_CURVATURE, MAX_SPEED, STANDSTILL
from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_text
from drivewm.core.geometry import Array
from drivewm.core.progress import say

# The units that each column may have, and what turns them into SI.
UNITS: dict[str, dict[str, float]] = {
    "time": {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60},
    "speed": {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704},
    "curvature": {"1/m": 1, "1/km": 1e-3},
}
OTHER_SPELLINGS = {
    "s": "sec secs second seconds с сек 秒",  # noqa: RUF001
    "ms": "msec millis milliseconds мс",
    "us": "μs usec microseconds",
    "ns": "nsec nanoseconds",
    "min": "minutes",
    "m/s": "mps m/sec ms-1 м/с",  # noqa: RUF001
    "km/h": "kph kmph km/hr kmh-1 км/ч",
    "mph": "mi/h",
    "1/m": "/m m-1 perm rad/m 1/м",
    "1/km": "km-1 rad/km",
}
DROPPED = {"", "nan", "-nan", "na", "n/a", "#n/a", "#div/0!", "null", "none", "-", "--"}
HEADER_WITHIN = 50  # rows


class Column(NamedTuple):
    place: int
    unit: str | None  # empty where none is named, and None where it is unknown


class Telemetry(NamedTuple):
    rows: Array  # (N, 3) seconds, m/s and 1/m, in order of time
    units: dict[str, str]  # as the file names them; empty where it does not, and SI is assumed
    dropped: int  # samples that were skipped, since a value of theirs is missing
    dropped_after: Array  # (N,) how many of them follow each row

    @classmethod
    def read(cls, path: Path, untimed_step_s: float | None = None) -> "Telemetry":
        """Anything above the header row, and other columns, are ignored. A row of units may follow the header.

        With `untimed_step_s` the time column may be missing, and rows are then that far apart.
        """
        header, rows = _table(path, [name for name in UNITS if name != "time" or untimed_step_s is None])
        columns = _columns(header)
        for name, column in columns.items():
            _check_unit(name, column.unit, header[column.place], path)
        if rows and _holds_units(rows[0][1], columns):
            number, row = rows.pop(0)
            columns = _with_units(columns, row, f"{path}, line {number}")
        _check_decimal_marks(rows, columns, path)

        samples = np.zeros((len(rows), 3))
        for count, (number, row) in enumerate(rows):
            with reading(f"{path}, line {number}"):
                samples[count] = _sample(row, len(header), columns, count * (untimed_step_s or 0))
        if not len(whole := np.flatnonzero(np.isfinite(samples).all(axis=1))):
            raise InputError(f"{path}: has no {'complete ' * bool(rows)}rows under its header")
        order = np.lexsort(samples[whole].T[::-1])
        units = {name: column.unit or "" for name, column in columns.items()}
        return cls(
            samples[whole][order], units, len(rows) - len(whole), np.diff(whole, append=len(rows))[order] - 1
        )


def read_telemetry(path: Path, untimed_step_s: float | None = None) -> Array:
    """The rows of `Telemetry.read`, for a command that has no other place to count the dropped samples."""
    telemetry = Telemetry.read(path, untimed_step_s)
    if telemetry.dropped:
        say(f"{path}: skipping {telemetry.dropped} rows that lack a value")
    return telemetry.rows


def _plain(text: str) -> str:
    """Without case, spaces and punctuation. Letters and signs of any script stay, since they may be a unit."""
    return re.sub(r"[\s_()\[\]{}/\\^*.,:;#'\"\N{MINUS SIGN}-]", "", unicodedata.normalize("NFKC", text).casefold())


@cache
def _spellings(name: str) -> dict[str, str]:
    return {_plain(spelling): unit for unit in UNITS[name] for spelling in (unit, *OTHER_SPELLINGS[unit].split())}


def _unit(name: str, text: str) -> str | None:
    return _spellings(name).get(_plain(text)) if _plain(text) else ""


def _columns(header: list[str]) -> dict[str, Column]:
    """Of several that start with the same name, such as `speed` and `speed_limit`, the one with a known unit."""
    found = [
        (match[1], Column(place, _unit(match[1], match[2])))
        for place, cell in enumerate(header)
        if (match := re.fullmatch(f"({'|'.join(UNITS)})(?:stamp)?(?:in(?=.))?(.*)", _plain(cell)))
    ]
    return dict(sorted(found, key=lambda match: match[1].unit is not None))


def _table(path: Path, needed: list[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the rows under it that are not empty, each with its number."""
    with reading(path, csv.Error):
        lines = read_text(path).splitlines(keepends=True)
        for mark in ",;\t|":
            rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
            for at, header in enumerate(rows[:HEADER_WITHIN]):
                if _columns(header).keys() >= {*needed}:
                    return header, [row for row in enumerate(rows[at + 1 :], at + 2) if "".join(row[1]).strip()]
    raise InputError(f"{path}: no header row names the columns {', '.join(needed)}")


def _cell(row: list[str], column: Column) -> str:
    """Empty where a value is missing, as in the last line of a logger that lost power."""
    text = row[column.place].strip() if column.place < len(row) else ""
    return "" if text.lower() in DROPPED else text


def _check_unit(name: str, unit: str | None, text: str, source: object) -> None:
    if unit is None:
        raise InputError(f"{source}: unknown unit in {text!r}; use {', '.join(UNITS[name])}")


def _holds_units(row: list[str], columns: dict[str, Column]) -> bool:
    """Whether this first row has no number in it, and is not a dropped sample either."""
    cells = [row[column.place].strip().lower() for column in columns.values() if column.place < len(row)]
    numeric = any(re.fullmatch(r"[\s.,+\N{MINUS SIGN}-]*\d[\d\s.,:e+-]*", cell) for cell in cells)
    return not numeric and any(cell == "-" or cell not in DROPPED for cell in cells)


def _with_units(columns: dict[str, Column], row: list[str], source: str) -> dict[str, Column]:
    found = {}
    for name, column in columns.items():
        _check_unit(name, unit := _unit(name, _cell(row, column)), _cell(row, column), source)
        if unit and column.unit and unit != column.unit:
            raise InputError(f"{source}: gives {name} in {unit}, and the header gives it in {column.unit}")
        found[name] = Column(column.place, unit or column.unit)
    return found


def _check_decimal_marks(rows: list[tuple[int, list[str]]], columns: dict[str, Column], path: Path) -> None:
    """Where both marks occur, one of them may separate thousands, and 1,500 could be either number."""
    cells = [(number, _cell(row, column)) for number, row in rows for column in columns.values()]
    mixed = all(any(mark in cell for _, cell in cells) for mark in ".,")
    for number, cell in cells if mixed else ():
        if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell):
            raise InputError(
                f"{path}, line {number}: {cell!r} is ambiguous, as the file has both points and commas"
            )


def _sample(row: list[str], width: int, columns: dict[str, Column], untimed_s: float) -> tuple[float, ...]:
    """Time, speed and curvature in SI units, with NaN for what is missing."""
    if "".join(row[width:]).strip():
        raise ValueError(f"{len(row)} cells under a header of {width}")
    values = {
        name: _number(_cell(row, column)) * UNITS[name].get(column.unit or "", 1)
        for name, column in columns.items()
    }
    if abs(values["speed"]) < STANDSTILL and math.isnan(values["curvature"]):  # it is a yaw rate over a speed
        values["curvature"] = 0.0
    if abs(values["speed"]) > MAX_SPEED or abs(values["curvature"]) > MAX_CURVATURE:
        raise ValueError(f"speed must be within {MAX_SPEED:g} m/s, and curvature within {MAX_CURVATURE:g} /m")
    return values.get("time", untimed_s), values["speed"], values["curvature"]


def _number(cell: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
    except ValueError:
        raise ValueError(f"could not convert {cell!r} to a number; write it as in -1234.5") from None
    if math.isinf(value):
        raise ValueError(f"{cell!r} is not a finite number")
    return value
