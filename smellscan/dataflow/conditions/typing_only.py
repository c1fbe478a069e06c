"""Names and annotations that exist only for type checkers."""

from smellscan.dataflow.conditions.reachability import is_for_type_checkers
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query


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
