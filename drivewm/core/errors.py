"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad input, described in one line that names the file or setting and the cause."""


class SimulatorLost(Exception):
    """The simulator has crashed or gone silent. The agent is not to blame, so the route may be tried again."""


@contextmanager
def reading(source: object, *also: type[Exception]) -> Iterator[None]:
    """Turn a failure to read or parse `source` into an `InputError` that names it."""
    parsing: tuple[type[Exception], ...] = (ValueError, EOFError, RecursionError, *also)
    try:
        yield
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or _one_line(error)}") from error
    except parsing as error:
        raise InputError(f"{source}: {_one_line(error)}") from error


def _one_line(error: BaseException) -> str:
    if hasattr(error, "errors"):  # pydantic, which `--help` should not have to import
        first = error.errors()[0]
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        field = ".".join(map(str, first["loc"]))
        return f"{field}: " * bool(field) + cause.removeprefix("Value error, ")
    return " ".join(str(error).split())
