"""The reads of a local that fail without a search for a path."""

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

LISTING_NAMES = frozenset({"builtins.locals", "builtins.globals", "builtins.vars", "builtins.dir"})
SHADOWED = "is local to this function, and only a branch of it imports it"


def local_fault(scope: Scope, read: Id, value: v.Local) -> str:
    """What is wrong with a read, whichever way its tests come out; else empty."""
    reaching = scope.reaching(value.value)
    bindings = [binding for binding in reaching if type(scope.values[binding]) is not v.Opaque]
    if all(
        _is_update_of(scope, binding, read) or _ends_failed_try(scope, binding, read)
        for binding in bindings
    ):
        fault = "is read before this function has bound it"
    elif bindings != reaching and all(
        _shadows_import(scope, binding, value) for binding in bindings
    ):
        fault = SHADOWED
    else:
        return ""
    return "" if is_bound_by_closure(scope, value.name) else fault


def is_bound_by_closure(scope: Scope, name: str) -> bool:
    """Whether a nested function assigns a local, as `nonlocal`."""
    return any(name in inner.body.outer_writes for inner in scope.walk())


def _ends_failed_try(scope: Scope, binding: Id, read: Id) -> bool:
    """Had the last statement of a `try` bound its one name, no handler would be running."""
    statements, number = scope.body.statements, scope.statement_of(binding)
    last = statements[number]
    if last.kind not in ("assign", "annassign") or last.operands[1:] != [binding]:
        return False
    contexts = list(scope.contexts(scope.values[read]))
    return (
        any(
            context.kind is Within.HANDLER and statements[context.statement].parent == last.parent
            for context in contexts
        )
        and scope.block(last.parent)[-1] == number
        and not any(context.kind is Within.LOOP for context in contexts)
    )


def _shadows_import(scope: Scope, binding: Id, read: v.Local) -> bool:
    """An import under an `if` hides the module's own, from a read that no test guards."""
    top = scope.module.scope
    statement = scope.body.statements[scope.statement_of(binding)]
    return (
        statement.kind == "import"
        and statement.parent != NONE
        and scope.body.statements[statement.parent].kind == "if"
        and read.name in top.body.bindings
        and all(context.kind in (Within.TRY, Within.WITH) for context in scope.contexts(read))
    )


def _is_update_of(scope: Scope, binding: Id, read: Id) -> bool:
    """`name += ...` cannot bind a name for its own next pass: the first one fails."""
    bound = scope.get(binding, v.Bound)
    update = scope.get(bound.value, v.Binary) if bound else None
    return update is not None and update.in_place and update.left == read
