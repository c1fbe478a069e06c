"""Follows a project from snapshot to snapshot, redoing only what a change can reach.

Rules, facts and the program model are imported inside functions: when nothing has changed, the
saved state is the whole answer.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from smellscan.core.versions import Version, version_of
from smellscan.engine.cache.entries import key_of
from smellscan.engine.cache.records import PASSED_OVER, FileRecord, State, Summary
from smellscan.engine.cache.states import SavedState, copied
from smellscan.engine.request import Progress
from smellscan.engine.run.context import Context
from smellscan.engine.run.inputs import input_records
from smellscan.engine.run.runtime import make_room_for
from smellscan.engine.sources.discovery import Sources
from smellscan.engine.sources.snapshots import StampedSnapshot, WatchedSnapshot
from smellscan.environment.model import BrokenPin

if TYPE_CHECKING:
    from smellscan.engine.run.parts import SharedReader
    from smellscan.engine.run.reading import Reader, Reading
    from smellscan.engine.run.selection import ActiveRules
    from smellscan.facts.model import FileFacts
    from smellscan.program.program import Program
    from smellscan.program.store.changes import Change
    from smellscan.program.store.keys import KeyIndex


def _unreported(stage: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


class Analysis:
    """The results for one line of snapshots: the working tree, say, or the base of a diff."""

    snapshot: WatchedSnapshot

    def __init__(self, context: Context, slot: str) -> None:
        self.context = context
        self._name = key_of("state", context.root, context.settings, slot)
        self._saved = SavedState(context.cache, self._name)
        saved = self._saved.load(context.key)
        self.state = saved or self._empty_state()
        self._facts: dict[str, FileFacts] = {}  # of those in `state.files` that have been loaded
        self._keys: KeyIndex | None = None  # newer than `state.keys`, or the same
        self._program: Program | None = None
        self._is_saved = self.state is saved
        self._unsaved: Collection[str] = ()
        self._first: Collection[str] = ()
        self._unmarked: list[Callable[[], None]] = []  # what `mark_stale` has put off
        self._handwritten: Collection[str] = ()
        self._progress: Progress = _unreported

    @cached_property
    def rules(self) -> ActiveRules:
        """The rules that run."""
        from smellscan.engine.run.selection import ActiveRules

        return ActiveRules(self.context.settings, self.state.selection.plans)

    @cached_property
    def _reader(self) -> Reader | SharedReader:
        from smellscan.engine.run.reading import Reader

        return Reader(self.rules, self.context.cache)

    def read_through(self, reader: SharedReader) -> None:
        """Share the reading of files with other analyses."""
        self._reader = reader

    def drop_model(self) -> None:
        """Free what can be worked out again. The results stay."""
        self._program = None

    def start_from(self, other: Analysis) -> None:
        """Take over the results of a similar snapshot, so that only the difference is redone."""
        other._encode_keys()
        self.state, self._keys = copied(other.state), None
        self._facts, self._program, self._is_saved = dict(other._facts), None, False

    def advance(
        self,
        snapshot: StampedSnapshot,
        sources: Sources,
        progress: Progress | None,
        unsaved: Collection[str] = (),
        beside: Analysis | None = None,
        first: Collection[str] = (),
    ) -> None:
        """Move to a snapshot: read what has changed, and drop the results that it may affect.

        `beside` is the other side of a change, and is up to date. Both trust the same packages.
        `first` are the files that `check` will be asked to begin with.
        """
        self._finish_marking()
        if self._program:  # it may remember files that only a graph or a change rule has read
            read = self.snapshot.seen.items()
            unknown = {path: version for path, version in read if path not in self.state.files}
            self.state.others = unknown | self.state.others
        self.snapshot, self._unsaved = WatchedSnapshot(snapshot), unsaved
        self._handwritten, self._first = sources.named, first
        self._progress = progress or _unreported
        try:
            self._advance(snapshot, sources, beside)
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
            checker.check_summaries()
            if on_first:
                checker.check_files(first)
                self._read_inputs()
                on_first()
            self._finish_marking()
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
        return kept | {"_program": None, "_saved": None, "_progress": _unreported}

    def save(self) -> None:
        """Keep the state for the next process, unless a file changed while it was being scanned."""
        state = self.state
        if self.snapshot.is_torn or any(
            path in state.files and state.files[path].version.digest != version.digest
            for path, version in self.snapshot.seen.items()
        ):
            self._reset()
        elif not self._is_saved and not self._unsaved and not state.selection.failures:
            self._encode_keys()
            self._saved.store(state)
            self._is_saved = True

    def program(self) -> Program:
        """The model of the current snapshot."""
        if self._program is None:
            from smellscan.frameworks import FRAMEWORKS
            from smellscan.program.program import Program
            from smellscan.program.store.project import Project

            context = self.context
            project = Project(self.snapshot, _Facts(self), self._is_reported, self._key_index())
            deep = context.settings.deep
            libraries = context.libraries.with_pins(self.state.broken_pins)
            self._program = Program(project, libraries, context.knowledge, FRAMEWORKS, deep=deep)
            make_room_for(self._name, self._program.tracker)
        return self._program

    def facts(self, paths: Collection[str]) -> dict[str, FileFacts]:
        """Those of some Python files, which are loaded when they are first asked for."""
        files = self.state.files
        missing = {path: files[path].version for path in paths if path not in self._facts}
        self._facts.update({path: one.facts for path, one in self._read(missing).items()})
        return {path: self._facts[path] for path in paths}

    def _finish_marking(self) -> None:
        while self._unmarked:
            self._unmarked[-1]()
            self._unmarked.pop()

    def _key_index(self) -> KeyIndex:
        from smellscan.program.store.keys import KeyIndex

        if self._keys is None:
            stored, files = self.state.keys, self.state.files
            self._keys = KeyIndex(stored) if stored else KeyIndex.of(self.facts(files))
        return self._keys

    def _encode_keys(self) -> None:
        if self._keys and not self.state.keys:
            self.state.keys = self._keys.encoded()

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
        self._facts, self._keys, self._program, self._is_saved = {}, None, None, False

    def _drop_results(self) -> None:
        """The model goes too: it would not tell again of a summary that it remembers."""
        self.state.checks, self.state.summaries, self.state.is_complete = {}, {}, False
        self._program, self._is_saved = None, False

    def _advance(
        self, snapshot: StampedSnapshot, sources: Sources, beside: Analysis | None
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
        pins, verified = (
            (beside.state.broken_pins, beside.state.libraries) if beside else (None, {})
        )
        libraries = self.context.restamped(state.libraries, verified)
        if libraries != state.libraries:
            state.libraries, self._is_saved = libraries or {}, False
        if libraries is None:
            self._drop_results()
        if pins is None and any(map(_may_pin, changed | came_or_went)):
            pins = self._broken_pins()
        if pins is not None and pins != state.broken_pins:
            state.broken_pins = pins
            self._drop_results()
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
        state = self.state
        has_results = (state.checks or self._program) and (state.keys or self._keys)
        change = self._change(before, readings, changed, came_or_went) if has_results else None
        self._facts = {path: facts for path, facts in self._facts.items() if path in state.files}
        self._facts.update({path: reading.facts for path, reading in readings.items()})
        state.is_complete = False
        if change is None:
            state.keys, self._keys = {}, None
            self._drop_results()
            return
        from smellscan.engine.run.staleness import mark_stale

        if self._program:  # those that only a graph or a change rule has asked for
            state.summaries = self._program.tracker.take_summaries() | state.summaries
        replaced = changed.difference(change.edits)
        self._unmarked.append(mark_stale(state, change, replaced, self._first))
        if self._program:
            self._program.project.update(self.snapshot, changed, change)

    def _change(
        self,
        before: dict[str, FileRecord],
        readings: dict[str, Reading],
        changed: set[str],
        came_or_went: set[str],
    ) -> Change | None:
        """Brings the key index up to date too. None if nothing can be kept."""
        from smellscan.program.store.changes import Change
        from smellscan.program.store.masks import EVERYTHING

        change, keys, after = Change(), self._key_index(), self.state.files
        for path in sorted(changed):
            old = new = None
            is_python_change = path in readings or (path in before and path not in after)
            if is_python_change:
                old = self._old_facts(path, before[path]) if path in before else None
                new = readings[path].facts if path in readings else None
                if old is None and path in before:
                    return None
                toggled = set(old.index if old else ()) ^ set(new.index if new else ())
                keys.put(path, new, toggled)
                change.add_keys(toggled)
                self.state.keys = {}
            if old and new and before[path].is_reported == after[path].is_reported:
                change.add_edit(path, old, new)
            else:
                is_new_or_gone = is_python_change and not (old and new)
                change.add_file(path, came_or_went=is_new_or_gone or path in came_or_went)
            if change.bits == EVERYTHING:
                return None
        change.add_copies(keys)
        return change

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


class _Facts(Mapping[str, "FileFacts"]):
    """The facts of an analysis's present files."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __getitem__(self, path: str) -> FileFacts:
        return self._analysis.facts([path])[path]

    def __contains__(self, path: object) -> bool:
        return path in self._analysis.state.files

    def __iter__(self) -> Iterator[str]:
        return iter(self._analysis.state.files)

    def __len__(self) -> int:
        return len(self._analysis.state.files)


def _may_pin(path: str) -> bool:
    return path.endswith("setup.py") or not path.endswith((".py", ".pyi", ".ipynb"))


def _may_draw_findings(path: str, summary: Summary, sources: Sources) -> bool:
    is_wanted = path not in sources.silent and not summary.left_out
    return is_wanted and (path in sources.named or not summary.is_generated)
