"""Finds one return, among several, that gives a dict without a key which the caller reads."""

from typing import NamedTuple

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.keys.lasting import stays_without
from smellscan.dataflow.keys.making import making_of
from smellscan.dataflow.records import Layout, plain_sites
from smellscan.dataflow.slices import users
from smellscan.dataflow.trace.calls import may_pass, parameter_tests
from smellscan.dataflow.uses import mentions
from smellscan.dataflow.writes.local import may_precede, writes_through
from smellscan.dataflow.writes.parts import Path, item
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_HANDING_ON = (v.Call, v.Keyword, v.Display, v.DictDisplay)


class Omission(NamedTuple):
    """A call, and a return of its function that leaves a key out."""

    site: CallSite
    result: Id  # a value of the callee
    layout: Layout


def producing_call(scope: Scope, value_id: Id) -> tuple[Id, Path]:
    """The call whose result holds a value under constant keys; else NONE."""
    path: Path = ()
    source = scope.origin(value_id)
    while (part := scope.get(source, v.Subscript)) and (key := scope.get(part.index, v.Const)):
        source, path = scope.origin(part.base), (item(key.value), *path)
    awaited = scope.get(source, v.Await)
    source = awaited.value if awaited else source
    return source if scope.get(source, v.Call) else NONE, path


def omission(program: Program, scope: Scope, value_id: Id, key: object) -> Omission | None:
    """The first return that a call may take which lacks a key, or with `...` has none at all."""
    call_id, path = producing_call(scope, value_id)
    # A mapping is often empty for empty input, and then is not asked for any key.
    call = scope.get(call_id, v.Call) if path or key is not ... else None
    sites = plain_sites(program, scope, call_id, call) if call else []
    if len(sites) != 1 or len(sites[0].callee.body.returns) < 2:
        return None
    site, function = sites[0], sites[0].callee
    for result in function.body.returns:
        making = making_of(program, function, result, path) if result != NONE else None
        if making is None or making.parameters or making.is_declared or making.is_shared:
            continue
        if (
            not (making.keys if key is ... else key in making.keys)
            and can_run(program, function, result)
            and may_pass(program, site, parameter_tests(function, result))
            and _is_untouched(program, scope, call_id, value_id)
            and stays_without(program, making, key, (function, result))
        ):
            return Omission(site, result, making.layouts[0])
    return None


def _is_untouched(program: Program, scope: Scope, call_id: Id, read_id: Id) -> bool:
    """Whether the caller has done no more with the result so far than take parts out of it."""
    pending = [call_id]
    for held in pending:
        for alias in sorted(mentions(scope, held, surely=False)):
            writes = writes_through(program, scope).get(alias, ())
            if any(
                call_id < write.at and may_precede(scope, write.at, read_id) for write in writes
            ):
                return False
            for user_id in users(program, scope).get(alias, ()):
                user = scope.values[user_id]
                if type(user) is v.Await or (
                    type(user) is v.Subscript and _leads_to(scope, user_id, read_id)
                ):
                    pending += [user_id] * (user_id not in pending)
                elif isinstance(user, _HANDING_ON) and may_precede(scope, user_id, read_id):
                    return False
    return True


def _leads_to(scope: Scope, part_id: Id, read_id: Id) -> bool:
    """Whether an item is under one of the keys on the way to what is read."""
    path = producing_call(scope, part_id)[1]
    return bool(path) and producing_call(scope, read_id)[1][: len(path)] == path
