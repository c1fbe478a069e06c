"""Cached entries: checksummed, each written atomically. Any trouble is a miss."""

import os
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import msgspec

from smellscan.core.atomic import write_entry

T = TypeVar("T")

MAX_CACHE_BYTES = 1_000_000_000
_DAY = 24 * 60 * 60


def cache_folder() -> Path:
    """The folder that holds both caches."""
    if chosen := os.environ.get("SMELLSCAN_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    from platformdirs import user_cache_path

    return user_cache_path("smellscan", appauthor=False)


def key_of(*parts: object) -> str:
    """A digest of plain values, fit to be a file's name."""
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


class Cache:
    """Entries by name. Without a folder it keeps nothing."""

    def __init__(self, folder: Path | None, part: str = "projects") -> None:
        self.folder = folder
        self._entries = os.path.join(folder, part) if folder else None
        self.has_grown = False

    def load(self, name: str, shape: type[T]) -> T | None:
        """An entry, if it is there and whole."""
        if self._entries is None:
            return None
        path = os.path.join(self._entries, name)
        try:
            with open(path, "rb", buffering=0) as file:
                data = memoryview(file.readall())
                last_used = os.fstat(file.fileno()).st_mtime
            if _checksum(name, data[4:]) != data[:4]:
                return None
            entry = msgspec.msgpack.decode(data[4:], type=shape)
        except (OSError, msgspec.DecodeError):
            return None
        if last_used < time.time() - _DAY:
            with suppress(OSError):
                os.utime(path)
        return entry

    def store(self, name: str, entry: Any) -> None:
        """Keep an entry, if the disk allows."""
        if self._entries is None:
            return
        data = msgspec.msgpack.encode(entry)
        with suppress(OSError):
            self.has_grown = True
            write_entry(os.path.join(self._entries, name), _checksum(name, data) + data)

    def discard(self, name: str) -> None:
        """Remove an entry, if it is there."""
        if self._entries is not None:
            with suppress(OSError):
                os.unlink(os.path.join(self._entries, name))

    def prune_if_due(self) -> None:
        """Bring both caches under their size limit, at most once an hour."""
        if self.folder is None or not self.has_grown:
            return
        self.has_grown = False
        marker = self.folder / "libraries" / "pruned"
        with suppress(OSError):
            if not marker.exists() or marker.stat().st_mtime < time.time() - _DAY / 24:
                marker.parent.mkdir(exist_ok=True)
                marker.touch()
                prune(self.folder, MAX_CACHE_BYTES)


def prune(folder: Path, limit: int) -> None:
    """If the caches exceed `limit` bytes, cut them to three quarters of it, least used first."""
    entries = []
    for cache in ("projects", "libraries"):
        for parent, _, names in os.walk(folder / cache):
            for name in names:
                with suppress(OSError):
                    status = os.lstat(path := os.path.join(parent, name))
                    entries.append((max(status.st_mtime, status.st_atime), status.st_size, path))
    total = sum(size for _, size, _ in entries)
    if total <= limit:
        return
    for _, size, path in sorted(entries):
        if total <= limit * 3 // 4:
            break
        with suppress(OSError):
            os.unlink(path)
        total -= size


def _checksum(name: str, data: bytes | memoryview) -> bytes:
    return crc32(data, crc32(name.encode())).to_bytes(4, "big")
