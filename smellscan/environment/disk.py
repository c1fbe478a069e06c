"""Reads installed files and folders, and remembers which were read."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

# Size, inode, modification time and change time. No tool can set the last one back.
Stamp = tuple[int, int, int, int]


def stamp_of(path: str | Path) -> Stamp | None:
    """What changes when a file is edited, or a folder's entries are."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def read_bytes(path: str | Path) -> bytes | None:
    """A regular file's content. Opening anything else, such as a named pipe, could hang."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb") as file:
            return file.read()
    except (OSError, ValueError):
        return None


def read_text(path: str | Path) -> str:
    """A small text file, or nothing if it cannot be read."""
    return (read_bytes(path) or b"").decode("utf-8-sig", "surrogateescape")


def names_in(folder: str | Path) -> list[str]:
    """A folder's entries, sorted, or none if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


class Disk:
    """One view of the installed files. Each folder is listed once."""

    def __init__(self) -> None:
        self.consulted: dict[str, Stamp] = {}
        self._listings: dict[Path, dict[str, bool]] = {}

    def consult(self, path: Path) -> Stamp | None:
        """Note that an answer rests on a path; if it is missing, on the folder it would be in."""
        stamp = stamp_of(path)
        if stamp is not None:
            self.consulted.setdefault(str(path), stamp)
        elif path.parent != path:
            self.consult(path.parent)
        return stamp

    def read(self, path: Path) -> bytes | None:
        """A file's content."""
        self.consult(path)
        return read_bytes(path)

    def text(self, path: Path) -> str:
        """A text file's content, or nothing if it cannot be read."""
        self.consult(path)
        return read_text(path)

    def listing(self, folder: Path) -> Mapping[str, bool]:
        """A folder's entries, sorted, each with whether it is a folder."""
        if folder not in self._listings:
            self.consult(folder)
            try:
                with os.scandir(folder) as entries:
                    found = sorted((entry.name, _is_folder(entry)) for entry in entries)
            except (OSError, ValueError):
                found = []
            self._listings[folder] = dict(found)
        return self._listings[folder]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a loop of symbolic links
        return False
