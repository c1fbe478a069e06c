"""Reads installed files and folders, and remembers which were read."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from smellscan.core.versions import Version, content_digest, stamp_of, version_of


def identity_of(path: Path) -> object:
    """What changes when a file or folder is installed anew or edited, but not when it is linked."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    data = None if stat.S_ISDIR(status.st_mode) else read_bytes(path)
    last = status.st_ctime_ns if data is None else content_digest(data)
    return status.st_size, status.st_ino, status.st_mtime_ns, last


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
        self.consulted: dict[str, Version] = {}
        self._latest: dict[str, Version] = {}
        self._listings: dict[Path, dict[str, bool]] = {}

    def version(self, path: str, known: Version | None = None) -> Version:
        """That of a file or folder now. Nothing is noted as resting on it."""
        found = self._latest[path] = version_of(_INSTALLED, path, self._latest.get(path, known))
        return found

    def consult(self, path: Path) -> str:
        """Note that an answer rests on a path, which may be missing. Gives its first digest."""
        name = str(path)
        if name not in self.consulted:
            self.consulted[name] = self.version(name)
        return self.consulted[name].digest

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
            self._listings[folder] = {name: kind == "folder" for name, kind in _entries(folder)}
        return self._listings[folder]


class _Installed:
    """Files by their whole paths. The content of a folder is its entries."""

    def stamp(self, path: str) -> str:
        return stamp_of(path)

    def read(self, path: str) -> bytes:
        data = ascii(_entries(path)).encode() if os.path.isdir(path) else read_bytes(path)
        if data is None:
            raise OSError
        return data


_INSTALLED = _Installed()


def _entries(folder: str | Path) -> list[tuple[str, str]]:
    """Without the bytecode that running the project leaves."""
    try:
        with os.scandir(folder) as entries:
            return sorted((one.name, _kind(one)) for one in entries if one.name != "__pycache__")
    except (OSError, ValueError):
        return []


def _kind(entry: os.DirEntry[str]) -> str:
    try:
        return "folder" if entry.is_dir() else "file" if entry.is_file() else ""
    except OSError:  # a loop of symbolic links
        return ""
