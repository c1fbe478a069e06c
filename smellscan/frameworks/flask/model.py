"""What Flask makes of routes, and of `url_for`."""

import re
from collections.abc import Iterator
from types import MappingProxyType

from msgspec.structs import replace

from smellscan.core.finding import Evidence
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.frameworks.flask.endpoints import (
    PARAMETER,
    compared_endpoints,
    defaults_of,
    endpoint_names,
    endpoints,
    may_be_added,
    parameters,
    paths,
    prefixes,
    view_of,
)
from smellscan.frameworks.routes.invocations import Invocation, calls_in, lookups_at, made_at
from smellscan.frameworks.routes.routers import (
    Chain,
    Hop,
    Router,
    RouterFramework,
    chains,
    chains_in,
    comes_first,
    made_routers,
    runs_first,
    view_function,
)
from smellscan.frameworks.routes.table import (
    Doubt,
    failing_in,
    has_own_url_for,
    keywords_of,
    uses_at,
)
from smellscan.frameworks.routes.views import (
    are_copies,
    handlers_at,
    hidden,
    is_taken_by_wrapper,
    misfit,
    passes_keywords,
)
from smellscan.frameworks.routing import VERBS
from smellscan.frameworks.wiring import Doubted, Miswiring, RouteUse, Verdict
from smellscan.program.calls.callgraph import callees, class_names, dotted_names, shipped_callers
from smellscan.program.calls.graphs import possible_importers
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_LOOKUPS = frozenset({"flask.url_for", "quart.url_for", "flask.Flask.url_for"})
_BUILD_ERROR = ("werkzeug.routing.exceptions.BuildError", "LookupError")
_REWRITERS = (
    *("use:url_value_preprocessor", "call:url_value_preprocessor"),
    *("use:app_url_value_preprocessor", "use:view_args", "import:flask_injector"),
)


class Flask(RouterFramework):
    """Routes of an application or a blueprint."""

    apps = frozenset({"flask.Flask", "quart.Quart"})
    groups = frozenset({"flask.Blueprint", "quart.Blueprint"})
    includers = MappingProxyType({"register_blueprint": (0, "blueprint")})

    def closed(self, view: Scope, path: str) -> frozenset[str]:
        """A view gets only the parts of its path. Any other parameter is from a decorator."""
        closed = super().closed(view, path)
        written = [
            view.outer.literal(view.outer.argument(call, 0))
            for _, call in view.outer.each(view.header.decorators, v.Call)
        ]
        routes = [text for text in written if isinstance(text, str) and text.startswith("/")]
        if not routes or len(routes) == len(view.header.decorators):
            return closed
        parts = re.findall(r"(\w+)>", " ".join(routes))
        return closed | {parameter.name for parameter in view.header.parameters}.difference(parts)

    def check_lookups(self, program: Program, module: Module) -> Iterator[Verdict]:
        """Each `url_for`. A name that starts with a dot is of the blueprint of its view."""
        for place in () if module.is_test else compared_endpoints(program, module):
            for use in uses_at(program, place, None, None):
                verdict = self.check_use(program, use) if use.name else None
                if isinstance(verdict, Miswiring):
                    message = f"{verdict.message}, so `request.endpoint` is never that"
                    verdict = replace(verdict, message=message, is_certain=False)
                yield from filter(None, [verdict])
        for _, scope, call_id in calls_in(program, module, "url_for"):
            if _LOOKUPS.isdisjoint(dotted_names(program, scope, call_id)):
                continue
            for call in lookups_at(program, scope, call_id):
                for use in uses_at(program, call.argument(0, "endpoint"), 0, keywords_of(call)):
                    homes = self._homes(program, call.place[0]) if use.name.startswith(".") else []
                    whole = [replace(use, name=home + use.name[1:]) for home in homes] or [use]
                    verdicts = [self.check_use(program, each) for each in whole]
                    yield from failing_in(verdicts[0], call, *_BUILD_ERROR) if all(verdicts) else ()

    def resolves(self, program: Program, use: RouteUse) -> bool:
        """Jinja's, if the project has any routes."""
        return use.language == "jinja" and any(chain[-1].router for chain in chains(program, self))

    def check_use(self, program: Program, use: RouteUse) -> Verdict | None:
        """A relative name whose blueprint is not known may be of any."""
        table, project = endpoints(program, self), program.project
        if use.name.startswith("."):
            if any(f".{name}".endswith(use.name) for name in table.named):
                return None
            if table.unread or may_be_added(program, self, WILDCARD + use.name):
                return Doubted(Doubt.OPEN_ROUTES, use.location)
        verdict = table.check(use, ".", takes_any=True)
        if not isinstance(verdict, Miswiring):
            return verdict
        if use.name in table.named:
            keys = (
                kind + name
                for kind in ("use:", "call:")
                for name in ("url_defaults", "app_url_defaults")
            )
            is_replaced = use.language == "jinja" and has_own_url_for(program)
            is_filled = is_replaced or any(map(project.paths_with, keys))
            return Doubted(Doubt.ARGUMENTS_REWRITTEN, use.location) if is_filled else verdict
        is_open = may_be_added(program, self, use.name)
        return Doubted(Doubt.OPEN_ROUTES, use.location) if is_open else verdict

    def check_routes(self, program: Program, module: Module) -> Iterator[Verdict]:
        """Paths, the views' parameters, and what two declarations share."""
        for chain in chains_in(program, self, module):
            if self.is_traced(program, chain[-1]) or _owner(program, self, chain[-1]):
                scope, call_id = chain[-1].call.place
                for verdict in (
                    *self._check_path(program, chain),
                    *self._check_rivals(program, chain),
                ):
                    is_fault = isinstance(verdict, Miswiring)
                    yield (
                        replace(verdict, use=(scope, scope.values[call_id]))
                        if is_fault
                        else verdict
                    )

    def _homes(self, program: Program, view: Scope) -> list[str]:
        return [
            prefix
            for chain in chains_in(program, self, view.module)
            if view_function(chain[-1].call) is view
            for prefix in prefixes(program, chain[:-1], chain[-1].router)
        ]

    def _check_path(self, program: Program, chain: Chain) -> Iterator[Verdict]:
        call, router = chain[-1].call, chain[-1].router
        for rule in call.texts(program, 0, "rule") if router and router.is_app else ():
            if not rule.startswith(("/", WILDCARD)):
                yield Miswiring(
                    message=f"the path `{rule}` does not start with a slash, which Flask refuses",
                    location=call.location,
                    subject=rule,
                    raises=("ValueError",),
                    help=f"write `/{rule}`",
                )
        function, defaults = view_function(call), defaults_of(program, chain)
        handlers = [function] if function else handlers_at(program, view_of(call), self.packages)
        if defaults is None or any(handler.kind != "function" for handler in handlers):
            return
        for path in paths(program, chain):
            given = defaults.union(parameters(path))
            fault = misfit(handlers, 0, given, WILDCARD not in path, call.location)
            if fault and not (function and function.owner):
                is_rewritten = any(map(program.project.paths_with, _REWRITERS)) or not all(
                    passes_keywords(program, handler.outer, decorator, self.packages)
                    and not is_taken_by_wrapper(program, handler, given)
                    for handler in handlers
                    for decorator in handler.header.decorators
                    if not function or decorator > call.id
                )
                yield Doubted(Doubt.ARGUMENTS_REWRITTEN, call.location) if is_rewritten else fault

    def _check_rivals(self, program: Program, chain: Chain) -> Iterator[Verdict]:
        call, owner = chain[-1].call, _owner(program, self, chain[-1])
        view = view_function(call)
        if view is None:
            return
        named, placed = _by_name_and_path(program, self)
        name = _own_name(program, call)
        for other in named.get((owner, name), ()) if owner and name else ():
            is_certain = runs_first(other, call)
            if view_function(other) is not view and (is_certain or _both_run(program, other, call)):
                yield Miswiring(
                    message=f"another view has the endpoint `{name}`, so Flask refuses this one",
                    location=call.location,
                    subject=name,
                    raises=("AssertionError",),
                    evidence=(Evidence("the other view is declared here", other.location),),
                    help="rename one of them, or give it an `endpoint`",
                    is_certain=is_certain,
                )
                return
        methods = self.methods(program, call)
        for path in paths(program, chain):
            for rival in placed.get(_shape(path), ()):
                first = rival[-1].call
                is_taken = WILDCARD not in methods and methods <= self.methods(program, first)
                is_taken &= WILDCARD not in path or _share_what_is_unread(program, rival, chain)
                if is_taken and view_function(first) is not view and comes_first(rival, chain):
                    shown = path.lstrip(WILDCARD)
                    is_named = program.project.paths_with("text:" + name)
                    is_copy = are_copies(view, view_function(first))
                    fault = hidden(shown, call.location, shown, first.location, is_copy=is_copy)
                    yield Doubted(Doubt.KEPT_FOR_NAME, call.location) if is_named else fault
                    return


def _share_what_is_unread(program: Program, *chains: Chain) -> bool:
    """Two parts that cannot be read are the same only if they are one prefix."""
    rules = (chain[-1].call.texts(program, 0, "rule") or (WILDCARD,) for chain in chains)
    places = {(chain[:-1], chain[-1].router) for chain in chains}
    return len(places) == 1 and not any(WILDCARD in "".join(rule) for rule in rules)


def _shape(path: str) -> str:
    return PARAMETER.sub(r"<\1>", path)


def _own_name(program: Program, call: Invocation) -> str:
    """The endpoint of a decorated view, if it can be only one."""
    names = endpoint_names(program, call) if view_function(call) else frozenset()
    return min(names) if len(names) == 1 and WILDCARD not in min(names) else ""


@query(on_cycle=({}, {}))
def _by_name_and_path(
    program: Program, flask: Flask
) -> tuple[dict[tuple[Router | None, str], list[Invocation]], dict[str, list[Chain]]]:
    named: dict[tuple[Router | None, str], list[Invocation]] = {}
    placed: dict[str, list[Chain]] = {}
    for chain in chains(program, flask):
        call = chain[-1].call
        named.setdefault((_owner(program, flask, chain[-1]), _own_name(program, call)), []).append(
            call
        )
        for path in paths(program, chain) if chain[-1].router else ():
            if WILDCARD not in path[1:] and not call.argument(None, "defaults"):
                placed.setdefault(_shape(path), []).append(chain)
    return named, placed


def _owner(program: Program, flask: Flask, hop: Hop) -> Router | None:
    """Its router. A parameter that is not traced is the one application, if it can be no other."""
    receiver = hop.call.receiver
    if hop.router or receiver is None or hop.call.scope.module.is_test:
        return hop.router if flask.is_traced(program, hop) else None
    shipped = [it for it in made_routers(program, flask) if not it.made.scope.module.is_test]
    apps = [router for router in shipped if router.is_app]
    is_app = len(apps) == 1 and all(
        place
        and place[0].get(place[1], v.Param)
        and (
            not flask.apps.isdisjoint(class_names(program, *place))
            or (hop.call.name == "route" and not any(_is_handed_on(program, it) for it in shipped))
        )
        for place in made_at(program, *receiver)
    )
    return apps[0] if is_app else None


@query(on_cycle=True)
def _is_handed_on(program: Program, router: Router) -> bool:
    """Whether a blueprint is given to a call that cannot be followed."""
    home = router.made.scope
    statement = home.body.statements[home.statement_of(router.made.id)]
    name = next((bound.name for _, bound in home.each(statement.operands, v.Bound)), "")
    return not router.is_app and (
        not name
        or any(
            name in map(scope.path, scope.arguments(call)) and not callees(program, scope, call_id)
            for scope in (home, *program.project.scopes_with("use:" + name))
            for call_id, call in scope.calls()
            if scope.last_name(call.func) != "register_blueprint"
        )
    )


def _both_run(program: Program, first: Invocation, second: Invocation) -> bool:
    """Whether declarations in two scopes are both made. Only one of their orders counts."""
    is_apart = first.scope is not second.scope and first.location < second.location
    return is_apart and all(_always_runs(program, call.scope, call.id) for call in (first, second))


def _always_runs(program: Program, scope: Scope, value_id: int, depth: int = 0) -> bool:
    project, module = program.project, scope.module
    kinds = {context.kind for context in scope.contexts(scope.values[value_id])}
    if module.is_test or kinds - {Within.WITH, Within.LOOP, Within.TRY}:
        return False
    if scope.kind != "function":
        is_imported = possible_importers(program, module.name)
        return bool(is_imported) or "call:Flask" in module.facts.index
    sites = shipped_callers(program, scope)
    if not sites:
        return bool(project.paths_with("use:" + scope.name))
    return depth > 3 or any(_always_runs(program, it.scope, it.id, depth + 1) for it in sites)


MODEL = Flask(
    packages=("flask", "quart"),
    decorators={**VERBS, "route": ("GET",), "websocket": ()},
    registrars={"add_url_rule": ("GET",)},
)
