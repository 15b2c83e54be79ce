"""Reading the YAML that people write, within limits."""

from pathlib import Path
from typing import Any

import yaml

from drivewm.core.errors import reading
from drivewm.core.files import read_up_to

MOST_BYTES, MOST_VALUES, DEEPEST = 64 << 10, 100_000, 32


def _check_size(value: Any) -> None:
    """With aliases, a few lines can stand for more than any memory, or hold themselves."""
    level, count = [value], 0
    for _ in range(DEEPEST):
        holders = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        ]
        if (count := count + sum(map(len, holders))) > MOST_VALUES:
            raise ValueError(f"its aliases stand for more than the limit of {MOST_VALUES:,} values")
        level = [inner for holder in holders for inner in holder]
    if level:
        raise ValueError(f"nests deeper than the limit of {DEEPEST}")


def parse_yaml(text: str | bytes, source: object) -> Any:
    with reading(
        source, yaml.YAMLError, LookupError, AttributeError
    ):  # a wrong tag, such as `!!int x`, gives these
        _check_size(value := yaml.safe_load(text))
    return value


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_up_to(path, MOST_BYTES), path)
