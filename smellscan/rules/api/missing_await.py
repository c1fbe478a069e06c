"""A coroutine that is never awaited, or an `await` on a value that cannot be."""

from collections.abc import Iterable, Iterator
from types import CoroutineType

from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace, Wrap
from smellscan.dataflow.conditions import ConditionsTable, tests_around
from smellscan.dataflow.uses import consumers, mentions
from smellscan.dataflow.writes.changes import changes
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of, type_of, typed_calls
from smellscan.program.types.model import (
    ClassValue,
    Function,
    Instance,
    NoneValue,
    is_known,
    without_none,
)
from smellscan.program.types.results import declared_result
from smellscan.rules.api._awaitables import (
    coroutine_function,
    gives_coroutine,
    is_plain_value,
    may_give_coroutine,
    plain_function,
)
from smellscan.rules.api._calls.excuses import CallExcuse, expects_warning, is_probed, is_replaced
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import describe_type, handler_evidence, provider

_OWN_ATTRIBUTES = frozenset(dir(CoroutineType))
_WRITTEN_OUT = (v.Const, v.Display, v.DictDisplay)
_AWAITABLE = ("typing.Awaitable", "typing.Coroutine", "types.CoroutineType", "builtins.object")
_INSTEAD = {"time.sleep": "use `await asyncio.sleep(...)`"}


class Spared(Reason):
    """What spares an `await`, besides what spares any call."""

    EITHER_KIND = "callback-of-either-kind"


class MissingAwait(ProgramRule):
    name = "missing-await"
    family = "api"
    level = Level.ERROR
    tables = (ConditionsTable,)

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Finding | Exemption]:
        for value_id, finding in self._faults(program, scope):
            reason = _exemption(program, scope, value_id)
            yield self.exempt(reason, finding.location) if reason else finding

    def _faults(self, program: Program, scope: Scope) -> Iterator[tuple[Id, Finding]]:
        values = scope.values
        for call_id, call, callee in typed_calls(program, scope):
            after = values[call_id + 1] if call_id + 1 < len(values) else None
            if type(after) is v.Await and after.value == call_id:
                found = self._check_await(program, scope, call_id, call, after)
                yield from ((call_id, finding) for finding in found)
            elif may_give_coroutine(callee) and (
                function := coroutine_function(program, scope, call)
            ):
                found = self._check_coroutine(program, scope, call_id, function)
                yield from ((call_id, finding) for finding in found)
        if scope.definition and scope.header.is_async:
            for awaited in [value for value in values if type(value) is v.Await]:
                found = self._check_awaited_value(program, scope, awaited)
                yield from ((awaited.value, finding) for finding in found)

    def _check_awaited_value(
        self, program: Program, scope: Scope, awaited: v.Await
    ) -> Iterator[Finding]:
        operand = awaited.value
        call = scope.get(operand, v.Call)
        if call and not all(type(one) is ClassValue for one in type_of(program, scope, call.func)):
            return
        if is_plain_value(program, scope, operand):
            type_ = without_none(type_of(program, scope, operand))
            is_function = type(type_[0]) is Function
            what = "a function" if is_function else describe_type(type_)
            yield self.finding(
                f"`{scope.quote(operand, 50)}` is {what}, which cannot be awaited",
                scope.head(operand),
                evidence=handler_evidence(program, scope, awaited),
                help="call it, and await the result" if is_function else "remove the `await`",
            )

    def _check_coroutine(
        self, program: Program, scope: Scope, value_id: Id, function: Scope | None
    ) -> Iterator[Finding]:
        misuse = _misuse(program, scope, value_id)
        value = scope.values[value_id]
        if misuse is None:
            return
        place, consequence = misuse
        evidence = []
        if scope.values[place].line != value.line:
            evidence.append(Evidence("the coroutine is made here", scope.head(value)))
        if function:
            evidence.append(_declaration(program, function, "is `async`"))
        can_await = scope.definition is not None and scope.header.is_async
        yield self.finding(
            f"`{scope.quote(value, 50)}` gives a coroutine that {consequence}",
            scope.head(place),
            evidence=[*evidence, *handler_evidence(program, scope, scope.values[place])],
            help="await it" if can_await else "await it in an `async def`, or use `asyncio.run`",
            repair=Repair("Add `await`", (Wrap(scope.location(value), "await "),))
            if can_await
            else None,
            subject=function.name if function else "",
        )

    def _check_await(
        self, program: Program, scope: Scope, call_id: Id, call: v.Call, awaited: v.Await
    ) -> Iterator[Finding]:
        function = plain_function(program, scope, call_id, call)
        if function is None:
            inner = coroutine_function(program, scope, call)
            is_bare = inner and inner.module.in_project and declared_result(program, inner) is None
            if is_bare and gives_coroutine(program, scope, call_id + 1):
                yield from self._check_coroutine(program, scope, call_id + 1, None)
        else:
            type_ = type_of(program, scope, call_id)
            result = describe_type(type_) if is_known(type_) else "plain data"
            advice = _INSTEAD.get(function.full_name, "")
            if function.header.is_async:
                advice = "use `async with`" if function.decorator_names else "use `async for`"
            edit = Replace(scope.location(awaited), scope.source(call))
            yield self.finding(
                f"`{function.qualname}` returns {result}, which cannot be awaited",
                scope.head(call),
                evidence=[
                    _declaration(
                        program,
                        function,
                        "yields" if function.header.is_async else "is not `async`",
                    ),
                    *handler_evidence(program, scope, call),
                ],
                help=advice or "remove the `await`",
                repair=None
                if advice or call.line != call.end_line
                else Repair("Remove `await`", (edit,)),
                subject=function.name,
            )


def _declaration(program: Program, function: Scope, fact: str) -> Evidence:
    if function.module.in_project:
        return Evidence(f"`{function.qualname}` {fact}", function.name_location)
    return Evidence(f"`{function.qualname}` of {provider(program, function.module.name)} {fact}")


def _is_of_either_kind(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a callback that its class is given is also called from a method that is not async."""
    held, owner = scope.get(call.func, v.Attr), scope.owner
    if held is None or owner is None or not scope.method_of_self(held.base):
        return False
    path = scope.path(call.func)
    return not is_known(plain_type_of(program, scope, call.func)) and any(
        method.path(other.func) == path
        for method in owner.children
        if not method.header.is_async
        for _, other in method.calls()
    )


def _is_awaited_otherwise(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether all that a test decides is if this very call is awaited, so its kind must vary."""
    own = {(test, not holds) for inner, test, holds in tests_around(scope, call) if inner is scope}
    statements = scope.body.statements

    def is_alone(made: v.Call) -> bool:
        statement = statements[scope.statement_of(made.func)]
        blocks = (scope.block(statement.parent, name) for name in ("body", "else"))
        return [scope.statement_of(made.func)] in map(list, blocks)

    return (
        bool(own)
        and is_alone(call)
        and any(
            scope.source(twin) == scope.source(call)
            and is_alone(twin)
            and any(
                at is scope and (test, holds) in own
                for at, test, holds in tests_around(scope, twin)
            )
            and _misuse(program, scope, twin_id) is None
            for twin_id, twin in scope.calls()
        )
    )


def _exemption(program: Program, scope: Scope, value_id: Id) -> Reason | None:
    value, call = scope.values[value_id], scope.get(value_id, v.Call)
    probes = program.knowledge.load(ConditionsTable).awaitable_probes
    if is_probed(program, scope, value, probes, "__await__"):
        return CallExcuse.PROBED
    if expects_warning(program, scope, value):
        return Excuse.EXPECTED_FAILURE
    callee = type_of(program, scope, call.func if call else value_id)
    if is_replaced(program, scope, tuple(atom for atom in callee if type(atom) is Function)):
        return CallExcuse.REPLACED
    if call and (
        _is_of_either_kind(program, scope, call) or _is_awaited_otherwise(program, scope, call)
    ):
        return Spared.EITHER_KIND
    return excuse_for(program, scope, value, "TypeError")


def _misuse(program: Program, scope: Scope, coroutine: Id) -> tuple[Id, str] | None:
    """Where a coroutine is taken for its result, and the words for how."""
    sure = mentions(scope, coroutine, surely=True)
    for user_id, user, operand in consumers(scope, sure):
        if _needs_result(program, scope, user, operand):
            return user_id, "is used as its result"
    fate = changes(program, ((scope, coroutine),))
    is_taken = any(holder is not scope or scope.get(at, v.Await) for holder, at in fate.aliases[1:])
    for statement in scope.body.statements:
        first = statement.operands[0] if statement.operands else None
        if first in sure and statement.kind in ("if", "while", "assert") and not is_taken:
            return first, "is tested for truth, and a coroutine is always true"
        if first in sure and statement.kind == "return" and _promises_result(program, scope):
            return first, f"is returned where `{scope.name}` promises its result"
    is_stored = any((scope, store.value) in fate.aliases for store in scope.body.stores)
    if is_taken or is_stored or not all(_is_dropped(way.scope, way.at) for way in fate.escapes):
        return None
    return coroutine, "is never awaited, so the call never runs"


def _is_dropped(scope: Scope, holder: Id) -> bool:
    """A comprehension that stands as a statement."""
    is_made = scope.get(holder, v.Comprehension) is not None
    statement = scope.body.statements[scope.statement_of(holder)] if is_made else None
    return statement is not None and statement.kind == "expr" and statement.operands == [holder]


def _needs_result(program: Program, scope: Scope, user: v.Value, operand: Id) -> bool:
    if type(user) is v.Attr:
        return user.name not in _OWN_ATTRIBUTES
    if type(user) is v.Subscript:
        return user.base == operand
    if type(user) is v.Call:
        needing = program.knowledge.load(CallsTable).need_the_result
        return user.func == operand or bool(needing & dotted_names(program, scope, user.func))
    if type(user) is v.Compare:
        is_equality = all(op in ("==", "!=") for op in user.ops)
        if is_equality:
            return any(isinstance(scope.values[one], _WRITTEN_OUT) for one in user.operands)
        if user.ops[0] in ("in", "not in"):
            return user.operands[1] == operand
        return user.ops[0] not in ("is", "is not")
    if type(user) is v.Logical:
        return operand in user.operands[:-1] and scope.get(operand, v.Call) is not None
    if type(user) is v.Choice:
        return user.test == operand and scope.get(operand, v.Call) is not None
    if type(user) is v.Unary:
        return True
    return isinstance(user, (v.Element, v.Entered, v.Unpacked, v.Starred, v.Binary))


def _promises_result(program: Program, scope: Scope) -> bool:
    if scope.kind != "function" or not scope.header.is_async:
        return False
    declared = declared_result(program, scope)
    return bool(declared) and all(
        type(atom) is NoneValue or (type(atom) is Instance and atom.cls.full_name not in _AWAITABLE)
        for atom in declared or ()
    )
