"""Temporary files that arrays are appended to, and then mapped from."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import IO, NamedTuple, Self

import numpy as np

from dtree.threads import any_worker_alive


class Extent(NamedTuple):
    """Where an array lies in a spool."""

    start: int
    length: int
    dtype: np.dtype

    @property
    def stop(self) -> int:
        """The offset after its last byte."""
        return self.start + self.length * self.dtype.itemsize


class _Map(mmap.mmap):
    """A mapping that keeps its spool alive, so that `Scratch` can still discard it."""

    spool: "Spool"


class Spool:
    """A file without a name. The system frees it with its last array, or with the process.

    It takes ordinary writes, since a full disk would kill a process that wrote through a mapping.
    """

    def __init__(self) -> None:
        self._size = 0
        self._map: weakref.ref[_Map] | None = None

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0, prefix="dtree-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, array: np.ndarray) -> Extent:
        """Write a 1-D array."""
        extent = Extent(self._size + -self._size % array.itemsize, len(array), array.dtype)
        unwritten = np.ascontiguousarray(array).view(np.uint8)
        try:
            self._file.seek(extent.start)
            while len(unwritten):
                unwritten = unwritten[self._file.write(unwritten.data) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"{error.strerror}: the columns of X could not be written to "
                f"{tempfile.gettempdir()}, where they need about as much room as in memory. Free "
                "some space, or point TMPDIR or tempfile.tempdir to a folder on a larger disk.",
            ) from None
        self._size = extent.stop
        return extent

    def view(self, extent: Extent) -> np.ndarray:
        """Return an array, read-only and without a copy. Call this after the last `append`."""
        if (mapped := self._map() if self._map else None) is None:
            mapped = _Map(self._file.fileno(), self._size, access=mmap.ACCESS_READ)
            mapped.spool, self._map = self, weakref.ref(mapped)
        return np.frombuffer(mapped, extent.dtype, extent.length, extent.start)

    def discard(self) -> None:
        """Free the disk space now. Any arrays that are left then hold zeros."""
        with suppress(OSError):  # Windows does not shorten a mapped file
            self._file.truncate(0)
            if self._map:  # reading a mapping past the end of its file would kill the process
                self._file.truncate(self._size)


class Scratch:
    """The spools of one call, which an error or Ctrl-C discards.

    A traceback refers to their arrays, and a notebook keeps the last traceback.
    """

    def __init__(self) -> None:
        self._spools: weakref.WeakSet[Spool] = weakref.WeakSet()

    def spool(self) -> Spool:
        """Return a new, empty spool."""
        self._spools.add(spool := Spool())
        return spool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        # A second Ctrl-C can leave kernels running, and they must not lose their rows.
        if error is not None and not any_worker_alive():
            for spool in self._spools:
                spool.discard()


class SpooledArrays:
    """A list of 1-D arrays that moves them out of memory. Append all before reading any."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._items: list[np.ndarray | Extent] = []

    def append(self, array: np.ndarray) -> None:
        """Add an array, and write it unless it is mapped already."""
        is_mapped = isinstance(getattr(array.base, "obj", array.base), _Map)
        self._items.append(array if is_mapped else self._spool.append(array))

    def __iter__(self) -> Iterator[np.ndarray]:
        for item in self._items:
            yield self._spool.view(item) if isinstance(item, Extent) else item
