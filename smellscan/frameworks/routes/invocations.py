"""Calls that declare or look up routes. One in a helper is read once for each of its callers."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import ANYTHING, Evaluator, Patterns, constants, patterns, texts
from smellscan.dataflow.trace.calls import argument_moves
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import Path, Place
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import defined_scopes, reference_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


class Invocation(Struct, frozen=True):
    """A call and, if it hands on parameters of its function, one call of that function."""

    scope: Scope
    id: Id
    site: CallSite | None = None

    @property
    def call(self) -> v.Call:
        """The call."""
        call = self.scope.get(self.id, v.Call)
        assert call is not None
        return call

    @property
    def name(self) -> str:
        """The callee's last name."""
        return self.scope.last_name(self.id)

    @property
    def place(self) -> Place:
        """The outermost call, which tells this invocation from others."""
        return (self.site.scope, self.site.id) if self.site else (self.scope, self.id)

    @property
    def location(self) -> Location:
        """The callee's name in `place`."""
        return self.place[0].head(self.place[1])

    @property
    def receiver(self) -> Place | None:
        """The object whose method is called."""
        method = self.scope.get(self.call.func, v.Attr)
        return self.outside(method.base) if method else None

    @property
    def is_spread(self) -> bool:
        """Whether `*` or `**` may give it arguments that cannot be seen."""
        scope, site = self.scope, self.site
        spreads = [star.value for _, star in scope.each(self.call.args, v.Starred)]
        spreads += [word.value for _, word in self.keywords if not word.name]
        if not spreads or site is None:
            return bool(spreads)
        match, parameters = site.match(), scope.header.parameters
        return (
            match.is_spread
            or any(parameters[at].kind is ParameterKind.VAR_POSITIONAL for at, _ in match.passed)
            or not all(scope.get(scope.origin(spread), v.Param) for spread in spreads)
        )

    @property
    def keywords(self) -> Iterator[tuple[Id, v.Keyword]]:
        """Those written in the call itself."""
        return self.scope.each(self.call.keywords, v.Keyword)

    def argument(self, position: int | None, name: str = "") -> Place | None:
        """What is given, by the helper's caller if it comes from there. A literal None is none."""
        given, site = self.scope.argument(self.call, position, name), self.site
        found = self.outside(given) if given != NONE else None
        if not found and site and any(not word.name for _, word in self.keywords):
            collected = site.scope.each(site.match().collected, v.Keyword)
            found = next(((site.scope, it.value) for _, it in collected if it.name == name), None)
        literal = found[0].get(found[0].origin(found[1]), v.Const) if found else None
        return None if literal and literal.value is None else found

    def texts(self, program: Program, position: int | None, name: str = "") -> Patterns:
        """The strings that an argument may be; none if it is not given."""
        place = self.argument(position, name)
        if place is None:
            return ANYTHING if self.is_spread else frozenset()
        if self.site is None or place[0] is not self.scope:
            return texts(program, *place)
        given = {
            number: constants(program, *self.outside(number))
            for number in range(len(self.scope.header.parameters))
        }
        return patterns(Evaluator(program, self.scope, given).of(place[1]))

    def outside(self, value_id: Id) -> Place:
        """A value or, for a parameter of the helper, what its caller gives."""
        parameter = self.scope.get(self.scope.origin(value_id), v.Param)
        moves = [*argument_moves(self.site, parameter.index, ())] if self.site and parameter else []
        is_plain = len(moves) == 1 and not moves[0].path
        return (moves[0].scope, moves[0].id) if is_plain else (self.scope, value_id)


def invocations(program: Program, scope: Scope, call_id: Id) -> list[Invocation]:
    """A call, once for each caller of its function if its arguments depend on theirs."""
    plain = Invocation(scope, call_id)
    is_helper = scope.kind == "function" and scope.module.in_project
    if is_helper and any(_is_handed_on(scope, it) for it in scope.arguments(plain.call)):
        sites = [site for site in callers(program, scope) if site.scope.get(site.id, v.Call)]
        if sites and not _is_referred_to(program, scope):
            return [Invocation(scope, call_id, site) for site in sites]
    return [plain]


@query(on_cycle=True)
def _is_referred_to(program: Program, function: Scope) -> bool:
    """Whether a function is used as a value, and so has calls that are not seen."""
    return any(
        function in defined_scopes(reference_symbols(program, scope, value_id))
        for scope in program.project.scopes_with("use:" + function.name)
        for callees in [{call.func for _, call in scope.calls()}]
        for value_id in range(len(scope.values))
        if value_id not in callees and not scope.get(value_id, v.Call)
        if scope.last_name(value_id) == function.name
    )


def lookups_at(program: Program, scope: Scope, call_id: Id) -> list[Invocation]:
    """`invocations`, if the first argument is a parameter that no test stands in the way of."""
    plain = Invocation(scope, call_id)
    is_handed_on = plain.call.args and scope.get(scope.origin(plain.call.args[0]), v.Param)
    is_certain = is_handed_on and not any(scope.contexts(plain.call))
    return invocations(program, scope, call_id) if is_certain else [plain]


def _is_handed_on(scope: Scope, value_id: Id) -> bool:
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.FString:
        return any(_is_handed_on(scope, it.value) for _, it in scope.each(value.parts, v.Formatted))
    if type(value) is v.Choice:
        return _is_handed_on(scope, value.when_true) or _is_handed_on(scope, value.when_false)
    if type(value) is v.Binary:
        return _is_handed_on(scope, value.left) or _is_handed_on(scope, value.right)
    return type(value) is v.Param


def calls_in(program: Program, module: Module, *names: str) -> Iterator[tuple[str, Scope, Id]]:
    """A module's calls that are spelled with one of some names, or with an alias for it."""
    for name in names:
        for spelling in spellings(program, name):
            for scope in module.scopes_with("call:" + spelling):
                for call_id, call in scope.calls():
                    if scope.last_name(call.func) == spelling:
                        yield name, scope, call_id


def project_calls(program: Program, *names: str) -> Iterator[tuple[str, Scope, Id]]:
    """`calls_in`, for the whole project."""
    project = program.project
    keys = ("call:" + spelling for name in names for spelling in spellings(program, name))
    paths = sorted({path for key in keys for path in project.paths_with(key)})
    for module in filter(None, map(project.module, paths)):
        yield from calls_in(program, module, *names)


@query(on_cycle=(None,))
def made_at(program: Program, scope: Scope, value_id: Id) -> tuple[Place | None, ...]:
    """The expressions that an object comes from. None stands for one that cannot be seen."""
    found = origins(Flows(program), scope, value_id, into_callers=True)
    places: list[Place | None] = [] if found.is_complete else [None]
    for source in found.sources:
        holder, value = source.scope, source.scope.values[source.id]
        is_passed = type(value) is v.Param and holder.kind == "function" and not source.path
        if type(value) is v.Const or (is_passed and callers(program, holder)):
            continue
        if scope.module.is_test or not holder.module.is_test:
            places.append(None if source.path else (holder, source.id))
    return tuple(dict.fromkeys(places)) or (None,)


def parts_of(program: Program, scope: Scope, value_id: Id, path: Path) -> list[Move]:
    """The origins of a part of a value. One that keeps a path could not be looked into."""
    found = origins(Flows(program), scope, value_id, path)
    parts = [Move(source.scope, source.id, source.path) for source in found.sources]
    return parts if found.is_complete else [*parts, Move(scope, value_id, path)]
