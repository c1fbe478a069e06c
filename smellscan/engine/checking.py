"""Runs the program rules whose results are missing, and records what each consulted."""

from collections.abc import Callable, Iterable
from itertools import islice

from msgspec import Struct

from smellscan.analysis.dependencies import missing_packages_notice
from smellscan.engine.context import Context
from smellscan.engine.failures import Collector
from smellscan.engine.records import Check, State, Version
from smellscan.engine.request import Progress
from smellscan.engine.selection import active_rules
from smellscan.engine.snapshots import WatchedSnapshot
from smellscan.engine.symbols import with_symbols
from smellscan.engine.workers import run_all
from smellscan.program.program import Program
from smellscan.rules.base import ProgramRule

# Each process works out for itself what the files have in common, so a small share does not pay.
_LINES_PER_WORKER = 4_000
_PACKAGES = "(declared packages)"  # a check of the project that belongs to no rule


class _Work(Struct):
    """A check, and the files that its process had not yet reported reading."""

    check: Check
    files: dict[str, Version]
    libraries: dict[bytes, str]


class Checker:
    """Fills in one state."""

    def __init__(
        self,
        context: Context,
        state: State,
        snapshot: WatchedSnapshot,
        program: Callable[[], Program],
    ) -> None:
        self._context = context
        self._state = state
        self._snapshot = snapshot
        self._program = program
        rules = active_rules(context.settings, ProgramRule)
        self._module_rules = [rule for rule in rules if type(rule).check is not ProgramRule.check]
        self._project_rules = {
            rule.name: rule
            for rule in rules
            if type(rule).check_project is not ProgramRule.check_project
        }
        self._project_tasks = [*self._project_rules, _PACKAGES] if rules else []
        self._files_told = self._libraries_told = 0
        state.file_checks = {
            path: check
            for path, check in state.file_checks.items()
            if self._is_checked(path) and not check.unfinished
        }
        state.project_checks = {
            name: check for name, check in state.project_checks.items() if not check.unfinished
        }

    def check_files(self, paths: Iterable[str]) -> None:
        """Check some files now, in this process."""
        for path in self._stale(paths):
            self._keep((False, path), self._run((False, path)))

    def check_everything(self, progress: Progress) -> None:
        """Check all that is left."""
        state = self._state
        paths = self._stale(state.files)
        lines = {path: state.files[path].summary.line_count for path in paths}
        tasks = [(True, name) for name in self._project_tasks if name not in state.project_checks]
        tasks += [(False, path) for path in sorted(paths, key=lambda path: -lines[path])]
        if tasks:
            self._program()
            results = run_all(
                self._run,
                tasks,
                _Work,
                jobs=min(self._context.jobs, sum(lines.values()) // _LINES_PER_WORKER),
                on_progress=lambda done: progress("checking", done, len(tasks)),
            )
            for task, work in zip(tasks, results, strict=True):
                self._keep(task, work)
        checks = (*state.file_checks.values(), *state.project_checks.values())
        summaries = (record.summary for record in state.files.values())
        state.is_complete = not any(one.unfinished for one in (*checks, *summaries))

    def _is_checked(self, path: str) -> bool:
        record = self._state.files.get(path)
        if record is None or not self._module_rules or path.endswith(".pyi"):
            return False
        return record.is_reported and record.summary.has_facts

    def _stale(self, paths: Iterable[str]) -> list[str]:
        done = self._state.file_checks
        return [path for path in paths if path not in done and self._is_checked(path)]

    def _run(self, task: tuple[bool, str]) -> _Work:
        is_project, name = task
        program = self._program()
        collector = Collector("the project" if is_project else name)
        with program.tracker.recording() as recording:
            if task == (True, _PACKAGES):
                collector.run(name, _note_missing_packages, program, collector)
            elif is_project:
                collector.run(name, self._project_rules[name].check_project, program)
            elif module := program.project.module(name):
                for rule in self._module_rules:
                    collector.run(rule.name, rule.check, module, program)
            collector.findings = with_symbols(collector.findings, program.project.module)
        mask = recording.mask.to_bytes((recording.mask.bit_length() + 7) // 8)
        files, libraries = self._snapshot.seen, self._context.library_stamps()
        work = _Work(
            collector.outcome(Check, mask=mask),
            dict(islice(files.items(), self._files_told, None)),
            dict(islice(libraries.items(), self._libraries_told, None)),
        )
        self._files_told, self._libraries_told = len(files), len(libraries)
        return work

    def _keep(self, task: tuple[bool, str], work: _Work) -> None:
        is_project, name = task
        state = self._state
        (state.project_checks if is_project else state.file_checks)[name] = work.check
        state.libraries = work.libraries | state.libraries if work.libraries else state.libraries
        for path, version in work.files.items():
            known = state.files[path].version if path in state.files else None
            if (known or state.others.setdefault(path, version)).digest != version.digest:
                self._snapshot.is_torn = True


def _note_missing_packages(program: Program, collector: Collector) -> None:
    if notice := missing_packages_notice(program):
        collector.notices.append(notice)
