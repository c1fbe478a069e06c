"""Statements that make a value and do nothing with it."""

import re
from collections.abc import Iterator
from typing import ClassVar

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Finding, Level
from smellscan.core.knowledge import Entry, Regex, Table
from smellscan.dataflow.exceptions import handlers_around
from smellscan.dataflow.reach import functions_at
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, without_none
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import shipped_scopes


class Calls(Entry, frozen=True):
    """Some methods of some classes."""

    owners: tuple[str, ...]
    names: tuple[str, ...]


class PureCalls(Table, frozen=True):
    """See `rules/knowledge/pure-calls.toml`."""

    table_name: ClassVar[str] = "pure-calls"

    purposes: frozenset[str]
    cell_marker: Regex
    calls: list[Calls]


class Spared(Reason):
    """See the rule's page."""

    VALIDATES = "validates"
    SHOWN = "shown"
    LEFTOVER = "leftover"


class DiscardedResult(ProgramRule):
    """Looks at each call that is a statement of its own."""

    name = "discarded-result"
    family = "reliability"
    level = Level.WARNING
    tables = (PureCalls,)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check the calls of classes, and those that are spelled like a pure one."""
        for scope in shipped_scopes(module):
            for statement in scope.body.statements:
                if statement.kind == "expr" and (call := scope.get(statement.operands[0], v.Call)):
                    yield from self._check(program, scope, statement, call)

    def _check(
        self, program: Program, scope: Scope, statement: Statement, call: v.Call
    ) -> Iterator[Finding | Exemption]:
        at = statement.operands[0]
        name = scope.last_name(at)
        pure = _pure_names(program).get(name)
        if pure and _is_pure(program, scope, at, call, pure):
            message = f"the result of `{scope.quote(at)}` is dropped, and the call changes nothing"
            help = "assign the result, or delete the call"
        elif name.lstrip("_")[:1].isupper() and _is_exception(program, scope, call):
            message = f"`{name}` is made and never raised, so the code after it runs"
            help = "put `raise` before it"
        else:
            return
        if _ends_cell(program, scope, statement):
            yield self.exempt(Spared.SHOWN, scope.head(at))
        elif any(
            all(_drops(scope, tried) for tried in handler.covered.each_statement())
            for handler in handlers_around(program, scope, statement)
        ):
            yield self.exempt(Spared.VALIDATES, scope.head(at))
        elif pure and _is_leftover(scope, at, call):
            yield self.exempt(Spared.LEFTOVER, scope.head(at))
        else:
            yield self.finding(message, scope.head(at), help=help)


@query(on_cycle={})
def _pure_names(program: Program) -> dict[str, set[str]]:
    """The full names of the pure calls, by their last."""
    found: dict[str, set[str]] = {}
    for entry in program.knowledge.load(PureCalls).calls:
        for name in entry.names:
            found.setdefault(name, set()).update(f"{owner}.{name}" for owner in entry.owners)
    return found


def _is_pure(program: Program, scope: Scope, at: Id, call: v.Call, names: set[str]) -> bool:
    purposes = program.knowledge.load(PureCalls).purposes
    for _, word in scope.each(call.keywords, v.Keyword):
        if not word.name or (word.name in purposes and scope.literal(word.value) is not False):
            return False
    if names.isdisjoint(dotted_names(program, scope, at)):
        return False
    method = scope.get(call.func, v.Attr)
    receivers = without_none(type_of(program, scope, method.base)) if method else ()
    # `sub` and `sorted` may be run for what their callback does; `map` and `filter` never call it.
    has_callback = scope.last_name(at) in ("sub", "sorted") and any(
        functions_at(program, scope, given) for given in scope.arguments(call)
    )
    return (
        len({getattr(atom, "cls", atom) for atom in receivers}) <= 1
        and not has_callback
        and not any(site.callee.module.in_project for site in callees(program, scope, at))
    )


def _is_exception(program: Program, scope: Scope, call: v.Call) -> bool:
    """One whose constructor does more than keep its arguments may be made for that, as to log."""
    made = type_of(program, scope, call.func)
    return bool(made) and all(
        type(atom) is ClassValue
        and "builtins.BaseException" in ancestor_names(program, atom.cls)
        and not any(map(_acts_when_made, own_ancestors(program, atom.cls)))
        for atom in made
    )


def _acts_when_made(cls: Scope) -> bool:
    return any(
        statement.kind == "raise"
        or (statement.kind == "expr" and method.last_name(statement.operands[0]) != "__init__")
        for method in cls.children
        if method.name in ("__init__", "__new__", "__post_init__")
        for statement in method.body.statements
    )


def _is_leftover(scope: Scope, at: Id, call: v.Call) -> bool:
    """Whether a chain of methods starts from something that nothing reads afterwards."""
    receiver = NONE
    link: v.Call | None = call
    while link and (method := scope.get(link.func, v.Attr)):
        receiver, link = method.base, scope.get(method.base, v.Call)
    variable = scope.get(receiver, v.Local)
    if variable is None or scope.kind != "function" or scope.loops(call):
        return receiver != NONE and link is not None
    later = scope.each(range(at, len(scope.values)), v.Local)
    return all(read.name != variable.name for _, read in later)


def _drops(scope: Scope, statement: Statement) -> bool:
    """Whether a statement is there only to be tried, or to say that the trial passed."""
    is_verdict = statement.kind in ("return", "assign") and scope.get(
        statement.operands[0], v.Const
    )
    return statement.kind == "expr" or bool(is_verdict)


def _ends_cell(program: Program, scope: Scope, statement: Statement) -> bool:
    notebook = scope.module.facts.notebook
    if notebook and statement.line in notebook.timed:
        return True
    if notebook and not scope.parent and "store:ast_node_interactivity" in scope.module.facts.index:
        return True
    if statement.parent != NONE:
        return False
    if scope.kind != "module":
        return "cell" in scope.decorator_names  # marimo's
    marker, lines = re.compile(program.knowledge.load(PureCalls).cell_marker), scope.module.lines
    later = (other.line for other in scope.body.statements if other.line > statement.end_line)
    following = next(later, None)
    return any(map(marker.match, lines[statement.end_line : following] if following else lines))
