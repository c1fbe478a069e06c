"""A change after which a failure that used to surface no longer does."""

import re
from collections.abc import Iterable, Iterator

from smellscan.analysis.changes.matching import pair_functions
from smellscan.analysis.effects import ASSERTS, OUTPUT, Effects, Region, action_of, first_effect
from smellscan.analysis.handlers import Catch, catches, leaves
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.rules.base import Change, ChangeRule

_TELLS_OF_FAILURE = re.compile(r"err|fail|exception|invalid|problem|\b[45]\d\d\b", re.IGNORECASE)
_CLEAN_UP = re.compile(r"close|clean|shutdown|dispose|teardown|__del__|__a?exit__|unlink|remove")
_HARMLESS = frozenset({"len", "str", "isinstance", "print", "debug", "info", "append", "format"})


class SilencedError(ChangeRule):
    name = "silenced-error"
    family = "change"
    level = Level.WARNING
    tables = (Effects,)

    def compare(self, change: Change) -> Iterable[Finding]:
        for old, new in pair_functions(change.before, change.after, change.paths).edited():
            for catch in catches(new):
                if _hides(change.after, catch):
                    yield from self._if_new(change, old, catch)

    def _if_new(self, change: Change, old: Scope, catch: Catch) -> Iterator[Finding]:
        new = catch.scope
        earlier = _operations(Region.whole(old))
        for spelling, ids in _operations(catch.covered).items():
            was_around = [
                [one for one in catches(old) if value_id in one.covered.values]
                for value_id in earlier.get(spelling, ())
            ]
            if not was_around or _is_handled_further_in(catch, ids[0]):
                continue
            what = _what_changed(change.before, catch, was_around)
            if what:
                words, former = what
                steps = [Evidence(f"before: `{_head(former)}`")] if former else []
                yield self.finding(
                    f"this change {words}, so a failure in `{new.name}` now goes unnoticed",
                    catch.location,
                    evidence=[
                        *steps,
                        Evidence(
                            f"a failure of `{new.quote(ids[0])}` used to reach the caller",
                            new.head(ids[0]),
                        ),
                    ],
                    help="mend what fails; or catch only the error that you expect, and report it",
                )
                return


def _operations(region: Region) -> dict[str, list[Id]]:
    """What may fail in a region, by a spelling that survives renamed locals."""
    scope = region.scope
    found: dict[str, list[Id]] = {}
    for value_id in region.values:
        value = scope.values[value_id]
        if isinstance(value, v.Call) and scope.last_name(value_id) not in ("", *_HARMLESS):
            found.setdefault(scope.last_name(value_id), []).append(value_id)
        elif isinstance(value, v.Subscript) or (isinstance(value, v.Binary) and value.op == "/"):
            found.setdefault(scope.source(value), []).append(value_id)
    return found


def _is_handled_further_in(catch: Catch, value_id: Id) -> bool:
    return any(
        one.is_broad and one.opening > catch.opening and value_id in one.covered.values
        for one in catches(catch.scope)
    )


def _what_changed(
    before: Program, catch: Catch, was_around: list[list[Catch]]
) -> tuple[str, Catch | None] | None:
    """The words for how an operation came to be silenced, and the handler that it had."""
    every = [one for around in was_around for one in around]
    covering = [one for one in every if one.is_broad or not one.names.isdisjoint(catch.names)]
    if any(not leaves(before, one) for one in covering):
        return None
    if covering:
        is_same = covering[0].names == catch.names and _without_raise(covering[0], catch)
        return (
            ("removes the `raise` from a handler", covering[0])
            if is_same or catch.is_broad
            else None
        )
    if every and catch.is_broad:
        return f"widens a handler to `{min(catch.names)}`", every[-1]
    if catch.is_broad or _does_nothing(catch):
        return "wraps existing code in a handler that swallows its errors", None
    return None


def _without_raise(old: Catch, new: Catch) -> bool:
    """Whether the handler has nothing new in place of its `raise`."""
    called = [{one.scope.last_name(call) for call, _ in one.body.calls()} for one in (old, new)]
    return called[1] <= called[0] | {"warning", "error", "exception", "debug"}


def _does_nothing(catch: Catch) -> bool:
    """A narrow handler may be a considered choice, unless it is an unexplained `pass`."""
    scope, clause = catch.scope, catch.clause
    is_empty = all(one.kind in ("pass", "continue") for one in catch.body.each_statement())
    lines = scope.module.lines[scope.body.statements[catch.opening].line - 2 : clause.end_line]
    is_probe = not catch.names.isdisjoint(("ImportError", "FileNotFoundError", "CancelledError"))
    return is_empty and not is_probe and not any("#" in line for line in lines)


def _hides(program: Program, catch: Catch) -> bool:
    """Whether neither the caller nor the user is told. A log line tells neither."""
    scope = catch.scope
    names = [scope.name, *(scope.last_name(one) for one, _ in catch.covered.calls())]
    if _CLEAN_UP.search(scope.name) or (names[1:] and all(map(_CLEAN_UP.search, names[1:]))):
        return False
    if leaves(program, catch) or first_effect(program, catch.body, ASSERTS, 1):
        return False
    logged = {
        scope.statement_of(call_id)
        for call_id, _ in catch.body.calls()
        if action_of(program, scope, call_id, OUTPUT)
    }
    if any(scope.statement_of(use) not in logged for use in catch.exception_uses()):
        return False
    for index in catch.body.statements:
        statement = scope.body.statements[index]
        if index in logged or not statement.operands or statement.operands[0] == NONE:
            continue
        result = scope.literal(statement.operands[0]) if statement.kind == "return" else None
        is_status = result is False or (type(result) is int and result != 0 and bool(logged))
        if is_status or _TELLS_OF_FAILURE.search(scope.source(statement)):
            return False
    return True


def _head(catch: Catch) -> str:
    return catch.scope.module.lines[catch.clause.line - 1].strip()
