"""Decides which of a snapshot's files are Python or inputs, and which may draw findings."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from re import Pattern

from msgspec import Struct

from smellscan.core.errors import UsageError
from smellscan.core.finding import Finding
from smellscan.core.ignoring import glob_matcher, matching_ignore_files
from smellscan.core.patterns import regex
from smellscan.core.snapshot import VENDOR_FOLDERS, Snapshot
from smellscan.engine.cache.entries import Cache, key_of
from smellscan.engine.findings.gaps import skipped
from smellscan.engine.sources import git
from smellscan.engine.sources.listing import CODE_SUFFIXES, Listing, is_python, read_file
from smellscan.engine.sources.roots import ANY_MODULE, is_third_party, is_within, top_of

GENERATED, IGNORED, BORROWED = "generated", "ignored by git", "linked or in a submodule"
_NPM_PACKAGE = regex(r"(?:.*/)?node_modules/(?:@[^/]+/)?[^/]+/")
# Below `templates`, such a folder is about the vendors of a shop.
_VENDORED = regex(rf"(?:(?!templates/)[^/]*/)*?(?:{'|'.join(VENDOR_FOLDERS)}|bower_components)/")
# Python in `vendor` or `third_party` may be the project's own: a shop's app, or its API clients.
_VENDORED_CODE = regex(r"(?:.*/)?(?:_vendor|vendored)/")


class Sources(Struct, frozen=True):
    """The Python files of one snapshot, and the inputs: those in the rules' other languages."""

    paths: Sequence[str] = ()  # sorted; all of them resolve
    inputs: Sequence[str] = ()  # sorted
    silent: dict[str, str] = {}  # those that draw no findings, each with the reason
    named: frozenset[str] = frozenset()  # these draw findings whatever their header says
    notices: tuple[str, ...] = ()
    gaps: tuple[Finding, ...] = ()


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
        suffixes: tuple[str, ...],
        slot: str,
    ) -> Sources:
        """`named` holds the files and folders that the caller asked for."""
        files = snapshot.files()
        named_files = frozenset(named).intersection(files)
        scripts = {path for path in named_files if is_script(snapshot, path)}
        paths = [path for path in files if path.endswith(CODE_SUFFIXES) or path in scripts]
        inputs = [path for path in files if path.endswith(suffixes) and path not in scripts]
        both = [*paths, *inputs]
        troubled = [folder + "/" for folder in (*listing.unread, *listing.loops)]
        marks = self._generated_marks(listing, both)
        silent = {path: GENERATED for path, is_generated in marks.items() if is_generated}
        silent |= dict.fromkeys(_in_folders(inputs, _VENDORED), "vendored")
        silent |= dict.fromkeys(_in_folders(paths, _VENDORED_CODE), "vendored")
        silent |= dict.fromkeys(_installed_by_npm(both, files), "installed by npm")
        silent |= self._unwanted([*both, *sorted(troubled)], listing, exclude, slot)
        silent |= dict.fromkeys(listing.borrowed, BORROWED)
        for path in sorted(filter(None, named)):
            for kind in (both, paths):
                inside = [path] if path in named_files else [p for p in kind if is_within(p, path)]
                if silent.keys() >= set(inside):
                    for asked_for in inside:
                        del silent[asked_for]
        notices = [
            f"{link}: not followed: the link makes a loop"
            for link in sorted(listing.loops)
            if link + "/" not in silent and any(is_within(link, path) for path in named or [""])
        ]
        notices += [
            f"{folder}: what it holds is unknown: the submodule is not initialised"
            for folder in listing.uninitialised
        ]
        unread = sorted(item for item in listing.unread.items() if item[0] + "/" not in silent)
        handwritten = named_files.union(path for path in marks if not marks[path])
        gaps = tuple(skipped(path, cause) for path, cause in unread)
        return Sources(paths, inputs, silent, handwritten, tuple(notices), gaps)

    def own_folders(
        self, listing: Listing, slot: str, folders: Collection[str], exclude: Sequence[str]
    ) -> list[str]:
        """Those that are not left out as a whole, nor another project's; sorted."""
        probes = {
            f"{folder}/{ANY_MODULE}": folder
            for folder in sorted(folders)
            if not (is_third_party(folder) or listing.would_skip(folder + "/"))
            if not _is_borrowed(listing, folder)
        }
        unwanted = self._unwanted(list(probes), listing, exclude, slot)
        return [folder for probe, folder in probes.items() if probe not in unwanted]

    def _unwanted(
        self, paths: list[str], listing: Listing, exclude: Sequence[str], slot: str
    ) -> dict[str, str]:
        """Git says what it ignores. The `.gitignore` files are read for where it has no say."""
        lists = [path for path in listing.files if f"/{path}".endswith("/.gitignore")]
        by_git = self._ignored_by_git([path for path in lists if path not in listing.sparse])
        if by_git is not None:
            lists = [path for path in lists if path.startswith(tuple(listing.repositories))]
        matches = self._matched(paths, self._contents(lists), exclude, slot)
        exact = set(by_git or ())
        folders = tuple(entry for entry in exact if entry.endswith("/"))
        ignored = [path for path in paths if path in exact or path.startswith(folders)]
        reasons = dict.fromkeys([*ignored, *matches.ignored], IGNORED)
        return reasons | dict.fromkeys(matches.excluded, "excluded")

    def _ignored_by_git(self, lists: list[str]) -> list[str] | None:
        """None outside git, and for a project that the repository around it ignores whole."""
        # Git would wait for ever on a `.gitignore` that is a named pipe.
        if top_of(self._root) and all(os.path.isfile(self._root / at) for at in lists):
            with suppress(UsageError):
                ignored = git.ignored_paths(self._root)
                return None if "./" in ignored else ignored
        return None

    def _generated_marks(self, listing: Listing, paths: list[str]) -> dict[str, bool]:
        files = [path for path in listing.files if path.endswith(".gitattributes")]
        if not os.path.exists(self._root / ".git"):  # the repository's top may be further up
            files += ["../" * depth + ".gitattributes" for depth in range(1, len(self._root.parts))]
        if any(b"linguist-generated" in data for data in self._contents(files).values()):
            with suppress(UsageError):
                return git.generated_marks(self._root, paths)
        return {}

    def _contents(self, paths: list[str]) -> dict[str, bytes]:
        contents = {}
        for path in paths:
            with suppress(OSError):
                contents[path] = read_file(self._root / path)
        return contents

    def _matched(
        self, paths: list[str], patterns: dict[str, bytes], exclude: Sequence[str], slot: str
    ) -> _Matches:
        if not patterns and not exclude:
            return _Matches("", [], [])
        key, name = key_of(paths, patterns, exclude), key_of("matches", self._root, slot)
        matches = self._matches.get(slot) or self._cache.load(name, _Matches)
        if matches is None or matches.key != key:
            excluded = list(filter(glob_matcher(exclude, "exclude"), paths))
            matches = _Matches(key, matching_ignore_files(paths, patterns), excluded)
            self._cache.store(name, matches)
        self._matches[slot] = matches
        return matches


def _is_borrowed(listing: Listing, folder: str) -> bool:
    if not any(is_within(path, folder) for path in listing.borrowed):
        return False
    return listing.borrowed.issuperset(path for path in listing.files if is_within(path, folder))


def _in_folders(paths: list[str], pattern: Pattern[str]) -> list[str]:
    folders = {path[: path.rfind("/") + 1] for path in paths}
    matched = {folder for folder in folders if pattern.match(folder)}
    return [path for path in paths if matched and path[: path.rfind("/") + 1] in matched]


def _installed_by_npm(paths: list[str], files: Sequence[str]) -> list[str]:
    paths = [path for path in paths if "node_modules/" in path]
    packages = {path: found[0] for path in paths if (found := _NPM_PACKAGE.match(path))}
    present = set(files) if packages else ()
    return [path for path, folder in packages.items() if folder + "package.json" in present]


def is_script(snapshot: Snapshot, path: str) -> bool:
    """Whether a file without a Python suffix is run by Python."""
    if path.endswith(CODE_SUFFIXES):
        return False
    try:
        first_line = snapshot.read(path).partition(b"\n")[0]
    except OSError:
        return False
    return is_python(path, first_line.decode(errors="replace"))
