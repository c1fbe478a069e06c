"""Finds code that is run again after an error which may have come after the work was done."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.exceptions import Handler, handlers
from smellscan.dataflow.reach import Region, functions_at
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import defining_value, has_loop, live_callers, parameter_at
from smellscan.rules.reliability._decorated import (
    argument_for,
    called_parameters,
    decorated_by,
    wrapped_parameter,
)
from smellscan.rules.reliability._knowledge import Reliability

_STATUS = ("status_code", "status", "ok", "is_success")
_TAKING = frozenset(
    {"get", "pop", "popleft", "get_nowait", "next", "poll", "input", "accept"}
    | {"recv", "receive", "receive_json", "receive_text", "readline"}
)
_ASKING = frozenset({"input", "prompt", "ask"})
_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(("==", "!=", "in", "not in"), operator.eq),
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


class Retry(Struct, frozen=True):
    """Code that may run more than once for one request."""

    attempt: Region  # what is tried
    repeated: range  # the values of that scope which are evaluated afresh for each attempt
    location: Location  # the handler, decorator or call that repeats it
    mechanism: Location | None = None  # the handler, where that is in a helper


def retries_in(program: Program, scope: Scope) -> Iterator[Retry]:
    """The retries that a scope makes, or lends to other functions as a helper or decorator."""
    table = program.knowledge.load(Reliability)
    for decorator in scope.header.decorators if scope.kind == "function" else ():
        if _is_library_retry(program, scope.outer, decorator, table):
            yield _whole(scope, scope.outer.head(decorator))
    keys, loops = scope.module.facts.index, has_loop(scope)
    if not loops and not any(
        scope.number in keys.get("call:" + one, ()) for one in (scope.name, "retry")
    ):
        return
    iterates = any(scope.number in keys.get("call:" + name, ()) for name in table.retriers)
    for index, statement in enumerate(scope.body.statements if iterates else ()):
        element = scope.get(statement.operands[0], v.Element) if statement.kind == "for" else None
        if element and _is_library_retry(program, scope, scope.origin(element.iterable), table):
            region = Region.run(scope, index)
            yield Retry(region, region.values, scope.head(statement))
    for catch in handlers(program, scope):
        repeated = _repeated(catch)
        if repeated is not None and _catches_ambiguous(program, catch, table):
            if not any(called_parameters(catch.covered)):
                yield Retry(catch.covered, repeated, catch.location)
            yield from _lent(program, catch)
    yield from _on_status(scope)


def _on_status(scope: Scope) -> Iterator[Retry]:
    """Loops that go round again after a reply of 5xx, which a gateway gives on a timeout."""
    if not any(scope.number in scope.module.facts.index.get("use:" + one, ()) for one in _STATUS):
        return
    statements = scope.body.statements
    for index, test in enumerate(statements):
        loops = (
            [it for it in scope.contexts(test) if it.kind is Within.LOOP]
            if test.kind == "if"
            else []
        )
        if not loops or not _repeats_after_server_error(scope, index):
            continue
        body = Region.run(scope, loops[0].statement)
        reply = sources(scope, test.operands[0])
        sent = [one for one, _ in scope.each(reply, v.Call) if one in body.values]
        attempt = Region.run(scope, scope.statement_of(sent[-1])) if sent else None
        is_handled = any(one.kind == "except" for one in body.each_statement())
        if attempt and not is_handled and _counts_attempts(attempt, loops[0].value, body.values):
            yield Retry(attempt, body.values, scope.head(test))


def _repeats_after_server_error(scope: Scope, index: int) -> bool:
    """Whether an `if` on a reply's status leaves its loop on success and not on a 502."""
    statement = scope.body.statements[index]
    on_success, on_error = (_holds_for(scope, statement.operands[0], one) for one in (200, 502))
    if on_success is None or on_success == on_error:
        return False
    last = scope.body.statements[scope.block(index)[-1]].kind
    following = (scope.body.statements[one] for one in scope.block(statement.parent) if one > index)
    others = [*following, *(scope.body.statements[one] for one in scope.block(index, "else"))]
    leaves = any(one.kind in ("return", "break", "raise") for one in others)
    if on_error:
        return last == "continue" and leaves
    is_checked = any("status" in scope.source(one) for one in others if one.kind == "if")
    raises = any(
        scope.last_name(one.operands[0]) == "raise_for_status"
        for one in others
        if one.kind == "expr"
    )
    return last in ("return", "break") and not (leaves or is_checked or raises)


def _holds_for(scope: Scope, test: Id, status: int) -> bool | None:
    """The outcome of a test of a reply that has some status; None for any other test."""
    if scope.get(test, v.Attr) and scope.last_name(test) in ("ok", "is_success"):
        return status < 400
    compare = scope.get(test, v.Compare)
    if compare is None or scope.last_name(compare.operands[0]) not in _STATUS:
        return None
    display = scope.get(scope.origin(compare.operands[1]), v.Display)
    codes = [scope.literal(one) for one in (display.items if display else compare.operands[1:])]
    relation = _RELATIONS.get(compare.ops[0])
    if relation is None or not all(type(one) is int for one in codes):
        return None
    return any(relation(status, one) for one in codes) != (compare.ops[0] in ("!=", "not in"))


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
    errors = [one for one in words if one.endswith(("Error", "Exception", "Timeout"))]
    errors = [one for one in errors if one != "RetryError"]
    is_selective = any(one.startswith("retry_if_") for one in words) or "giveup" in words
    return any(one in table.ambiguous_errors for one in errors) or not (errors or is_selective)


def _catches_ambiguous(program: Program, catch: Handler, table: Reliability) -> bool:
    names = set(catch.names)
    if not catch.is_suppress and catch.clause.operands[0] != NONE:
        scope, types = catch.scope, catch.clause.operands[0]
        if scope.last_name(types).isupper():
            scope, types = defining_value(program, scope, types)
        elif scope.last_name(types).islower() and scope.last_name(types) != "timeout":
            return True  # a helper's setting, which is nearly always broad
        names.update(words_in(scope, sources(scope, types)).split())
        if names & {"HTTPError"} and "httpx" not in names:
            names.discard("HTTPError")  # elsewhere it means that the server refused
    return not names.isdisjoint(table.ambiguous_errors)


def _repeated(catch: Handler) -> range | None:
    """What runs again once a handler is done: a loop's body, or a function that calls itself."""
    scope, statements = catch.scope, catch.scope.body.statements
    for call_id, call in catch.body.calls():
        method = scope.get(call.func, v.Attr)
        is_own = method is None or scope.method_of_self(method.base) is not None
        is_task = method is not None and method.name == "retry"
        if is_task or (is_own and scope.last_name(call_id) == scope.name):
            return range(len(scope.values))
    around = scope.contexts(statements[catch.opening])
    loop = next((one for one in around if one.kind is Within.LOOP), None)
    goes_on = catch.falls_through or any(
        one.kind == "continue" for one in catch.body.each_statement()
    )
    if loop is None or not goes_on or not _stops_on_success(catch, loop.statement):
        return None
    body = scope.value_range(loop.statement)
    return body if _counts_attempts(catch.covered, loop.value, body) else None


def _stops_on_success(catch: Handler, loop: int) -> bool:
    scope, statements = catch.scope, catch.scope.body.statements
    clauses = [Region.run(scope, one).statements for one in scope.block(catch.opening, "clauses")]
    after = range(catch.opening, statements[loop].end)
    normal = [statements[one] for one in after if not any(one in clause for clause in clauses)]
    if any(one.kind in ("return", "break") for one in normal):
        return True
    tested = words_in(scope, sources(scope, statements[loop].operands[0])).split()
    bound = [one.name for _, one in scope.each(catch.covered.values, v.Bound)]
    return statements[loop].kind == "while" and any(name in tested for name in bound)


def _counts_attempts(attempt: Region, head: Id, body: range) -> bool:
    """Whether each pass tries the same thing, and not the next item, page or server."""
    scope = attempt.scope
    element = scope.get(head, v.Element)
    calls = [one for one, _ in attempt.calls() if not _only_reports(scope, one)]
    used = sources(scope, *calls)
    if element:
        is_counted = scope.last_name(scope.origin(element.iterable)) in ("range", "count")
        picks = any(head in sources(scope, one.index) for _, one in scope.each(used, v.Subscript))
        return head not in used or (is_counted and not picks)
    return not any(
        one in body and scope.last_name(one) in (_ASKING if call.args else _TAKING)
        for one, call in scope.each(used, v.Call)
    ) and not any(one.loop and at in body for at, one in scope.each(used, v.OneOf))


def _only_reports(scope: Scope, call_id: Id) -> bool:
    return scope.last_name(call_id) in ("sleep", "debug", "info", "warning", "error", "print")


def _lent(program: Program, catch: Handler) -> Iterator[Retry]:
    if wrapped := wrapped_parameter(catch.covered):
        for function, use in decorated_by(program, wrapped[0]):
            if not _is_set_to_data_errors(catch, function.outer, use):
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


def _is_set_to_data_errors(catch: Handler, scope: Scope, use: Id) -> bool:
    """Whether a decorator is told to retry only on errors that a timeout never raises."""
    setting = None if catch.is_suppress else parameter_at(catch.scope, catch.clause.operands[0])
    if setting is None:
        return False
    holder, given = argument_for(scope, use, setting)
    call, several = scope.get(use, v.Call), holder.get(given, v.Display)
    is_variadic = setting[0].header.parameters[setting[1]].kind in VARIADIC
    errors = call.args if call and is_variadic else several.items if several else [given]
    return bool(errors) and all(
        holder.last_name(one)
        in ("KeyError", "IndexError", "LookupError", "TypeError", "ValueError")
        for one in errors
    )
