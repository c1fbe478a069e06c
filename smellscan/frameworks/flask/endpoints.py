"""The endpoints of all the project's applications and blueprints, taken together."""

from collections.abc import Iterator
from itertools import product

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import ANYTHING, WILDCARD, Patterns
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import ITERATED, Path, Place
from smellscan.facts import values as v
from smellscan.frameworks.routes.invocations import Invocation, made_at, project_calls
from smellscan.frameworks.routes.routers import (
    Chain,
    Router,
    RouterFramework,
    applied_to,
    chains,
    inclusions,
    made_routers,
    placements,
    view_function,
)
from smellscan.frameworks.routes.table import Route, RouteTable, keys_of
from smellscan.frameworks.routes.views import definition_at
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.names.imports import find_library
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

PARAMETER = regex(r"<(?:(\w+(?:\(.*?\))?):)?(\w+)>")
_REQUESTS = frozenset({"flask.request", "quart.request"})
# Flask calls each with an endpoint first.
_URL_HOOKS = (
    "url_defaults", "app_url_defaults", "url_value_preprocessor", "app_url_value_preprocessor",
)  # fmt: skip
_COMPARED: dict[str, Path] = {"==": (), "!=": (), "in": (ITERATED,), "not in": (ITERATED,)}
_EMPTY: Patterns = frozenset({""})


@query(on_cycle=RouteTable([Route(WILDCARD)]))
def endpoints(program: Program, flask: RouterFramework) -> RouteTable:
    """Every endpoint that the project declares."""
    routes = [Route("static", None, ("filename",))]
    for chain in chains(program, flask):
        call = chain[-1].call
        routes += [
            Route(prefix + name, call.location, parameters(path), defaults or frozenset())
            for prefix in prefixes(program, chain[:-1], chain[-1].router)
            for name in sorted(endpoint_names(program, call))
            for defaults in [defaults_of(program, chain)]
            for path in (paths(program, chain) if defaults is not None else [""])
        ]
    for router in made_routers(program, flask):
        is_custom = not router.overrides.isdisjoint((*flask.decorators, *flask.registrars))
        has_files = not router.is_app and router.made.texts(program, 2, "static_folder")
        for above in placements(program, flask, router):
            for prefix in prefixes(program, above, router):
                routes += [Route(prefix + WILDCARD)] * is_custom
                for path in _prefix_paths(program, above, router) if has_files else ():
                    routes.append(Route(prefix + "static", None, (*parameters(path), "filename")))
    for _, scope, call_id in project_calls(program, "Rule"):
        if "werkzeug.Rule" in dotted_names(program, scope, call_id):
            routes += map(Route, Invocation(scope, call_id).texts(program, None, "endpoint"))
    return RouteTable(routes)


def compared_endpoints(program: Program, module: Module) -> Iterator[Place]:
    """The names in a module that `request.endpoint`, or a hook's endpoint, is compared with."""
    homes = (home for hook in _URL_HOOKS for home in module.scopes_with("use:" + hook))
    hooks = [function for home in homes for function in home.children if _is_url_hook(function)]
    for scope in dict.fromkeys((*module.scopes_with("use:endpoint"), *hooks)):
        for _, test in scope.every(v.Compare):
            path = _COMPARED.get(test.ops[0])
            if path is not None and _is_endpoint(program, scope, scope.origin(test.operands[0])):
                found = origins(Flows(program), scope, test.operands[1], path).sources
                written = ((it.scope, it.id) for it in found if not it.path)
                yield from (place for place in written if place[0].module is module)


def _is_url_hook(function: Scope) -> bool:
    return any(name in _URL_HOOKS for name in function.decorator_names)


def _is_endpoint(program: Program, scope: Scope, value_id: int) -> bool:
    if parameter := scope.get(value_id, v.Param):
        return parameter.index == 0 and _is_url_hook(scope)
    read = scope.get(value_id, v.Attr)
    if read is None or read.name != "endpoint":
        return False
    return not _REQUESTS.isdisjoint(dotted_names(program, scope, read.base))


def prefixes(program: Program, above: Chain, router: Router | None) -> list[str]:
    """What comes before a view's name in the endpoints of a router."""
    routers = [*(hop.router for hop in above), router]
    found = [""] if routers[0] else ["", WILDCARD + "."]
    for hop, inner in zip((None, *above), routers, strict=True):
        if inner and not inner.is_app:
            is_renamed = "__init__" in inner.overrides
            names = hop.call.texts(program, None, "name") if hop else None
            names = names or (ANYTHING if is_renamed else inner.made.texts(program, 0, "name"))
            found = [f"{prefix}{name}." for prefix in found for name in sorted(names)]
    return found


def paths(program: Program, chain: Chain) -> list[str]:
    """The whole paths of a route, with a `WILDCARD` for each part that cannot be read."""
    call = chain[-1].call
    hosts = (call.texts(program, None, option) or _EMPTY for option in ("subdomain", "host"))
    starts = _prefix_paths(program, chain[:-1], chain[-1].router)
    return sorted(map("".join, product(starts, *hosts, call.texts(program, 0, "rule") or ANYTHING)))


def _prefix_paths(program: Program, above: Chain, router: Router | None) -> list[str]:
    routers = [*(hop.router for hop in above), router]
    parts = [_EMPTY if routers[0] and routers[0].is_app else ANYTHING]
    for hop, inner in zip((None, *above), routers, strict=True):
        for option in ("subdomain", "url_prefix") if inner and not inner.is_app else ():
            given = hop.call.texts(program, None, option) if hop else None
            own = inner.made.texts(program, None, option) if inner else None
            parts.append(frozenset(it.rstrip("/") for it in given or own or _EMPTY))
    return sorted(map("".join, product(*parts)))


def parameters(path: str) -> tuple[str, ...]:
    """The names between angle brackets."""
    return tuple(name for _, name in PARAMETER.findall(path))


def defaults_of(program: Program, chain: Chain) -> frozenset[str] | None:
    """The arguments that a route has without its path giving them; None if that is not known."""
    calls = [*(hop.call for hop in chain), *(hop.router.made for hop in chain if hop.router)]
    given = [call.argument(None, name) for call in calls for name in ("defaults", "url_defaults")]
    keys = [keys_of(program, mapping) for mapping in given]
    if None in keys or chain[-1].call.is_spread:
        return None
    return frozenset(key for names in keys for key in names or ())


def view_of(call: Invocation) -> Place | None:
    """The view that a declaration is given, other than by decorating it."""
    return call.argument(2, "view_func") if call.name == "add_url_rule" else applied_to(call)


def endpoint_names(program: Program, call: Invocation) -> Patterns:
    """The name that a declaration is given, or else that of its view."""
    given = call.texts(program, 1 if call.name == "add_url_rule" else None, "endpoint")
    if given:
        return given
    if function := view_function(call):
        return _function_names(program, function, call)
    view = view_of(call)
    return _view_names(program, view) if view else ANYTHING


def _view_names(program: Program, view: Place) -> Patterns:
    if function := definition_at(program, view):
        return _function_names(program, function, None)
    names: set[str] = set()
    for made in made_at(program, *view):
        call = Invocation(*made) if made and made[0].get(made[1], v.Call) else None
        if call and call.name == "as_view":
            names |= call.texts(program, 0, "name")
        else:
            method = view[0].get(view[1], v.Attr)
            is_method = method and program.project.paths_with("def:" + method.name)
            names.add(method.name if method and is_method else WILDCARD)
    return frozenset(names)


def _function_names(program: Program, function: Scope, route: Invocation | None) -> Patterns:
    """A decorator that does not copy the name leaves that of its wrapper."""
    names, outer = {function.name}, function.outer
    for decorator in function.header.decorators:
        call = outer.get(decorator, v.Call)
        own = definition_at(program, (outer, call.func if call else decorator))
        if own and own.module.in_project and (route is None or decorator > route.id):
            for inner in own.walk():
                stored = [inner.last_name(store.target) for store in inner.body.stores]
                copies = any(inner.last_name(read) == "__name__" for read in inner.body.reads)
                names.update([WILDCARD] * ("__name__" in stored and not copies))
                names.update([inner.name] * (inner is not own and not inner.header.decorators))
    return frozenset(names)


@query(on_cycle=True)
def may_be_added(program: Program, flask: RouterFramework, endpoint: str) -> bool:
    """Whether code outside the project may declare an endpoint."""
    if program.project.paths_with("use:url_build_error_handlers"):
        return True
    prefix = endpoint[: endpoint.rfind(".") + 1]
    routers = made_routers(program, flask)
    own = [
        router
        for router in routers
        for above in placements(program, flask, router)
        for known in prefixes(program, above, router)
        if known == prefix or (known and prefix.startswith(known))
    ]
    if not any(router.is_app and not router.made.scope.module.is_test for router in routers):
        is_hosted = not any(router.is_app for router in routers) or any(
            not router.made.scope.module.is_test for router in routers
        )
        if is_hosted and not (prefix and own):
            return True
    if not own:
        is_foreign = None in inclusions(program, flask)
        return is_foreign or bool(_extensions(program, flask, "register_blueprint"))
    adding = _extensions(program, flask, "add_url_rule")
    if not prefix:  # an application reaches an extension in too many ways to follow
        return bool(adding) and not _keep_to_blueprints(program, flask, adding)
    return any(router in own for _, router in _handed_over(program, flask, adding))


def _keep_to_blueprints(program: Program, flask: RouterFramework, adding: tuple[str, ...]) -> bool:
    given = {
        it for it, router in _handed_over(program, flask, adding) if router and not router.is_app
    }
    return given == set(adding)


@query(on_cycle=())
def _extensions(program: Program, flask: RouterFramework, word: str) -> tuple[str, ...]:
    """The imported packages that build on Flask, and that name a method or cannot be read."""
    project, libraries = program.project, program.libraries
    names = {
        module
        for distribution in libraries.distributions().values()
        if any(need.name in flask.packages for need in distribution.requires)
        for module in distribution.modules
        if project.paths_with("module:" + module) or project.paths_with("import:" + module)
    }
    for package in flask.packages:
        imported = (name.partition(".")[0] for name in project.imported_modules())
        names.update(name for name in imported if name.startswith(package + "_"))
    return tuple(
        name
        for name in sorted(names.difference(flask.packages))
        if not find_library(program, name) or libraries.modules_naming(name, word)
    )


def _handed_over(
    program: Program, flask: RouterFramework, packages: tuple[str, ...]
) -> Iterator[tuple[str, Router | None]]:
    """The routers that some packages are called with."""
    project = program.project
    for package in packages:
        scopes = [*project.scopes_with("call:init_app"), *project.scopes_with("call:register")]
        for module in filter(None, map(project.module, project.paths_with("import:" + package))):
            scopes += module.scopes
        for scope in dict.fromkeys(scopes):
            for call_id, call in scope.calls():
                named = [it for it in scope.arguments(call) if scope.path(it)]
                if named and _is_of(program, scope, call_id, package):
                    for argument in named:
                        yield from (
                            (package, it) for it in flask.routers(program, (scope, argument))
                        )


def _is_of(program: Program, scope: Scope, call_id: int, package: str) -> bool:
    names = [*dotted_names(program, scope, call_id)]
    names += (site.callee.full_name for site in callees(program, scope, call_id))
    return any(name.partition(".")[0] == package for name in names)
