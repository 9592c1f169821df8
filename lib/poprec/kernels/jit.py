"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

# numba notices edits to a kernel's own file but not to its callees' files, so the cache folder
# is named after all the sources. It is the user's folder, as an install may be read-only.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CONFIG: Any = numba.config
_CACHE = Path(_CONFIG.CACHE_DIR or platformdirs.user_cache_dir("poprec"))
_CACHE /= hashlib.sha256(_SOURCES).hexdigest()[:16]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, releasing the GIL so that plain threads run kernels side by side."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    previous, _CONFIG.CACHE_DIR = _CONFIG.CACHE_DIR, str(_CACHE)
    with suppress(RuntimeError):  # No folder is writable: compile in each process instead.
        compiled.enable_caching()
    _CONFIG.CACHE_DIR = previous
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it.

    It may not allocate. In return its arguments' reference counts are left alone, which would
    otherwise cost two atomic operations per array and call.
    """
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return numba.njit(error_model="numpy", **options)(function)


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be reordered, which lets LLVM vectorise them."""
    return kernel(function, fastmath={"reassoc", "nsz"})
