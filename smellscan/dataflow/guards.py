"""Names and annotations that exist only for type checkers."""

from smellscan.dataflow.conditions import (
    is_for_type_checkers,
    may_not_run_here,
    parts_of_test,
    tests_around,
)
from smellscan.dataflow.conditions.reachability import bound_for_type_checkers, is_never_evaluated
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.store.scope import Scope

__all__ = [
    "bound_for_type_checkers",
    "is_behind_availability_flag",
    "is_for_type_checkers",
    "is_never_evaluated",
    "may_not_run_here",
    "parts_of_test",
    "tests_around",
]


def is_behind_availability_flag(scope: Scope, item: v.Value) -> bool:
    """Whether a name that its module sets in a handler decides if this runs."""
    top = scope.module.scope
    return any(
        context.kind is Within.HANDLER
        for inner, test, _ in tests_around(scope, item)
        for binding in top.body.bindings.get(inner.path(test), ())
        for context in top.contexts(top.values[binding])
    )
