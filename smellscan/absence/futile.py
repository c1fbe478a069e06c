"""An import of the project's own code that a handler lets fail, though it can never succeed."""

from smellscan.core.finding import Evidence
from smellscan.dataflow.exceptions import handlers_around
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

ALWAYS_FAILS = Evidence(
    "this is the project's own code, so the import fails in every environment and the handler"
    " always runs"
)


def is_futile(program: Program, scope: Scope, value: v.Imported) -> bool:
    """Whether shipped code goes on to call what it tries to import, and has no other source for it.

    What is generated or left to each installation, as a version or a setting, is read, not called.
    """
    if scope.module.is_test or value.name in ("", "*"):
        return False
    statement = scope.body.statements[scope.statement_of(scope.values.index(value))]
    names = {bound.name for _, bound in scope.every(v.Bound) if bound.value in statement.operands}
    handlers = list(handlers_around(program, scope, value))
    is_supplied = any(
        bound.name in names and scope.get(bound.value, v.Const) is None
        for handler in handlers
        for _, bound in scope.each(handler.body.values, v.Bound)
    )
    is_called = any(
        inner.path(call.func) in names for inner in scope.walk() for _, call in inner.calls()
    )
    return bool(handlers) and is_called and not is_supplied
