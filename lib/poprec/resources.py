"""Sharing work among threads, and refusing work that memory cannot hold."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numba
import psutil
import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it can be limited too.
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from poprec.errors import SettingsError, TooLargeError

Job = TypeVar("Job")
Result = TypeVar("Result")

BLOCK_CELLS = 1 << 20
"""Scores held at once by one thread: 4 MB, which stays in the processor's cache."""

_count: ContextVar[int] = ContextVar("threads", default=vars(numba.config)["NUMBA_NUM_THREADS"])
_nested: ContextVar[bool] = ContextVar("nested", default=False)
_blas = cache(ThreadpoolController)
_blas_lock = threading.RLock()


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use `count` threads inside the block. The default is NUMBA_NUM_THREADS, or every core."""
    if count < 1:
        raise SettingsError(f"The number of threads must be 1 or more, not {count}.")
    token = _count.set(count)
    try:
        yield
    finally:
        _count.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, as its rounding depends on how it divides the work."""
    if _nested.get():
        yield
        return
    # The limit is process-wide, so callers on other threads take turns to set and lift it.
    with _blas_lock, _blas().limit(limits=1, user_api="blas"):
        yield


def parallel_map(
    function: Callable[[Job], Result], jobs: Iterable[Job], label: str | None = None
) -> list[Result]:
    """`function` of each job, in order, on threads. With a label, it shows its progress."""
    jobs = list(jobs)
    with serial_blas():
        if _nested.get() or min(_count.get(), len(jobs)) <= 1:
            return list(progress(map(function, jobs), label, len(jobs)))
        pool = ThreadPoolExecutor(_count.get(), initializer=_nested.set, initargs=(True,))
        try:
            return list(progress(pool.map(function, jobs), label, len(jobs)))
        finally:
            pool.shutdown(cancel_futures=True)  # so that an error or Ctrl-C does not wait for all


def progress(steps: Iterable[Job], label: str | None, total: int | None = None) -> Iterable[Job]:
    """`steps`, with a progress bar once they have taken two seconds."""
    if label is None or _nested.get():
        return steps
    return tqdm(steps, desc=label, total=total, delay=2, leave=False)


def blocks(rows: int, columns: int) -> list[slice]:
    """Runs of rows that hold about BLOCK_CELLS cells each, whatever the number of threads."""
    size = max(1, BLOCK_CELLS // max(1, columns))
    return [slice(start, start + size) for start in range(0, rows, size)]


def require_memory(size: float, work: str, way_out: str) -> None:
    available = psutil.virtual_memory().available
    if size > available:
        raise TooLargeError(
            f"{work} needs {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. "
            f"{way_out}"
        )
