"""How every CPU kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar

from numba import njit

F = TypeVar("F", bound=Callable)


def kernel(*, inline: bool = False, fastmath: bool = False, parallel: bool = False) -> Callable[[F], F]:
    """Cached on disk, and free of the GIL. Leave `fastmath` off for anything that an episode depends on."""
    # Not the flags that assume away infinity and NaN.
    relaxed = {"contract", "reassoc", "nsz", "arcp", "afn"} if fastmath else False
    return njit(
        cache=True, nogil=True, error_model="numpy", fastmath=relaxed, forceinline=inline, parallel=parallel
    )
