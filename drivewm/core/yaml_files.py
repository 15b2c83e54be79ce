"""Reading the YAML that people write, within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from drivewm.core.errors import reading
from drivewm.core.files import read_up_to

MOST_BYTES, MOST_VALUES, DEEPEST = 64 << 10, 100_000, 32


class _Loader(yaml.SafeLoader):
    """PyYAML's own keeps the last of two equal keys without a word, and reads 010 as 8 and 1:30 as 90."""

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value:
            return node.value
        if re.fullmatch(r"[-+]?\d+", node.value):
            return int(node.value)
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            line = key.start_mark.line + 1
            if key.value in lines:
                raise ValueError(
                    f"line {line}: the key {key.value!r} is given twice, first on line {lines[key.value]}"
                )
            lines[key.value] = line
        return node


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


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
    ):  # the last two from a wrong tag, as `!!bool x`
        try:
            value = yaml.load(text, _Loader)
        except yaml.MarkedYAMLError as error:
            line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
            raise ValueError(f"{line}{error.problem}") from error
        _check_size(value)
    return value


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_up_to(path, MOST_BYTES), path)
