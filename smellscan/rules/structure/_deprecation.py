"""Code that will be removed, and so is not worth restructuring."""

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import says
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


@query(on_cycle=False)
def is_deprecated(program: Program, scope: Scope) -> bool:
    """Whether a scope or one around it says so, or its class warns of it when made."""
    text = scope.header.docstring if scope.parent else scope.module.facts.docstring
    if says(text.strip().partition("\n")[0], lexicon(program).design.retired):
        return True
    if scope.parent is None:
        return False
    runs = (
        [it for it in scope.children if it.name == "__init__"] if scope.kind == "class" else [scope]
    )
    is_marked = "deprecated" in scope.decorator_names or any(map(_warns_at_once, runs))
    return is_marked or is_deprecated(program, scope.parent)


def _warns_at_once(function: Scope) -> bool:
    """Whether every call of a function warns of a deprecation."""
    statements = function.body.statements
    return any(
        statements[function.statement_of(at)].parent == NONE
        and any(
            "deprecat" in function.last_name(part).lower()
            for part in (at, *function.arguments(call))
        )
        for at, call in function.calls()
    )
