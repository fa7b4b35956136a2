"""File input and output for the commands. A failed write leaves an existing file unchanged.

A file is replaced atomically if the new file would have the same metadata. Otherwise (it has hard
links or another owner, for example) it is overwritten, and its contents are restored on failure.
"""

from __future__ import annotations

import os
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ..ir import StructurizeError, limits


def read_input(path: str) -> bytes:
    """Return the contents of `path`, or of stdin for "-". Enforce the input size limit."""
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            expected_size = os.fstat(file.fileno()).st_size
            limits.check_size(expected_size)
            chunks = [file.read(expected_size)]  # A pipe has no size, and may be unbounded.
            size = len(chunks[0])
            while chunk := file.read(1 << 20):
                chunks.append(chunk)
                limits.check_size(size := size + len(chunk))
            return b"".join(chunks)
    except OSError as error:
        raise StructurizeError(f"cannot read the file: {error.strerror}") from None


def write_output(path: str, data: bytes) -> None:
    """Write `data` to `path`, or to stdout for "-". Raise `StructurizeError` on failure."""
    try:
        if descriptor := get_standard_descriptor(path):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()  # A plugin's buffered output comes first.
            with open(descriptor, "wb", closefd=False) as file:
                file.write(data)
        elif not os.path.exists(path):
            with _defer_termination():
                _create_file(os.path.realpath(path) if os.path.islink(path) else path, data)
        elif not os.path.isfile(path):
            with open(path, "wb") as file:
                file.write(data)
        else:
            with _defer_termination():
                if not _try_replace_file(path, data):
                    _overwrite_file(path, data)
    except OSError as error:
        failure = StructurizeError(f"cannot write the output: {error.strerror}")
        failure.filename = "<stdout>" if path == "-" else path
        raise failure from None


@contextmanager
def _defer_termination() -> Iterator[None]:
    """Delay SIGTERM and SIGHUP, which would leave a file half written or a temporary one behind."""
    received: list[int] = []
    deferred: list[int] = []
    try:
        with suppress(ValueError):  # Only the main thread can set a handler.
            for signal_number in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
                if signal.getsignal(signal_number) == signal.SIG_DFL:
                    signal.signal(signal_number, lambda caught, _: received.append(caught))
                    deferred.append(signal_number)
        yield
    finally:
        for signal_number in deferred:
            signal.signal(signal_number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def get_standard_descriptor(path: str) -> int | None:
    """Return 1 or 2 if `path` refers to stdout or stderr, like `-` and `/dev/stdout`, or else
    None."""
    if path == "-":
        return 1
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.islink(path) and os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _open_temporary_sibling(path: str, mode: int) -> Iterator[BinaryIO]:
    """Yield a new file with `mode` in the directory of `path`. Remove it unless the caller renames
    it."""
    name = os.path.join(os.path.dirname(path), f".structurize-{os.urandom(8).hex()}")
    try:
        with open(name, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
    finally:
        with suppress(OSError):
            os.unlink(name)


def _create_file(path: str, data: bytes) -> None:
    with _open_temporary_sibling(path, 0o666) as file:
        file.write(data)
        file.close()
        os.replace(file.name, path)


def _try_replace_file(path: str, data: bytes) -> bool:
    """Replace `path` atomically with `data`, or return False and leave it unchanged."""
    # A rename would succeed on a file that its owner has made read-only.
    os.close(os.open(path, os.O_WRONLY))
    old_status = os.lstat(path)
    if not stat.S_ISREG(old_status.st_mode) or old_status.st_nlink != 1:
        return False
    try:
        with _open_temporary_sibling(path, 0o600) as file:
            if _get_ownership(file.name) != _get_ownership(path):
                return False
            file.write(data)
            file.close()
            os.chmod(file.name, stat.S_IMODE(old_status.st_mode))
            os.replace(file.name, path)
    except OSError:
        # The directory may be read-only or full, or the file may be a mount point.
        return False
    return True


def _get_ownership(path: str) -> tuple[int, int, dict[str, bytes]]:
    """Return the owner, group and extended attributes of `path`. The last include any ACL."""
    attributes = {}
    if sys.platform == "linux":
        with suppress(OSError):  # Not every file system has them.
            attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    status = os.stat(path)
    return status.st_uid, status.st_gid, attributes


def _overwrite_file(path: str, data: bytes) -> None:
    old_data = None
    with suppress(PermissionError), open(path, "rb") as file:
        old_data = file.read()
    try:
        _write_in_place(path, data)
    except BaseException:
        if old_data is not None:
            # This needs no new disk space, since the file has not been truncated.
            with suppress(OSError):
                os.truncate(path, len(old_data))
                _write_in_place(path, old_data)
        raise


def _write_in_place(path: str, data: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags & ~os.O_TRUNC)) as file:
        file.write(data)
        file.truncate()
