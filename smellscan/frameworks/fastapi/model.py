"""The routes of FastAPI and Starlette, and the parameters that dependencies supply."""

from collections.abc import Iterator
from itertools import product
from types import MappingProxyType

from msgspec.structs import replace

from smellscan.core.finding import Evidence
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import ANYTHING, WILDCARD, Patterns
from smellscan.dataflow.writes.parts import ITERATED, Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.fastapi import parameters, refusals, unread
from smellscan.frameworks.routes.invocations import Invocation, calls_in, parts_of
from smellscan.frameworks.routes.routers import (
    Chain,
    Hop,
    RouterFramework,
    applied_to,
    chains,
    chains_in,
    comes_first,
    inclusions,
    made_routers,
    placements,
    view_function,
)
from smellscan.frameworks.routes.table import (
    Doubt,
    Route,
    RouteTable,
    failing_in,
    has_own_url_for,
    keywords_of,
    listed,
    uses_at,
)
from smellscan.frameworks.routes.views import (
    are_copies,
    covers,
    definition_at,
    hidden,
    passes_keywords,
)
from smellscan.frameworks.routing import VERBS
from smellscan.frameworks.wiring import Doubted, Miswiring, RouteUse, Verdict
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import Evaluated
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.fields import options_of
from smellscan.program.types.model import Evaluator, Type

_PARAMETER = regex(r"\{(\w+)(?::(\w+))?\}")
_MOUNTS = ("mount", "Mount")
_DOCUMENTATION = ("openapi", "swagger_ui_html", "swagger_ui_redirect", "redoc_html")
_VERSIONING = ("fastapi_versioning", "fastapi_versionizer", "cadwyn")  # these regroup the routes
_EMPTY: Patterns = frozenset({""})


class FastApi(RouterFramework):
    """Routes of an application, a router or a mount."""

    apps = frozenset({"fastapi.FastAPI", "starlette.Starlette"})
    groups = frozenset({"fastapi.APIRouter", "starlette.Router", "starlette.Mount"})
    includers = MappingProxyType(
        {"include_router": (0, "router"), **dict.fromkeys(_MOUNTS, (1, "app"))}
    )

    def parameter(self, types: Evaluator, function: Scope, number: int) -> Type | None:
        """What its dependency gives."""
        return parameters.supplied(types, function, number)

    def evaluated(self, program: Program, definition: Scope) -> Iterator[Evaluated]:
        """Those of a view that no other decorator has changed, but for what dependencies supply."""
        outer, header = definition.outer, definition.header
        route = outer.get(header.decorators[-1], v.Call) if header.decorators else None
        if route is None or outer.last_name(route.func) not in (*VERBS, "api_route"):
            return
        if not any(it.startswith("fastapi.") for it in dotted_names(program, outer, route.func)):
            return
        for parameter in header.parameters:
            declared = parameters.declared(program, definition, parameter)
            is_literal = parameter.default == NONE or outer.get(parameter.default, v.Const)
            is_supplied = declared.kind in parameters.DEPENDS
            if is_literal or (declared.default and not is_supplied):
                yield Evaluated("FastAPI", outer, parameter.annotation, not is_supplied)
        if not options_of(outer, header.decorators[-1]).keys() & {"response_model", ""}:
            yield Evaluated("FastAPI", outer, header.returns)

    def check_lookups(self, program: Program, module: Module) -> Iterator[Verdict]:
        """Each `url_for` and `url_path_for`."""
        for _, scope, call_id in calls_in(program, module, "url_for", "url_path_for"):
            call = Invocation(scope, call_id)
            if any(it.startswith("starlette.") for it in dotted_names(program, scope, call_id)):
                for use in uses_at(program, call.argument(0), 0, keywords_of(call)):
                    verdict = self.check_use(program, use)
                    yield from failing_in(verdict, call, "starlette.routing.NoMatchFound")

    def resolves(self, program: Program, use: RouteUse) -> bool:
        """Jinja's, if the project renders any with Starlette."""
        return use.language == "jinja" and bool(
            program.project.paths_with("import:Jinja2Templates")
        )

    def check_use(self, program: Program, use: RouteUse) -> Verdict | None:
        """The keywords must be just those of the path, unless templates get another `url_for`."""
        is_replaced = use.language == "jinja" and has_own_url_for(program)
        table, (mount, colon, _) = route_names(program, self), use.name.partition(":")
        if colon and not any(name.startswith(mount + colon) for name in table.named):
            return Doubted(Doubt.OPEN_ROUTES, use.location)  # an extension may have mounted it
        verdict = None if is_replaced else table.check(use, ":")
        if isinstance(verdict, Doubted) and not unread.is_spelled(program, use.name):
            narrowed = route_names(program, self, False).check(use, ":")
            if isinstance(narrowed, Miswiring):
                return replace(narrowed, is_certain=False)
        return verdict

    def check_routes(self, program: Program, module: Module) -> Iterator[Verdict]:
        """Signatures, and the order of the routes."""
        own = [it for it in chains_in(program, self, module) if self.is_traced(program, it[-1])]
        for chain in own:
            call, view = chain[-1].call, view_function(chain[-1].call)
            if _is_customised(chain):
                continue
            yield from self._check_order(program, chain)
            is_typed = call.name in VERBS or call.name == "api_route"
            if view and is_typed and view.kind == "function" and not view.owner:
                inner = (it for it in view.header.decorators if it > call.id)
                if all(_shows_signature(program, view.outer, it) for it in inner):
                    yield from _check_view(program, chain, view)

    def _check_order(self, program: Program, chain: Chain) -> Iterator[Miswiring]:
        call, (path, *others) = chain[-1].call, _paths(program, chain)
        methods, view = self.methods(program, call), _view(program, call)
        if others or WILDCARD in methods or chain[0].router is None:
            return
        parts = _parts(path)
        for first, first_path, first_parts in _by_top(program, self).get(chain[0].router.made, ()):
            if not covers(first_parts, parts) or not comes_first(first, chain):
                continue
            rival = first[-1].call
            is_taken = rival.name in _MOUNTS or methods <= self.methods(program, rival)
            is_regrouped = any(program.project.paths_with("import:" + it) for it in _VERSIONING)
            if is_taken and _view(program, rival) is not view and not is_regrouped:
                is_copy = first_path == path and are_copies(view, _view(program, rival))
                yield hidden(path, call.location, first_path, rival.location, is_copy=is_copy)
                return


def _is_customised(chain: Chain) -> bool:
    routers = [hop.router for hop in chain if hop.router]
    return any(router.made.argument(None, "route_class") for router in routers)


def _shows_signature(program: Program, scope: Scope, decorator: Id) -> bool:
    """FastAPI looks through `functools.wraps`, whatever the wrapper itself takes."""
    call = scope.get(decorator, v.Call)
    own = definition_at(program, (scope, call.func if call else decorator))
    if own is None or not own.module.in_project:
        return passes_keywords(program, scope, decorator, ())
    is_rewritten = any(
        f"store:__{it}__" in own.module.facts.index for it in ("signature", "annotations")
    )
    return not is_rewritten and any("wraps" in inner.decorator_names for inner in own.walk())


def _check_view(program: Program, chain: Chain, view: Scope) -> Iterator[Miswiring]:
    call, paths = chain[-1].call, _paths(program, chain)
    own = frozenset(name for path in call.texts(program, 0, "path") for name in _names(path))
    yield from refusals.check_parameters(program, view, own)
    yield from refusals.check_response(program, view, call)
    declared = [parameters.declared(program, view, it) for it in view.header.parameters]
    whole = {name for path in paths for name in _names(path)}
    absent = [it for it in declared if it.parameter.name not in whole]
    is_exact = WILDCARD not in "".join(paths) and bool(chain[0].router and chain[0].router.is_app)
    wanted = [
        it.parameter.name
        for it in absent
        if is_exact and it.marker and it.kind == "Path"
        if not any("alias" in keyword.name for _, keyword in it.marker.call.keywords)
    ]
    unclaimed = _unclaimed(program, chain, view, own)
    queried = [
        it.parameter.name
        for it in absent
        if unclaimed and it.is_plain and it.parameter.default == NONE
        if not it.type or it.type[0].last_name(it.type[1]) in ("int", "str", "UUID")
    ]
    if wanted or queried:
        lacking = f", and has no parameter for {listed(unclaimed)}" if unclaimed else ""
        source = "a path that lacks it" if wanted else "the query"
        yield Miswiring(
            message=f"`{view.name}` takes `{(wanted or queried)[0]}` from {source}{lacking}",
            location=view.name_location,
            subject=view.qualname,
            evidence=(Evidence("the path is declared here", call.location),),
            help="give the path's parameters and the view's the same names",
            is_certain=bool(wanted),
        )


def _unclaimed(program: Program, chain: Chain, view: Scope, names: frozenset[str]) -> set[str]:
    """The parameters of a path that neither the view nor any dependency takes."""
    left = set(names).difference(parameter.name for parameter in view.header.parameters)
    if not left or view in view.module.scopes_with("use:path_params"):
        return set()
    takers = list(parameters.reached(program, view))
    for call in (*(hop.call for hop in chain), *(hop.router.made for hop in chain if hop.router)):
        given = call.argument(None, "dependencies")
        for part in parts_of(program, *given, (ITERATED,)) if given else ():
            marker = parameters.marker_at(program, part.scope, part.id)
            takers += parameters.reached(
                program, parameters.dependency_of(program, marker) if marker else None
            )
    if any(it is None or it.kind == "Path" for it in takers):
        return set()
    return left.difference(it.parameter.name for it in takers if it)


def _names(path: str) -> tuple[str, ...]:
    return tuple(name for name, _ in _PARAMETER.findall(path))


def _parts(path: str) -> list[str]:
    return _PARAMETER.sub(lambda found: f"\2{found[2] or 'str'}\2", path).split("\2")


def _view(program: Program, call: Invocation) -> Scope | None:
    return view_function(call) or definition_at(program, _given_view(call))


def _given_view(call: Invocation) -> Place | None:
    return applied_to(call) or call.argument(1, "endpoint") or call.argument(1, "route")


def _paths(program: Program, chain: Chain) -> list[str]:
    """The paths from the outermost router that is seen."""
    parts: list[Patterns] = []
    for hop in chain:
        router, call = hop.router, hop.call
        is_read = router and "__init__" not in router.overrides
        parts.append(router.made.texts(program, None, "prefix") if router and is_read else ANYTHING)
        if call.name == "include_router":
            parts.append(call.texts(program, None, "prefix"))
        else:
            given = call.texts(program, 0, "path")
            parts.append(
                frozenset(it.rstrip("/") for it in given) if call.name in _MOUNTS else given
            )
    rest = "/{path:path}" if chain[-1].call.name in _MOUNTS else ""
    return sorted("".join(texts) + rest for texts in product(*(part or _EMPTY for part in parts)))


def _mounts(program: Program, fastapi: FastApi) -> list[Chain]:
    hops = (hop for hops in inclusions(program, fastapi).values() for hop in hops)
    return [
        (*above, hop)
        for hop in dict.fromkeys(hops)
        if hop.call.name in _MOUNTS and (hop.router or hop.call.argument(2, "name"))
        for above in placements(program, fastapi, hop.router)
    ]


@query(on_cycle={})
def _by_top(
    program: Program, fastapi: FastApi
) -> dict[Invocation, list[tuple[Chain, str, list[str]]]]:
    found: dict[Invocation, list[tuple[Chain, str, list[str]]]] = {}
    for chain in (*chains(program, fastapi), *_mounts(program, fastapi)):
        paths = _paths(program, chain)
        if chain[0].router and len(paths) == 1 and not _is_customised(chain):
            found.setdefault(chain[0].router.made, []).append((chain, paths[0], _parts(paths[0])))
    return found


@query(on_cycle=RouteTable([Route(WILDCARD)]))
def route_names(program: Program, fastapi: FastApi, doubts_own: bool = True) -> RouteTable:
    """The names of all applications. With `doubts_own`, the project's unread code may add any."""

    def may_add(given: Place | None) -> bool:
        return doubts_own or not unread.is_own(program, fastapi, given)

    routes = [Route(name) for name in _DOCUMENTATION]
    for chain in (*chains(program, fastapi), *_mounts(program, fastapi)):
        call, view, top = chain[-1].call, _view(program, chain[-1].call), chain[0].router
        names = call.texts(program, 2 if call.name in _MOUNTS else None, "name")
        if not names and call.name not in _MOUNTS:
            names = frozenset([view.name] if view else [WILDCARD] * may_add(_given_view(call)))
        mounted = [_mount_names(program, hop) for hop in chain[:-1]]
        for path in _paths(program, chain):
            is_exact = WILDCARD not in path and bool(top and top.is_app)
            routes += [
                Route(name, call.location, _names(path), frozenset(), is_exact)
                for name in sorted({*map("".join, product(*mounted, names))})
            ]
    foreign = [hop.call for hop in inclusions(program, fastapi).get(None, ())]
    apps = [router for router in made_routers(program, fastapi) if router.is_app]
    if not apps or any(
        call.name == "include_router" and may_add(call.argument(0, "router")) for call in foreign
    ):
        routes.append(Route(WILDCARD))
    return RouteTable(routes)


def _mount_names(program: Program, hop: Hop) -> Patterns:
    names = hop.call.texts(program, 2, "name") if hop.call.name in _MOUNTS else frozenset()
    return frozenset(name + ":" for name in names) or _EMPTY


MODEL = FastApi(
    packages=("fastapi", "starlette"),
    decorators={**VERBS, "api_route": ("GET",), "route": ("GET",), "websocket": ()},
    registrars={
        **dict.fromkeys(("add_api_route", "add_route", "Route"), ("GET",)),
        **dict.fromkeys(("add_api_websocket_route", "add_websocket_route", "WebSocketRoute"), ()),
    },
)
