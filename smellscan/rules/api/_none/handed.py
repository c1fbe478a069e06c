"""None that is given to a function which uses it, or to a field which refuses it."""

from smellscan.core.finding import Evidence
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.model import without_none
from smellscan.rules.api._calls.excuses import is_any_replaced
from smellscan.rules.api._misfits.callees import entered_by
from smellscan.rules.api._misfits.validation import model_made_by, validated_type
from smellscan.rules.api._none.uses import Use, use_at, uses_in


def arguments_in(scope: Scope) -> list[tuple[Id, Id]]:
    """Each call with each of its arguments."""
    return [(at, given) for at, call in scope.calls() for given in scope.arguments(call)]


def use_by_callee(program: Program, scope: Scope, call_id: Id, argument: Id) -> Use | None:
    """How all that a call may run is sure to fail if an argument is None."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    if model := model_made_by(program, scope, call):
        for _, word in scope.each(call.keywords, v.Keyword):
            declared = validated_type(program, model, word.name) if word.value == argument else ()
            if declared and without_none(declared) == declared:
                verb = f"given for the field `{model.name}.{word.name}`"
                return Use(call_id, argument, verb, "ValueError")
    found = []
    for site in entered_by(program, scope, call_id):
        match = site.match()
        numbers = [number for number, given in match.passed if given == argument and match.fits]
        found.append((site.callee, numbers and sure_use(program, site.callee, numbers[0])))
    if not found or not all(use for _, use in found):
        return None
    function, use = found[0]
    if not use or is_any_replaced(program, scope, [(scope, call_id)]):
        return None
    step = Evidence(f"`{function.quote(use.operand)}` is {use.verb}", function.head(use.operand))
    verb = f"passed to `{scope.last_name(call_id) or function.name}`"
    return Use(call_id, argument, verb, use.exception, (step, *use.steps))


@query(on_cycle=None)
def sure_use(program: Program, function: Scope, number: int) -> Use | None:
    """Where a function uses a parameter, outside any test or `try`, as None cannot be used."""
    parameter = function.header.parameters[number]
    if parameter.kind in VARIADIC or "global:" + parameter.name in function.module.facts.index:
        return None
    reads = {
        at
        for at, read in function.every(v.Local)
        if read.value == number
        and all(context.kind is Within.WITH for context in function.contexts(read))
    }
    for at, operand in uses_in(program, function) if reads else ():
        if operand in reads:
            return use_at(function, at, operand)
    handed = (pair for pair in arguments_in(function) if pair[1] in reads) if reads else ()
    return next(filter(None, (use_by_callee(program, function, *pair) for pair in handed)), None)
