"""Follows a project from snapshot to snapshot, redoing only what a change can reach.

Rules, facts and the program model are imported inside functions: when nothing has changed, the
saved state is the whole answer.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

from smellscan.engine.cache.entries import key_of
from smellscan.engine.cache.records import PASSED_OVER, Check, FileRecord, State, Summary, Version
from smellscan.engine.request import Progress
from smellscan.engine.run.context import Context
from smellscan.engine.run.inputs import input_records
from smellscan.engine.sources.discovery import Sources
from smellscan.engine.sources.snapshots import StampedSnapshot, WatchedSnapshot, version_of
from smellscan.environment.model import BrokenPin

if TYPE_CHECKING:
    from smellscan.engine.run.reading import Reader, Reading
    from smellscan.engine.run.selection import ActiveRules
    from smellscan.facts.model import FileFacts
    from smellscan.program.program import Program

# A remembered answer can keep a replaced module alive, so a long-lived model is rebuilt at times.
_UPDATES_PER_PROGRAM = 300


def _unreported(stage: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


class Analysis:
    """The results for one line of snapshots: the working tree, say, or the base of a diff."""

    snapshot: WatchedSnapshot

    def __init__(self, context: Context, slot: str) -> None:
        self.context = context
        self._name = key_of("state", context.root, context.settings, slot)
        saved = context.cache.load(self._name, State)
        self.state = saved if saved and saved.key == context.key else self._empty_state()
        self._facts: dict[str, FileFacts] = {}  # of those in `state.files` that have been loaded
        self._program: Program | None = None
        self._updates = 0
        self._is_saved = self.state is saved
        self._unsaved: Collection[str] = ()
        self._handwritten: Collection[str] = ()
        self._progress: Progress = _unreported

    @cached_property
    def rules(self) -> ActiveRules:
        """The rules that run."""
        from smellscan.engine.run.selection import ActiveRules

        return ActiveRules(self.context.settings, self.state.selection.plans)

    @cached_property
    def _reader(self) -> Reader:
        from smellscan.engine.run.reading import Reader

        return Reader(self.rules, self.context.cache)

    def start_from(self, other: Analysis) -> None:
        """Take over the results of a similar snapshot, so that only the difference is redone."""
        self.state = copy(other.state)
        for name in ("files", "others", "libraries", "checks"):
            setattr(self.state, name, dict(getattr(other.state, name)))
        self._facts, self._program, self._is_saved = dict(other._facts), None, False

    def advance(
        self,
        snapshot: StampedSnapshot,
        sources: Sources,
        progress: Progress | None,
        unsaved: Collection[str] = (),
        broken_pins: tuple[BrokenPin, ...] | None = None,
    ) -> None:
        """Move to a snapshot: read what has changed, and drop the results that it may affect.

        `broken_pins` stand in for its own, so that both sides of a change trust the same packages.
        """
        if self._program:  # it may remember files that only a graph or a change rule has read
            read = self.snapshot.seen.items()
            unknown = {path: version for path, version in read if path not in self.state.files}
            self.state.others = unknown | self.state.others
        self.snapshot, self._unsaved = WatchedSnapshot(snapshot), unsaved
        self._handwritten = sources.named
        self._progress = progress or _unreported
        try:
            self._advance(snapshot, sources, broken_pins)
        except BaseException:
            self._reset()
            raise

    def check(self, first: Sequence[str] = (), on_first: Callable[[], None] | None = None) -> None:
        """Run the checks that are missing. `on_first` is called once those of `first` are in."""
        state = self.state
        if not state.is_complete:
            from smellscan.engine.run.checking import Checker

            self._is_saved = False
            checker = Checker(self.context, self.rules, state, self.snapshot, self.program)
            if on_first:
                checker.check_files(first)
                self._read_inputs()
                on_first()
            checker.check_everything(self._progress)
            self._read_inputs()
            return
        self._read_inputs()
        if on_first:
            on_first()
            if first and self._program is None:
                # These files are about to be edited. Checking them again warms the model for that.
                state.checks = {
                    path: one for path, one in state.checks.items() if path not in first
                }
                if not state.inputs.isdisjoint(first):
                    state.checks.pop(PASSED_OVER, None)
                state.is_complete = False
                self.check()

    def __getstate__(self) -> dict[str, object]:
        """For a spawned worker, which builds a model of its own from the same facts."""
        kept = {name: value for name, value in vars(self).items() if name != "_reader"}
        return kept | {"_program": None, "_progress": _unreported}

    def save(self) -> None:
        """Keep the state for the next process, unless a file changed while it was being scanned."""
        state = self.state
        if self.snapshot.is_torn or any(
            path in state.files and state.files[path].version.digest != version.digest
            for path, version in self.snapshot.seen.items()
        ):
            self._reset()
        elif not self._is_saved and not self._unsaved and not state.selection.failures:
            self.context.cache.store(self._name, state)
            self._is_saved = True

    def program(self) -> Program:
        """The model of the current snapshot."""
        if self._program is None:
            from smellscan.frameworks import FRAMEWORKS
            from smellscan.program.program import Program
            from smellscan.program.store.project import Project

            context = self.context
            project = Project(self.snapshot, self._all_facts(), self._is_reported)
            deep = context.settings.deep
            libraries = context.libraries.with_pins(self.state.broken_pins)
            self._program = Program(project, libraries, context.knowledge, FRAMEWORKS, deep=deep)
            self._updates = 0
        return self._program

    def _all_facts(self) -> dict[str, FileFacts]:
        files = self.state.files
        missing = {path: files[path].version for path in files if path not in self._facts}
        self._facts.update({path: one.facts for path, one in self._read(missing).items()})
        return dict(sorted(self._facts.items()))

    def _is_reported(self, path: str) -> bool:
        record = self.state.files.get(path)
        return record.is_reported if record else path in self.state.inputs

    def _read_inputs(self) -> None:
        records = input_records(self.state, self.snapshot, self._handwritten)
        if records != self.state.input_records:
            self.state.input_records, self._is_saved = records, False

    def _empty_state(self) -> State:
        from smellscan.engine.run.selection import select_rules

        return State(key=self.context.key, selection=select_rules(self.context.settings))

    def _reset(self) -> None:
        self.state = State(key=self.state.key, selection=self.state.selection)
        self._facts, self._program, self._is_saved = {}, None, False

    def _advance(
        self, snapshot: StampedSnapshot, sources: Sources, pins: tuple[BrokenPin, ...] | None
    ) -> None:
        state, before = self.state, self.state.files
        versions = {
            path: version_of(snapshot, path, before[path].version if path in before else None)
            for path in sources.paths
        }
        edited = {
            path: version
            for path, version in versions.items()
            if path not in before
            or before[path].version.digest != version.digest
            or before[path].summary.unfinished
        }
        readings = self._read(edited)
        after = {}
        for path, version in versions.items():
            summary = readings[path].summary if path in readings else before[path].summary
            after[path] = FileRecord(version, summary, _may_draw_findings(path, summary, sources))
        others = {path: version_of(snapshot, path, old) for path, old in state.others.items()}
        changed = {*edited, *(before.keys() - after.keys())}
        changed.update(
            p for p in after if p in before and after[p].is_reported != before[p].is_reported
        )
        changed.update(p for p in others if others[p].digest != state.others[p].digest)
        inputs = frozenset(sources.inputs).difference(sources.silent)
        for path in inputs ^ state.inputs:
            changed.add(path)
            state.checks.pop(path, None)
        if inputs - state.inputs:
            state.checks.pop(PASSED_OVER, None)
        listed = list(snapshot.files())
        came_or_went = set(listed) ^ set(state.listed) if listed != state.listed else set()
        if changed or came_or_went or after != before or others != state.others:
            self._is_saved = False
        state.files, state.inputs, state.others, state.listed = after, inputs, others, listed
        if not self.context.are_current(state.libraries):
            state.libraries, state.checks = {}, {}
            state.is_complete = False
        if pins is None and any(map(_may_pin, changed | came_or_went)):
            pins = self._broken_pins()
        if pins is not None and pins != state.broken_pins:
            state.broken_pins, state.checks, state.is_complete = pins, {}, False
            self._program, self._is_saved = None, False
        if changed or came_or_went:
            self._invalidate(before, readings, changed | came_or_went, came_or_went)
        elif self._program:
            self._program.project.snapshot = self.snapshot

    def _broken_pins(self) -> tuple[BrokenPin, ...]:
        """Kept apart from the queries, or every import would depend on the list of files."""
        from smellscan.environment.declared import read_declarations
        from smellscan.environment.pins import broken_pins

        snapshot, state, libraries = self.snapshot, self.state, self.context.libraries

        def read(path: str) -> bytes | None:
            with suppress(OSError):
                return snapshot.read(path) if path in state.listed else None
            return None

        declarations = read_declarations(state.listed, read, libraries.cache_folder)
        state.others |= {p: seen for p, seen in snapshot.seen.items() if p not in state.files}
        return broken_pins(declarations, libraries.distributions(), libraries.environment)

    def _invalidate(
        self,
        before: dict[str, FileRecord],
        readings: dict[str, Reading],
        changed: set[str],
        came_or_went: set[str],
    ) -> None:
        from smellscan.program.store.tracking import (
            EVERYTHING,
            change_mask,
            copies_mask,
            copy_keys_changed,
            file_mask,
            other_change_mask,
        )

        state, mask = self.state, 0
        copy_keys: set[str] = set()
        has_results = bool(state.checks or self._program)
        for path in sorted(changed) if has_results else ():
            mask |= other_change_mask(path, came_or_went=path in came_or_went)
            if path in readings or (path in before and path not in state.files):
                old = self._old_facts(path, before[path]) if path in before else None
                new = readings[path].facts if path in readings else None
                is_lost = old is None and path in before
                mask |= EVERYTHING if is_lost else change_mask(path, old, new)
                copy_keys |= copy_keys_changed(old, new)
            if mask == EVERYTHING:
                break
        self._facts = {path: facts for path, facts in self._facts.items() if path in state.files}
        self._facts.update({path: reading.facts for path, reading in readings.items()})
        if copy_keys and mask != EVERYTHING:
            mask |= copies_mask(copy_keys, self._all_facts())
        state.checks = {
            path: {rule: _unless_stale(check, rule, mask) for rule, check in checks.items()}
            for path, checks in state.checks.items()
            if path in state.inputs or not mask & file_mask(path)
        }
        state.is_complete = False
        self._updates += 1
        if self._program and self._updates < _UPDATES_PER_PROGRAM:
            facts = dict(sorted(self._facts.items()))
            self._program.project.update(self.snapshot, facts, changed, mask)
        else:
            self._program = None

    def _old_facts(self, path: str, record: FileRecord) -> FileFacts | None:
        if path in self._facts:
            return self._facts[path]
        reading = self._reader.cached(path, record.version.digest)
        return reading.facts if reading else None

    def _read(self, versions: dict[str, Version]) -> dict[str, Reading]:
        if not versions:
            return {}
        reader = self._reader
        readings = {
            path: reading
            for path, version in versions.items()
            if (reading := reader.cached(path, version.digest))
        }
        tasks = self._tasks(path for path in versions if path not in readings)
        return readings | reader.read_all(tasks, self.context.jobs, self._progress)

    def _tasks(self, paths: Iterable[str]) -> Iterable[tuple[str, bytes, bool]]:
        for path in paths:
            try:
                data = self.snapshot.read(path)
            except OSError:  # it went just now; `save` will notice
                data = b""
            yield path, data, path not in self._unsaved


def _may_pin(path: str) -> bool:
    return path.endswith("setup.py") or not path.endswith((".py", ".pyi"))


def _unless_stale(check: Check, rule: str, change: int) -> Check:
    is_stale = int.from_bytes(check.mask) & change
    return Check(unfinished=(rule,), has_read_input=check.has_read_input) if is_stale else check


def _may_draw_findings(path: str, summary: Summary, sources: Sources) -> bool:
    return path not in sources.silent and (path in sources.named or not summary.is_generated)
