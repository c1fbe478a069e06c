"""Named routes, and what a look-up among them comes to."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD, overlap, texts, texts_inside
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.frameworks.routes.invocations import Invocation
from smellscan.frameworks.wiring import Doubted, Miswiring, RouteUse, Verdict
from smellscan.program.program import Program
from smellscan.program.store.tracking import query


class Doubt(Reason):
    """Why a route, or a use of one, may work all the same."""

    OPEN_ROUTES = "open-routes"
    KEPT_FOR_NAME = "kept-for-name"
    ARGUMENTS_REWRITTEN = "arguments-rewritten"


class Route(Struct, frozen=True):
    """One path under one name. A name with a `WILDCARD` stands for routes that cannot be read."""

    name: str
    location: Location | None = None
    parameters: tuple[str, ...] = ()  # those of the whole path
    optional: frozenset[str] = frozenset()  # keywords that may be given or left out
    is_exact: bool = False  # else it may have more parameters


class RouteTable:
    """The routes of an application, by name."""

    def __init__(self, routes: Iterable[Route] = ()) -> None:
        self.named: dict[str, list[Route]] = {}
        for route in dict.fromkeys(routes):
            self.named.setdefault(route.name, []).append(route)
        self.unread = frozenset(name for name in self.named if WILDCARD in name)

    def check(self, use: RouteUse, separator: str, *, takes_any: bool = False) -> Verdict | None:
        """What is wrong with a use. With `takes_any`, surplus keywords go into the query."""
        routes = self.named.get(use.name, [])
        if any(_fits(route, use, takes_any) for route in routes):
            return None
        if overlap([use.name], self._unread_for(use.name, separator)):
            return Doubted(Doubt.OPEN_ROUTES, use.location)
        if routes:
            return _misfit(use, routes)
        names = sorted(self.named.keys() - self.unread)
        last = use.name.rpartition(separator)[2]
        moved = [name for name in names if name.rpartition(separator)[2] == last]
        return Miswiring(
            message=f"no route is named `{use.name}`",
            location=use.location,
            subject=use.name,
            evidence=_declared([self.named[name][0] for name in moved[:3]]),
            name=use.name,
            choices=() if moved else tuple(names),
            help="did you mean " + " or ".join(f"`{name}`" for name in moved[:3]) + "?"
            if moved
            else "add the route, or use the name of one that exists",
        )

    def _unread_for(self, name: str, separator: str) -> frozenset[str]:
        """What is wholly unknown further out adds nothing to a namespace that is taken."""
        prefix = name[: name.rfind(separator) + 1]
        if not (prefix and any(known.startswith(prefix) for known in self.named)):
            return self.unread
        return frozenset(
            pattern
            for pattern in self.unread
            if pattern.startswith(prefix)
            or pattern.partition(WILDCARD)[2].strip(WILDCARD + separator)
        )


def _fits(route: Route, use: RouteUse, takes_any: bool) -> bool:
    if use.positional is None or use.keywords is None:
        return True
    if use.positional:
        surplus = use.positional - len(route.parameters)
        return surplus == 0 or (surplus > 0 and not route.is_exact)
    if set(route.parameters) - route.optional - use.keywords:
        return False
    return takes_any or not route.is_exact or use.keywords <= {*route.parameters, *route.optional}


def _misfit(use: RouteUse, routes: Sequence[Route]) -> Miswiring:
    taken = " or ".join(dict.fromkeys(listed(route.parameters) for route in routes))
    given = f"{use.positional} by position" if use.positional else listed(use.keywords or ())
    return Miswiring(
        message=f"the route `{use.name}` takes {taken}, and is given {given}",
        location=use.location,
        subject=f"{use.name}()",
        evidence=_declared(routes[:3]),
        help="give one argument for each parameter of its path",
    )


def _declared(routes: Iterable[Route]) -> tuple[Evidence, ...]:
    places = {route.location: route.name for route in routes if route.location}
    return tuple(Evidence(f"`{name}` is declared here", at) for at, name in places.items())


@query(on_cycle=True)
def has_own_url_for(program: Program) -> bool:
    """Whether the project gives templates a `url_for` in place of the framework's."""
    project = program.project
    return any(map(project.paths_with, ("text:url_for", "def:url_for"))) or any(
        type(value) is v.Keyword and value.name == "url_for"
        for module in filter(None, map(project.module, project.paths_with("call:url_for")))
        for scope in module.scopes
        for value in scope.values
    )


def listed(names: Iterable[str]) -> str:
    """Some parameters, for a message."""
    return ", ".join(f"`{name}`" for name in sorted(names)) or "no arguments"


def uses_at(
    program: Program, name: Place | None, positional: int | None, keywords: frozenset[str] | None
) -> list[RouteUse]:
    """A use for each constant that an argument may be. An empty fallback is no name."""
    if name is None:
        return []
    names = texts(program, *name)
    location = name[0].location(name[1])
    return [
        RouteUse(
            language="python",
            name=text,
            location=location,
            positional=positional,
            keywords=keywords,
        )
        for text in sorted(names)
        if WILDCARD not in text and (text or len(names) == 1)
    ]


def failing_in(verdict: Verdict | None, call: Invocation, *raises: str) -> list[Verdict]:
    """A verdict on a use in Python. It is not certain if the name is one of several."""
    if not isinstance(verdict, Miswiring):
        return [verdict] if verdict else []
    scope, call_id = call.place
    is_written = any(
        type(value) is v.Const and scope.location(value) == verdict.location
        for value in scope.values[scope.value_range(scope.statement_of(call_id)).start : call_id]
    )
    use = (scope, scope.values[call_id])
    return [replace(verdict, use=use, raises=raises, is_certain=verdict.is_certain and is_written)]


def keywords_of(call: Invocation) -> frozenset[str] | None:
    """The keywords of a call, if they are all written out."""
    names = frozenset(keyword.name for _, keyword in call.keywords)
    return None if "" in names else names


def keys_of(program: Program, mapping: Place | None) -> frozenset[str] | None:
    """The keys of a dict that is written in place; none if there is no dict."""
    if mapping is None:
        return frozenset()
    is_written = type(mapping[0].values[mapping[1]]) in (v.DictDisplay, v.Call)
    keys = texts_inside(program, *mapping)
    return keys if is_written and not any(WILDCARD in key for key in keys) else None
