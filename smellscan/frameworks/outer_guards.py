"""Finds the guards that cover every route: on a router, an application, a hook or middleware."""

from collections.abc import Iterable, Iterator

from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.writes.parts import ITERATED, Path, item
from smellscan.dataflow.writes.sharing import own_callees
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.route_guards import (
    Auth,
    denoted,
    guards_in_keywords,
    is_guard,
    is_guard_function,
    refusals,
    router_of,
)
from smellscan.program.framework import EntryPoint
from smellscan.program.names.resolution import Binding
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names


@query(on_cycle=False)
def is_guarded_from_above(program: Program, scope: Scope, router: Id) -> bool:
    """Whether a router (or NONE), what includes it, or middleware guards every route."""
    table, routers = program.knowledge.load(Auth), denoted(program, scope, router)
    return (
        any(program.project.paths_with("text:" + name) for name in table.middleware)
        or _has_login_middleware(program)
        or _has_dependency(program, routers, set())
        or any(
            is_guard(program, holder, call.args[0])
            for holder, _, call in _calls_named(program, "add_middleware")
        )
        or any(_has_hook(program, hook, routers) for hook in table.hooks)
    )


def is_guarded_by_default(program: Program, route: EntryPoint) -> bool:
    """Whether a view is REST framework's, and the settings give all such views a permission."""
    view = route.scope
    is_api = "api_view" in view.decorator_names or (
        view.owner is not None and "rest_framework.APIView" in ancestor_names(program, view.owner)
    )
    path = (item("DEFAULT_PERMISSION_CLASSES"), ITERATED)
    defaults = _setting(program, "REST_FRAMEWORK", path) if is_api else ()
    return any(name != WILDCARD and not name.endswith("AllowAny") for name in defaults)


@query(on_cycle=False)
def _has_login_middleware(program: Program) -> bool:
    """Whether Django's settings list a class of the project that turns anonymous callers away."""
    is_used = program.project.paths_with("import:django")
    listed = _setting(program, "MIDDLEWARE", (ITERATED,)) if is_used else ()
    return any(
        any(refusals(program, method, range(value_id, value_id + 1)))
        for dotted in sorted(listed)
        for middleware in program.project.scopes_with("def:" + dotted.rpartition(".")[2])
        for method in middleware.walk()
        for value_id, value in enumerate(method.values)
        if any(
            method.last_name(test) == ("is_anonymous" if holds else "is_authenticated")
            for whole in method.tests(value)
            for test, holds in atoms_of(method, *whole)
        )
    )


def _has_dependency(program: Program, routers: set[Binding], seen: set[Binding]) -> bool:
    makers = ((router.scope, router.scope.origin(router.id)) for router in routers)
    if any(_makes_guarded(program, *maker) for maker in makers):
        return True
    parents: set[Binding] = set()
    for holder, call_id, call in _calls_named(program, "include_router"):
        if routers & denoted(program, holder, call.args[0]):
            if any(guards_in_keywords(program, holder, call_id)):
                return True
            parents |= denoted(program, holder, router_of(holder, call_id))
    seen = seen | routers
    return bool(parents - seen) and _has_dependency(program, parents - seen, seen)


def _makes_guarded(program: Program, scope: Scope, maker: Id) -> bool:
    """Whether a call gives a router its guards, or a subclass or a factory does so for it."""
    calls = [(scope, maker)]
    for site in own_callees(program, scope, maker):
        calls += ((site.callee, call_id) for call_id in site.callee.body.calls)
    return any(any(guards_in_keywords(program, *call)) for call in calls)


def _has_hook(program: Program, hook: str, routers: set[Binding]) -> bool:
    return any(
        _applies(program, function.outer, decorator, routers)
        and is_guard_function(program, function)
        for function, decorator in _decorated_with(program, hook)
    ) or any(
        _applies(program, scope, call_id, routers) and is_guard(program, scope, call.args[0])
        for scope, call_id, call in _calls_named(program, hook)
    )


def _applies(program: Program, scope: Scope, hook: Id, routers: set[Binding]) -> bool:
    """A hook applies unless it is that of another blueprint."""
    targets = denoted(program, scope, router_of(scope, hook))
    makers = [target.scope.last_name(target.scope.origin(target.id)) for target in targets]
    is_local = scope.last_name(hook) == "before_request" and "Blueprint" in makers
    return not is_local or not routers.isdisjoint(targets)


def _decorated_with(program: Program, name: str) -> Iterator[tuple[Scope, Id]]:
    for key in ("use:" + name, "call:" + name):
        for scope in program.project.scopes_with(key):
            for function in scope.children if not scope.module.is_test else ():
                decorators = function.header.decorators
                yield from (
                    (function, hook) for hook in decorators if scope.last_name(hook) == name
                )


def _calls_named(program: Program, name: str) -> Iterator[tuple[Scope, Id, v.Call]]:
    for scope in program.project.scopes_with("call:" + name):
        for call_id, call in scope.calls() if not scope.module.is_test else ():
            if call.args and scope.last_name(call_id) == name:
                yield scope, call_id, call


def _setting(program: Program, name: str, path: Path) -> Iterable[str]:
    from smellscan.frameworks.django.settings import setting_texts

    return setting_texts(program, name, path)
