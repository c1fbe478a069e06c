"""The calls that always give None, and those that give it when they find nothing."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import ClassVar

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.core.knowledge import Table
from smellscan.dataflow.conditions.exits import never_returns
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names, shipped_callers
from smellscan.program.calls.callsites import overrides
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function
from smellscan.rules.api._none.uses import Check, checks_in, exposed, is_none


class NoneTable(Table, frozen=True):
    """See `rules/knowledge/none.toml`."""

    table_name: ClassVar[str] = "none"

    procedures: frozenset[str]
    in_place: frozenset[str]
    look_ups: frozenset[str]
    getters: frozenset[str]


class Kind(Enum):
    """When a value is None."""

    ALWAYS = auto()
    ON_MISS = auto()
    GET = auto()
    OWN = auto()
    ON_FAILURE = auto()  # a handler returns it, whatever the arguments are
    IF_LEFT_EMPTY = auto()


class Source(Struct, frozen=True):
    """Why a value is or may be None."""

    kind: Kind
    evidence: tuple[Evidence, ...] = ()
    function: Scope | None = None  # the project's function that is called


def source_of(program: Program, scope: Scope, value_id: Id) -> Source | None:
    """Why a call or a subscript may give None. Its spelling rules out most before any is resolved."""
    value = scope.values[value_id]
    if type(value) is not v.Call and type(value) is not v.Subscript:
        return None
    for model in models_in_use(program):
        if declaration := model.left_empty(program, scope, value_id):
            return Source(Kind.IF_LEFT_EMPTY, (declaration,))
    if type(value) is not v.Call:
        return None
    name, table = scope.last_name(value_id), program.knowledge.load(NoneTable)
    is_in_place = scope.literal(scope.argument(value, None, "inplace")) is True
    if is_in_place or name in _spellings(program):
        names = dotted_names(program, scope, value_id)
        packages = {each.partition(".")[0] for each in names}
        is_own = any(site.callee.module.in_project for site in callees(program, scope, value_id))
        if not is_own:
            if names & table.procedures or (is_in_place and packages & table.in_place):
                return Source(Kind.ALWAYS) if _is_resolved(program, scope, value) else None
            if names & table.look_ups:
                return Source(Kind.ON_MISS)
            if names & table.getters and len(scope.arguments(value)) == 1:
                return Source(Kind.GET)
    return _own_source(program, scope, value_id, value) if _may_be_own(program, name) else None


def checked_elsewhere(program: Program, function: Scope) -> tuple[list[tuple[Scope, Check]], int]:
    """The checks that shipped callers make of a function's result, and how many calls there are."""
    sites = shipped_callers(program, function)
    found = []
    for site in sites:
        for check in checks_in(site.scope):
            if site.id in exposed(site.scope, check.subject):
                found.append((site.scope, check))
                break
    return found, len(sites)


@query(on_cycle=frozenset())
def _spellings(program: Program) -> frozenset[str]:
    table = program.knowledge.load(NoneTable)
    return frozenset(n.rpartition(".")[2] for n in table.procedures | table.look_ups | table.getters)


@query(on_cycle=False)
def _may_be_own(program: Program, name: str) -> bool:
    """Whether some function of the project with a name returns None, a look-up or nothing."""
    return any(
        not function.body.returns or any(_suspect_results(program, function))
        for function in program.project.scopes_with("def:" + name)
        if function.kind == "function" and not function.module.is_test
    )


def _suspect_results(program: Program, function: Scope) -> Iterator[Id]:
    for result in function.body.returns:
        for part in exposed(function, result) if result != NONE else [NONE]:
            name = function.last_name(part) if function.get(part, v.Call) else ""
            is_look_up = name in _spellings(program) or program.project.paths_with("def:" + name)
            if part == NONE or is_none(function, part) or is_look_up:
                yield part


def _is_resolved(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether what is called is one function, and no decorator changes its result."""
    atoms = type_of(program, scope, call.func)
    functions = {atom.scopes[-1] for atom in atoms if type(atom) is Function and atom.keeps_result}
    return len(functions) == 1 and all(type(atom) is Function for atom in atoms)


def _own_source(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Source | None:
    sites = callees(program, scope, call_id)
    if len({site.callee for site in sites}) != 1 or not _is_resolved(program, scope, call):
        return None
    function = sites[0].callee
    is_awaited = any(each.value == call_id for _, each in scope.each(
        range(call_id + 1, len(scope.values))[:1], v.Await))
    if not function.module.in_project or function.header.is_async != is_awaited:
        return None
    if function.owner and overrides(program, function.owner, function.name):
        return None
    source = _result_of(program, function)
    return None if source and never_returns(program, scope, call_id) else source


@query(on_cycle=None)
def _result_of(program: Program, function: Scope) -> Source | None:
    body, name = function.body, function.name
    if function.kind != "function" or body.yields or function.module.is_stub:
        return None
    statements = [each for each in body.statements if each.kind == "return"]
    empty = [s for s in statements if s.operands[0] == NONE or is_none(function, s.operands[0])]
    if len(empty) == len(statements):
        is_stub = function.is_placeholder or len(body.statements) == len(empty)
        is_plain = {"staticmethod", "classmethod"}.issuperset(function.decorator_names)
        if is_stub or not is_plain or not (empty or body.falls_through):
            return None
        why = Evidence(f"`{name}` returns nothing", function.name_location)
        return Source(Kind.ALWAYS, (why,), function)
    for statement in empty:
        contexts = [context.kind for context in function.contexts(statement)]
        if contexts[:1] == [Within.HANDLER]:
            why = Evidence(f"`{name}` returns None after a failure", function.head(statement))
            return Source(Kind.ON_FAILURE, (why,), function)
    for statement in empty[-1:]:
        why = Evidence(f"`{name}` returns None here", function.head(statement))
        return Source(Kind.OWN, (why,), function)
    for statement in statements:
        for part in exposed(function, statement.operands[0]):
            inner = source_of(program, function, part)
            if inner and inner.kind is not Kind.ALWAYS:
                why = Evidence(f"`{name}` returns `{function.quote(part)}`", function.head(part))
                kind = inner.kind if inner.kind is Kind.ON_FAILURE else Kind.OWN
                return Source(kind, (why, *inner.evidence), function)
    return None
