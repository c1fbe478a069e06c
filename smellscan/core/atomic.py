"""Writes that a reader sees whole or not at all."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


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
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def _copy_access(original: os.stat_result, copy: str) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(copy, original.st_uid, original.st_gid)
    os.chmod(copy, stat.S_IMODE(original.st_mode))
