"""Names and annotations that exist only for type checkers."""

from smellscan.dataflow.conditions import (
    is_for_type_checkers,
    may_not_run_here,
    parts_of_test,
    tests_around,
)
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query

__all__ = [
    "bound_for_type_checkers",
    "is_behind_availability_flag",
    "is_for_type_checkers",
    "is_never_evaluated",
    "may_not_run_here",
    "parts_of_test",
    "tests_around",
]


@query(on_cycle=frozenset())
def bound_for_type_checkers(program: Program, module: Module) -> frozenset[str]:
    """The names that a module binds under `if TYPE_CHECKING` and nowhere else."""
    top = module.scope
    bindings = top.body.bindings
    if "use:TYPE_CHECKING" not in module.facts.index and "TYPE_CHECKING" not in bindings:
        return frozenset()
    return frozenset(
        name
        for name, ids in bindings.items()
        if all(
            top.values[one].context and is_for_type_checkers(top, top.values[one]) for one in ids
        )
    )


def is_never_evaluated(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether it is in an annotation that Python keeps as text, or does not keep."""
    if not any(context.kind is Within.ANNOTATION for context in scope.contexts(item)):
        return False
    is_postponed = "import:__future__" in scope.module.facts.index
    is_lazy = program.libraries.environment.version >= (3, 14)
    is_alias = any(one.kind == "type" and one.line == item.line for one in scope.body.statements)
    is_local = scope.kind == "function" and any(
        one.kind == "annassign" and one.line <= item.line <= one.end_line
        for one in scope.body.statements
    )
    return is_postponed or is_lazy or is_alias or is_local


def is_behind_availability_flag(scope: Scope, item: v.Value) -> bool:
    """Whether a name that its module sets in a handler decides if this runs."""
    top = scope.module.scope
    return any(
        context.kind is Within.HANDLER
        for inner, test, _ in tests_around(scope, item)
        for binding in top.body.bindings.get(inner.path(test), ())
        for context in top.contexts(top.values[binding])
    )
