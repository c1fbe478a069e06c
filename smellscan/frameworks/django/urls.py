"""URL patterns, the look-ups of their names, and the decorators that say what a view takes."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.core.finding import Evidence
from smellscan.dataflow.evaluate import WILDCARD, constant, overlap, texts
from smellscan.dataflow.writes.parts import Place
from smellscan.dataflow.writes.plain import plain_writes
from smellscan.facts import values as v
from smellscan.frameworks.django.apps import named_module
from smellscan.frameworks.django.discovery import may_be_discovered
from smellscan.frameworks.django.dotted import check_dotted, check_settings
from smellscan.frameworks.django.hosts import HOSTS, host_roots
from smellscan.frameworks.django.patterns import CONVERTED, Position, Walk
from smellscan.frameworks.django.settings import setting, settings_homes, settings_scopes, site_of
from smellscan.frameworks.routes.invocations import Invocation, calls_in, lookups_at, project_calls
from smellscan.frameworks.routes.table import Doubt, Route, RouteTable, failing_in, keys_of, uses_at
from smellscan.frameworks.routes.views import covers, handlers_at, hidden, misfit, passes_keywords
from smellscan.frameworks.routing import WebFramework
from smellscan.frameworks.wiring import Doubted, Miswiring, RouteUse, Verdict
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import load
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_NO_MATCH = "django.urls.exceptions.NoReverseMatch"
_ROOTS = ("ROOT_URLCONF", "ROOT_HOSTCONF")
_NAMED_IN_SETTINGS = ("LOGIN_URL", "LOGIN_REDIRECT_URL", "LOGOUT_REDIRECT_URL")


class Django(WebFramework):
    """Routes that lists of patterns declare."""

    def loads(self, program: Program, module: Module) -> bool:
        """What one of its plug-ins may discover in each application."""
        return may_be_discovered(program, module)

    def holds_settings(self, program: Program, scope: Scope) -> bool:
        """Any of the project's settings."""
        return scope in settings_scopes(program)

    def check_lookups(self, program: Program, module: Module) -> Iterator[Verdict]:
        """`reverse` and its kin."""
        names = ("reverse", "reverse_lazy", "redirect", "resolve_url")
        for name, scope, call_id in calls_in(program, module, *names):
            is_hosted = _is_django(program, (scope, call_id), name, HOSTS)
            if is_hosted or _is_django(program, (scope, call_id), name):
                for call in lookups_at(program, scope, call_id):
                    is_reverse = name.startswith("reverse")
                    uses = (
                        _reversed(program, call, is_hosted)
                        if is_reverse
                        else _redirected(program, call)
                    )
                    for use in uses:
                        verdict = _check(program, use, call.place[0].module)
                        yield from failing_in(verdict, call, _NO_MATCH)
        for name in _NAMED_IN_SETTINGS if module in settings_homes(program) else ():
            places = (place for place in setting(program, name).places if place[0].module is module)
            for use in (use for place in places for use in uses_at(program, place, 0, frozenset())):
                if (
                    use.name
                    and _is_name(program, use.name)
                    and (verdict := _check(program, use, module))
                ):
                    yield (
                        replace(verdict, is_certain=False)
                        if isinstance(verdict, Miswiring)
                        else verdict
                    )

    def resolves(self, program: Program, use: RouteUse) -> bool:
        """`{% url %}`."""
        return use.language == "django"

    def check_use(self, program: Program, use: RouteUse) -> Verdict | None:
        """One with `as` does not fail: it gives an empty text."""
        verdict = _check(program, use, None)
        is_blank = use.is_optional and isinstance(verdict, Miswiring)
        return replace(verdict, is_certain=False) if verdict and is_blank else verdict

    def check_routes(self, program: Program, module: Module) -> Iterator[Verdict]:
        """Dotted paths, the views' parameters, and the order within each list."""
        yield from check_settings(program, module)
        for _, scope, call_id in calls_in(program, module, "include"):
            given = Invocation(scope, call_id).argument(0, "arg")
            if given and _is_django(program, (scope, call_id), "include"):
                pair = scope.get(given[1], v.Display)
                yield from check_dotted(program, scope, ((pair and pair.items) or [given[1]])[0])
        if not any("call:" + name in module.facts.index for name in self.registrars):
            return
        walk = _walked(program, False, "")
        for call, at in walk.views.get(module, ()):
            yield from self._check_view(program, call, at)
        for mounts in walk.apis.values():
            call, at = mounts[0]
            if call.scope.module is module and not any("" in it.prefixes for _, it in mounts):
                yield Miswiring(
                    message=f"under `{min(at.prefixes)}`, this API cannot reverse its own routes",
                    location=call.location,
                    subject=min(at.prefixes),
                    help="remove the `app_name` or `namespace` around it",
                    is_certain=False,
                )
        yield from _check_order(program, [call for call, _ in walk.views.get(module, ())])

    def _check_view(self, program: Program, call: Invocation, at: Position) -> Iterator[Verdict]:
        handlers = handlers_at(program, call.argument(1, "view"), self.packages)
        fault = misfit(handlers, 1, at.extras.union(at.parameters), at.is_exact, call.location)
        if fault is None:
            return
        is_plain = all(
            passes_keywords(program, handler.outer, decorator, self.packages)
            for handler in handlers
            for decorator in handler.header.decorators
        )
        is_rewritten = at.is_handed_on or not is_plain or _rewrites_arguments(program)
        yield Doubted(Doubt.ARGUMENTS_REWRITTEN, call.location) if is_rewritten else fault


def _is_django(program: Program, call: Place, name: str, package: str = "django") -> bool:
    names = dotted_names(program, *call)
    return any(it.startswith(package + ".") and it.endswith("." + name) for it in names)


def _reversed(program: Program, call: Invocation, is_hosted: bool) -> list[RouteUse]:
    """The `reverse` of django-hosts has no `urlconf` before the arguments."""
    if call.is_spread or (not is_hosted and call.argument(1, "urlconf")):
        return []
    given, keywords = call.argument(2 - is_hosted, "args"), call.argument(3 - is_hosted, "kwargs")
    items = given[0].get(given[1], v.Display) if given else None
    is_counted = given and items and not any(given[0].each(items.items, v.Starred))
    count = len(items.items) if items and is_counted else None if given else 0
    uses = uses_at(program, call.argument(0, "viewname"), count, keys_of(program, keywords))
    hosts = call.texts(program, 5, "host") if is_hosted else frozenset()
    return [replace(use, host=min(hosts)) for use in uses] if len(hosts) == 1 else uses


def _redirected(program: Program, call: Invocation) -> list[RouteUse]:
    keywords = frozenset(it.name for _, it in call.keywords) - {
        "to",
        "permanent",
        "preserve_request",
    }
    count = None if call.is_spread or "" in keywords else max(len(call.call.args) - 1, 0)
    return [
        use
        for use in uses_at(program, call.argument(0, "to"), count, keywords)
        if _is_name(program, use.name)
    ]


def _is_name(program: Program, text: str) -> bool:
    """A text with a slash or a dot that is no route's name is taken for a URL."""
    if "/" in text or "." not in text:
        return "/" not in text
    prefix = text[: text.find(":") + 1]
    return bool(prefix) and any(it.startswith(prefix) for it in url_names(program, False, "").named)


def _check(program: Program, use: RouteUse, user: Module | None) -> Verdict | None:
    verdict = url_names(program, False, site_of(program, use.location.path)).check(use, ":")
    if isinstance(verdict, Doubted) and use.host:
        verdict = _host_names(program, use.host).check(use, ":")
    if not isinstance(verdict, Miswiring):
        return verdict
    is_test = bool(user and user.is_test)
    if not url_names(program, True, "").check(use, ":"):
        if is_test or _has_other_roots(program):
            return Doubted(Doubt.OPEN_ROUTES, use.location)
        route = url_names(program, True, "").named[use.name][0]
        seen = [Evidence("no root URL list includes this", it) for it in [route.location] if it]
        return replace(
            verdict, evidence=(*verdict.evidence, *seen), is_certain=bool(verdict.evidence)
        )
    is_swapped = user and is_test and _swaps_root(user)
    last = use.name.rpartition(":")[2]
    is_open = is_swapped or _has_other_roots(program) or last in _unreached_names(program)
    return Doubted(Doubt.OPEN_ROUTES, use.location) if is_open else verdict


@query(on_cycle=frozenset())
def _unreached_names(program: Program) -> frozenset[str]:
    """Those of patterns that no list was seen to hold: a sign that some list was not followed."""
    reached = _walked(program, False, "").patterns | _walked(program, True, "").patterns
    return frozenset(
        text
        for name, scope, call_id in project_calls(program, "path", "re_path")
        if (scope, call_id) not in reached and not scope.module.is_test
        if _is_django(program, (scope, call_id), name)
        for text in Invocation(scope, call_id).texts(program, 3, "name")
    )


def _swaps_root(test: Module) -> bool:
    """By `override_settings`, by a fixture's `settings`, or by pytest-django's `urls` mark."""
    keys = ("store:ROOT_URLCONF", "store:urlconf", "call:set_urlconf", "call:urls")
    return any(key in test.facts.index for key in keys) or any(
        type(value) is v.Keyword and value.name in _ROOTS
        for scope in test.scopes
        for value in scope.values
    )


@query(on_cycle=True)
def _has_other_roots(program: Program) -> bool:
    """Whether shipped code picks a URL list for each request."""
    project = program.project
    names = (name for home in settings_homes(program) for name in home.scope.body.bindings)
    return any(
        name.endswith(("_URLCONF", "_HOSTCONF")) and name not in _ROOTS for name in names
    ) or any(
        not scope.module.is_test
        for key in ("store:urlconf", "call:set_urlconf")
        for scope in project.scopes_with(key)
    )


@query(on_cycle=None)
def _walked(program: Program, with_strays: bool, site: str) -> Walk:
    """From `ROOT_URLCONF`; or else from each module of patterns that this does not lead to."""
    walk, project = Walk(program), program.project
    if with_strays:
        reached = _walked(program, False, "").modules
        scopes = (it for name in ("path", "re_path") for it in project.scopes_with("call:" + name))
        for module in dict.fromkeys(scope.module for scope in scopes):
            if module not in reached and "urlpatterns" in module.scope.body.bindings:
                walk.included(module, Position(is_exact=False))
        return walk
    _walk_roots(walk, [*_default_roots(program, site), *(root for _, root in host_roots(program))])
    return walk


def _default_roots(program: Program, site: str) -> list[Place | None]:
    root = setting(program, "ROOT_URLCONF")
    places = [it for it in root.places if it[0].module.role not in (Role.TEST, Role.EXAMPLE)]
    places = [it for it in places if not site or site_of(program, it[0].module.path) in (site, "")]
    return [*[None] * (root.is_open or not places), *(places or root.places)]


def _walk_roots(walk: Walk, roots: list[Place | None]) -> None:
    """Each is the name of a URL module, or None for one that cannot be read."""
    program, modules = walk.program, list[Module | None]()
    for root in roots:
        if root and root[0].path(root[1]) == "__name__":
            modules.append(root[0].module)
            continue
        for dotted in sorted(texts(program, *root)) if root else [WILDCARD]:
            found = (
                named_module(program, dotted, root[0].module)
                if root and WILDCARD not in dotted
                else None
            )
            modules.append(load(program, found.source_path, found) if found else None)
    for module in dict.fromkeys(modules):
        walk.module(module, Position())


@query(on_cycle=RouteTable([Route(WILDCARD)]))
def _host_names(program: Program, host: str) -> RouteTable:
    """The routes of one host, to which those that cannot be read on another add nothing."""
    walk = Walk(program)
    roots = [root for names, root in host_roots(program) if overlap([host], names)]
    _walk_roots(walk, roots or [None])
    return RouteTable(walk.routes)


@query(on_cycle=RouteTable([Route(WILDCARD)]))
def url_names(program: Program, with_strays: bool, site: str) -> RouteTable:
    """The routes of `_walked`: of one `site_of`, or with "" of all."""
    return RouteTable(_walked(program, with_strays, site).routes)


@query(on_cycle=True)
def _rewrites_arguments(program: Program) -> bool:
    """Whether some middleware changes the keywords that a view is about to get."""
    return any(
        hook.origin(write.holder) == len(hook.header.parameters) - 1
        for hook in program.project.scopes_with("def:process_view")
        for write in plain_writes(hook)
    )


def _check_order(program: Program, views: list[Invocation]) -> Iterator[Miswiring]:
    """A second name for the same view is only an alias."""
    paths = {
        call.place: (call, path)
        for call in views
        if call.site is None and _is_django(program, call.place, "path")
        if isinstance(
            path := constant(program, call.scope, call.scope.argument(call.call, 0, "route")), str
        )
    }
    for scope in dict.fromkeys(scope for scope, _ in paths):
        for _, display in scope.each(range(len(scope.values)), v.Display):
            row = [paths[scope, item] for item in display.items if (scope, item) in paths]
            parts = [
                CONVERTED.sub(lambda it: f"\2{it[1] or 'str'}\2", path).split("\2")
                for _, path in row
            ]
            for at, (call, path) in enumerate(row):
                first = next((it for it in range(at) if covers(parts[it], parts[at])), None)
                if first is not None and _spelled_view(row[first][0]) != _spelled_view(call):
                    yield hidden(path, call.location, row[first][1], row[first][0].location)


def _spelled_view(call: Invocation) -> str:
    view = call.argument(1, "view")
    return view[0].source(view[1]) if view else ""


MODEL = Django(
    packages=("django", "rest_framework"),
    decorators={
        **dict.fromkeys(("api_view", "require_http_methods", "require_GET"), ("GET",)),
        "require_POST": ("POST",),
    },
    registrars=dict.fromkeys(("path", "re_path", "url"), ()),
)
