"""Taking one item where a public function asks for a list."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from inspect import signature
from typing import Any, get_origin


def _listed(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):  # which would otherwise be read as a list of letters
        return (value,) if value else ()
    if isinstance(value, Iterable):
        return tuple(value)
    return () if value is None else (value,)


def taking_single_items[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Wrap a function so that each of its `Sequence` parameters also takes one string, path or number."""
    form = signature(function)
    lists = {name for name, parameter in form.parameters.items() if get_origin(parameter.annotation) is Sequence}

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        given = form.bind(*arguments, **keywords)
        for name in lists & given.arguments.keys():
            given.arguments[name] = _listed(given.arguments[name])
        return function(*given.args, **given.kwargs)

    return call
