"""How every CPU kernel is compiled."""

import os
from collections.abc import Callable
from pathlib import Path

from numba import config, njit

from drivewm.core.files import cache_folder

# A read-only install keeps its kernels with our other caches.
if not config.CACHE_DIR and not os.access(Path(__file__).parent, os.W_OK):
    config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(cache_folder() / "kernels")


def kernel[F: Callable](
    *, inline: bool = False, fastmath: bool = False, parallel: bool = False
) -> Callable[[F], F]:
    """Cached on disk, and free of the GIL. Leave `fastmath` off for anything that an episode depends on."""
    # Not the flags that assume away infinity and NaN.
    relaxed = {"contract", "reassoc", "nsz", "arcp", "afn"} if fastmath else False
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": relaxed,
        "forceinline": inline,
        "parallel": parallel,
    }

    def compiled(function: F) -> F:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # there is nowhere to write, so each process compiles for itself
            return njit(**options)(function)

    return compiled
