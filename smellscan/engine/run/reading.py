"""Reads Python files: their facts, comments and file-rule findings, from the cache if it can."""

import ast
from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.core.versions import content_digest
from smellscan.engine.cache.entries import Cache, key_of
from smellscan.engine.cache.records import SYNTAX_ERROR, Summary
from smellscan.engine.cache.versions import facts_version, results_version
from smellscan.engine.findings.gaps import skipped
from smellscan.engine.findings.suppression import find_suppressions
from smellscan.engine.findings.symbols import symbol_at, with_symbols
from smellscan.engine.request import Progress
from smellscan.engine.run.failures import Collector, describe_failure
from smellscan.engine.run.selection import ActiveRules
from smellscan.engine.run.workers import can_fork, run_all
from smellscan.engine.sources.generated import has_generated_name, is_generated
from smellscan.facts.extract import extract
from smellscan.facts.model import FileFacts, Problem
from smellscan.facts.source import decode, parse, source_lines
from smellscan.facts.syntax import walk_statements
from smellscan.program.store.module import Module
from smellscan.rules.base import FileRule, SourceFile

# The least source that repays one more worker.
_BYTES_PER_FORK = 60_000
_BYTES_PER_SPAWN = 600_000
_STATEMENTS = (ast.stmt, ast.excepthandler, ast.match_case)
_UNCHECKED = "nothing else in the file is checked"
_CELL_UNCHECKED = "nothing else in the cell is checked"
_UNUSABLE = "the file can be neither imported nor run"

_Task = tuple[str, bytes, bool]  # the path, the content, and whether to cache the reading


class Reading(msgspec.Struct):
    """All that comes from one file's content."""

    facts: FileFacts
    summary: Summary
    rules_key: str = ""  # of the file rules that ran


class Reader:
    """Turns files into readings, under one set of settings."""

    def __init__(self, active: ActiveRules, cache: Cache) -> None:
        self._active = active
        self._cache = cache
        self._rules_by_node: dict[type[ast.AST], list[FileRule]] = {}
        self._rules_key = ""
        if names := active.defining("visit"):
            previews = list(map(active.shows_preview, names))
            self._rules_key = key_of(
                results_version(), list(active), active.settings.rules, previews
            )

    @cached_property
    def _rules(self) -> list[FileRule]:
        return [self._active.rule(name) for name in self._active.defining("visit")]

    def cached(self, path: str, digest: str) -> Reading | None:
        """An earlier reading of a content."""
        if digest.startswith("!"):
            return _without_facts(path, digest[1:])
        reading = self._cache.load(_entry_name(path, digest), Reading)
        return reading if reading and self._rules_key in ("", reading.rules_key) else None

    def read_all(self, tasks: Iterable[_Task], jobs: int, progress: Progress) -> dict[str, Reading]:
        """Read files afresh, in several processes if there is enough to do."""
        ordered = sorted(tasks, key=lambda task: -len(task[1]))
        if not ordered:
            return {}
        share = _BYTES_PER_FORK if can_fork() else _BYTES_PER_SPAWN
        readings = run_all(
            self.read,
            ordered,
            Reading,
            jobs=min(jobs, sum(len(task[1]) for task in ordered) // share),
            on_progress=lambda done: progress("reading", done, len(ordered)),
        )
        return {task[0]: reading for task, reading in zip(ordered, readings, strict=True)}

    def read(self, task: _Task) -> Reading:
        """Read one file afresh."""
        path, data, is_kept = task
        name = _entry_name(path, content_digest(data))
        try:
            reading = self._reading(path, data, self._cache.load(name, Reading))
        except Exception as error:
            failure = describe_failure(f"reading {path} failed", error)
            summary = Summary(has_facts=False, failures=(failure,), unfinished=("",))
            return Reading(FileFacts(problem=Problem("limit", "it could not be read")), summary)
        if is_kept and not reading.summary.unfinished:
            self._cache.store(name, reading)
        return reading

    def _reading(self, path: str, data: bytes, earlier: Reading | None) -> Reading:
        tree: ast.Module | None
        collector, cells = Collector(path), None
        if path.endswith(NOTEBOOK_SUFFIX):
            from smellscan.facts.notebooks.document import Notebook

            notebook = Notebook(data)
            if notebook.damage:
                return _damaged(path, notebook.damage)
            if notebook.left_out:
                return Reading(FileFacts(), Summary(has_facts=False, left_out=notebook.left_out))
            for error in notebook.errors:
                found = _syntax_error(path, notebook.lines, error, _CELL_UNCHECKED, "cell")
                collector.findings.append(found)
            data, cells = "\n".join(notebook.code).encode(), notebook.facts()
        lines = source_lines(data)
        if earlier and not earlier.facts.problem:  # only the file rules have changed
            facts, tree = earlier.facts, parse(decode(data))
        else:
            facts, tree = extract(data, lines=lines, notebook=cells)
        module = Module("", path, facts, lambda: lines, in_project=True)
        if facts.problem and facts.problem.kind == "syntax":
            collector.findings.append(_syntax_error(path, lines, facts.problem, _UNCHECKED))
        elif facts.refusal and not module.is_stub:
            collector.findings.append(_syntax_error(path, lines, facts.refusal, _UNUSABLE))
        elif facts.problem:
            gap = skipped(path, facts.problem.message, partly=bool(facts.bodies))
            collector.findings.append(gap)
        if tree and self._rules and not module.is_stub:
            self._run_rules(tree, SourceFile(path, lines), collector)
        collector.findings = with_symbols(collector.findings, {path: module}.get)
        suppressions = find_suppressions(path, lines) if b"smellscan" in data else ()
        summary = collector.outcome(
            Summary,
            line_count=sum(len(cell.lines) for cell in notebook.cells)
            if cells
            else facts.line_count,
            has_facts=bool(facts.bodies),
            is_generated=is_generated(path, lines, facts.docstring),
            suppressions=tuple(
                replace(one, symbol=symbol_at(module, one.location.line)) for one in suppressions
            ),
        )
        return Reading(facts, summary, self._rules_key)

    def _run_rules(self, tree: ast.Module, file: SourceFile, collector: Collector) -> None:
        by_node = self._rules_by_node
        is_whole = not all(
            issubclass(node, _STATEMENTS) for rule in self._rules for node in rule.nodes
        )
        for node in (
            ast.walk(tree) if is_whole else walk_statements(tree.body, into_definitions=True)
        ):
            rules = by_node.get(type(node))
            if rules is None:
                rules = [rule for rule in self._rules if isinstance(node, rule.nodes)]
                by_node[type(node)] = rules
            for rule in rules:
                collector.run(rule.name, rule.visit, node, file)


def _entry_name(path: str, digest: str) -> str:
    return key_of(facts_version(), path, digest)


def _without_facts(path: str, cause: str) -> Reading:
    summary = Summary(has_facts=False, findings=(skipped(path, cause),))
    return Reading(FileFacts(problem=Problem("limit", cause)), summary)


def _damaged(path: str, damage: Problem) -> Reading:
    finding = Finding(
        rule=SYNTAX_ERROR,
        level=Level.ERROR,
        message=f"This notebook is damaged: {damage.message}",
        location=Location(path, damage.line, damage.col + 1, damage.line, damage.col + 2),
        help="restore it, or mend its JSON; until then it can be neither opened nor checked",
    )
    summary = Summary(has_facts=False, is_generated=has_generated_name(path), findings=(finding,))
    return Reading(FileFacts(problem=damage), summary)


def _syntax_error(
    path: str, lines: Sequence[str], problem: Problem, fate: str, unit: str = "file"
) -> Finding:
    line = max(1, min(problem.line, len(lines) - (not lines[-1]) if lines else 1))
    column = min(problem.col, len(lines[line - 1]) if lines else 0) + 1
    return Finding(
        rule=SYNTAX_ERROR,
        level=Level.ERROR,
        message=f"This {unit} is not valid Python: {problem.message}",
        location=Location(path, line, column, line, column + 1),
        help=f"mend the syntax; until then {fate}",
    )
