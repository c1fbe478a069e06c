"""The calls that always give None, and those that give it when they find nothing."""

from collections.abc import Iterator
from enum import Enum
from itertools import islice
from typing import ClassVar

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.core.knowledge import Table
from smellscan.dataflow.conditions.atoms import parts_of_test
from smellscan.dataflow.conditions.environment import MISSING_NAME
from smellscan.dataflow.conditions.exits import cuts_off, earlier_statements, never_returns
from smellscan.dataflow.conditions.witness import overlap, subjects
from smellscan.dataflow.effects import OUTPUT, own_effects
from smellscan.dataflow.evaluate import Constants, Evaluator, constants
from smellscan.dataflow.exceptions import exception_classes
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names, shipped_callers
from smellscan.program.calls.callsites import CallSite, overrides
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import NONE_TYPE, Function, NoneValue
from smellscan.rules.api._calls.excuses import is_replaced
from smellscan.rules.api._none.repeats import follows_several_rows
from smellscan.rules.api._none.uses import checks_in, exposed, is_none

_FEWEST_CHECKS = 2
_MISSES = frozenset({"LookupError", "StopIteration", "DoesNotExist", "ObjectDoesNotExist", "Empty"})


class NoneTable(Table, frozen=True):
    """See `rules/knowledge/none.toml`."""

    table_name: ClassVar[str] = "none"

    procedures: frozenset[str]
    in_place: frozenset[str]
    searches: frozenset[str]
    queries: frozenset[str]
    getters: frozenset[str]
    inputs: frozenset[str]


class Kind(Enum):
    """When a value is None, in the words of a message."""

    ALWAYS = ""
    INPUT = "if the client leaves it out"
    QUERY = "if there is no such row"
    GETTER = "if the key is missing"
    SEARCH = "if nothing matches"
    FAILURE = "after a failure"
    RETURN = "on some of its paths"


class Source(Struct, frozen=True):
    """Why a value is or may be None."""

    kind: Kind
    evidence: tuple[Evidence, ...] = ()
    function: Scope | None = None  # the project's function that is called
    statement: int = NONE  # its `return`


@query(on_cycle=None)
def source_of(program: Program, scope: Scope, value_id: Id) -> Source | None:
    """Why a call or a subscript may give None."""
    for model in models_in_use(program):
        if declaration := model.left_empty(program, scope, value_id):
            return Source(Kind.INPUT, (declaration,))
    call, name = scope.get(value_id, v.Call), scope.last_name(value_id)
    if call is None:
        return None
    is_in_place = scope.literal(scope.argument(call, None, "inplace")) is True
    may_be_listed, may_be_own = (
        is_in_place or name in _spellings(program),
        _may_be_own(program, name),
    )
    sites = callees(program, scope, value_id) if may_be_listed or may_be_own else []
    if any(site.callee.module.in_project for site in sites):
        return _own_source(program, sites) if may_be_own else None
    kind = _listed_kind(program, scope, value_id, call, is_in_place) if may_be_listed else None
    if kind is Kind.QUERY and follows_several_rows(scope, value_id):
        return None
    return Source(kind) if kind else None


def _listed_kind(
    program: Program, scope: Scope, call_id: Id, call: v.Call, is_in_place: bool
) -> Kind | None:
    table, names = program.knowledge.load(NoneTable), dotted_names(program, scope, call_id)
    if is_in_place and any(name.partition(".")[0] in table.in_place for name in names):
        is_declared = NoneValue in map(type, type_of(program, scope, call_id))
        return Kind.ALWAYS if is_declared else None
    if names & table.procedures:
        is_declared = type_of(program, scope, call_id) == NONE_TYPE  # a subclass may return itself
        return Kind.ALWAYS if is_declared and _is_resolved(program, scope, call) else None
    listed = {Kind.SEARCH: table.searches, Kind.QUERY: table.queries}
    if len(scope.arguments(call)) == 1:
        listed |= {Kind.INPUT: table.inputs, Kind.GETTER: table.getters}
    return next((kind for kind, known in listed.items() if names & known), None)


@query(on_cycle=None)
def usual_check(program: Program, function: Scope) -> Evidence | None:
    """One check of a function's result, if most of its shipped callers make one."""
    sites = shipped_callers(program, function)
    found = []
    for site in sites:
        scope = site.scope
        checks = (check for check in checks_in(scope) if site.id in exposed(scope, check.subject))
        found += [scope.head(check.test) for check in islice(checks, 1)]
    if len(found) < _FEWEST_CHECKS or 2 * len(found) <= len(sites):
        return None
    return Evidence(f"{len(found)} of its {len(sites)} calls check the result, as here", found[0])


@query(on_cycle=frozenset())
def _spellings(program: Program) -> frozenset[str]:
    table = program.knowledge.load(NoneTable)
    names = table.procedures | table.searches | table.queries | table.getters | table.inputs
    return frozenset(name.rpartition(".")[2] for name in names)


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


def _own_source(program: Program, sites: list[CallSite]) -> Source | None:
    scope, call_id, function = sites[0].scope, sites[0].id, sites[0].callee
    following = scope.each(range(call_id + 1, len(scope.values))[:1], v.Await)
    if function.header.is_async != any(following) or not _is_resolved(
        program, scope, sites[0].call
    ):
        return None
    others = overrides(program, function.owner, function.name) if function.owner else ()
    if any(not other.module.is_test for other in others):
        return None
    sources = _results(program, function)
    if not sources or never_returns(program, scope, call_id):
        return None
    if is_replaced(program, scope, type_of(program, scope, sites[0].call.func)):
        return None
    run, statements = (
        Evaluator(program, function, _given(program, sites[0])),
        function.body.statements,
    )
    return next(
        (s for s in sources if s.statement == NONE or run.may_reach(statements[s.statement])), None
    )


def _given(program: Program, site: CallSite) -> dict[Id, Constants]:
    """The constants that a call passes, or leaves to the defaults."""
    match, function = site.match(), site.callee
    given = {
        number: constants(program, function.outer, parameter.default)
        for number, parameter in enumerate(function.header.parameters)
        if not match.is_spread
    }
    return given | {number: constants(program, site.scope, at) for number, at in match.passed}


@query(on_cycle=())
def _results(program: Program, function: Scope) -> tuple[Source, ...]:
    """The ways in which one of the project's functions gives None, the most telling first."""
    body, name = function.body, function.name
    if function.kind != "function" or body.yields or function.module.is_stub:
        return ()
    returns = {
        at: each.operands[0] for at, each in enumerate(body.statements) if each.kind == "return"
    }
    empty = [at for at, result in returns.items() if result == NONE or is_none(function, result)]
    if len(empty) == len(returns):
        why = Evidence(f"`{name}` returns nothing", function.name_location)
        return (Source(Kind.ALWAYS, (why,), function),) if _is_procedure(program, function) else ()
    found = []
    for at, result in returns.items():
        statement = body.statements[at]
        why = Evidence(f"`{name}` has `{function.quote(statement)}`", function.head(statement))
        if at in empty:
            found.append(Source(_occasion(program, function, statement), (why,), function, at))
        for part in () if at in empty else exposed(function, result, program):
            inner = source_of(program, function, part)
            if inner and inner.kind is not Kind.ALWAYS and not _is_tested_first(function, part, at):
                kind = Kind.GETTER if inner.kind is Kind.INPUT else inner.kind
                found.append(Source(kind, (why, *inner.evidence), function, at))
    found = [source for source in found if not _is_cut_off(program, function, source.statement)]
    return tuple(sorted(found, key=lambda source: list(Kind).index(source.kind)))


def _is_cut_off(program: Program, function: Scope, statement: int) -> bool:
    earlier = earlier_statements(program, function, statement, "expr")
    return any(cuts_off(program, function, each) for each in earlier)


def _is_procedure(program: Program, function: Scope) -> bool:
    """Whether a function that returns no value does some work, and so is no placeholder."""
    body = function.body
    # A method that only logs is there to be overridden, perhaps by a plug-in.
    logs = own_effects(program, function, OUTPUT) if function.owner else ()
    return (
        not function.is_placeholder
        and len(body.statements) > len(body.returns) + len(logs)
        and (body.falls_through or bool(body.returns))
        and {"staticmethod", "classmethod"}.issuperset(function.decorator_names)
    )


def _occasion(program: Program, function: Scope, statement: Statement) -> Kind:
    """What leads to a `return None`: a handler, or a check of a call that has given None."""
    for context in islice(function.contexts(statement), 1):
        if context.kind is Within.HANDLER:
            classes = exception_classes(program, function, context.value)
            names = {base.rpartition(".")[2] for cls in classes for base in (cls.name, *cls.bases)}
            return Kind.RETURN if names & (MISSING_NAME | _MISSES) else Kind.FAILURE
        for check in checks_in(function) if context.kind is Within.TEST else ():
            is_part = check.test in parts_of_test(function, context.value)
            for part in exposed(function, check.subject) if is_part else ():
                inner = source_of(program, function, part)
                if inner and inner.kind in (Kind.QUERY, Kind.FAILURE):
                    return inner.kind
    return Kind.RETURN


def _is_tested_first(function: Scope, part: Id, statement: int) -> bool:
    """Whether a test before a `return` is about what its look-up is given."""
    about = subjects(function, part, 0)
    tests = function.tests(function.body.statements[statement])
    return any(overlap(subjects(function, test), about) for test, _ in tests)
