"""The declared access checks that a change removes: decorators, dependencies, mixins."""

from collections.abc import Iterator

from smellscan.conventions.words import says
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
from smellscan.rules.change._wording import Wording


def lost_declared_guards(pairing: Pairing, old: Scope, new: Scope) -> list[Guard]:
    """Those that a function's header or a class has lost, with nothing in their place."""
    if old.kind == "function" and _header_text(old) == _header_text(new):
        return []
    had = _declared(pairing.before, old)
    return _difference(pairing, had, _declared(pairing.after, new)) if had else []


def lost_router_guards(
    pairing: Pairing, old: Scope, new: Scope
) -> Iterator[tuple[Id, list[Guard]]]:
    """Calls such as `APIRouter(dependencies=[...])` that have lost a guard."""
    now = _set_up_calls(new)
    for key, call_id in _set_up_calls(old).items():
        had = list(guards_in_keywords(pairing.before, old, call_id)) if key in now else []
        has = list(guards_in_keywords(pairing.after, new, now[key])) if had else []
        if lost := _difference(pairing, had, has):
            yield now[key], lost


def has_gained_guard(pairing: Pairing, old: Scope) -> bool:
    """Whether a function is newly guarded by its header, its class, its router or a hook."""
    new = pairing.pairs[old]
    gained = _names(_declared(pairing.after, new)) - _names(_declared(pairing.before, old))
    return bool(gained) or is_guarded_elsewhere(pairing, old, new)


def _declared(program: Program, scope: Scope) -> list[Guard]:
    return list((guards_of_class if scope.kind == "class" else declared_guards)(program, scope))


def _difference(pairing: Pairing, had: list[Guard], has: list[Guard]) -> list[Guard]:
    """A new guard stands in for an old one, unless it no longer asks for a privilege."""
    wording, gained = pairing.after.knowledge.load(Wording), _names(has) - _names(had)
    lost = [guard for guard in had if guard.name not in _names(has)]
    if len(has) >= len(had) and not any(says(guard.name, wording.privilege) for guard in lost):
        return []
    strong = (says(name, wording.privilege) or not says(name, wording.any_user) for name in gained)
    return [] if any(strong) else lost


def _names(guards: list[Guard]) -> set[str]:
    return {one.name for one in guards}


def is_guarded_elsewhere(pairing: Pairing, old: Scope, new: Scope) -> bool:
    """Whether more checks than before stand around a function or class, or on its methods."""
    before, after = pairing.versions
    methods = (pair for pair in pairing.edited.items() if pair[1].owner is new)
    return _guards_around(after, new) > _guards_around(before, old) or any(
        len(_declared(after, now)) > len(_declared(before, was)) for was, now in methods
    )


def _guards_around(program: Program, scope: Scope) -> int:
    """How many checks stand outside a function's header: in bodies, on its class, on its router."""
    routers = [router_of(scope.outer, one) for one in scope.header.decorators] or [NONE]
    count = int(any(is_guarded_from_above(program, scope.outer, one) for one in routers))
    count += sum(1 for _ in wrapping_guards(program, scope.owner or scope))
    if scope.kind == "function":
        near = (*validations(program, scope), *validations_below(program, scope))
        count += sum(one.is_access for one in (*near, *validations_above(program, scope)))
    return count + (len(_declared(program, scope.owner)) if scope.owner else 0)


def is_spread(pairing: Pairing, name: str) -> bool:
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
        if statement.kind in ("expr", "assign") and (
            call := scope.get(statement.operands[0], v.Call)
        ):
            first = scope.source(call.args[0]) if call.args else ""
            target = "".join(scope.source(one) for one in statement.operands[1:])
            found[scope.last_name(call.func), first, target] = statement.operands[0]
    return found


def _header_text(function: Scope) -> list[object]:
    values = (function.outer.values[one] for one in header_values(function))
    return [getattr(one, "name", "") for one in values]
