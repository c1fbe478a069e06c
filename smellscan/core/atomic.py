"""Writes that lose nothing when they fail."""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

_WAITS_FOR_READERS = (0.01, 0.05, 0.2) if sys.platform == "win32" else ()  # in seconds


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file's content, making its folders if need be. Raises OSError.

    An existing file keeps its permissions, its owner where allowed, and any symbolic link to it.
    """
    target = os.path.realpath(path)
    try:
        original = os.stat(target)
    except FileNotFoundError:
        original = None
    write_entry(target, data, original)


def write_entry(path: str, data: bytes, like: os.stat_result | None = None) -> None:
    """The same for a file of our own, which has nothing to keep. A scan writes thousands."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".smellscan-{os.urandom(8).hex()}.tmp")
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    try:
        with open(temporary, "xb") as file:
            file.write(data)
        if like:
            _copy_access(like, temporary)
        _replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def write_in_place(path: Path, data: bytes) -> None:
    """Rewrite the same file, so that its links, owner and attributes all stay. Raises OSError.

    A failure puts the old content back. If even that fails, a copy of it stays beside the file.
    """
    old, mode = path.read_bytes(), path.stat().st_mode
    copy = path.with_name(f".smellscan-{os.urandom(8).hex()}.orig")
    copy.touch(0o600, exist_ok=False)
    try:
        _overwrite(copy, old)
        _overwrite(path, data)
    except BaseException:
        if path.read_bytes() != old:
            _overwrite(path, old)
        raise
    finally:
        if path.read_bytes() in (old, data):
            copy.unlink()
    if path.stat().st_mode != mode:  # a write clears the set-ID bits
        with suppress(PermissionError):
            path.chmod(mode)


def _replace(source: str, target: str) -> None:
    """Windows refuses while another scan, or a virus scanner, has either file open."""
    for seconds in _WAITS_FOR_READERS:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(seconds)
    return os.replace(source, target)


def _overwrite(path: Path, data: bytes) -> None:
    """Cuts the file last, so that a full disk still has room for the old content."""
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _copy_access(original: os.stat_result, copy: str) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(copy, original.st_uid, original.st_gid)
    os.chmod(copy, stat.S_IMODE(original.st_mode))
