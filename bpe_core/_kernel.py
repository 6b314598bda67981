"""How hot loops are compiled.

Kernels run without Numba's reference counting, which would cost an atomic operation each time an
array is handed to a helper. So they allocate nothing: their Python callers own and grow the arrays.
"""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

# Numba's type hints lack the options used here.
_njit: Any = numba.njit
_config: Any = numba.config
Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _fingerprint(module_name: str) -> str:
    """Hash a module's source with that of every module whose kernels it imports."""
    module = sys.modules[module_name]
    imported = {
        value.__module__
        for value in vars(module).values()
        if type(value).__module__.startswith("numba.") and callable(value)
    }
    ours = sorted(name for name in imported - {module_name} if name.startswith("bpe_core."))
    sources = [inspect.getsource(module), *map(_fingerprint, ours)]
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:16]


def _compile(function: Function, **options: bool) -> Function:
    # Numba's cache misses a change in a helper's file, so the folder's name covers those too.
    configured = _config.CACHE_DIR
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(configured or user_cache, "spark-bpe", _fingerprint(function.__module__))
    _config.CACHE_DIR = str(folder)
    try:
        jit = _njit(cache=True, nogil=True, no_cfunc_wrapper=True, **options)
        return cast(Function, jit(function))
    finally:
        _config.CACHE_DIR = configured


def kernel(function: Function) -> Function:
    return _compile(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    return _compile(function, _nrt=True)


def inlined(function: Function) -> Function:
    """A small helper of kernels. Python cannot call it."""
    jit = _njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, jit(function))


def byte_view(buffer: Any) -> Array:
    """View a buffer as read-only bytes. One array type means one compilation of each kernel."""
    view = np.frombuffer(buffer, np.uint8)
    view.flags.writeable = False
    return view


def grown(array: Array, size: int, used: int) -> Array:
    """Return `array` if it has `size` rows, else a larger one that starts with its `used` rows."""
    if size <= len(array):
        return array
    larger = np.empty((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
