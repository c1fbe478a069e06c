"""Finds code that is run again after an error which may have come after the work was done."""

from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.effects import OUTPUT, SLEEPS, action_of
from smellscan.dataflow.evaluate import Constants, Evaluator
from smellscan.dataflow.exceptions import Handler, exception_classes, handlers
from smellscan.dataflow.reach import Region, functions_at
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Context, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import has_loop, innermost_loop, live_callers, parameter_at
from smellscan.rules.reliability._decorated import (
    argument_for,
    called_parameters,
    decorated_by,
    wrapped_parameter,
)
from smellscan.rules.reliability._knowledge import Reliability

_STATUS = ("status_code", "status", "ok", "is_success")
_DATA_ERRORS = frozenset({"KeyError", "IndexError", "LookupError", "TypeError", "ValueError"})


class Retry(Struct, frozen=True):
    """Code that may run more than once for one request."""

    attempt: Region  # what is tried
    repeated: range  # the values of that scope which are evaluated afresh for each attempt
    location: Location  # the handler, decorator or call that repeats it
    mechanism: Location | None = None  # the handler, where that is in a helper
    judged: frozenset[Id] | None = None  # if a test ends the loop, the values that it goes by


def retries_in(program: Program, scope: Scope) -> Iterator[Retry]:
    """The retries that a scope makes, or lends to other functions as a helper or decorator."""
    table = program.knowledge.load(Reliability)
    for decorator in scope.header.decorators if scope.kind == "function" else ():
        if _is_library_retry(program, scope.outer, decorator, table):
            yield _whole(scope, scope.outer.head(decorator))
    keys, loops = scope.module.facts.index, has_loop(scope)
    if not loops and not any(
        scope.number in keys.get("call:" + name, ()) for name in (scope.name, "retry")
    ):
        return
    iterates = any(scope.number in keys.get("call:" + name, ()) for name in table.retriers)
    for index, statement in enumerate(scope.body.statements if iterates else ()):
        element = scope.get(statement.operands[0], v.Element) if statement.kind == "for" else None
        if element and _is_library_retry(program, scope, scope.origin(element.iterable), table):
            region = Region.run(scope, index)
            yield Retry(region, region.values, scope.head(statement))
    for catch in handlers(program, scope):
        retry = _retry_after(program, catch)
        if retry and _catches_ambiguous(catch, table):
            if not any(called_parameters(catch.covered)):
                yield retry
            yield from _lent(program, catch)
    yield from _on_status(program, scope)


class _Reply(Evaluator):
    """Evaluates tests for a reply that has some status."""

    def __init__(self, program: Program, scope: Scope, status: int) -> None:
        super().__init__(program, scope)
        self._status = status

    def compute(self, value_id: Id) -> Constants:
        member = self.scope.get(value_id, v.Attr)
        if member is None or member.name not in _STATUS:
            return super().compute(value_id)
        return (self._status if member.name.startswith("status") else self._status < 400,)


def _on_status(program: Program, scope: Scope) -> Iterator[Retry]:
    """Loops that go round again after a reply of 5xx, which a gateway gives on a timeout."""
    if not any(scope.number in scope.module.facts.index.get("use:" + name, ()) for name in _STATUS):
        return
    for index, test in enumerate(scope.body.statements):
        loop = innermost_loop(scope, test) if test.kind == "if" else None
        if loop is None or not _repeats_after_server_error(program, scope, index):
            continue
        body = Region.run(scope, loop.statement)
        reply = sources(scope, test.operands[0])
        sent = [call_id for call_id, _ in body.calls() if call_id in reply]
        attempt = Region.run(scope, scope.statement_of(sent[-1])) if sent else None
        is_handled = any(statement.kind == "except" for statement in body.each_statement())
        if attempt and not is_handled and _tries_the_same(program, attempt, loop):
            yield Retry(attempt, body.values, scope.head(test))


def _repeats_after_server_error(program: Program, scope: Scope, index: int) -> bool:
    """Whether an `if` on a reply's status leaves its loop on success and not on a 502."""
    statements, test = scope.body.statements, scope.body.statements[index].operands[0]
    if not any(member.name in _STATUS for _, member in scope.each(sources(scope, test), v.Attr)):
        return False
    on_success, on_error = (_Reply(program, scope, status).truth(test) for status in (200, 502))
    if {on_success, on_error} != {True, False}:
        return False
    last = statements[scope.block(index)[-1]].kind
    following = [other for other in scope.block(statements[index].parent) if other > index]
    others = [statements[other] for other in following + scope.block(index, "else")]
    leaves = any(other.kind in ("return", "break", "raise") for other in others)
    if on_error:
        return last == "continue" and leaves
    is_checked = any(
        "status" in scope.source(other)
        if other.kind == "if"
        else "raise_for_status" in scope.source(other)
        for other in others
    )
    return last in ("return", "break") and not (leaves or is_checked)


def _whole(function: Scope, location: Location, mechanism: Location | None = None) -> Retry:
    region = Region.whole(function)
    return Retry(region, region.values, location, mechanism)


def _is_library_retry(program: Program, scope: Scope, use: Id, table: Reliability) -> bool:
    name, call = scope.last_name(use), scope.get(use, v.Call)
    is_task = call is not None and scope.argument(call, None, "autoretry_for") != NONE
    if not is_task and (
        name not in table.retriers or functions_at(program, scope, call.func if call else use)
    ):
        return False
    words = words_in(scope, sources(scope, use)).split()
    errors = [word for word in words if word.endswith(("Error", "Exception", "Timeout"))]
    errors = [word for word in errors if word != "RetryError"]
    is_selective = any(word.startswith("retry_if_") for word in words) or "giveup" in words
    return any(word in table.ambiguous_errors for word in errors) or not (errors or is_selective)


def _catches_ambiguous(catch: Handler, table: Reliability) -> bool:
    if not catch.is_suppress and catch.scope.last_name(catch.clause.operands[0]).islower():
        return True  # `socket.timeout`, or a helper's setting, which is nearly always broad
    return any(
        # Outside httpx, an `HTTPError` means that the server refused.
        cls.name in table.ambiguous_errors and (cls.name != "HTTPError" or "httpx" in cls.full_name)
        for cls in catch.classes
    )


def _retry_after(program: Program, catch: Handler) -> Retry | None:
    """What runs again once a handler is done: a loop's body, or a function that calls itself."""
    scope = catch.scope
    for call_id, call in catch.body.calls():
        method = scope.get(call.func, v.Attr)
        is_own = method is None or scope.method_of_self(method.base) is not None
        is_task = method is not None and method.name == "retry"
        if is_task or (is_own and scope.last_name(call_id) == scope.name):
            return Retry(catch.covered, range(len(scope.values)), catch.location)
    loop = innermost_loop(scope, catch.clause)
    continues = any(statement.kind == "continue" for statement in catch.body.each_statement())
    exits = (
        list(_exit_tests(catch, loop.statement))
        if loop and (continues or catch.falls_through)
        else []
    )
    if not (loop and exits and _tries_the_same(program, catch.covered, loop)):
        return None
    judged = frozenset(sources(scope, *chain(*exits))) if all(exits) else None
    return Retry(catch.covered, scope.value_range(loop.statement), catch.location, judged=judged)


def _exit_tests(catch: Handler, loop: int) -> Iterator[list[Id]]:
    """For each way to end the loop when nothing is raised, the tests that lead to it."""
    scope, statements = catch.scope, catch.scope.body.statements
    head = statements[loop]
    flags = sources(scope, head.operands[0]) if head.kind == "while" else []
    for statement in statements[catch.opening : head.end]:
        sets_flag = statement.kind == "assign" and statement.operands[-1] in flags
        around = [context for context in scope.contexts(statement) if context.statement > loop]
        is_normal = all(context.kind is not Within.HANDLER for context in around)
        if is_normal and (sets_flag or statement.kind in ("return", "break")):
            yield [context.value for context in around if context.kind is Within.TEST]


def _tries_the_same(program: Program, attempt: Region, loop: Context) -> bool:
    """Whether each pass tries the same thing, and not the next item, page or server."""
    scope, body = attempt.scope, attempt.scope.value_range(loop.statement)
    calls = [at for at, _ in attempt.calls() if not action_of(program, scope, at, OUTPUT | SLEEPS)]
    used = sources(scope, *calls)
    if element := scope.get(loop.value, v.Element):
        is_counted = scope.last_name(scope.origin(element.iterable)) in ("range", "count")
        indexes = [item.index for _, item in scope.each(used, v.Subscript)]
        return loop.value not in (sources(scope, *indexes) if is_counted else used)
    return not any(merge.loop and at in body for at, merge in scope.each(used, v.OneOf))


def _lent(program: Program, catch: Handler) -> Iterator[Retry]:
    if wrapped := wrapped_parameter(catch.covered):
        for function, use in decorated_by(program, wrapped[0]):
            if not _is_set_to_data_errors(program, catch, function.outer, use):
                yield _whole(function, function.outer.head(use), catch.location)
        return
    for helper, number in called_parameters(catch.covered):
        for site in live_callers(program, helper):
            argument = site.match().argument(number)
            partial = site.scope.get(site.scope.origin(argument), v.Call)
            if partial and site.scope.last_name(partial.func) == "partial":
                argument = site.scope.argument(partial, 0)
            for function in functions_at(program, site.scope, argument) if argument != NONE else ():
                yield _whole(function, site.scope.head(site.id), catch.location)


def _is_set_to_data_errors(program: Program, catch: Handler, scope: Scope, use: Id) -> bool:
    """Whether a decorator is told to retry only on errors that a timeout never raises."""
    setting = None if catch.is_suppress else parameter_at(catch.scope, catch.clause.operands[0])
    if setting is None:
        return False
    holder, given = argument_for(scope, use, setting)
    call = scope.get(use, v.Call)
    is_variadic = setting[0].header.parameters[setting[1]].kind in VARIADIC
    errors = call.args if call and is_variadic else [given]
    names = {cls.name for error in errors for cls in exception_classes(program, holder, error)}
    return bool(names) and names <= _DATA_ERRORS
