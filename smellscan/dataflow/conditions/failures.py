"""Which statements of a `try` are seen to fail, so that a path may leave it there."""

from smellscan.dataflow.conditions.table import ConditionsTable
from smellscan.dataflow.effects import IO, LEAVING, OUTPUT, Effect, Kind, effects
from smellscan.dataflow.exceptions import (
    Handler,
    builtin_exception,
    exception_classes,
    handlers_around,
)
from smellscan.dataflow.reach import Region
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_DEPTH = 2
_FALLIBLE = (v.Call, v.Subscript, v.Attr, v.Await, v.Imported, v.Binary, v.Unpacked)
_FAILING = (IO - {Kind.CACHE}) | {Kind.RAISE}


def can_fail(program: Program, scope: Scope, statement: int, handler: Handler | None) -> bool:
    """Whether there is evidence that a statement raises what a handler, or a `finally`, gets.

    A handler is evidence that something in its `try` fails, at the latest the last thing that can.
    """
    if handler and statement == _last_fallible(program, scope, handler.opening):
        return True
    region = Region.run(scope, statement)
    takes_all = handler is None or handler.is_broad
    if handler is None or takes_all or handler.takes(builtin_exception(program, "ValueError")):
        parsers = program.knowledge.load(ConditionsTable).parsers
        if any(parsers & dotted_names(program, scope, call_id) for call_id, _ in region.calls()):
            return True
    return any(
        _gets_out(program, effect) and (takes_all or _is_taken(program, effect, handler))
        for effect in effects(program, region, _FAILING, _DEPTH)
    )


@query(on_cycle=True)
def may_not_return(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call that is made for its effect may be there to raise or to exit."""
    region = Region.call(scope, call_id)
    if any(not effect.action.is_guess for effect in effects(program, region, OUTPUT, 0)):
        return False
    functions = [site.callee for site in callees(program, scope, call_id)]
    return not functions or any(
        (function.module.in_project and function.is_placeholder)
        or any(effects(program, function, LEAVING, int(function.module.in_project)))
        for function in functions
        if not function.module.is_stub
    )


@query(on_cycle=NONE)
def _last_fallible(program: Program, scope: Scope, opening: int) -> int:
    statements = scope.body.statements
    for index in reversed(range(opening + 1, statements[scope.block(opening)[-1]].end)):
        region, is_simple = Region.run(scope, index), statements[index].end == index + 1
        is_fallible = any(isinstance(scope.values[each], _FALLIBLE) for each in region.values)
        if is_simple and is_fallible and not any(effects(program, region, OUTPUT, 0)):
            return index
    return NONE


def _gets_out(program: Program, effect: Effect) -> bool:
    """Whether no function on the way handles a failure."""
    places = [(step.scope, step.scope.values[step.id]) for step in effect.chain[1:]]
    inner = [*places, (effect.scope, effect.item)] if effect.chain else []
    return not effect.action.is_guess and not any(
        any(handlers_around(program, *place)) for place in inner
    )


def _is_taken(program: Program, effect: Effect, handler: Handler | None) -> bool:
    scope = effect.scope
    raised = scope.body.statements[effect.statement].operands[0] if effect.id == NONE else NONE
    call = scope.get(raised, v.Call)
    classes = exception_classes(program, scope, call.func if call else raised)
    return handler is not None and raised != NONE and any(map(handler.takes, classes))
