"""Handlers that hide a failure, and whether that failure surfaced before a change."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.dataflow.effects import ASSERTS, OUTPUT, action_of, first_effect
from smellscan.dataflow.exceptions import (
    BROAD,
    ExceptionClass,
    Handler,
    handlers,
    handlers_around,
    leaves,
)
from smellscan.dataflow.reach import Region, functions_at, steps_in
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._matching import Pairing

_TELLS_OF_FAILURE = regex(
    r"(?<![a-z])err|error|fail|exception|invalid|problem|reject|\b[45]\d\d\b|\bFalse\b", re.I
)
_CLEAN_UP = regex(r"close|clean|shutdown|dispose|teardown|__del__|__a?exit__|unlink|rmtree")
_CONVERSION = regex(r"_?(?:\w+_)?(?:int|float|type)|\w*(?:en|de)code|Decimal|UUID|strptime")
_HARMLESS = frozenset({"len", "str", "isinstance", "print", "debug", "info", "append", "format"})
_LOGS = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical"})
# These say that something is absent or finished, rather than that it failed.
_EXPECTED = frozenset(
    {"ImportError", "ModuleNotFoundError", "PackageNotFoundError", "FileNotFoundError"}
    | {"FileExistsError", "ProcessLookupError", "StopIteration", "StopAsyncIteration", "Empty"}
    | {"KeyboardInterrupt", "CancelledError", "BrokenPipeError", "EOFError", "DoesNotExist"}
)


class Cause(Enum):
    """What a change did to hide a failure."""

    WRAPPED = auto()
    WIDENED = auto()
    RAISE_REMOVED = auto()


class Silencing(Struct, frozen=True):
    """A handler of the later version, and one operation whose failure it newly hides."""

    cause: Cause
    catch: Handler
    operation: Id
    former: Handler | None = None  # the handler that the operation had


def silencings(pairing: Pairing, old: Scope, new: Scope) -> Iterator[Silencing]:
    """The handlers of a function or a top level that hide what used to surface."""
    for catch in handlers(pairing.after, new):
        found = next(_newly_caught(pairing, old, catch), None)
        if (
            found
            and hides(pairing.after, catch)
            and not _was_hidden_by_callers(pairing, old, catch)
        ):
            yield found


def hiding_decorators(pairing: Pairing, old: Scope, new: Scope) -> Iterator[tuple[Id, Handler]]:
    """The decorators that a function has gained, whose wrapper hides its failures."""
    if any(
        one.is_broad and not leaves(pairing.before, one) for one in handlers(pairing.before, old)
    ):
        return
    for decorator in new.header.decorators:
        if new.outer.last_name(decorator) in old.decorator_names:
            continue
        call = new.outer.get(decorator, v.Call)
        made = functions_at(pairing.after, new.outer, call.func if call else decorator)
        for catch in (
            it for one in made for inner in one.walk() for it in handlers(pairing.after, inner)
        ):
            if _calls_wrapped(catch) and hides(pairing.after, catch):
                yield decorator, catch


def hides(program: Program, catch: Handler) -> bool:
    """Whether the caller is not told of a failure. A log line does not tell it."""
    scope = catch.scope
    covered = [scope.last_name(one) for one, _ in catch.covered.calls()]
    if _CLEAN_UP.search(scope.name) or (covered and all(map(_CLEAN_UP.search, covered))):
        return False
    if leaves(program, catch) or first_effect(program, catch.body, ASSERTS, 1):
        return False
    if _raises_later(catch) or any(one.kind == "assert" for one in catch.covered.each_statement()):
        return False
    logged = _logging_statements(program, catch)
    if any(scope.statement_of(use) not in logged for use in catch.exception_uses()):
        return False
    others = (scope.body.statements[one] for one in catch.body.statements if one not in logged)
    return not any(_reports(scope, one, is_logged=bool(logged)) for one in others)


def _newly_caught(pairing: Pairing, old: Scope, catch: Handler) -> Iterator[Silencing]:
    earlier, now = _operations(Region.whole(old)), _operations(Region.whole(catch.scope))
    for spelling, operation in _covered_operations(pairing, catch):
        for cls in (cls for cls in catch.classes if cls.name not in _EXPECTED):
            was = [it for it in earlier.get(spelling, ()) if _escapes(pairing.before, old, it, cls)]
            still = sum(
                _escapes(pairing.after, catch.scope, it, cls) for it in now.get(spelling, ())
            )
            if len(was) > still and (
                found := _explain(pairing, catch, operation, old, was[-1], cls)
            ):
                yield found


def _explain(
    pairing: Pairing, catch: Handler, operation: Id, old: Scope, was: Id, cls: ExceptionClass
) -> Silencing | None:
    if not catch.is_broad and catch.scope.module.is_test:
        return None
    around = list(_catching(pairing.before, old, was))
    raising = next((one for one in around if _takes(one, cls)), None)
    if raising is None and catch.is_broad:  # a handler may be widened and lose its `raise` at once
        raising = next((one for one in around if leaves(pairing.before, one)), None)
    if not catch.is_broad and _is_considered(pairing.after, catch, raising):
        return None
    if raising:
        return Silencing(Cause.RAISE_REMOVED, catch, operation, raising)
    if not catch.is_broad and (
        _is_routine(catch) or _replaces_a_test(old, was, catch.scope, operation)
    ):
        return None
    if not catch.is_broad and any(
        not _takes(catch, it) for one in around[:1] for it in one.classes
    ):
        is_beside = any(
            one.names == around[0].names for one in handlers(pairing.after, catch.scope)
        )
        return Silencing(Cause.WIDENED, catch, operation, around[0]) if is_beside else None
    return Silencing(Cause.WIDENED if around else Cause.WRAPPED, catch, operation, *around[:1])


def _covered_operations(pairing: Pairing, catch: Handler) -> Iterator[tuple[str, Id]]:
    """Also those that the change has moved into a new function, by the call of that."""
    for spelling, ids in _operations(catch.covered).items():
        yield spelling, ids[0]
    for step in steps_in(pairing.after, catch.covered):
        if step.callee in pairing.added:
            yield from ((one, step.id) for one in _operations(Region.whole(step.callee)))


def _operations(region: Region) -> dict[str, list[Id]]:
    """What may fail in a region, by a spelling that survives renamed locals. Calls come first."""
    scope = region.scope
    found: dict[str, list[Id]] = {}
    for call_id, _ in region.calls():
        if scope.last_name(call_id) not in ("", *_HARMLESS):
            found.setdefault(scope.last_name(call_id), []).append(call_id)
    callees = {call.func for _, call in region.calls()}
    for value_id in region.values:
        value = scope.values[value_id]
        is_chain = type(value) is v.Attr and scope.get(value.base, v.Attr) is not None
        is_division = type(value) is v.Binary and value.op in ("/", "//")
        if (is_chain or is_division or type(value) is v.Subscript) and value_id not in callees:
            found.setdefault(scope.source(value), []).append(value_id)
    return found


def _catching(program: Program, scope: Scope, value_id: Id) -> Iterator[Handler]:
    around = handlers_around(program, scope, scope.values[value_id])
    return (handler for handler in around if not handler.is_expectation)


def _escapes(program: Program, scope: Scope, value_id: Id, exception: ExceptionClass) -> bool:
    takers = (one for one in _catching(program, scope, value_id) if _takes(one, exception))
    return all(leaves(program, one) for one in takers)


def _takes(catch: Handler, exception: ExceptionClass) -> bool:
    """Also by the last name alone, since a change may move a class to another module."""
    return catch.is_broad or exception.name in catch.names or catch.takes(exception)


def _was_hidden_by_callers(pairing: Pairing, old: Scope, catch: Handler) -> bool:
    """Whether the handler has only moved in from the function's callers."""
    before = pairing.before
    sites = callers(before, old) if old.kind == "function" else ()
    shipped = [one for one in sites if not one.scope.module.is_test]
    cls = min(catch.classes, key=lambda caught: (caught.name not in BROAD, caught.name))
    return bool(shipped) and all(
        site.scope in pairing.edited and not _escapes(before, site.scope, site.id, cls)
        for site in shipped
    )


def _is_routine(catch: Handler) -> bool:
    """Whether a narrow handler is part of polling or of a conversion."""
    scope, statements = catch.scope, catch.scope.body.statements
    loops = [one.statement for one in scope.contexts(catch.clause) if one.kind is Within.LOOP]
    is_timeout = any("timeout" in name.lower() for name in catch.names)
    polls = is_timeout and bool(loops) and statements[loops[0]].kind == "while"
    return polls or _only_converts(catch)


def _only_converts(catch: Handler) -> bool:
    """Whether a handler asks if one value can be converted, to which a failure is an answer."""
    called = (catch.scope.last_name(one) for one, _ in catch.covered.calls())
    return len(catch.covered.statements) <= 2 and any(map(_CONVERSION.fullmatch, called))


def _replaces_a_test(old: Scope, was: Id, new: Scope, operation: Id) -> bool:
    """`if key in table:` that has become `except KeyError:`, or a `get` that became an index."""

    def tests(scope: Scope, value_id: Id) -> int:
        contexts = scope.contexts(scope.values[value_id])
        return sum(one.kind in (Within.TEST, Within.PASSED) for one in contexts)

    return tests(new, operation) < tests(old, was)


def _is_considered(program: Program, catch: Handler, former: Handler | None) -> bool:
    """Whether a narrow handler tries another way, sets a default or explains its exception."""
    scope, logged = catch.scope, _logging_statements(program, catch)
    known = {former.scope.last_name(one) for one, _ in former.body.calls()} if former else set()
    lines = scope.module.lines[catch.clause.line - 1 : catch.clause.end_line]
    if any(name in line.partition("#")[2] for line in lines for name in catch.names):
        return True
    if former is None and any(one.kind == "assign" for one in catch.body.each_statement()):
        return True
    return any(
        scope.statement_of(one) not in logged and scope.last_name(one) not in known
        for one, _ in catch.body.calls()
    )


def _logging_statements(program: Program, catch: Handler) -> set[int]:
    scope = catch.scope
    return {
        scope.statement_of(one)
        for one, call in catch.body.calls()
        if action_of(program, scope, one, OUTPUT)
        or (scope.last_name(one) in _LOGS and "log" in scope.source(call.func).lower())
    }


def _reports(scope: Scope, statement: Statement, *, is_logged: bool) -> bool:
    """Whether a statement of a handler returns or records that something failed."""
    if statement.kind not in ("return", "assign", "augassign", "expr"):
        return False
    result = scope.literal(statement.operands[0]) if statement.kind == "return" else None
    is_exit_status = type(result) is int and result != 0 and is_logged
    return is_exit_status or bool(_TELLS_OF_FAILURE.search(scope.source(statement)))


def _raises_later(catch: Handler) -> bool:
    """Whether the handler ends one attempt of a loop, after which giving up raises."""
    scope = catch.scope
    loops = [one.statement for one in scope.contexts(catch.clause) if one.kind is Within.LOOP]
    if not loops or catch.returns:
        return False
    statements = scope.body.statements
    following = statements[statements[loops[0]].end :][:1]
    otherwise = [statements[one] for one in scope.block(loops[0], "else")]
    return any(one.kind == "raise" for one in (*following, *otherwise))


def _calls_wrapped(catch: Handler) -> bool:
    scope = catch.scope
    wrapped = {one.name for one in scope.outer.header.parameters} if scope.outer.parent else set()
    return any(scope.path(call.func) in wrapped for _, call in catch.covered.calls())
