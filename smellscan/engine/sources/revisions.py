"""The project as git holds it: in a commit, or in the index."""

import errno
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from smellscan.core.errors import UsageError
from smellscan.core.snapshot import UNLISTED
from smellscan.core.versions import content_digest
from smellscan.engine.sources import git
from smellscan.engine.sources.listing import check_size
from smellscan.engine.sources.snapshots import DiskSnapshot


class GitSnapshot:
    """Git's files, together with those on disk that it never sees, such as a `_version.py`."""

    def __init__(self, disk: DiskSnapshot, tree: git.Tree, unseen: Collection[str]) -> None:
        self.root = disk.root
        self.submodules: list[str] = []  # those read from git, each ending in a slash
        ids = tree.files | self._moved_submodules("", tree)
        self.ids = {path: one for path, one in ids.items() if not disk.listing.would_skip(path)}
        self._disk = disk
        moved = tuple(self.submodules)
        self._unseen = {path for path in unseen if path not in ids and not path.startswith(moved)}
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
        if path in self._unseen or self._is_sparse(path):
            return self._disk.read(path)
        if not self.ids.get(path):
            raise OSError(errno.ENOENT, "no such file")
        self.fetch([path])
        data = self._contents[self.ids[path]]
        check_size(path, len(data))
        return data

    def fetch(self, paths: Iterable[str]) -> None:
        """Get several contents at once: from the disk where it has them, else from git."""
        missing: dict[str, set[str]] = {}
        for path in paths:
            content_id = self.ids.get(path)
            if not content_id or content_id in self._contents or self._is_sparse(path):
                continue
            with suppress(OSError):
                if content_digest(data := self._disk.read(path)) == content_id:
                    self._contents[content_id] = data
                    continue
            owner = max(filter(path.startswith, self.submodules), default="")
            missing.setdefault(owner, set()).add(content_id)
        for owner, wanted in missing.items():
            self._contents |= git.read_objects(self.root / owner, wanted)
            if not wanted <= self._contents.keys():
                raise UsageError(
                    "git lacks the content of an earlier file; if this is a partial clone, "
                    "clone again without `--filter`"
                )

    def _is_sparse(self, path: str) -> bool:
        return path in self.ids and self._disk.listing.sparse.get(path) == self.ids[path]

    def _moved_submodules(self, prefix: str, tree: git.Tree) -> dict[str, str]:
        """The files of those that the disk has at another commit. Unknown, if git lacks them."""
        ids: dict[str, str] = {}
        for name, commit in tree.submodules.items():
            inner = f"{prefix}{name}/"
            folder = self.root / inner
            is_there = os.path.exists(folder / ".git")
            if is_there and not prefix and git.commit_of(folder, "HEAD") == commit:
                continue
            self.submodules.append(inner)
            if is_there and git.commit_of(folder, commit):
                held = git.committed_tree(folder, commit)
                ids |= {inner + path: content_id for path, content_id in held.files.items()}
                ids |= self._moved_submodules(inner, held)
            else:
                ids[inner + UNLISTED] = ""
        return ids


class Repository:
    """Makes the git snapshots of one scan. `revealed` files count as untracked, not as ignored."""

    def __init__(self, disk: DiskSnapshot, revealed: Collection[str]) -> None:
        self._disk = disk
        self._staged = git.staged_tree(disk.root)
        seen = {*self._staged.files, *git.untracked_files(disk.root), *revealed}
        self.unseen = set(disk.listing.files) - (seen - disk.listing.borrowed)

    def index(self) -> GitSnapshot:
        """What the next commit would hold."""
        return GitSnapshot(self._disk, self._staged, self.unseen)

    def commit(self, commit: str) -> GitSnapshot:
        """What a commit holds; without one, what came before the first."""
        tree = git.committed_tree(self._disk.root, commit) if commit else git.Tree({}, {})
        return GitSnapshot(self._disk, tree, self.unseen)
