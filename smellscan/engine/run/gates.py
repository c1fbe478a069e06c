"""Reads a project's gate: its settings and baseline, and those in the folders above and below."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.ignoring import glob_matcher
from smellscan.core.settings import Settings
from smellscan.engine.request import Baseline, Gate, NestedSettings
from smellscan.engine.run.configuration import (
    SETTINGS_FILES,
    Read,
    SettingsFile,
    overridden,
    read_settings,
)
from smellscan.engine.run.context import own_environment
from smellscan.engine.sources import git
from smellscan.engine.sources.roots import ANY_MODULE, is_third_party, is_within, top_of
from smellscan.environment.disk import read_bytes

BASELINE_NAME = ".smellscan-baseline.json"
GATE_FILES = (*SETTINGS_FILES, BASELINE_NAME)

# Of some folders, those that hold the project's own code, given the globs to exclude.
OwnFolders = Callable[[Collection[str], Sequence[str]], list[str]]


class GateReader:
    """Used once. `read` gives another version of a file than the disk's."""

    def __init__(
        self,
        root: Path,
        config: Path | None,
        overrides: Mapping[str, Any],
        read: Read | None,
    ) -> None:
        self._root, self._config, self._overrides, self._read = root, config, overrides, read
        self._exclude: list[str] = []
        self._ignores: dict[str, tuple[str, ...]] = {}
        self._baselines: list[Baseline] = []

    def gate(self, files: Iterable[str], own_folders: OwnFolders) -> Gate:
        """The baselines are named, and not yet read. `files` are the project's."""
        own = self._own_settings()
        nested = self._nested(own, files, own_folders)

        def complete(settings: Settings) -> Settings:
            paths = {"exclude": tuple(self._exclude), "per_path_ignores": self._ignores}
            return overridden(replace(settings, **paths), self._overrides)

        own = complete(own)
        first = Baseline(own.baseline or str(self._root / BASELINE_NAME), bool(own.baseline))
        return Gate(
            own,
            (first,) if self._overrides.get("baseline") else (first, *self._baselines),
            tuple(replace(entry, settings=complete(entry.settings)) for entry in nested),
        )

    def _own_settings(self) -> Settings:
        root, settings, python = self._root, Settings(), None
        above = [] if self._config else enclosing(root, top_of(root), self._read)
        for folder, file in reversed(above):
            names = root.relative_to(folder).parts
            named = file.settings.baseline if file else None
            path = named or str(folder / BASELINE_NAME)
            self._baselines.append(Baseline(path, above="/".join(names)))
            if file:
                settings = replace(file.settings, baseline=None, python=None)
                python = (file.settings.python, folder) if file.settings.python else python
                self._take_paths(file.settings, lambda glob: _from_above(glob, names))  # noqa: B023
        if file := read_settings(root, self._config, self._read):
            settings = file.settings
            self._take_paths(settings, lambda glob: [glob])
        if python and not settings.python:
            command, folder = python
            if not own_environment(folder, [root.relative_to(folder).as_posix()]):
                settings = replace(settings, python=command)
        return settings

    def _nested(
        self, own: Settings, files: Iterable[str], own_folders: OwnFolders
    ) -> list[NestedSettings]:
        marks = [path.rpartition("/") for path in files if path.endswith(GATE_FILES)]
        folders = {
            folder
            for folder, _, name in marks
            if folder and name in GATE_FILES and _may_matter(self._root / folder / name, self._read)
        }
        nested: list[NestedSettings] = []
        exclude = [*self._exclude, *(self._overrides.get("exclude") or ())]
        inherited = len(self._exclude)
        for folder in own_folders(folders, exclude) if folders else ():
            if glob_matcher(self._exclude[inherited:], "exclude")(f"{folder}/{ANY_MODULE}"):
                continue
            file = None if self._config else _settings_in(self._root / folder, self._read)
            named = file.settings.baseline if file else None
            path = named or str(self._root / folder / BASELINE_NAME)
            self._baselines.append(Baseline(path, bool(named), below=folder))
            if file:
                outer = (n.settings for n in reversed(nested) if is_within(folder, n.folder))
                settings = file.settings
                if "fail-on" not in file.keys:
                    settings = replace(settings, fail_on=next(outer, own).fail_on)
                nested.append(NestedSettings(folder, file.path.name, settings))
                self._check(file, path)
                self._take_paths(settings, lambda glob: [_from_below(glob, folder)])  # noqa: B023
        return nested

    def _check(self, file: SettingsFile, baseline: str) -> None:
        try:
            glob_matcher(file.settings.exclude, "exclude")
            glob_matcher(list(file.settings.per_path_ignores), "per-path-ignores")
        except UsageError as error:
            raise UsageError(f"{file.path}: {error}") from None
        if not Path(baseline).is_relative_to(top_of(self._root) or self._root):
            raise UsageError(
                f"{file.path}: the baseline of a sub-project must be in its repository"
            )

    def _take_paths(self, settings: Settings, moved: Callable[[str], Iterable[str]]) -> None:
        """What any of the files says about paths holds for all that lies below it."""
        self._exclude += [new for glob in settings.exclude for new in moved(glob)]
        for glob, names in settings.per_path_ignores.items():
            for new in moved(glob):
                self._ignores[new] = (*self._ignores.get(new, ()), *names)


def enclosing(
    root: Path, top: Path | None, read: Read | None = None
) -> list[tuple[Path, SettingsFile | None]]:
    """The folders up to `top` that count `root` as their own code, nearest first."""
    found: list[tuple[Path, SettingsFile | None]] = []
    for folder in root.parents if top and top != root else ():
        inner = root.relative_to(folder).as_posix()
        file = _settings_in(folder, read)
        exclude = file.settings.exclude if file else ()
        if is_third_party(inner) or glob_matcher(exclude, "exclude")(f"{inner}/{ANY_MODULE}"):
            break
        found.append((folder, file))
        if folder == top:
            break
    return [] if found and top_of(root) and not git.would_track(root, root / ANY_MODULE) else found


def _settings_in(folder: Path, read: Read | None) -> SettingsFile | None:
    is_set = any(_may_matter(folder / name, read) for name in SETTINGS_FILES)
    return read_settings(folder, None, read) if is_set else None


def _may_matter(path: Path, read: Read | None) -> bool:
    """Most manifests say nothing to us. Those are not parsed, and may be broken."""
    data = (read or read_bytes)(path)
    is_ours = path.name != "pyproject.toml"
    return data is not None and (is_ours or b"smellscan" in data.replace(b"\0", b""))


def _parsed(glob: str) -> tuple[str, list[str], str]:
    """The sign, the names from the glob's own folder down, and the slash that ends a folder's."""
    sign, body = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    names = body.removeprefix("./").strip("/").split("/")
    return sign, names if "/" in body.rstrip("/") else ["**", *names], "/" * body.endswith("/")


def _from_below(glob: str, folder: str) -> str:
    sign, names, end = _parsed(glob)
    literal = re.sub(r"[\\*?\[\]]", r"\\\g<0>", folder)
    return f"{sign}/{literal}/{'/'.join(names)}{end}" if any(names[-1:]) else glob


def _from_above(glob: str, way_down: Sequence[str]) -> list[str]:
    """The globs that say the same in a folder further down."""
    sign, names, end = _parsed(glob)
    tails = [names]
    for name in way_down:
        tails = [rest for tail in tails for rest in _after(tail, name)]
    return sorted({f"{sign}/{'/'.join(tail)}{end}" if tail else sign + "*" for tail in tails})


def _after(names: list[str], name: str) -> Iterator[list[str]]:
    """What may be left of a glob after one folder. Nothing left means that it has matched."""
    if names[:1] in ([], ["**"]):
        yield names
        yield from _after(names[1:], name) if names[1:] else ()
    elif fnmatchcase(name, names[0]):
        yield names[1:]
