"""How many threads to use, and a pool that lives for one call."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# Cells of work, at a nanosecond or two each, below which waking a thread costs more than it saves.
MIN_WORK_PER_THREAD = 30_000
# Tasks stay about this small, so that Ctrl-C is noticed between them.
MAX_WORK_PER_TASK = 50_000_000


@cache
def _cpu_quota() -> float:
    """Return the cores that a Linux container allows, under cgroup version 2 or 1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            fields = []
            for name in names:
                with open(f"/sys/fs/cgroup/{name}") as file:
                    fields += file.read().split()
            quota, period = map(int, fields)
            if quota > 0:
                return math.ceil(quota / period)
    return math.inf


def count_threads(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` stands for. Negative values count back."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    usable = int(min(cores or 1, _cpu_quota()))
    if n_jobs is not None:
        return max(usable + 1 + n_jobs, 1)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(usable, int(limit)), 1) if limit.isdecimal() else usable


def even_spans(length: int, parts: int) -> list[tuple[int, int]]:
    """Cut ``range(length)`` into at most `parts` spans of nearly equal size."""
    parts = max(min(parts, length), 1)
    return list(pairwise(length * part // parts for part in range(parts + 1)))


class Workers:
    """Threads for kernels that release the GIL.

    They start on first use and end with the ``with`` block: a pool that outlived the call would
    hang in a forked child.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = count_threads(n_jobs)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown()

    def parts_for(self, work: int) -> int:
        """Return how many tasks to cut `work` cells into."""
        threads = max(min(self.n_threads, work // MIN_WORK_PER_THREAD), 1)
        return threads * (work // (threads * MAX_WORK_PER_TASK) + 1)

    def run(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> None:
        """Call ``function(*task)`` for every task, on the calling thread and the pool's."""
        n_helpers = min(self.n_threads, len(tasks)) - 1
        if n_helpers <= 0:
            for task in tasks:
                function(*task)
            return
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self.n_threads - 1, "dtree")
        waiting = iter(tasks)

        def drain() -> None:
            try:
                for task in waiting:
                    function(*task)
            finally:
                list(waiting)  # after an error or Ctrl-C, no thread starts another task

        try:
            helpers = [self._pool.submit(drain) for _ in range(n_helpers)]
        except BaseException as error:
            list(waiting)
            if isinstance(error, RuntimeError):
                raise MemoryError(f"No room for another thread ({error}). Try n_jobs=1.") from error
            raise
        drain()
        for helper in helpers:
            if not helper.cancel():  # a thread that is slow to wake has nothing left to do
                helper.result()

    def run_spans(self, function: Callable[[int, int], Any], length: int, work: int) -> None:
        """Call ``function(start, stop)`` over ``range(length)``, which is `work` cells in all."""
        self.run(function, even_spans(length, self.parts_for(work)))
