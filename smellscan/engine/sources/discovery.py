"""Decides which of a snapshot's files are Python, and which of those may draw findings."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from smellscan.core.snapshot import Snapshot
from smellscan.engine.cache.entries import Cache, key_of
from smellscan.engine.sources.ignoring import (
    git_ignored,
    glob_matcher,
    ignore_files,
    repository_top,
)
from smellscan.engine.sources.listing import PYTHON_SUFFIXES, Listing
from smellscan.engine.sources.roots import is_within


class Sources(Struct, frozen=True):
    """The Python files of one snapshot."""

    paths: Sequence[str]  # sorted; all of them resolve
    silent: frozenset[str]  # ignored, excluded or borrowed: these draw no findings
    named: frozenset[str]  # asked for one by one: these draw findings even if generated
    notices: tuple[str, ...] = ()


class _Matches(Struct):
    key: str
    ignored: list[str]
    excluded: list[str]


class Discovery:
    """Remembers what the patterns matched, since compiling them is most of an idle scan."""

    def __init__(self, root: Path, cache: Cache) -> None:
        self._root = root
        self._cache = cache
        self._matches: dict[str, _Matches] = {}

    def sources(
        self,
        snapshot: Snapshot,
        listing: Listing,
        exclude: Sequence[str],
        named: Collection[str],
        slot: str,
    ) -> Sources:
        """`named` holds the files and folders that the caller asked for."""
        files = snapshot.files()
        named_files = frozenset(named).intersection(files)
        scripts = {path for path in named_files if _is_script(snapshot, path)}
        paths = [path for path in files if path.endswith(PYTHON_SUFFIXES) or path in scripts]
        troubled = sorted(folder + "/" for folder in listing.notices if folder)
        matches = self._matched([*paths, *troubled], ignore_files(self._root, files), exclude, slot)
        silent = {*self._untracked(matches.ignored), *matches.excluded, *listing.borrowed}
        notices = [
            notice
            for folder, notice in sorted(listing.notices.items())
            if folder + "/" not in silent and any(is_within(folder, one) for one in named or [""])
        ]
        for path in sorted(named):
            inside = [path] if path in named_files else [p for p in paths if is_within(p, path)]
            if path and silent.issuperset(inside):
                silent.difference_update(inside)
        others = sorted(named_files.difference(paths))
        if others and len(others) == len(named):
            notices += [f"{path}: not scanned: not a Python file" for path in others]
        return Sources(paths, frozenset(silent), named_files, tuple(notices))

    def _matched(
        self, paths: list[str], patterns: dict[str, bytes], exclude: Sequence[str], slot: str
    ) -> _Matches:
        if not patterns and not exclude:
            return _Matches("", [], [])
        key, name = key_of(paths, patterns, exclude), key_of("matches", self._root, slot)
        matches = self._matches.get(slot) or self._cache.load(name, _Matches)
        if matches is None or matches.key != key:
            excluded = list(filter(glob_matcher(exclude, "exclude"), paths))
            matches = _Matches(key, git_ignored(self._root, paths, patterns), excluded)
            self._cache.store(name, matches)
        self._matches[slot] = matches
        return matches

    def _untracked(self, ignored: list[str]) -> Collection[str]:
        """Git does not ignore a file that it tracks, whatever the patterns say."""
        if not ignored or repository_top(self._root) is None:
            return ignored
        from smellscan.engine.sources.git import tracked_files

        return set(ignored) - tracked_files(self._root)


def _is_script(snapshot: Snapshot, path: str) -> bool:
    """Whether a file without a Python suffix is run by Python."""
    if path.endswith(PYTHON_SUFFIXES):
        return False
    try:
        first_line = snapshot.read(path).partition(b"\n")[0]
    except OSError:
        return False
    is_run_by_python = b"python" in first_line or b"uv run" in first_line
    return path.endswith(".pyw") or (first_line.startswith(b"#!") and is_run_by_python)
