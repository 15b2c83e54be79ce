"""Typed settings, and how presets, files and `key=value` overrides combine into them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from drivewm.core.errors import InputError, reading
from drivewm.core.yaml_files import parse_yaml, read_yaml

PRESETS = Path(__file__).parents[1] / "configs"
DEFAULT_PRESET = "tiny"


class Settings(BaseModel):
    """Immutable, finite, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def load_settings[S: Settings](kind: type[S], source: str | Path, overrides: Sequence[str] = ()) -> S:
    """Read a preset or a YAML file, then apply overrides such as `world.layers=6`."""
    values = _read_layers(str(source), Path(), ())
    for override in overrides:
        values = _merge(values, _parse_override(override))
    with reading(" ".join([f"config {source}", *overrides])):
        return kind.model_validate(values)


def _read_layers(source: str, folder: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = presets.get(source.lower(), folder / source)
    if not path.is_file():
        extending = f"{seen[-1]}: extends " if seen else ""
        raise InputError(f"{extending}{source}: neither a file nor a preset ({', '.join(presets)})")
    if path.resolve() in seen:
        raise InputError(f"{path}: `extends` leads back to this file")
    values = read_yaml(path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected `key: value` lines")
    if path == presets[DEFAULT_PRESET]:
        return values
    parent = str(values.pop("extends", None) or DEFAULT_PRESET)
    return _merge(_read_layers(parent, path.parent, (*seen, path.resolve())), values)


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"{override}: expected key=value, such as world.layers=6")
    value = parse_yaml(text, override[:80])
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged
