"""A family of scenarios: what is fixed, what ranges, and what is one of several."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from pydantic import Field

from drivewm.core.errors import InputError, reading
from drivewm.core.files import unique_keys
from drivewm.core.hazards import HAZARDS, Hazard
from drivewm.core.scenario import Traffic
from drivewm.core.settings import Settings
from drivewm.core.weather import WEATHERS, Weather
from drivewm.core.yaml_files import read_yaml

MOST_HAZARDS = 12
CONDITIONS, TIMES = ("clear", "cloudy", "wet", "rain", "fog"), ("day", "dusk", "night")


class Outline(Settings):
    """The numbers of a scenario that belong to no hazard."""

    length: float = Field(ge=60, le=5000)


def is_range(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(type(end) in (int, float) for end in value)


def drawn(value: Any, rng: np.random.Generator) -> Any:
    """A pair of numbers is a range, and any other list is a choice."""
    if not isinstance(value, list):
        return value
    if is_range(value):
        return round(float(rng.uniform(*sorted(value))), 2)
    return value[rng.integers(len(value))]


def weathers_called(name: str) -> list[Weather]:
    """A preset, or all presets of a condition, a time of day, or both."""
    words = set(name.lower().split())
    return [
        weather
        for preset, weather in WEATHERS.items()
        if words == {preset.lower()} or words <= {weather.condition, weather.time_of_day}
    ]


def weathers_named(name: str, place: str) -> list[Weather]:
    if found := weathers_called(name):
        return found
    raise InputError(
        f"{place}: {name[:40]} is not allowed; choose from {', '.join(CONDITIONS)}, "
        f"or {', '.join(TIMES)}, or one of each, or a preset such as HardRainNight"
    )


def _allowed(kind: type[Settings], name: str) -> str:
    field = kind.model_fields[name]
    if choices := get_args(field.annotation):
        return f"choose from {', '.join(choices)}"
    bounds = {
        key: getattr(rule, key) for rule in field.metadata for key in ("ge", "gt", "le") if hasattr(rule, key)
    }
    lowest = f"above {bounds['gt']:g}" if "gt" in bounds else f"at least {bounds['ge']:g}"
    return f"must be a {'whole ' * (field.annotation is int)}number, {lowest}" + (
        f" and at most {bounds['le']:g}" if "le" in bounds else ""
    )


def _check(kind: type[Settings], values: Any, place: str, needed: dict[str, Any]) -> None:
    """Every end of a range and every choice must be valid by itself."""
    if not isinstance(values, dict):
        raise InputError(f"{place}: expected `key: value` lines")
    for name, value in values.items():
        if name not in kind.model_fields:
            raise InputError(f"{place}{name}: unknown key; choose from {', '.join(kind.model_fields)}")
        for option in (value or [None]) if isinstance(value, list) else [value]:
            try:
                kind.model_validate(needed | {name: option})
            except ValueError:
                raise InputError(
                    f"{place}{name}: {str(option)[:40]} is not allowed; {_allowed(kind, name)}"
                ) from None


def _names(value: Any) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def _lowered_keys(values: dict[Any, Any], source: str) -> dict[str, Any]:
    with reading(source):
        return unique_keys((str(key).strip().lower(), value) for key, value in values.items())


def _plain(value: Any) -> Any:
    """A word in lower case, or the number that it spells. YAML leaves "6" and 1e1 as words."""
    if isinstance(value, bool):  # which would pass for 0 or 1
        return str(value).lower()
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        return value.strip().lower()


def _as_typed(values: Any, source: str) -> Any:
    """Keys, words and numbers as people type them."""
    if isinstance(values, dict):
        return {key: _as_typed(value, source) for key, value in _lowered_keys(values, source).items()}
    return list(map(_plain, values)) if isinstance(values, list) else _plain(values)


class Template:
    KEYS = ("name", "town", "length", "weather", "traffic", "hazards")

    def __init__(self, values: Any, source: str) -> None:
        if not isinstance(values, dict):
            raise InputError(f"{source}: expected `key: value` lines, with any of {', '.join(self.KEYS)}")
        values = {key: value for key, value in _lowered_keys(values, source).items() if value is not None}
        if unknown := next((key for key in values if key not in self.KEYS), None):
            raise InputError(f"{source}: {unknown}: unknown key; choose from {', '.join(self.KEYS)}")
        self.source, self.values = source, values
        self.name, self.towns = str(values.get("name", "scenario")), _names(values.get("town", []))
        self.hazards = self._hazards(values.get("hazards", []))
        self.length = _as_typed(values.get("length", 70 + 80 * max(len(self.hazards), 1)), source)
        _check(Outline, {"length": self.length}, f"{source}: ", {})
        self.traffic = _as_typed(values.get("traffic", {}), source)
        _check(Traffic, self.traffic, f"{source}: traffic.", {})
        self.weathers = [
            weathers_named(name, f"{source}: weather")
            for name in _names(values.get("weather") or list(CONDITIONS))
        ]

    def in_towns(self, towns: Sequence[str]) -> "Template":
        """With none, it keeps its own."""
        return Template(self.values | {"town": list(towns)}, self.source) if towns else self

    def _hazards(self, listed: Any) -> list[dict[str, Any]]:
        listed = listed if isinstance(listed, list) else [listed]
        if len(listed) > MOST_HAZARDS:
            raise InputError(f"{self.source}: hazards: there may be {MOST_HAZARDS} at most")
        hazards = [_as_typed(each if isinstance(each, dict) else {"kind": each}, self.source) for each in listed]
        for number, hazard in enumerate(hazards):
            place, kind = f"{self.source}: hazards.{number}.", hazard.get("kind")
            if not isinstance(kind, str) or kind not in HAZARDS:
                raise InputError(f"{place}kind: {str(kind)[:40]} is not allowed; choose from {', '.join(HAZARDS)}")
            _check(HAZARDS[kind], hazard, place, {"at": 0})
        return hazards

    def draw_hazard(self, number: int, rng: np.random.Generator) -> tuple[Hazard, set[str]]:
        """With every parameter set, and the names of those that the template decides."""
        given = {name: drawn(value, rng) for name, value in self.hazards[number].items()}
        if "vehicles" in given:
            given["vehicles"] = round(given["vehicles"])
        return HAZARDS[given["kind"]].model_validate({"at": 0} | given).drawn(rng), set(given)


def read_template(path: Path) -> Template:
    return Template(read_yaml(path), str(path))
