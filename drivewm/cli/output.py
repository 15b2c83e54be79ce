"""Running a command and printing its result."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send what agents and libraries print, in any process, to stderr. Stdout is for the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def run(
    as_json: bool, function: Callable[..., dict[str, Any]], *arguments: Any, **keywords: Any
) -> dict[str, Any]:
    with stdout_reserved():
        result = function(*arguments, **keywords)
    if os.environ.get("RANK", "0") == "0":
        show(result, as_json)
    return result


def show(result: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(result) if as_json else "\n".join(_lines(result, "")))


def _lines(values: Mapping[str, Any], indent: str) -> Iterator[str]:
    width = max(map(len, values), default=0)
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield f"{indent}{key}"
            yield from _lines(value, indent + "  ")
        elif not (isinstance(value, list) and value and isinstance(value[0], Mapping)):  # tables are for --json
            yield f"{indent}{key:<{width}}  {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return ", ".join(map(_text, value)) or "none"
    return f"{round(value, 3):.10g}" if isinstance(value, float) else str(value)
