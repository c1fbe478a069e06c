"""`dataflow.exceptions`, for callers that have no Program: classes go by their spelling."""

from collections.abc import Iterator

from smellscan.dataflow.catching import exception_names
from smellscan.dataflow.exceptions import ExceptionClass, leaves, swallows
from smellscan.dataflow.exceptions import Handler as Catch
from smellscan.facts import values as v
from smellscan.program.store.scope import Scope

__all__ = ["Catch", "catches", "leaves", "swallows"]


def catches(scope: Scope) -> Iterator[Catch]:
    """The handlers of a scope, in source order."""
    for index, statement in enumerate(scope.body.statements if scope.body.contexts[1:] else ()):
        types = statement.operands[:1] if statement.kind == "except" else []
        for _, entered in scope.each(statement.operands * (statement.kind == "with"), v.Entered):
            call = scope.get(entered.manager, v.Call)
            types += call.args if call and scope.last_name(call.func) == "suppress" else ()
        if types:
            names = {name for part in types for name in exception_names(scope, part)}
            yield Catch(scope, index, tuple(map(ExceptionClass, sorted(names))))
