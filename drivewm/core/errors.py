"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager

LONGEST = 1000


class InputError(Exception):
    """Bad input, described in one line that names the file or setting and the cause."""

    def __init__(self, message: str) -> None:
        # Messages quote the input, which may hold anything.
        short = message if len(message) <= LONGEST else f"{message[: LONGEST // 2]} ... {message[-LONGEST // 3 :]}"
        super().__init__("".join(letter if letter.isprintable() else " " for letter in short))


class SimulatorLost(Exception):
    """The simulator has crashed or gone silent. The agent is not to blame, so the route may be tried again."""


@contextmanager
def reading(source: object, *also: type[Exception]) -> Iterator[None]:
    """Turn a failure to read or parse `source` into an `InputError` that names it."""
    parsing: tuple[type[Exception], ...] = (ValueError, OverflowError, EOFError, *also)
    try:
        yield
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or _one_line(error)}") from error
    except RecursionError:
        raise InputError(f"{source}: is nested too deeply") from None
    except parsing as error:
        raise InputError(f"{source}: {_one_line(error)}") from error


def _one_line(error: BaseException) -> str:
    if hasattr(error, "errors"):  # pydantic, which `--help` should not have to import
        first = error.errors()[0]
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        field = ".".join(map(str, first["loc"]))
        return f"{field}: " * bool(field) + cause.removeprefix("Value error, ")
    return " ".join(str(error).split())
