"""The branches of a function that one call's constant arguments rule out."""

from functools import partial

from smellscan.facts import values as v
from smellscan.facts.truth import joint_truth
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
    if type(value) is v.Unary or type(value) is v.Logical:
        return joint_truth(value, partial(given_truth, evaluator, scope))
    return flag_of(evaluator.type_of(scope, origin)) if type(value) is v.Param else None


def is_ruled_out(evaluator: Evaluator, scope: Scope, value: v.Value) -> bool:
    """Whether those flags keep the call away from a value."""
    return any(
        given_truth(evaluator, scope, test) is (not holds) for test, holds in scope.tests(value)
    )
