"""The project as git holds it: in a commit, or in the index."""

import errno
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from smellscan.engine.sources import git
from smellscan.engine.sources.listing import check_size
from smellscan.engine.sources.snapshots import DiskSnapshot, content_digest


class GitSnapshot:
    """Git's files, together with those on disk that it never sees, such as a `_version.py`."""

    def __init__(self, disk: DiskSnapshot, ids: Mapping[str, str], unseen: Collection[str]) -> None:
        self.root = disk.root
        self.ids = {path: one for path, one in ids.items() if not disk.listing.would_skip(path)}
        self._disk = disk
        self._unseen = frozenset(unseen).difference(ids)
        self._files = sorted({*self.ids, *self._unseen})
        self._contents: dict[str, bytes] = {}

    def files(self) -> Sequence[str]:
        """Every file, sorted."""
        return self._files

    def stamp(self, path: str) -> str:
        """Git's id for the content."""
        return self._disk.stamp(path) if path in self._unseen else self.ids.get(path, "")

    def read(self, path: str) -> bytes:
        """A file's content."""
        if path in self._unseen:
            return self._disk.read(path)
        if path not in self.ids:
            raise OSError(errno.ENOENT, "no such file")
        self.fetch([path])
        data = self._contents[self.ids[path]]
        check_size(len(data))
        return data

    def fetch(self, paths: Iterable[str]) -> None:
        """Get several contents at once: from the disk where it has them, else from git."""
        wanted = {path: self.ids[path] for path in paths if path in self.ids}
        for path, one in wanted.items():
            with suppress(OSError):
                if one not in self._contents and content_digest(self._disk.read(path)) == one:
                    self._contents[one] = self._disk.read(path)
        missing = [one for one in wanted.values() if one not in self._contents]
        self._contents.update(git.read_objects(self.root, missing))


class Repository:
    """Makes the git snapshots of one scan."""

    def __init__(self, disk: DiskSnapshot) -> None:
        self._disk = disk
        self._staged = git.staged_files(disk.root)
        seen = {*self._staged, *git.untracked_files(disk.root)} - disk.listing.borrowed
        self._unseen = set(disk.listing.files) - seen

    def index(self) -> GitSnapshot:
        """What the next commit would hold."""
        return GitSnapshot(self._disk, self._staged, self._unseen)

    def commit(self, commit: str) -> GitSnapshot:
        """What a commit holds; without one, what came before the first."""
        ids = git.committed_files(self._disk.root, commit) if commit else {}
        return GitSnapshot(self._disk, ids, self._unseen)
