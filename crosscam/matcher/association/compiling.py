"""How this package's inner loops are compiled with numba, and where the machine code is kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
_CACHE = platformdirs.user_cache_path("crosscam") / "numba" / _SOURCES.hexdigest()[:16]
"""numba notices a change only in a function's own file, so each version of the package gets a folder of its own."""


def entry(**options: Any) -> Callable[[Function], Function]:
    """Compiles a function that Python calls. It holds the GIL, since retaking that takes longer than most calls."""

    def decorate(function: Function) -> Function:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
        try:
            return numba.njit(cache=True, no_cfunc_wrapper=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = usual

    return decorate


def inner(*, allocates: bool = False, **options: Any) -> Callable[[Function], Function]:
    """Compiles a function that only compiled code calls.

    Unless it `allocates`, numba counts no references to its arguments, which would take most of its time.
    """
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=allocates, **options)
