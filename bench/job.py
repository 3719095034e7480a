"""What a suite is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Figures = Mapping[str, float | str]

# The contender of this name runs in a child process, which imports dtree from ``--release``.
RELEASE = "release 0.1.0"


@dataclass
class Options:
    """The command line's settings, for suites and peers to read."""

    scale: float = 1.0
    threads: int = 1
    avx512: bool = False
    release: str | None = None
    optimal_sets: str | None = None


options = Options()


def scaled(n_rows: int) -> int:
    """Return `n_rows` times ``--scale``. Small sizes stay as they are."""
    return max(round(n_rows * options.scale), min(n_rows, 1000))


@dataclass(frozen=True)
class Contender:
    """One way to do a job. Only ``run(prepare(data))``'s outer call is measured."""

    run: Callable[[Any], Any]
    prepare: Callable[[Any], Any] = lambda data: data


@dataclass(frozen=True)
class SelfTimed:
    """The result of a contender in another program, with the time that it reported itself."""

    seconds: float
    result: Any


@dataclass(frozen=True)
class Job:
    """One piece of work, done by each contender on the same data.

    Parameters
    ----------
    name : str
        Unique in its suite.
    data : callable
        Makes the input, outside the clock.
    contenders : dict of str to Contender or callable
        A plain callable takes the data. Ratios are each one's time over the first one's. Those
        whose names do not start with "dtree" are peers, which ``--no-peers`` leaves out.
    targets : dict of str to float
        How many times faster than each named contender the first one should be.
    figures : callable, optional
        ``figures(result, data)`` gives more columns, such as `bench.peers.held_out`'s.
    timed : bool
        If false, each contender runs once and returns its figures as a dict.
    memory : bool
        Run each contender in a fresh process and report its extra peak memory (Linux only).
    max_bytes : callable, optional
        ``max_bytes(data)`` is the target for the first contender's extra peak memory.
    slow_seconds : float
        A call that takes this long runs once; quicker ones report their best of several.
    """

    name: str
    data: Callable[[], Any]
    contenders: Mapping[str, Contender | Callable[[Any], Any]]
    targets: Mapping[str, float] = field(default_factory=dict)
    figures: Callable[[Any, Any], Figures] | None = None
    timed: bool = True
    memory: bool = False
    max_bytes: Callable[[Any], float] | None = None
    slow_seconds: float = 1.5
