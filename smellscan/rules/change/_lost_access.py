"""The declared access checks that a change removes: decorators, dependencies, mixins."""

import re
from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.outer_guards import is_guarded_from_above
from smellscan.frameworks.route_guards import (
    Guard,
    declared_guards,
    guards_in_keywords,
    guards_of_class,
    router_of,
    wrapping_guards,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._matching import Pairing, changed_modules, header_values
from smellscan.rules.change._validations import validations, validations_above, validations_below

_PRIVILEGE = regex(r"admin|staff|superuser|perm|role|scope|owner", re.IGNORECASE)
_ANY_USER = regex(r"user|login|authent", re.IGNORECASE)


def lost_declared_guards(pairing: Pairing, old: Scope, new: Scope) -> list[Guard]:
    """Those that a function's header or a class has lost, with nothing in their place."""
    if old.kind == "function" and _header_text(old) == _header_text(new):
        return []
    lost = _difference(_declared(pairing.before, old), _declared(pairing.after, new))
    if not lost or _is_guarded_elsewhere(pairing, old, new):
        return []
    return lost


def lost_router_guards(
    pairing: Pairing, old: Scope, new: Scope
) -> Iterator[tuple[Id, list[Guard]]]:
    """Calls such as `APIRouter(dependencies=[...])` that have lost a guard."""
    now = _set_up_calls(new)
    for key, call_id in _set_up_calls(old).items():
        had = list(guards_in_keywords(pairing.before, old, call_id)) if key in now else []
        lost = had and _difference(had, list(guards_in_keywords(pairing.after, new, now[key])))
        if lost and not any(_is_spread(pairing, one.name) for one in lost):
            yield now[key], lost


def has_gained_guard(pairing: Pairing, old: Scope) -> bool:
    """Whether a function is newly guarded by its header, its class, its router or a hook."""
    new = pairing.pairs[old]
    gained = _names(_declared(pairing.after, new)) - _names(_declared(pairing.before, old))
    return bool(gained) or _is_guarded_elsewhere(pairing, old, new)


def _declared(program: Program, scope: Scope) -> list[Guard]:
    if scope.kind == "class":
        return list(guards_of_class(program, scope))
    return list(declared_guards(program, scope))


def _difference(had: list[Guard], has: list[Guard]) -> list[Guard]:
    """A new guard stands in for an old one, unless it no longer asks for a privilege."""
    gained = _names(has) - _names(had)
    lost = [one for one in had if one.name not in _names(has)]
    if len(has) >= len(had) and not any(_PRIVILEGE.search(one.name) for one in lost):
        return []
    is_replaced = any(_PRIVILEGE.search(name) or not _ANY_USER.search(name) for name in gained)
    return [] if is_replaced else lost


def _names(guards: list[Guard]) -> set[str]:
    return {one.name for one in guards}


def _is_guarded_elsewhere(pairing: Pairing, old: Scope, new: Scope) -> bool:
    before, after = pairing.versions
    if _guards_around(after, new) > _guards_around(before, old):
        return True
    if new.kind == "class":
        methods = [(a, b) for a, b in pairing.edited.items() if b.owner is new]
        return any(len(_declared(after, b)) > len(_declared(before, a)) for a, b in methods)
    return False


def _guards_around(program: Program, scope: Scope) -> int:
    """How many checks stand outside a function's header: in bodies, on its class, on its router."""
    routers = [router_of(scope.outer, one) for one in scope.header.decorators] or [NONE]
    count = int(any(is_guarded_from_above(program, scope.outer, one) for one in routers))
    count += sum(1 for _ in wrapping_guards(program, scope.owner or scope))
    if scope.kind == "function":
        near = (*validations(program, scope), *validations_below(program, scope))
        count += sum(one.is_access for one in (*near, *validations_above(program, scope)))
    return count + (len(_declared(program, scope.owner)) if scope.owner else 0)


def _is_spread(pairing: Pairing, name: str) -> bool:
    """Whether the changed files name a guard no less often than they did."""
    before, after = (
        sum(
            scope.last_name(one) == name
            for module in changed_modules(program, pairing.paths)
            for scope in module.scopes
            for one in range(len(scope.values))
        )
        for program in pairing.versions
    )
    return after >= before


def _set_up_calls(scope: Scope) -> dict[tuple[str, str, str], Id]:
    """The calls that are statements or are assigned, by callee, first argument and target."""
    found = {}
    for statement in scope.body.statements:
        call = (
            scope.get(statement.operands[0], v.Call)
            if statement.kind in ("expr", "assign")
            else None
        )
        if call:
            first = scope.source(call.args[0]) if call.args else ""
            target = "".join(scope.source(one) for one in statement.operands[1:])
            found[scope.last_name(call.func), first, target] = statement.operands[0]
    return found


def _header_text(function: Scope) -> list[object]:
    values = (function.outer.values[one] for one in header_values(function))
    return [getattr(one, "name", "") for one in values]
