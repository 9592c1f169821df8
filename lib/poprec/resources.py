"""Sharing work among threads, and refusing work that memory cannot hold."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it can be limited too.
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from poprec.arguments import Count, checked_arguments
from poprec.errors import TooLargeError
from poprec.limits import available_memory, cores

Job = TypeVar("Job")
Result = TypeVar("Result")

BLOCK_CELLS = 1 << 20
"""Scores held at once by one thread: 4 MB, which stays in the processor's cache."""

_CORES = cores()
_count: ContextVar[int] = ContextVar("threads", default=_CORES)
_nested: ContextVar[bool] = ContextVar("nested", default=False)
_abandoned: ContextVar[threading.Event] = ContextVar("abandoned")
"""In a worker thread: set once nobody waits for its job any more."""
_blas = cache(ThreadpoolController)
_blas_lock = threading.RLock()
# Starting threads takes as long as an epoch's job on small data, so they are kept.
_pool = cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):  # a forked process has none of them
    os.register_at_fork(after_in_child=_pool.cache_clear)


@checked_arguments
@contextmanager
def threads(count: Count) -> Iterator[None]:
    """Use `count` threads inside the block. The default is `cores()`."""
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
        pool, abandoned = _pool(_count.get()), threading.Event()
        futures = [pool.submit(_as_worker, function, job, abandoned) for job in jobs]
        try:
            return [_result(future) for future in progress(futures, label)]
        finally:  # after an error or Ctrl-C, the jobs that have begun end at their next step
            abandoned.set()
            wait([future for future in futures if not future.cancel()])


def _result(future: Future[Result]) -> Result:
    while not wait([future], timeout=0.2).done:  # Windows sees Ctrl-C only between waits
        pass
    return future.result()


def _as_worker(function: Callable[[Job], Result], job: Job, abandoned: threading.Event) -> Result:
    _abandoned.set(abandoned)
    if not _nested.get():
        _nested.set(True)
        _blas().limit(limits=1, user_api="blas")  # OpenMP builds keep a limit for each thread
    return function(job)


def progress(steps: Iterable[Job], label: str | None, total: int | None = None) -> Iterable[Job]:
    """`steps`, with a progress bar once they have taken two seconds.

    Bars show in terminals and notebooks, but not in logs, nor if TQDM_DISABLE is set.
    """
    if _nested.get():
        return _until_abandoned(steps)
    if label is None or os.environ.get("TQDM_DISABLE"):
        return steps
    place = {"file": _NotebookLine(), "position": 0} if in_notebook() else {}
    return tqdm(steps, desc=label, total=total, delay=2, leave=False, disable=None, **place)


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _until_abandoned(steps: Iterable[Job]) -> Iterator[Job]:
    """Ctrl-C reaches only the main thread, so a worker looks for it between its steps."""
    for step in steps:
        if _abandoned.get().is_set():
            raise KeyboardInterrupt
        yield step


class _NotebookLine:
    """A bar as one output that is blank in the end. A widget would stay in the saved notebook."""

    encoding = "utf-8"
    _handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = {"text/plain": text.strip()} if text.strip() else {}
        if self._handle:
            self._handle.update(line, raw=True)
        elif line:
            self._handle = display(line, raw=True, display_id=True)

    def flush(self) -> None:
        pass


def blocks(rows: int, columns: int) -> list[slice]:
    """Runs of rows that hold about BLOCK_CELLS cells each, whatever the number of threads."""
    size = max(1, BLOCK_CELLS // max(1, columns))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def require_memory(size: float, work: str, way_out: str) -> None:
    available = available_memory()
    if size > available:
        raise TooLargeError(
            f"{work} needs {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. "
            f"{way_out}"
        )


@contextmanager
def within_memory(work: str) -> Iterator[None]:
    """Name the work whose allocation fails, where no estimate refused it first."""
    try:
        yield
    except TooLargeError:
        raise
    except MemoryError as error:
        raise TooLargeError(
            f"{work} ran out of memory. Use less data, or raise the limit. {error}".strip()
        ) from None
