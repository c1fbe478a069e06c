"""Works out the exact changes that repairs make to one text."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from smellscan.core.finding import Finding
from smellscan.core.repair import AddImport, Repair, Replace, Wrap
from smellscan.core.stack import deep_recursion
from smellscan.facts.source import in_older_syntax
from smellscan.fixes.text import LINE_END, CannotFix, Splice, Text, in_order

if TYPE_CHECKING:
    from smellscan.fixes.tree import Tree

_TOKEN = re.compile(
    r"""\#[^\n]* | (\"\"\"|'''|"|')(?:\\.|(?!\1).)*\1 | (?P<line_end>\n(?=[^\n]))""",
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Plan:
    """What one repair does to the text."""

    splices: tuple[Splice, ...]
    imports: tuple[Splice, ...]  # insertions that other repairs may share
    spans: tuple[tuple[int, int], ...]  # the code that it rewrites or wraps

    def touches(self, other: "Plan") -> bool:
        """Whether applying one could spoil the other."""
        if any(_meet(mine, theirs) for mine in self.spans for theirs in other.spans):
            return True
        return self._rewrites_around(other.imports) or other._rewrites_around(self.imports)

    def _rewrites_around(self, insertions: Sequence[Splice]) -> bool:
        return any(start < new.start < end for start, end in self.spans for new in insertions)


@dataclass
class Revision:
    """A text after every repair that fits."""

    source: str
    fixed: list[Finding] = field(default_factory=list)
    refused: list[tuple[Finding, str]] = field(default_factory=list)  # with the reason


class Planner:
    """Plans repairs against one text, which it parses at most once."""

    def __init__(self, text: Text, *, is_python: bool = True) -> None:
        self.text = text
        self._is_python = is_python

    def splices(self, repair: Repair) -> list[Splice]:
        """One repair's changes, in order and checked. Raises CannotFix."""
        plan = self._plan(repair)
        self._checked([plan])
        return _combined([plan])

    def revise(self, findings: Iterable[Finding]) -> Revision:
        """Apply the findings' repairs. Of those that overlap, only the first is applied."""
        revision = Revision(self.text.source)
        planned: list[tuple[Finding, Plan]] = []
        for finding in findings:
            try:
                if finding.repair is not None:
                    planned.append((finding, self._plan(finding.repair)))
            except CannotFix as error:
                revision.refused.append((finding, str(error)))
        try:
            self._choose(planned, revision, check_each=False)
        except CannotFix:
            self._choose(planned, revision, check_each=True)
        return revision

    def _choose(
        self, planned: Sequence[tuple[Finding, Plan]], revision: Revision, *, check_each: bool
    ) -> None:
        plans: list[Plan] = []
        fixed = []
        for finding, plan in planned:
            if any(plan.touches(other) for other in plans):
                continue
            try:
                if check_each:
                    self._checked([*plans, plan])
            except CannotFix as error:
                revision.refused.append((finding, str(error)))
            else:
                plans.append(plan)
                fixed.append(finding)
        if plans:
            revision.source, revision.fixed = self._checked(plans), fixed

    def _plan(self, repair: Repair) -> Plan:
        try:
            with deep_recursion():
                return self._unguarded_plan(repair)
        except RecursionError:
            raise CannotFix("the code is nested too deeply") from None

    def _unguarded_plan(self, repair: Repair) -> Plan:
        splices: list[Splice] = []
        spans: list[tuple[int, int]] = []
        wrapped: list[tuple[int, int]] = []
        for edit in repair.edits:
            if isinstance(edit, Replace):
                spans.append(self.text.span(edit.location))
                splices.append(Splice(*spans[-1], self._indented(edit)))
            elif not self._is_python:
                raise CannotFix("only Python can be edited in that way")
            elif isinstance(edit, Wrap):
                from smellscan.fixes.wrapping import wrap_splices

                spans.append(self.text.span(edit.location))
                if any(_meet(spans[-1], other) for other in wrapped):
                    raise CannotFix("its edits overlap")
                wrapped.append(spans[-1])
                splices += wrap_splices(self._tree, edit)
        use = min(spans)[0] if spans else len(self.text.source)
        plan = Plan(tuple(splices), tuple(self._imports(repair, use)), tuple(spans))
        if self.text.spliced(_combined([plan])) == self.text.source:
            raise CannotFix("it would change nothing")
        return plan

    def _imports(self, repair: Repair, use: int) -> Iterable[Splice]:
        paths = (edit.location.path for edit in repair.edits if not isinstance(edit, AddImport))
        path = next(paths, "")
        for edit in repair.edits:
            if isinstance(edit, AddImport):
                from smellscan.fixes.imports import import_splices

                yield from import_splices(self._tree, edit, use, path)

    def _indented(self, edit: Replace) -> str:
        """The new text, fitted to its place. Lines inside its strings stay as they are."""
        line = self.text.lines[edit.location.line - 1]
        indent = line[: len(line) - len(line.lstrip(" \t"))]
        text = _TOKEN.sub(
            lambda token: token.group() + (indent if token["line_end"] else ""),
            LINE_END.sub("\n", edit.text),
        )
        return text.replace("\n", self.text.line_end(edit.location.line))

    def _checked(self, plans: Sequence[Plan]) -> str:
        source = self.text.spliced(_combined(plans))
        # The compiler is stricter than the parser: it rejects `await` outside a coroutine.
        if not self._is_python or _compiles(source):
            return source
        if self._original_compiles:
            raise CannotFix("the result would not be valid Python")
        from smellscan.fixes.tree import parse_module

        parse_module(source)  # syntax newer than the Python that runs this
        return source

    @cached_property
    def _original_compiles(self) -> bool:
        return _compiles(self.text.source)

    @cached_property
    def _tree(self) -> "Tree":
        from smellscan.fixes.tree import Tree

        return Tree(self.text)


def _meet(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return first[0] <= second[1] and second[0] <= first[1]


def _combined(plans: Sequence[Plan]) -> list[Splice]:
    imports = sorted({splice for plan in plans for splice in plan.imports})
    splices = [splice for plan in plans for splice in plan.splices]
    return in_order(new for new in imports + splices if new.text or new.start < new.end)


def _compiles(source: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(in_older_syntax(source), "<fixed>", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return True
