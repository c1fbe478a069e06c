"""A state-changing route without the guard that its neighbours have."""

import re
from collections import Counter
from collections.abc import Iterator

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import Kind, effects
from smellscan.facts.values import NONE
from smellscan.frameworks.entry_points import routes_in
from smellscan.frameworks.outer_guards import is_guarded_by_default, is_guarded_from_above
from smellscan.frameworks.route_guards import (
    Auth,
    Guard,
    guards_of,
    guards_of_dependencies,
    is_first_run_only,
    is_opened_on_purpose,
    misplaced_guard,
    router_of,
)
from smellscan.program.framework import EntryPoint
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._state import WRITES, is_self_contained

_CHANGING = frozenset({"POST", "PUT", "PATCH", "DELETE"})
_FEWEST_GUARDED = 3
_USUAL = 0.75  # the share of the other routes that makes one guard the rule


class Spared(Reason):
    """See the rule's page."""

    OPEN_ON_PURPOSE = "open-on-purpose"
    FIRST_RUN = "first-run"
    GUARDED_FROM_ABOVE = "guarded-from-above"
    MAY_BE_OPEN = "may-be-open"


class MissingAuthCheck(ProgramRule):
    """See rules/security/missing-auth-check.md."""

    name = "missing-auth-check"
    family = "security"
    level = Level.WARNING
    tags = ("CWE-862", "external/cwe/cwe-862")
    security_severity = 8.1
    tables = (Auth,)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        by_router: dict[tuple[str, str], list[EntryPoint]] = {}
        for route in _changing_routes(program, module):
            outer = route.scope.outer
            name = outer.path(router_of(outer, route.decorator))
            by_router.setdefault((outer.qualname if name else "", name), []).append(route)
        for routes in by_router.values():
            if len(routes) > _FEWEST_GUARDED:
                yield from self._compare(program, routes)

    def _compare(self, program: Program, routes: list[EntryPoint]) -> Iterator[Finding | Exemption]:
        guarded: dict[Scope, list[Guard]] = {}
        opened = [route for route in routes if is_opened_on_purpose(program, route)]
        for route in list(routes):
            found, header = list(guards_of(program, route)), route.scope.header
            guards = [guard for guard in found if guard.is_sure]
            # A login route checks credentials in its body as its work, which is not a guard.
            if any(route not in opened or guard.location.line <= header.line for guard in guards):
                guarded[route.scope] = guards
            elif found and route not in opened:
                routes.remove(route)  # it is neither an example to others nor plainly open
        bare = [route for route in routes if route.scope not in guarded and route not in opened]
        if len(guarded) < max(_FEWEST_GUARDED, len(bare)):
            return
        outer = routes[0].scope.outer
        router = router_of(outer, routes[0].decorator)
        for route in routes:
            function = route.scope
            lacked = _lacked(program, function, guarded)
            if function in guarded and not lacked:
                continue
            if route in opened:
                yield self.exempt(Spared.OPEN_ON_PURPOSE, function.name_location)
            elif is_guarded_from_above(program, outer, router) or (
                not lacked and is_guarded_by_default(program, route)
            ):
                yield self.exempt(Spared.GUARDED_FROM_ABOVE, function.name_location)
            elif lacked:
                if not _is_about_a_record(route):
                    yield self.exempt(Spared.MAY_BE_OPEN, function.name_location)
                elif function.is_placeholder or _writes(program, function):
                    yield self._weaker(route, lacked)
            elif is_first_run_only(program, route):
                yield self.exempt(Spared.FIRST_RUN, function.name_location)
            elif not is_self_contained(program, function):
                others = len(guarded) + len(bare) - 1
                yield self._finding(route, guarded, others, misplaced_guard(program, route))

    def _weaker(self, route: EntryPoint, lacked: dict[Scope, Guard]) -> Finding:
        function, usual = route.scope, next(iter(lacked.values()))
        return self.finding(
            f"`{function.qualname}` lacks `{usual.name}`, which all {len(lacked)} other guarded "
            "state-changing routes here have",
            function.name_location,
            evidence=[
                Evidence(f"`{other.qualname}` has it", guard.location)
                for other, guard in list(lacked.items())[:_FEWEST_GUARDED]
            ],
            help=f"add `{usual.spelling}`",
            subject=function.qualname,
        )

    def _finding(
        self,
        route: EntryPoint,
        guarded: dict[Scope, list[Guard]],
        others: int,
        misplaced: Guard | None,
    ) -> Finding | Exemption:
        counts = Counter(
            name
            for found in guarded.values()
            for name in dict.fromkeys(guard.name for guard in found)
        )
        usual, count = max(counts.items(), key=lambda pair: (pair[1], bool(pair[0])))
        examples = [
            (function, next((guard for guard in found if guard.name == usual), found[0]))
            for function, found in guarded.items()
        ]
        examples.sort(key=lambda example: example[1].name != usual)
        if not misplaced and (count < _USUAL * others or not _is_about_a_record(route)):
            return self.exempt(Spared.MAY_BE_OPEN, route.scope.name_location)
        is_shared = usual and count >= _FEWEST_GUARDED
        contrast = f": it lacks `{usual}`, which guards {count}" if is_shared else ""
        name = route.scope.qualname
        return self.finding(
            f"`{name}` shows no check of its caller{contrast or f', unlike {len(guarded)}'} "
            f"of the {others} other state-changing routes here",
            route.scope.name_location,
            evidence=[
                Evidence(f"`{function.qualname}` checks its caller", guard.location)
                for function, guard in examples[:_FEWEST_GUARDED]
            ],
            help=_help(examples[0][1], misplaced),
            subject=name,
        )


def _is_about_a_record(route: EntryPoint) -> bool:
    """Routes that are open on purpose take something new; they seldom change what is there."""
    names = [parameter.name for parameter in route.scope.header.parameters]
    is_replacing = bool(route.methods) and "POST" not in route.methods
    # A Django view's path is elsewhere, and its parts come after the request.
    has_key = re.search("[<{]", route.path) if route.path else "request" in names[:-1]
    return is_replacing or bool(has_key)


def _lacked(
    program: Program, function: Scope, guarded: dict[Scope, list[Guard]]
) -> dict[Scope, Guard]:
    """A check of rights that all the others have, where a route only asks who is calling."""
    table = program.knowledge.load(Auth)
    only_identifies = function in guarded and all(
        re.search(table.identity, guard.name) and not re.search(table.rights, guard.name)
        for guard in guarded[function]
    )
    if len(guarded) <= _FEWEST_GUARDED or not only_identifies:
        return {}
    others = {
        other: {guard.name: guard for guard in guards}
        for other, guards in guarded.items()
        if other is not function
    }
    inherited = {guard.name for guard in guards_of_dependencies(program, function)}
    for name in next(iter(others.values())):
        if (
            name not in inherited
            and re.search(table.rights, name)
            and all(name in guards for guards in others.values())
        ):
            return {other: guards[name] for other, guards in others.items()}
    return {}


def _help(usual: Guard, misplaced: Guard | None) -> str:
    if misplaced:
        return f"move `{misplaced.spelling}` below the route's decorator: above it, it never runs"
    addition = f"`{usual.spelling}`" if usual.spelling else "the same check"
    return (
        f"add {addition}; if the route is meant to be open, say `public endpoint` in its docstring"
    )


def _changing_routes(program: Program, module: Module) -> list[EntryPoint]:
    routes = [] if module.is_test else list(routes_in(program, module))
    views = [route for route in routes if route.scope.name != "dispatch"]
    if len(views) <= _FEWEST_GUARDED:
        return []
    return [route for route in views if _changes_state(program, route)]


def _changes_state(program: Program, route: EntryPoint) -> bool:
    """By its methods; for a view that takes any, by what it does."""
    function = route.scope
    if route.methods:
        return not _CHANGING.isdisjoint(route.methods)
    if route.decorator != NONE:
        return False
    index = function.module.facts.index
    is_posted = any(function.number in index.get(key, ()) for key in ("use:POST", "text:POST"))
    return is_posted or _writes(program, function)


def _writes(program: Program, function: Scope) -> bool:
    return any(function.calls_named(name) for name in WRITES) or any(
        effect.action.access == "write"
        for effect in effects(program, function, frozenset({Kind.DATABASE}), 2)
    )
