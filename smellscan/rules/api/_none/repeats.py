"""Look-ups that have been made before, with their failure dealt with."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.conditions.atoms import parts_of_test
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function
from smellscan.rules.api._none.uses import checks_in, exposed

_SEVERAL_ROWS = ("MultipleObjectsReturned", "MultipleResultsFound")


def follows_several_rows(scope: Scope, query: Id) -> bool:
    """Whether a query is in the handler for too many rows, and adds no condition to the first."""

    def terms(ids: Sequence[Id]) -> set[str]:
        written = (one for _, call in scope.each(ids, v.Call) for one in scope.arguments(call))
        return {scope.source(one) for one in written if not scope.get(one, v.Const)}

    for context in scope.contexts(scope.values[query]):
        if context.kind is Within.HANDLER and scope.last_name(context.value) in _SEVERAL_ROWS:
            tried = scope.block(scope.body.statements[context.statement].parent)
            own = scope.value_range(scope.statement_of(query))
            narrowing = [at for at in own if scope.last_name(at) != "order_by"]
            return terms(narrowing) <= terms([at for one in tried for at in scope.value_range(one)])
    return False


def is_found_by_decorator(program: Program, function: Scope, look_up: Id) -> bool:
    """Whether a decorator of the project makes the same look-up, and goes on only if it finds."""
    call = function.get(look_up, v.Call)
    return call is not None and any(
        _is_same(function, call, *earlier)
        for wrapper, wrapped in _wrappers(program, function)
        for earlier in _found_at(program, wrapper, wrapped, 1)
    )


def _wrappers(program: Program, function: Scope) -> Iterator[tuple[Scope, v.Value]]:
    """The inner functions of its decorators, each with its one read of what it wraps."""
    outer = function.outer
    for decorator in function.header.decorators:
        factory = outer.get(decorator, v.Call)
        for atom in type_of(program, outer, factory.func if factory else decorator):
            if type(atom) is Function and atom.scopes[-1].module.in_project:
                for maker in atom.scopes[-1].children if factory else atom.scopes[-1:]:
                    names = [parameter.name for parameter in maker.header.parameters[:1]]
                    for inner in maker.children:
                        reads = [read for _, read in inner.every(v.Outer) if read.name in names]
                        yield from ((inner, read) for read in reads if len(reads) == 1)


def _found_at(
    program: Program, scope: Scope, place: v.Value, depth: int
) -> Iterator[tuple[Scope, v.Call]]:
    """The calls that cannot have given None where a value is computed, and those behind them."""
    for test, holds in scope.tests(place):
        for check in checks_in(scope):
            if check.test in parts_of_test(scope, test) and check.sends_none(
                scope, test, not holds
            ):
                for call_id, call in scope.each(exposed(scope, check.subject), v.Call):
                    yield scope, call
                    for site in callees(program, scope, call_id) if depth else ():
                        yield from _found_by(program, site.callee, depth - 1)


def _found_by(program: Program, helper: Scope, depth: int) -> Iterator[tuple[Scope, v.Call]]:
    """The look-ups that must find something for a helper to give its one real result."""
    returned = (helper.values[at] for at in helper.body.returns if at != v.NONE)
    results = [one for one in returned if type(one) is not v.Const or one.value is not None]
    if helper.module.in_project and len(results) == 1:
        yield from _found_at(program, helper, results[0], depth)


def _is_same(scope: Scope, call: v.Call, other: Scope, earlier: v.Call) -> bool:
    def spellings(owner: Scope, made: v.Call) -> list[set[str]]:
        parts = (made.func, *owner.arguments(made))
        return [{owner.source(part), owner.source(owner.origin(part))} for part in parts]

    own, others = spellings(scope, call), spellings(other, earlier)
    return len(own) == len(others) and all(map(set.intersection, own, others))
