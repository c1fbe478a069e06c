"""Runs the program rules whose results are missing, and records what each consulted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from math import inf
from typing import Any, NamedTuple

from msgspec import Struct

from smellscan.engine.cache.records import PASSED_OVER, PROJECT, Check, State, Version
from smellscan.engine.findings.symbols import with_symbols
from smellscan.engine.request import Progress
from smellscan.engine.run.context import Context
from smellscan.engine.run.drift import despite_drift
from smellscan.engine.run.failures import Collector
from smellscan.engine.run.selection import ActiveRules
from smellscan.engine.run.workers import can_fork, run_all
from smellscan.engine.sources.snapshots import WatchedSnapshot
from smellscan.program.program import Program
from smellscan.program.store.tracking import OUT_OF_STEPS, Mask, file_mask, packed
from smellscan.rules.base import ProgramRule

# Each process works out for itself what its checks have in common, so a small share does not pay.
_LINES_PER_WORKER = 2_000
_LINES_FOR_TWO = 1_000
_FORKS_PER_SPAWN = 5  # in cost: a spawned worker imports the rules, and starts with no answers
_LANES_PER_WORKER = 8
# Its rules need few types, but files from all over the project, and networkx.
_FAMILY_APART = "structure"
_ABOUT_THE_RELEASE = ("unchecked-code", "deprecated-api", "unknown-module")


class _Task(NamedTuple):
    """Some rules on one file."""

    path: str
    rules: Sequence[ProgramRule]
    is_apart: bool = False


class _Work(Struct):
    """A task's checks, and the files that its process had not yet reported reading."""

    checks: dict[str, dict[str, Check]]  # by path, then by rule
    files: dict[str, Version]
    libraries: dict[bytes, str]


class Checker:
    """Fills in one state."""

    def __init__(
        self,
        context: Context,
        rules: ActiveRules,
        state: State,
        snapshot: WatchedSnapshot,
        program: Callable[[], Program],
    ) -> None:
        self._context = context
        self._state = state
        self._snapshot = snapshot
        self._program = program
        self._rules = rules
        self._module_rules = sorted(rules.defining("check"), key=self._is_apart)
        self._files_told = self._libraries_told = 0
        self._done: set[str] = set()
        state.checks = {path: one for path, one in state.checks.items() if self._is_checked(path)}

    def check_files(self, paths: Sequence[str]) -> None:
        """Check some files now, in this process."""
        for path in self._state.inputs.intersection(paths):  # or it would wait for the others
            due = {name: Check(unfinished=(name,)) for name in self._rules_for(path)}
            self._state.checks[path] = due | self._state.checks.get(path, {})
        tasks = [task for path in paths for task in self._tasks(path)]
        self._keep(tasks, [self._run(task) for task in tasks])

    def check_everything(self, progress: Progress) -> None:
        """Check all that is left."""
        state = self._state
        lines = {path: record.summary.line_count for path, record in state.files.items()}
        paths = (
            PROJECT,
            PASSED_OVER,
            *sorted(lines),
            *sorted(state.inputs.intersection(state.checks)),
        )
        tasks = [task for path in paths for task in self._tasks(path)]
        if tasks:
            program = self._program()
            jobs = min(self._context.jobs, self._useful_jobs(tasks, lines))
            lanes = _lanes(tasks, lines, jobs * _LANES_PER_WORKER)
            tasks = [task for lane in lanes for task in lane]
            if jobs > 1:
                program.project.paths_by_key()  # made before the fork, it is shared
            results = run_all(
                self._run,
                tasks,
                _Work,
                jobs=jobs,
                lanes=[len(lane) for lane in lanes],
                on_progress=lambda done: progress("checking", done, len(tasks)),
                prepare=partial(self._prepare, jobs),
            )
            self._keep(tasks, results)
        checks = (check for checks in state.checks.values() for check in checks.values())
        summaries = (record.summary for record in state.files.values())
        state.is_complete = not any(one.unfinished for one in (*checks, *summaries))

    def _prepare(self, jobs: int) -> None:
        self._libraries_told = 0  # a spawned worker has read none
        self._program().project.memory.share(jobs)

    def _useful_jobs(self, tasks: Sequence[_Task], lines: Mapping[str, int]) -> int:
        load = sum(lines.get(task.path, 0) * len(task.rules) for task in tasks)
        share = _LINES_PER_WORKER * max(len(self._module_rules), 1)
        if not can_fork():
            return max(load // (share * _FORKS_PER_SPAWN), 1)
        # The few rules that an edit makes stale in a file are the ones that take long.
        touched = sum(lines.get(path, 0) for path in {task.path for task in tasks})
        return max(load // share, 2 if touched >= _LINES_FOR_TWO else 1)

    def _is_apart(self, rule: str) -> bool:
        return self._rules.plans[rule].family == _FAMILY_APART

    def _is_checked(self, path: str) -> bool:
        if path in (PROJECT, PASSED_OVER) or path in self._state.inputs:
            return True
        record = self._state.files.get(path)
        if record is None or not self._module_rules or path.endswith(".pyi"):
            return False
        return record.is_reported and record.summary.has_facts

    def _rules_for(self, path: str) -> list[str]:
        if path in self._state.files:
            return self._module_rules
        if path == PROJECT:
            return sorted(self._rules.defining("check_project"), key=self._is_apart)
        paths = self._state.inputs if path == PASSED_OVER else [path]
        return [
            name
            for name, plan in self._rules.plans.items()
            if plan.suffixes and any(given.endswith(plan.suffixes) for given in paths)
        ]

    def _tasks(self, path: str) -> Iterator[_Task]:
        if path in self._done or not self._is_checked(path):
            return
        known = self._state.checks.get(path)
        due = {name for name, check in (known or {}).items() if check.unfinished}
        if known is None or due:
            names = [name for name in self._rules_for(path) if known is None or name in due]
            for is_apart, members in groupby(names, self._is_apart):
                yield _Task(path, list(map(self._rules.rule, members)), is_apart)

    def _run(self, task: _Task) -> _Work:
        program, path = self._program(), task.path
        checks: dict[str, dict[str, Check]] = {path: {}}
        for rule in task.rules:
            for checked, check in self._checks(rule, path, program):
                checks.setdefault(checked, {})[rule.name] = check
        program.project.memory.tidy()
        files, libraries = self._snapshot.seen, self._context.library_stamps()
        work = _Work(
            checks, _newest(files, self._files_told), _newest(libraries, self._libraries_told)
        )
        self._files_told, self._libraries_told = len(files), len(libraries)
        return work

    def _checks(
        self, rule: ProgramRule, path: str, program: Program
    ) -> Iterator[tuple[str, Check]]:
        """Most checks find nothing and consult only their own module. Those need no record."""
        state = self._state
        if path == PROJECT:
            collector, mask = self._check(path, rule.name, rule.check_project)
            yield path, collector.outcome(Check, mask=packed(mask))
        elif path in state.files:
            module = program.project.module(path)
            collector, mask = self._check(path, rule.name, rule.check, module)
            if not collector.is_empty or mask not in (0, file_mask(path)):
                yield path, collector.outcome(Check, mask=packed(mask))
        else:
            yield from self._input_checks(rule, path)

    def _input_checks(self, rule: ProgramRule, path: str) -> Iterator[tuple[str, Check]]:
        """Of one input, or of all that have no record. Those that are left unread share one."""
        state, paths, shared = self._state, [path], 0
        if path == PASSED_OVER:
            given = sorted(at for at in state.inputs if at.endswith(rule.suffixes))
            paths = [at for at in given if rule.name not in state.checks.get(at, ())]
        for at in paths:
            collector, mask = self._check(at, rule.name, rule.check_file, at)
            has_read = bool(mask & file_mask(at))
            if has_read or at == path or not collector.is_empty:
                yield at, collector.outcome(Check, mask=packed(mask), has_read_input=has_read)
            else:
                shared |= mask
        if path == PASSED_OVER:
            yield path, Check(mask=packed(shared))

    def _check(
        self, path: str, rule: str, check: Callable[..., Any], *args: Any
    ) -> tuple[Collector, Mask]:
        program = self._program()
        collector = Collector(path)
        with program.tracker.recording() as recording:
            if program.libraries.broken_pins and rule not in _ABOUT_THE_RELEASE:
                collector.run(rule, despite_drift, program, check, *args)
            else:
                collector.run(rule, check, *args, program)
            if collector.findings:
                collector.findings = with_symbols(collector.findings, program.project.module)
        if recording.mask & OUT_OF_STEPS:
            collector.note_stop(rule, "a value took too many steps to follow")
        return collector, recording.mask

    def _keep(self, tasks: Sequence[_Task], results: Sequence[_Work]) -> None:
        state = self._state
        for task, work in zip(tasks, results, strict=True):
            self._done.add(task.path)
            checks = dict(state.checks.get(task.path, {}))
            for rule in task.rules:
                checks.pop(rule.name, None)
            state.checks[task.path] = checks
            for path, made in work.checks.items():
                state.checks[path] = state.checks.get(path, {}) | made
            for library, stamp in work.libraries.items():
                state.libraries.setdefault(library, stamp)
            for path, version in work.files.items():
                known = state.files[path].version if path in state.files else None
                if (known or state.others.setdefault(path, version)).digest != version.digest:
                    self._snapshot.is_torn = True


def _lanes(tasks: Sequence[_Task], lines: Mapping[str, int], count: int) -> list[list[_Task]]:
    """Runs of neighbouring files, which need much the same types. In each, the biggest is first."""
    together = [task for task in tasks if not task.is_apart]
    size = -(-len(together) // count) or 1
    lanes = [together[start : start + size] for start in range(0, len(together), size)]
    lanes.append([task for task in tasks if task.is_apart])
    return [sorted(lane, key=lambda task: -lines.get(task.path, inf)) for lane in lanes if lane]


def _newest(entries: dict[Any, Any], known: int) -> dict[Any, Any]:
    return dict(islice(reversed(entries.items()), len(entries) - known))
