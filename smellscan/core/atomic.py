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
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".smellscan-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
        with suppress(FileNotFoundError):
            _copy_access(target.stat(), temporary)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def _copy_access(original: os.stat_result, copy: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(copy, original.st_uid, original.st_gid)
    copy.chmod(stat.S_IMODE(original.st_mode))
