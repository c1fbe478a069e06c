"""`dataflow.exceptions`, for callers that have no Program: classes go by their spelling."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

BROAD = frozenset({"Exception", "BaseException"})
_EXPECTING = regex(r"^(?:assert|expect)?_?[rR]aises|^expect_\w*(?:error|exception)")


class Handler(Struct, frozen=True):
    """An `except` clause, or a `with` that catches: `suppress(...)` or `pytest.raises(...)`."""

    statement: int  # the clause, or the `with`
    names: frozenset[str]  # the last name of each exception class; "BaseException" if bare
    is_expectation: bool = False  # a test that wants the exception

    @property
    def is_broad(self) -> bool:
        """Whether it catches Exception, BaseException or everything."""
        return not self.names.isdisjoint(BROAD)


def handlers_around(scope: Scope, item: v.Value | Statement) -> Iterator[Handler]:
    """The handlers in this scope that an exception raised here would meet, in order."""
    statements = scope.body.statements
    for context in scope.contexts(item):
        if context.kind is Within.TRY:
            for clause in scope.block(context.statement, "clauses"):
                yield Handler(clause, exception_names(scope, statements[clause].operands[0]))
        elif context.kind is Within.WITH and (call := scope.get(context.value, v.Call)):
            name = scope.last_name(call.func)
            if name == "suppress" or _EXPECTING.search(name):
                classes = call.args if name == "suppress" else call.args[:1]
                names = frozenset(one for at in classes for one in exception_names(scope, at))
                yield Handler(context.statement, names, name != "suppress")


def exception_names(scope: Scope, types: Id) -> frozenset[str]:
    """The last names of the classes in an `except` clause."""
    if types == NONE:
        return frozenset({"BaseException"})
    display = scope.get(scope.origin(types), v.Display)
    return frozenset(map(scope.last_name, display.items if display else [types]))


def is_anticipated(scope: Scope, item: v.Value, *exceptions: str) -> bool:
    """Whether the code names one of the exceptions in a handler around a use, or tests for it."""
    return _is_passed_to_expectation(scope) or any(
        handler.is_expectation or not handler.names.isdisjoint(exceptions)
        for inner, place in scope.outwards(item, through_functions=False)
        for handler in handlers_around(inner, place)
    )


def hiding_handler(scope: Scope, item: v.Value) -> Statement | None:
    """The broad handler that would catch a failure here and not raise again."""
    statements = scope.body.statements
    for handler in handlers_around(scope, item):
        if handler.is_broad:
            clause = statements[handler.statement]
            inside = statements[handler.statement + 1 : clause.end]
            raises = clause.kind == "except" and any(one.kind == "raise" for one in inside)
            return None if raises else clause
    return None


def _is_passed_to_expectation(scope: Scope) -> bool:
    """As the lambda is in `assertRaises(KeyError, lambda: ...)`."""
    if not scope.module.is_test or scope.parent is None:
        return False
    outer = scope.outer
    return any(
        _EXPECTING.search(outer.last_name(call.func))
        and scope.header.value in map(outer.origin, call.args)
        for _, call in outer.calls()
    )
