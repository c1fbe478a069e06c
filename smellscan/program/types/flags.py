"""The branches of a function that one call's constant arguments rule out."""

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import Evaluator, Instance, Type


def flag_of(type_: Type) -> bool | None:
    """The value, if a type is just True or just False."""
    only = type_[0] if len(type_) == 1 else None
    return only.literal if type(only) is Instance and type(only.literal) is bool else None


def given_truth(evaluator: Evaluator, scope: Scope, test: Id) -> bool | None:
    """How a test comes out, if the flags that are supposed for the parameters settle it."""
    if not (evaluator.depth and evaluator.doubts_annotations):
        return None
    origin = scope.origin(test)
    value = scope.values[origin]
    if type(value) is v.Unary and value.op == "not":
        inner = given_truth(evaluator, scope, value.operand)
        return None if inner is None else not inner
    if type(value) is v.Logical:
        results = [given_truth(evaluator, scope, operand) for operand in value.operands]
        decisive = value.op == "or"
        return decisive if decisive in results else None if None in results else not decisive
    return flag_of(evaluator.type_of(scope, origin)) if type(value) is v.Param else None


def is_ruled_out(evaluator: Evaluator, scope: Scope, value: v.Value) -> bool:
    """Whether those flags keep the call away from a value."""
    return any(
        given_truth(evaluator, scope, context.value) is (not context.holds)
        for context in scope.contexts(value)
        if context.kind in (Within.TEST, Within.PASSED)
    )
