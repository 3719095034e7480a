"""The model file: a fixed prefix, a JSON header and raw arrays."""

import io
import json
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from dtree._version import __version__
from dtree.storage.checks import require
from dtree.storage.state import FORMAT_VERSION, check_version, reported_as_damage
from dtree.storage.values import ALIGNMENT, Decoder, Encoder

MAGIC = b"\x89DTREE\r\n"
# Magic, version, size of the header, size of the arrays, CRC-32 of the header and of the arrays.
PREFIX = struct.Struct("<8sIIQII")
_CHUNK = 1 << 20  # stays in cache between the copy and the checksum

Builders = Mapping[str, Callable[[Mapping[str, Any]], Any]]  # from a state to an estimator


def write(name: str, state: Mapping[str, Any], path: Any) -> None:
    """Write the state of an estimator of some name to an open file or, atomically, a path."""
    encoder = Encoder()
    header: dict[str, Any] = {"estimator": name, "written_by": __version__, "attributes": {}}
    for key, value in state["attributes"].items():
        try:
            header["attributes"][key] = encoder.encode(value)
        except TypeError as error:
            raise TypeError(
                f"Cannot save {key!r}: {error}. Replace it, or pickle the model instead."
            ) from None
    header["fitted"] = encoder.encode(state["fitted"])
    text = json.dumps(header, ensure_ascii=False).encode(errors="surrogatepass")
    text += b" " * (-len(text) % ALIGNMENT)
    if len(text) >= 2**32:
        raise ValueError("The model's names, categories and labels pass a file's limit of 4 GiB.")
    checksum = 0
    for block in encoder.blocks:
        checksum = zlib.crc32(block, checksum)
    prefix = PREFIX.pack(MAGIC, FORMAT_VERSION, len(text), encoder.size, zlib.crc32(text), checksum)
    blocks = [prefix, text, *encoder.blocks]
    if _is_path(path):
        return _write_atomically(path, blocks)
    for block in blocks:
        rest = memoryview(block)
        while rest:  # an unbuffered file may take only a part
            rest = rest[path.write(rest) or len(rest) :]


def _is_path(file: Any) -> bool:
    if isinstance(file, str | bytes | os.PathLike):
        return True
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(f"A model file needs a path or a file opened in binary mode, not {file!r}.")
    return False


def _write_atomically(path: str | os.PathLike[str], blocks: Iterable[Any]) -> None:
    target = os.path.realpath(os.fsdecode(path))  # a link goes on pointing at the model
    if os.path.exists(target) and not os.path.isfile(target):
        raise ValueError(f"Cannot save to {os.fspath(path)!r}: it is not a regular file.")
    temporary = os.path.join(os.path.dirname(target), f".dtree-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            file.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(temporary)


def read(path: Any, estimators: Builders) -> Any:
    """Return the model in an open file or at a path, as the builder of its name makes it."""
    if not _is_path(path):
        return _read_model(path, repr(getattr(path, "name", path)), None, estimators)
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        return _read_model(file, repr(os.fspath(path)), size, estimators)


def _read_model(file: Any, subject: str, size: int | None, estimators: Builders) -> Any:
    prefix = b""
    while len(prefix) < PREFIX.size and (more := file.read(PREFIX.size - len(prefix))):
        prefix += more
    if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
        raise ValueError(f"{subject} is not a dtree model file.")
    if len(prefix) < PREFIX.size:
        raise ValueError(f"{subject} is damaged: it is truncated.")
    _, version, header_size, body_size, header_checksum, body_checksum = PREFIX.unpack(prefix)
    check_version(version, subject)
    with reported_as_damage(subject):
        if size is not None:
            expected = PREFIX.size + header_size + body_size
            require(size >= expected, f"it is truncated, with {size:,} of {expected:,} bytes")
            require(size == expected, f"it has {size:,} bytes where {expected:,} are declared")
        text = _read(file, header_size, header_checksum)
        return _model(text, _read(file, body_size, body_checksum), version, estimators)


def _read(file: Any, size: int, expected_checksum: int) -> np.ndarray:
    try:
        data = np.empty(size, np.uint8)  # its pages take no memory until bytes arrive
    except MemoryError:
        raise ValueError(f"it declares {size:,} bytes, more than memory holds") from None
    start = checksum = 0
    while start < size:
        chunk = file.read(min(size - start, _CHUNK))
        require(chunk, "it is truncated")
        data[start : start + len(chunk)] = np.frombuffer(chunk, np.uint8)
        start, checksum = start + len(chunk), zlib.crc32(chunk, checksum)
    require(checksum == expected_checksum, "its checksum does not match")
    return data


def _model(text: np.ndarray, body: np.ndarray, version: int, estimators: Builders) -> Any:
    decoder = Decoder(body)
    header = json.loads(str(text.data, "utf-8", "surrogatepass"), object_hook=decoder)
    require(decoder.size == len(body), "it has bytes that belong to no array")
    if (build := estimators.get(header["estimator"])) is None:
        raise ValueError(f"dtree has no estimator {header['estimator']!r}")
    return build(header | {"version": version})
