"""Handlers that hide a failure, and whether that failure surfaced before a change."""

from collections.abc import Iterator
from enum import Enum
from itertools import product

from msgspec import Struct

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.words import says
from smellscan.core.exemption import Reason
from smellscan.dataflow.conditions import tests_around
from smellscan.dataflow.effects import ASSERTS, OUTPUT, effects, first_effect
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
from smellscan.rules.change._wording import Wording

_HARMLESS = frozenset({"len", "str", "isinstance", "print", "debug", "info", "append", "format"})


class Cause(Enum):
    """What a change did to hide a failure."""

    WRAPPED = "wraps existing code in a handler that swallows its errors"
    WIDENED = "widens a handler that swallows errors"
    RAISE_REMOVED = "stops a handler from raising"


class Spared(Reason):
    """See the page of `silenced-error`."""

    CLEAN_UP = "clean-up"
    ABSENCE = "absence"
    MOVED = "moved"
    CONSIDERED = "considered"
    ROUTINE = "routine"


class Silencing(Struct, frozen=True):
    """A handler of the later version, and one operation whose failure it newly hides."""

    cause: Cause
    catch: Handler
    operation: Id
    exception: ExceptionClass
    was: Id  # the operation in the earlier version
    former: Handler | None  # the handler that it had there


def silencings(pairing: Pairing, old: Scope, catch: Handler) -> Iterator[Silencing]:
    """Each failure that used to leave a function or a top level, and that a handler now takes."""
    before, scope = pairing.before, catch.scope
    earlier, now = _operations(Region.whole(old)), _operations(Region.whole(scope))
    for (spelling, operation), cls in product(_covered_operations(pairing, catch), catch.classes):
        was = [at for at in earlier.get(spelling, ()) if _escapes(before, old, at, cls)]
        if len(was) <= sum(_escapes(pairing.after, scope, at, cls) for at in now.get(spelling, ())):
            continue
        around = list(_catching(before, old, was[-1]))
        raising = [handler for handler in around if _takes(handler, cls)]
        if catch.is_broad:  # a handler may be widened and lose its `raise` at once
            raising += (handler for handler in around if leaves(before, handler))
        former = next(iter(raising + around), None)
        cause = Cause.RAISE_REMOVED if raising else Cause.WIDENED if around else Cause.WRAPPED
        is_swapped = cause is Cause.WIDENED and not any(
            all(_takes(handler, taken) for taken in around[0].classes)
            for handler in _catching(pairing.after, scope, operation)
        )
        if not is_swapped:
            yield Silencing(cause, catch, operation, cls, was[-1], former)


def why_spared(pairing: Pairing, old: Scope, found: Silencing) -> Spared | None:
    """Why a failure may well be hidden."""
    catch, wording = found.catch, pairing.after.knowledge.load(Wording)
    if says(found.exception.name, wording.absence):
        return Spared.ABSENCE
    if _is_clean_up(pairing.after, catch):
        return Spared.CLEAN_UP
    if _was_hidden_by_callers(pairing, old, catch):
        return Spared.MOVED
    raising = found.former if found.cause is Cause.RAISE_REMOVED else None
    if catch.is_broad:
        return None
    if catch.scope.module.is_test or _is_considered(pairing.after, catch, raising):
        return Spared.CONSIDERED
    return Spared.ROUTINE if not raising and _is_routine(wording, old, found) else None


def _is_clean_up(program: Program, catch: Handler) -> bool:
    """Whether a handler's function, or all that it covers, releases something."""
    scope, phrases = catch.scope, program.knowledge.load(Wording).clean_up
    covered = [says(scope.last_name(call_id), phrases) for call_id, _ in catch.covered.calls()]
    return says(scope.name, phrases) or (bool(covered) and all(covered))


def hiding_decorators(pairing: Pairing, old: Scope, new: Scope) -> Iterator[tuple[Id, Handler]]:
    """The decorators that a function has gained, whose wrapper hides its failures."""
    if any(at.is_broad and not leaves(pairing.before, at) for at in handlers(pairing.before, old)):
        return
    for decorator in new.header.decorators:
        if new.outer.last_name(decorator) in old.decorator_names:
            continue
        call = new.outer.get(decorator, v.Call)
        made = functions_at(pairing.after, new.outer, call.func if call else decorator)
        wrappers = (inner for function in made for inner in function.walk())
        for catch in (catch for inner in wrappers for catch in handlers(pairing.after, inner)):
            if _calls_wrapped(catch) and hides(pairing.after, catch):
                yield decorator, catch


def hides(program: Program, catch: Handler) -> bool:
    """Whether the caller is not told of a failure. A log line does not tell it."""
    scope = catch.scope
    if leaves(program, catch) or first_effect(program, catch.body, ASSERTS, 1):
        return False
    if _raises_later(catch) or any(one.kind == "assert" for one in catch.covered.each_statement()):
        return False
    logged = _logging_statements(program, catch)
    if any(scope.statement_of(use) not in logged for use in catch.exception_uses()):
        return False
    others = (scope.body.statements[one] for one in catch.body.statements if one not in logged)
    return not any(_reports(program, scope, one, is_logged=bool(logged)) for one in others)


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


def _is_routine(wording: Wording, old: Scope, found: Silencing) -> bool:
    """Whether a failure is an answer: to a poll, to one conversion, or to what an `if` asked."""
    catch, scope = found.catch, found.catch.scope
    in_loop = bool(scope.loops(catch.clause))
    polls = in_loop and "timeout" in found.exception.name.lower()
    called = (scope.last_name(call_id) for call_id, _ in catch.covered.calls())
    converts = len(catch.covered.statements) <= 2 and any(
        says(name, wording.conversion) for name in called
    )
    had, has = (
        len(list(tests_around(holder, holder.values[operation])))
        for holder, operation in ((old, found.was), (scope, found.operation))
    )
    return polls or converts or has < had


def _is_considered(program: Program, catch: Handler, former: Handler | None) -> bool:
    """Whether a narrow handler tries another way, sets a default or explains its exception."""
    scope, logged = catch.scope, _logging_statements(program, catch)
    known = {former.scope.last_name(one) for one, _ in former.body.calls()} if former else set()
    remark = joined(comments_on(scope.module, catch.clause.line, catch.clause.end_line))
    if any(name in remark for name in catch.names):
        return True
    if former is None and any(one.kind == "assign" for one in catch.body.each_statement()):
        return True
    return any(
        scope.statement_of(one) not in logged and scope.last_name(one) not in known
        for one, _ in catch.body.calls()
    )


def _logging_statements(program: Program, catch: Handler) -> set[int]:
    return {effect.statement for effect in effects(program, catch.body, OUTPUT, 0)}


def _reports(program: Program, scope: Scope, statement: Statement, *, is_logged: bool) -> bool:
    """Whether a statement of a handler returns or records that something failed."""
    if statement.kind not in ("return", "assign", "augassign", "expr"):
        return False
    result = scope.literal(statement.operands[0]) if statement.kind == "return" else None
    is_exit_status = type(result) is int and result != 0 and is_logged
    return is_exit_status or says(scope.source(statement), program.knowledge.load(Wording).failure)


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
