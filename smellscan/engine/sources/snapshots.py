"""The project on disk, and unsaved text over it."""

import errno
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from smellscan.core.snapshot import Snapshot
from smellscan.core.versions import Stamped, Version, content_digest, stamp_of, unreadable
from smellscan.engine.sources import git
from smellscan.engine.sources.listing import PYTHON_SUFFIXES, Listing, check_size, read_file

_ENCODING_LINE = re.compile(r"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")


class StampedSnapshot(Snapshot, Stamped, Protocol):
    """A snapshot that can often tell, without reading a file, that it has not changed."""


class WatchedSnapshot:
    """Notes the version of each file that is read."""

    def __init__(self, inner: StampedSnapshot) -> None:
        self.inner = inner
        self.root = inner.root
        self.seen: dict[str, Version] = {}
        self.is_torn = False  # a file was seen in two versions

    def files(self) -> Sequence[str]:
        """Every file, sorted."""
        return self.inner.files()

    def read(self, path: str) -> bytes:
        """A file's content."""
        stamp = self.inner.stamp(path)
        try:
            data = self.inner.read(path)
        except OSError as error:
            self._note(path, unreadable(error))
            raise
        self._note(path, Version(stamp, content_digest(data)))
        return data

    def _note(self, path: str, version: Version) -> None:
        if self.seen.setdefault(path, version).digest != version.digest:
            self.is_torn = True


class DiskSnapshot:
    """The files on disk, and from git those that a sparse checkout leaves out.

    Each Python file is read at most once, so a scan sees one version.
    """

    def __init__(self, root: Path, listing: Listing, unsaved: Mapping[str, str]) -> None:
        self.root = root
        self.listing = listing
        self._prefix = os.path.join(root, "")
        self._unsaved = {path: _as_saved(text) for path, text in unsaved.items()}
        self._files = sorted({*listing.files, *unsaved}) if unsaved else listing.files
        self._contents: dict[str, bytes] = {}
        self._stored: dict[str, bytes | None] = {}  # by id
        self._taken_at = time.time_ns()

    def files(self) -> Sequence[str]:
        """Every file, sorted."""
        return self._files

    def read(self, path: str) -> bytes:
        """A file's content."""
        if path in self._unsaved:
            check_size(path, len(self._unsaved[path]))
            return self._unsaved[path]
        if path in self.listing.sparse:
            return self._from_git(path)
        if not path.endswith(PYTHON_SUFFIXES):
            return read_file(self._prefix + path)
        if path not in self._contents:
            self._contents[path] = read_file(self._prefix + path)
        return self._contents[path]

    def stamp(self, path: str) -> str:
        """Empty for unsaved text."""
        if path in self._unsaved:
            return ""
        if path in self.listing.sparse:
            return self.listing.sparse[path]
        return stamp_of(self._prefix + path, self._taken_at)

    def _from_git(self, path: str) -> bytes:
        ids = self.listing.sparse
        if ids[path] not in self._stored:  # what needs one Python file will need the rest
            batch = filter(_is_python, ids) if _is_python(path) else [path]
            wanted = [ids[name] for name in batch]
            self._stored |= dict.fromkeys(wanted) | git.read_objects(self.root, wanted)
        data = self._stored[ids[path]]
        if data is None:
            raise OSError(errno.ENOENT, "this partial clone lacks it")
        check_size(path, len(data))
        return data


def _is_python(path: str) -> bool:
    return path.endswith(PYTHON_SUFFIXES)


def _as_saved(text: str) -> bytes:
    """An editor's text, in the encoding that it declares."""
    declared = _ENCODING_LINE.match(text)
    try:
        return text.encode(declared[1] if declared else "utf-8")
    except (LookupError, UnicodeError):
        return text.encode(errors="replace")
