"""How many threads to use, and a pool that lives for one call."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import threadpoolctl

from dtree._version import __version__

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# Cells of work, at a nanosecond or two each, below which waking a thread costs more than it saves.
MIN_WORK_PER_THREAD = 30_000
# Tasks stay about this small, so that Ctrl-C is noticed between them.
MAX_WORK_PER_TASK = 50_000_000
_THREAD_NAME = "dtree"


def _quota_of(group: Path) -> float:
    """Return the cores that one cgroup allows, under version 2 or 1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return math.inf


@cache
def cpu_quota(root: str = "/") -> float:
    """Return the cores that this process's Linux cgroup, and every one above it, allows."""
    mount = Path(root, "sys/fs/cgroup")
    groups = [mount, mount / "cpu"]
    with suppress(OSError, ValueError):
        for line in Path(root, "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                # A container may see only the end of the path, mounted as if it were the whole.
                parts, top = Path(path).parts[1:], mount / "cpu" if controllers else mount
                spans = combinations(range(len(parts) + 1), 2)
                groups += [top.joinpath(*parts[start:stop]) for start, stop in spans]
    return min(map(_quota_of, groups))


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(cores or 1, cpu_quota()))


class _Controller(threadpoolctl.LibController):
    """Lets ``threadpool_limits`` reach dtree's threads as it does scikit-learn's OpenMP ones."""

    user_api, internal_api = "openmp", "dtree"
    # threadpoolctl knows a library by one of its loaded files.
    filename_prefixes, check_symbols = ("subtrees",), ("PyInit_subtrees",)
    limit: ClassVar[int | None] = None

    def get_num_threads(self) -> int:
        return count_threads(None)

    def set_num_threads(self, num_threads: int) -> None:
        _Controller.limit = None
        if num_threads < count_threads(None):  # restoring the old number leaves no limit behind
            _Controller.limit = num_threads

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(_Controller)


def count_threads(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` stands for. Negative values count back."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(_usable_cores() + 1 + n_jobs, 1)
    usable = _usable_cores()
    setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(setting) if setting.isdecimal() else usable
    return max(min(usable, limit, _Controller.limit or usable), 1)


def even_spans(length: int, parts: int) -> list[tuple[int, int]]:
    """Cut ``range(length)`` into at most `parts` spans of nearly equal size."""
    parts = max(min(parts, length), 1)
    return list(pairwise(length * part // parts for part in range(parts + 1)))


def any_worker_alive() -> bool:
    """Return whether any `Workers` in this process still has a thread."""
    return any(thread.name.startswith(f"{_THREAD_NAME}_") for thread in threading.enumerate())


class PerThread:
    """Kernel objects with scratch memory: as many as are ever in use at once."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._idle: list[Any] = []

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method on an object that no other thread is using."""
        try:
            own = self._idle.pop()
        except IndexError:
            own = self._make()
        result = method(own, *arguments)
        self._idle.append(own)
        return result


class Workers:
    """Threads for kernels that release the GIL.

    They start on first use and end with the ``with`` block: a pool that outlived the call would
    hang in a forked child.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = count_threads(n_jobs)
        self._pool: ThreadPoolExecutor | None = None
        self.is_cancelled = False  # another thread may set it, to end the work at the next run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown()

    def parts_for(self, work: int) -> int:
        """Return how many tasks to cut `work` cells into."""
        if work < MIN_WORK_PER_THREAD:
            return 1
        threads = min(self.n_threads, work // MIN_WORK_PER_THREAD)
        return threads * (work // (threads * MAX_WORK_PER_TASK) + 1)

    def run(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> None:
        """Call ``function(*task)`` for every task, on the calling thread and the pool's."""
        if self.is_cancelled:
            raise InterruptedError("The work was cancelled.")
        n_helpers = min(self.n_threads, len(tasks)) - 1
        if n_helpers <= 0:
            for task in tasks:
                function(*task)
            return
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self.n_threads - 1, _THREAD_NAME)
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

    def map(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Return ``function(*task)`` for every task, in their order."""
        results: list[Any] = [None] * len(tasks)

        def keep(index: int, task: tuple[Any, ...]) -> None:
            results[index] = function(*task)

        self.run(keep, list(enumerate(tasks)))
        return results

    def run_spans(self, function: Callable[[int, int], Any], length: int, work: int) -> None:
        """Call ``function(start, stop)`` over ``range(length)``, which is `work` cells in all."""
        self.run(function, even_spans(length, self.parts_for(work)))
