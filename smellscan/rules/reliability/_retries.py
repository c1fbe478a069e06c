"""Finds code that is run again after an error which may have come after the work was done."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.analysis.effects import Region, functions_at
from smellscan.analysis.handlers import Catch, catches
from smellscan.analysis.slices import sources, words_in
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.rules.reliability._code import defining_value, live_callers
from smellscan.rules.reliability._decorated import (
    called_parameters,
    decorated_by,
    wrapped_parameter,
)
from smellscan.rules.reliability._knowledge import Reliability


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
    iterates = any("call:" + name in scope.module.facts.index for name in table.retriers)
    for index, statement in enumerate(scope.body.statements if iterates else ()):
        element = scope.get(statement.operands[0], v.Element) if statement.kind == "for" else None
        if element and _is_library_retry(program, scope, scope.origin(element.iterable), table):
            region = Region.run(scope, index)
            yield Retry(region, region.values, scope.head(statement))
    for catch in catches(scope):
        repeated = _repeated(catch)
        if repeated is not None and _catches_ambiguous(program, catch, table):
            if not any(called_parameters(catch.covered)):
                yield Retry(catch.covered, repeated, catch.location)
            yield from _lent(program, catch)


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


def _catches_ambiguous(program: Program, catch: Catch, table: Reliability) -> bool:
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


def _repeated(catch: Catch) -> range | None:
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
    return body if _counts_attempts(catch, loop.value, body) else None


def _stops_on_success(catch: Catch, loop: int) -> bool:
    scope, statements = catch.scope, catch.scope.body.statements
    clauses = [Region.run(scope, one).statements for one in scope.block(catch.opening, "clauses")]
    after = range(catch.opening, statements[loop].end)
    normal = [statements[one] for one in after if not any(one in clause for clause in clauses)]
    if any(one.kind in ("return", "break") for one in normal):
        return True
    tested = words_in(scope, sources(scope, statements[loop].operands[0])).split()
    bound = [one.name for _, one in scope.each(catch.covered.values, v.Bound)]
    return statements[loop].kind == "while" and any(name in tested for name in bound)


def _counts_attempts(catch: Catch, head: Id, body: range) -> bool:
    """Whether each pass tries the same thing, and not the next item, page or server."""
    scope = catch.scope
    element = scope.get(head, v.Element)
    calls = [one for one, _ in catch.covered.calls() if not _only_reports(scope, one)]
    used = sources(scope, *calls)
    if element:
        is_counted = scope.last_name(scope.origin(element.iterable)) in ("range", "count")
        picks = any(head in sources(scope, one.index) for _, one in scope.each(used, v.Subscript))
        return head not in used or (is_counted and not picks)
    taking = ("get", "pop", "popleft", "get_nowait", "next", "recv", "receive", "poll", "input")
    return not any(
        one in body and scope.last_name(one) in taking and not call.args
        for one, call in scope.each(used, v.Call)
    ) and not any(one.loop and at in body for at, one in scope.each(used, v.OneOf))


def _only_reports(scope: Scope, call_id: Id) -> bool:
    return scope.last_name(call_id) in ("sleep", "debug", "info", "warning", "error", "print")


def _lent(program: Program, catch: Catch) -> Iterator[Retry]:
    if wrapped := wrapped_parameter(catch.covered):
        for function, use in decorated_by(program, wrapped[0]):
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
