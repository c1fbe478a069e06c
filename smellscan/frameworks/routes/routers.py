"""Frameworks whose routes are declared on objects, which are then included in one another."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from msgspec import Struct

from smellscan.dataflow.evaluate import WILDCARD, texts_inside
from smellscan.dataflow.writes.local import always_precedes
from smellscan.dataflow.writes.parts import ITERATED, Place
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.routes.invocations import (
    Invocation,
    invocations,
    made_at,
    parts_of,
    project_calls,
)
from smellscan.frameworks.routing import VERBS, WebFramework, decorated_by
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue

_MAX_NESTING = 8


class Router(Struct, frozen=True):
    """An application, or a group of routes."""

    made: Invocation
    is_app: bool
    overrides: frozenset[str]  # what classes outside the framework define for it


class Hop(Struct, frozen=True):
    """A call that adds a route, or another router, to a router. None is one that is not traced."""

    router: Router | None
    call: Invocation


Chain = tuple[Hop, ...]  # from the outermost router to a declaration


class RouterFramework(WebFramework):
    """Reads the nesting. Each framework says what names and paths follow from it."""

    apps: ClassVar[frozenset[str]]  # classes, as "package.Class"
    groups: ClassVar[frozenset[str]]
    includers: ClassVar[Mapping[str, tuple[int, str]]]  # each with where it takes a router

    def router_at(self, program: Program, place: Place | None) -> Router | None:
        """The router that an expression makes."""
        call = place[0].get(place[1], v.Call) if place else None
        names = class_names(program, place[0], call.func) if place and call else frozenset()
        if place and call and not names:  # the framework is not installed
            names = dotted_names(program, *place)
        if not (place and call) or names.isdisjoint(self.apps | self.groups):
            return None
        overrides = frozenset(
            name
            for atom in type_of(program, place[0], call.func)
            if type(atom) is ClassValue
            for base in known_ancestors(program, atom.cls)[:-1]
            if base.module.name.partition(".")[0] not in self.packages
            for name in base.body.bindings
        )
        return Router(Invocation(*place), not names.isdisjoint(self.apps), overrides)

    def routers(self, program: Program, place: Place | None) -> list[Router | None]:
        """The routers that a value may be."""
        places = made_at(program, *place) if place else (None,)
        return list(dict.fromkeys(self.router_at(program, made) for made in places))

    def route_groups(self, program: Program, module: Module) -> Iterator[v.Bound]:
        """Those that are bound once, to a router that decorates a function of the module."""
        names = {name.rpartition(".")[2] for name in self.groups}
        index = module.facts.index
        is_imported = any("import:" + package in index for package in self.packages)
        if not (is_imported and any(0 in index.get("call:" + name, ()) for name in names)):
            return
        top = module.scope
        decorators = [use for child in top.children for use in child.header.decorators]
        used = {top.path(call.func).partition(".")[0] for _, call in top.each(decorators, v.Call)}
        for name, bindings in top.body.bindings.items():
            bound = top.get(bindings[0], v.Bound) if name in used and len(bindings) == 1 else None
            if bound and top.last_name(bound.value) in names:
                yield bound

    def methods(self, program: Program, call: Invocation) -> frozenset[str]:
        """The HTTP methods of a declaration, with a `WILDCARD` for any that are not known."""
        if call.name in VERBS or "websocket" in call.name.lower():
            return frozenset(VERBS.get(call.name, ("WEBSOCKET",)))
        given = call.argument(None, "methods")
        if given is None:
            return frozenset({"GET" if view_function(call) and not call.is_spread else WILDCARD})
        return frozenset(method.upper() for method in texts_inside(program, *given))

    def is_traced(self, program: Program, hop: Hop) -> bool:
        """Whether a call is certainly the framework's own, and does what it does there."""
        if hop.router:
            return hop.router.overrides.isdisjoint((hop.call.name, *self.registrars))
        names = dotted_names(program, hop.call.scope, hop.call.id)
        return any(name.partition(".")[0] in self.packages for name in names)


def view_function(call: Invocation) -> Scope | None:
    """The function that a declaration decorates."""
    return decorated_by(call.scope, call.id)


def applied_to(call: Invocation) -> Place | None:
    """The `view` of `app.route("/")(view)`."""
    scope = call.scope
    applying = (it for _, it in scope.calls() if it.args and scope.origin(it.func) == call.id)
    return next(((scope, it.args[0]) for it in applying), None)


def runs_first(earlier: Invocation, later: Invocation) -> bool:
    """Whether one call has always been made when another is."""
    (scope, first), (other, second) = earlier.place, later.place
    return scope is other and always_precedes(scope, first, second)


def comes_first(earlier: Chain, later: Chain) -> bool:
    """Whether a router that has one route always has another before it."""
    for first, second in zip(earlier, later, strict=False):
        if first != second:
            return first.router == second.router and runs_first(first.call, second.call)
    return False


@query(on_cycle=())
def chains_in(program: Program, framework: RouterFramework, module: Module) -> tuple[Chain, ...]:
    """Each way to each route that a module declares."""
    names = (*framework.decorators, *framework.registrars)
    scopes = dict.fromkeys(it for name in names for it in module.scopes_with("call:" + name))
    return tuple(
        (*above, hop)
        for scope in scopes
        for call_id, _ in scope.calls_named(*names)
        if _may_declare(framework, scope, call_id)
        for hop in _hops(program, framework, scope, call_id)
        if hop.router or not _is_foreign(program, framework, scope, call_id)
        for above in placements(program, framework, hop.router)
    )


@query(on_cycle=())
def chains(program: Program, framework: RouterFramework) -> tuple[Chain, ...]:
    """`chains_in`, for the project."""
    project = program.project
    names = (*framework.decorators, *framework.registrars)
    paths = sorted({path for name in names for path in project.paths_with("call:" + name)})
    modules = filter(None, map(project.module, paths))
    return tuple(chain for module in modules for chain in chains_in(program, framework, module))


def _may_declare(framework: RouterFramework, scope: Scope, call_id: Id) -> bool:
    call = Invocation(scope, call_id)
    if call.name not in framework.decorators:
        return call.name in framework.registrars
    if not scope.get(call.call.func, v.Attr):
        return False
    if call.name not in VERBS:
        return True
    path = scope.literal(scope.argument(call.call, 0))
    if view_function(call):  # as `mock.patch` is not
        return not isinstance(path, str) or "/" in path or "." not in path
    return isinstance(path, str) and path.startswith("/") and applied_to(call) is not None


def _is_foreign(program: Program, framework: RouterFramework, scope: Scope, call_id: Id) -> bool:
    """Whether a call is known to be of a method that is only named like the framework's."""
    if scope.body.statements[scope.statement_of(call_id)].kind == "class":
        return True  # only extensions decorate classes
    packages = {name.partition(".")[0] for name in dotted_names(program, scope, call_id)}
    method = scope.get(Invocation(scope, call_id).call.func, v.Attr)
    is_known = not method or class_names(program, scope, method.base)
    return bool(is_known and packages) and packages.isdisjoint(framework.packages)


def _hops(program: Program, framework: RouterFramework, scope: Scope, call_id: Id) -> list[Hop]:
    return [
        Hop(router, call)
        for call in invocations(program, scope, call_id)
        for router in _listing(program, framework).get((scope, call_id))
        or framework.routers(program, call.receiver)
    ]


@query(on_cycle={})
def _listing(program: Program, framework: RouterFramework) -> dict[Place, list[Router | None]]:
    """For each item of some `routes=[...]`, the routers that are made with it."""
    found: dict[Place, list[Router | None]] = {}
    for router in made_routers(program, framework):
        routes = router.made.argument(None, "routes")
        for part in parts_of(program, *routes, (ITERATED,)) if routes else ():
            found.setdefault((part.scope, part.id), []).append(router)
    return found


@query(on_cycle=())
def made_routers(program: Program, framework: RouterFramework) -> tuple[Router, ...]:
    """Those that the project makes, of the framework's classes or of its own below them."""
    names = sorted({name.rpartition(".")[2] for name in framework.apps | framework.groups})
    for name in names:
        below = program.project.scopes_with("base:" + name)
        names += [cls.name for cls in below if cls.name not in names]
    calls = project_calls(program, *names)
    return tuple(filter(None, (framework.router_at(program, call[1:]) for call in calls)))


@query(on_cycle={})
def inclusions(program: Program, framework: RouterFramework) -> dict[Router | None, list[Hop]]:
    """Where each router is included. Under None, where something else is."""
    found: dict[Router | None, list[Hop]] = {}
    for name, scope, call_id in project_calls(program, *framework.includers):
        for hop in _hops(program, framework, scope, call_id):
            given = hop.call.argument(*framework.includers[name])
            for child in framework.routers(program, given or (scope, call_id)):
                found.setdefault(child, []).append(hop)
    return found


def placements(
    program: Program, framework: RouterFramework, router: Router | None, depth: int = 0
) -> Iterator[Chain]:
    """The ways down to a router. One that nothing is seen to include is at the top."""
    hops = inclusions(program, framework).get(router, []) if router and depth < _MAX_NESTING else []
    if router and not router.made.scope.module.is_test:
        hops = [hop for hop in hops if not hop.call.place[0].module.is_test]
    if not hops:
        yield ()
    for hop in hops:
        outer = (
            placements(program, framework, hop.router, depth + 1) if hop.router != router else ()
        )
        yield from ((*above, hop) for above in outer)
