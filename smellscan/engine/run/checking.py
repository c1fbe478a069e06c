"""Runs the program rules whose results are missing, and records what each consulted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from math import inf
from typing import Any, NamedTuple

from msgspec import Struct

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding
from smellscan.core.versions import Version
from smellscan.engine.cache.records import PASSED_OVER, PROJECT, Check, Consulted, State
from smellscan.engine.findings.gaps import reads_packages
from smellscan.engine.findings.symbols import with_symbols
from smellscan.engine.request import Progress
from smellscan.engine.run.context import Context
from smellscan.engine.run.drift import despite_drift
from smellscan.engine.run.failures import Collector
from smellscan.engine.run.selection import ActiveRules
from smellscan.engine.run.staleness import Masks, job_name, mark_stale, rule_of
from smellscan.engine.run.workers import can_fork, run_all
from smellscan.engine.sources.snapshots import WatchedSnapshot
from smellscan.program.program import Program
from smellscan.program.store.changes import Change
from smellscan.program.store.masks import OUT_OF_STEPS, Mask, file_mask, packed
from smellscan.program.store.scope import Scope
from smellscan.program.store.summaries import ask_again, users_mask
from smellscan.program.store.watching import ProjectModule
from smellscan.rules.base import ProgramRule

# Each process works out for itself what its checks have in common, so a small share does not pay.
_LINES_PER_WORKER = 2_000
_LINES_FOR_TWO = 1_000
_FILES_FOR_TWO = 8
_FORKS_PER_SPAWN = 5  # in cost: a spawned worker imports the rules, and starts with no answers
_LANES_PER_WORKER = 8
# Families and rules that need few types, but files from all over the project or a large import.
_APART = frozenset({"structure", "bad-sql"})


class _Task(NamedTuple):
    """Some rules on one file."""

    path: str
    rules: Sequence[str]
    lane: str
    due: frozenset[str] | None  # the names of the checks to make; None for all


class _Work(Struct):
    """A task's checks, and the files that its process had not yet reported reading."""

    checks: dict[str, dict[str, Check]]  # as in `State`
    consulted: Consulted | None
    summaries: dict[str, tuple[bytes, bytes]]
    files: dict[str, Version]
    libraries: dict[bytes, Version]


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
        self._module_rules = sorted(rules.defining("check", "check_scope"), key=self._lane)
        self._files_told = self._libraries_told = 0
        self._done: set[str] = set()
        state.checks = {path: one for path, one in state.checks.items() if self._is_checked(path)}
        state.consulted = {
            path: one for path, one in state.consulted.items() if path in state.checks
        }

    def check_summaries(self) -> None:
        """Work out those that are stale. Only one that comes out otherwise makes its users so."""
        state = self._state
        while stale := {key: old for key, (old, mask) in state.summaries.items() if mask is None}:
            program, change = self._program(), Change(bits=0)
            for key in stale:
                del state.summaries[key]
                with program.tracker.recording(), suppress(Exception):  # its users will report it
                    ask_again(program, key)
            self._take_in(self._work({}, None))
            change.keys = {
                users_mask(key)
                for key, digest in stale.items()
                if state.summaries.get(key, (b"",))[0] != digest
            }
            if change.keys:
                mark_stale(state, change, set())
                program.tracker.forget(0, change.keys)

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
            self._program()  # made before the fork, it is shared
            jobs = min(self._context.jobs, self._useful_jobs(tasks, lines))
            lanes = _lanes(tasks, lines, jobs * _LANES_PER_WORKER)
            tasks = [task for lane in lanes for task in lane]
            if sum(task.due is None for task in tasks) > jobs:
                for name in self._module_rules:  # and so are these
                    self._rules.rule(name)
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
        touched = [lines.get(path, 0) for path in {task.path for task in tasks}]
        is_spread = len(touched) >= _FILES_FOR_TWO and sum(touched) >= _LINES_FOR_TWO
        return max(load // share, 2 if is_spread else 1)

    def _lane(self, rule: str) -> str:
        return "apart" if {rule, self._rules.plans[rule].family} & _APART else ""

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
            return sorted(self._rules.defining("check_project"), key=self._lane)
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
        due = frozenset(name for name, check in (known or {}).items() if check.unfinished)
        if known is None or due:
            wanted = {rule_of(name) for name in due}
            names = [name for name in self._rules_for(path) if known is None or name in wanted]
            for lane, members in groupby(names, self._lane):
                yield _Task(path, list(members), lane, None if known is None else due)

    def _run(self, task: _Task) -> _Work:
        program, path = self._program(), task.path
        checks: dict[str, dict[str, Check]] = {path: {}}
        consulted = None
        if path in self._state.files:
            consulted = self._check_module(task, checks[path])
        else:
            for rule in map(self._rules.rule, task.rules):
                for checked, check in self._other_checks(rule, path):
                    checks.setdefault(checked, {})[rule.name] = check
        program.project.memory.tidy()
        return self._work(checks, consulted)

    def _work(self, checks: dict[str, dict[str, Check]], consulted: Consulted | None) -> _Work:
        files, libraries = self._snapshot.seen, self._context.library_versions()
        news = _newest(files, self._files_told), _newest(libraries, self._libraries_told)
        self._files_told, self._libraries_told = len(files), len(libraries)
        return _Work(checks, consulted, self._program().tracker.take_summaries(), *news)

    def _check_module(self, task: _Task, checks: dict[str, Check]) -> Consulted:
        """Most checks find nothing. Those leave only their masks."""
        path, due = task.path, task.due
        module = self._program().project.module(path)
        assert module is not None
        masks = Masks.load(self._state.consulted.get(path, {}).get(task.lane) if due else None)
        plans = {name: self._rules.plans[name] for name in task.rules}
        with module.tracker.recording() as role:
            is_test = not all(plan.checks_tests for plan in plans.values()) and module.is_test
        for name, plan in plans.items():
            if "check" in plan.methods and (due is None or name in due):
                rule = self._rules.rule(name)
                collector, masks.of_checks[name] = self._check(path, rule, rule.check, module)
                if not collector.is_empty:
                    checks[name] = collector.outcome(Check)
            if "check_scope" in plan.methods and not plan.checks_tests:
                masks.of_scope_checks[name] = masks.of_scope_checks.get(name, 0) | role.mask
            if "check_scope" in plan.methods and (plan.checks_tests or not is_test):
                checks.update(self._check_sections(name, module, due, masks))
        masks.of_sections = {
            section: masks.of_sections.get(section, 0) | role.mask
            for section in (module.sections.by_name if masks.of_scope_checks else ())
        }
        return masks.stored()

    def _check_sections(
        self, name: str, module: ProjectModule, due: frozenset[str] | None, masks: Masks
    ) -> Iterator[tuple[str, Check]]:
        union, by_section = masks.of_scope_checks.get(name, 0), masks.of_sections
        for section in module.sections.by_name:
            if due is None or job_name(name, section) in due:
                rule, (scopes, around) = self._rules.rule(name), module.scopes_in(section)
                collector, read = self._check(
                    module.path, rule, _each_scope, rule, scopes, given=scopes[0].aspect
                )
                if not collector.is_empty:
                    yield job_name(name, section), collector.outcome(Check)
                if around:
                    read |= around
                if read:
                    union |= read
                    by_section[section] = by_section.get(section, 0) | read
        masks.of_scope_checks[name] = union

    def _other_checks(self, rule: ProgramRule, path: str) -> Iterator[tuple[str, Check]]:
        if path == PROJECT:
            collector, mask = self._check(path, rule, rule.check_project)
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
            collector, mask = self._check(at, rule, rule.check_file, at)
            has_read = bool(mask & file_mask(at))
            if has_read or at == path or not collector.is_empty:
                yield at, collector.outcome(Check, mask=packed(mask), has_read_input=has_read)
            else:
                shared |= mask
        if path == PASSED_OVER:
            yield path, Check(mask=packed(shared))

    def _check(
        self, path: str, rule: ProgramRule, check: Callable[..., Any], *args: Any, given: Mask = 0
    ) -> tuple[Collector, Mask]:
        program = self._program()
        collector = Collector(path)
        with program.tracker.recording(given) as recording:
            if (
                program.libraries.broken_pins
                and rule.tolerates_drift
                and reads_packages(rule.family)
            ):
                collector.run(rule.name, despite_drift, program, check, *args)
            else:
                collector.run(rule.name, check, *args, program)
        mask = recording.mask
        if collector.findings:
            # A symbol changes only where `staleness` finds a place to have moved.
            with program.tracker.recording():
                collector.findings = with_symbols(collector.findings, program.project.module)
            for finding in collector.findings:
                mask |= file_mask(finding.location.path)
        if mask & OUT_OF_STEPS:
            collector.note_stop(rule.name, "a value took too many steps to follow")
        return collector, mask

    def _keep(self, tasks: Sequence[_Task], results: Sequence[_Work]) -> None:
        state = self._state
        for task, work in zip(tasks, results, strict=True):
            self._done.add(task.path)
            state.checks[task.path] = {
                name: check
                for name, check in state.checks.get(task.path, {}).items()
                if rule_of(name) not in task.rules or (task.due and name not in task.due)
            }
            if work.consulted:
                lanes = state.consulted.get(task.path, {})
                state.consulted[task.path] = lanes | {task.lane: work.consulted}
            self._take_in(work)

    def _take_in(self, work: _Work) -> None:
        state = self._state
        for path, made in work.checks.items():
            state.checks[path] = state.checks.get(path, {}) | made
        state.summaries.update(work.summaries)
        for library, version in work.libraries.items():
            state.libraries.setdefault(library, version)
        for path, version in work.files.items():
            known = state.files[path].version if path in state.files else None
            if (known or state.others.setdefault(path, version)).digest != version.digest:
                self._snapshot.is_torn = True


def _each_scope(
    rule: ProgramRule, scopes: Sequence[Scope], program: Program
) -> Iterator[Finding | Exemption]:
    for scope in scopes:
        yield from rule.check_scope(scope, program)


def _lanes(tasks: Sequence[_Task], lines: Mapping[str, int], count: int) -> list[list[_Task]]:
    """Runs of neighbouring files, which need much the same types. In each, the biggest is first."""
    together = [task for task in tasks if not task.lane]
    size = -(-len(together) // count) or 1
    lanes = [together[start : start + size] for start in range(0, len(together), size)]
    lanes.append([task for task in tasks if task.lane])
    return [sorted(lane, key=lambda task: -lines.get(task.path, inf)) for lane in lanes if lane]


def _newest(entries: dict[Any, Any], known: int) -> dict[Any, Any]:
    return dict(islice(reversed(entries.items()), len(entries) - known))
