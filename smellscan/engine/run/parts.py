"""Divides a project into parts: the folders that have one environment and one set of settings.

Each part has its own analysis. That sees every file, so that imports and uses cross between parts,
and checks only those that the part holds. Most projects are one part.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.settings import Settings
from smellscan.core.versions import content_digest
from smellscan.engine.request import Gate, Progress
from smellscan.engine.run.context import Context, environment_of, own_environment
from smellscan.engine.run.gates import OwnFolders
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.sources.roots import is_within
from smellscan.environment.model import Environment

if TYPE_CHECKING:
    from smellscan.engine.run.reading import Reader, Reading

# A folder may have an environment of its own if it has one of these.
_MANIFESTS = (
    *("/pyproject.toml", "/smellscan.toml", "/setup.py", "/setup.cfg"),
    *("/requirements.txt", "/requirements.in", "/Pipfile", "/pixi.toml", "/environment.yml"),
)
_BLOCKS_KEPT = 3_000_000  # about 300 MB


class Member(NamedTuple):
    """The project itself, or a sub-project that has its own settings or environment."""

    settings: Settings
    environment: Environment
    settings_file: str = ""  # the nested one that governs it


class Part:
    """The analyses that stay in memory for as long as their context holds."""

    def __init__(self, name: str, context: Context) -> None:
        self.name = name  # its first folder
        self.context = context
        self._analyses: dict[str, Analysis] = {}

    def analysis(self, slot: str = "current") -> Analysis:
        """The analysis of "current" snapshots, or of the "base" of a change."""
        if slot not in self._analyses:
            self._analyses[slot] = Analysis(self.context, slot + self.name)
        return self._analyses[slot]

    def drop_models(self) -> None:
        """Free all but the results."""
        for analysis in self._analyses.values():
            analysis.drop_model()
        self.context.drop_libraries()

    @cached_property
    def reader(self) -> Reader:
        """Runs this part's file rules."""
        from smellscan.engine.run.reading import Reader

        return Reader(self.analysis().rules, self.context.cache)


class Division:
    """Which part holds each file, for one scan. `known` are the parts of an earlier one."""

    def __init__(
        self,
        members: Mapping[str, Member],
        make_context: Callable[[Settings, Environment, object], Context],
        known: Iterable[Part],
    ) -> None:
        self.members = members
        self._folders = {"": ""}
        keys = {folder: _what_is_found(member) for folder, member in members.items()}
        names = {folder: next(at for at in keys if keys[at] == keys[folder]) for folder in keys}
        earlier, parts = {part.name: part for part in known}, {}
        for name in dict.fromkeys(names.values()):
            environment = members[name].environment
            served = _borders({folder: key[1] == keys[name][1] for folder, key in keys.items()})
            held = _borders({folder: names[folder] == name for folder in names})
            context = make_context(
                members[name].settings, replace(environment, served=served), held
            )
            part = earlier.get(name)
            old = part.context if part else None
            is_current = old and old.key == context.key and old.has_current_libraries()
            parts[name] = part if part and is_current else Part(name, context)
        self.parts = list(parts.values())  # the first holds the root
        self._parts = {folder: parts[name] for folder, name in names.items()}

    def in_turn(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Drops the models of the earlier ones whenever those have grown large together."""
        start, done = sys.getallocatedblocks(), list[Part]()
        for part in parts:
            if done and sys.getallocatedblocks() - start > _BLOCKS_KEPT:
                while done:
                    done.pop().drop_models()
                gc.collect()
                start = sys.getallocatedblocks()
            yield part
            done.append(part)

    def follow_renames(self, before: Sequence[str], after: Sequence[str]) -> None:
        """Let a member also hold the vanished folder most of whose files have moved into it."""
        if len(self.members) == 1:
            return
        gone, present = set(before).difference(after), set(after)
        for folder in self.members if gone else ():
            if any(is_within(path, folder) for path in before):
                continue
            sources = Counter(
                path[:at]
                for path in gone
                for at, character in enumerate(path)
                if character == "/" and folder + path[at:] in present
            )
            for old, moved in sources.most_common(1):
                held = sum(is_within(path, old) for path in before)
                if 2 * moved > held and not any(is_within(path, old) for path in after):
                    self._folders = {"": "", old: folder} | {
                        at: member for at, member in self._folders.items() if not is_within(at, old)
                    }

    def folder_of(self, path: str) -> str:
        """That of the innermost member around a file."""
        return self._around(path.rpartition("/")[0]) if len(self.members) > 1 else ""

    def part_of(self, path: str) -> Part:
        """The part that holds a file."""
        return self._parts[self.folder_of(path)]

    def settings_of(self, path: str) -> Settings:
        """The settings that govern a file."""
        return self.members[self.folder_of(path)].settings

    def _around(self, folder: str) -> str:
        if folder not in self._folders:
            is_member = folder in self.members
            self._folders[folder] = folder if is_member else self._around(folder.rpartition("/")[0])
        return self._folders[folder]


class SharedReader:
    """Reads each content once for all the parts of a scan, by the rules of that which holds it."""

    def __init__(self, division: Division) -> None:
        self._division = division
        self._known: dict[tuple[str, str], Reading] = {}

    def cached(self, path: str, digest: str) -> Reading | None:
        """An earlier reading of a content."""
        reading = self._known.get((path, digest))
        if reading := reading or self._division.part_of(path).reader.cached(path, digest):
            self._known[path, digest] = reading
        return reading

    def read_all(
        self, tasks: Iterable[tuple[str, bytes, bool]], jobs: int, progress: Progress
    ) -> dict[str, Reading]:
        """Read files afresh."""
        due = list(tasks)
        readings: dict[str, Reading] = {}
        for part in self._division.parts if due else ():
            if own := [task for task in due if self._division.part_of(task[0]) is part]:
                readings |= part.reader.read_all(own, jobs, progress)
        self._known |= {(path, content_digest(data)): readings[path] for path, data, _ in due}
        return readings


def find_members(
    root: Path, gate: Gate, files: Sequence[str], own_folders: OwnFolders, *, is_python_given: bool
) -> dict[str, Member]:
    """By folder, outer ones first. `is_python_given` says that the caller chose for them all."""
    members = {"": Member(gate.settings, environment_of(gate.settings.python, root))}
    nested = {entry.folder: entry for entry in gate.nested}
    folders = {path.rpartition("/")[0] for path in files if path.endswith(_MANIFESTS)}
    found = {} if is_python_given else own_environment(root, sorted(folders.union(nested)))
    wanted = own_folders(found, gate.settings.exclude) if found else []
    for folder in sorted({*nested, *wanted}):
        member = next(members[outer] for outer in reversed(members) if is_within(folder, outer))
        if folder in found:
            member = member._replace(environment=found[folder])
        if entry := nested.get(folder):
            member = member._replace(settings=entry.settings, settings_file=entry.path)
        if entry and entry.settings.python and not is_python_given:
            try:
                environment = environment_of(entry.settings.python, root, folder)
            except UsageError as error:
                raise UsageError(f"{root / entry.path}: {error}") from None
            member = member._replace(environment=environment)
        members[folder] = member
    return members


def _what_is_found(member: Member) -> tuple[Settings, object]:
    """Members that agree in this share an analysis."""
    settings = replace(Context.finding_settings(member.settings), python=None)
    return settings, replace(member.environment, label="", interpreter=None)


def _borders(marks: dict[str, bool]) -> tuple[tuple[str, bool], ...]:
    """Innermost first; none if every folder is marked."""
    return () if all(marks.values()) else tuple(reversed(marks.items()))
