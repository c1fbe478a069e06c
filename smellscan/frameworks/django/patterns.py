"""Walks URL patterns, through includes, down to each view."""

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import ANYTHING, WILDCARD, Patterns, texts
from smellscan.dataflow.trace.model import Event, Move, written
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.local import writes_through
from smellscan.dataflow.writes.parts import ITERATED, Path, Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.apps import named_module
from smellscan.frameworks.django.routers import viewset_routes
from smellscan.frameworks.routes.invocations import Invocation, invocations, made_at
from smellscan.frameworks.routes.table import Route, keys_of
from smellscan.frameworks.routes.views import definition_at
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.names.imports import Importable, load
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    imported_symbols,
    own_symbols,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope

CONVERTED = regex(r"<(?:([^>:]+):)?([^>]+)>")
_GROUP = regex(r"\(\?P<(\w+)>[^()]*\)(?![?*{])")
_LIST = "urlpatterns"
_MAX_NESTING = 12
_PASSING = ("i18n_patterns", "format_suffix_patterns")
_NAMELESS = ("static", "staticfiles_urlpatterns")

# The names of the patterns that a library's module gathers at run time.
_COMPUTED = {"allauth.urls": "*_login *_login_* *_callback saml_* dummy_*"}


class Position(Struct, frozen=True):
    """What the includes around a pattern add to it."""

    prefixes: Patterns = frozenset({""})  # its namespaces, each way that they can be spelled
    parameters: tuple[str, ...] = ()
    extras: frozenset[str] = frozenset()  # keywords that the view gets from a dict
    is_exact: bool = True  # else there may be more of either
    is_handed_on: bool = False  # a function gets the pattern, and may wrap its view
    depth: int = 0

    def under(self, pattern: str, *, is_regex: bool) -> "Position":
        """Below one more part of a path."""
        if is_regex and not {"(", "|"}.isdisjoint(_GROUP.sub("", pattern)):
            return replace(self, is_exact=False)  # its groups may be optional
        found = (
            _GROUP.findall(pattern) if is_regex else [it[1] for it in CONVERTED.findall(pattern)]
        )
        is_exact = self.is_exact and WILDCARD not in pattern
        return replace(self, parameters=(*self.parameters, *found), is_exact=is_exact)

    def inside(self, namespaces: Patterns) -> "Position":
        """In a namespace that has any of some names."""
        prefixes = frozenset(f"{outer}{name}:" for outer in self.prefixes for name in namespaces)
        may_be_none = WILDCARD in namespaces or not namespaces
        return replace(self, prefixes=prefixes | self.prefixes if may_be_none else prefixes)


class _Lists(Flows):
    """Stops at `x.urls`, which an object computes."""

    def reference(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        read = scope.get(value_id, v.Attr)
        if not (read and read.name == "urls"):
            yield from super().reference(scope, value_id, path)


class Walk:
    """All that some URL modules lead to."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.routes: list[Route] = []
        self.views: dict[Module, list[tuple[Invocation, Position]]] = {}
        self.apis: dict[Invocation, list[tuple[Invocation, Position]]] = {}  # of django-ninja
        self.modules: set[Module] = set()
        self.patterns: set[Place] = set()  # the calls of `path` and its kin that were reached

    def module(self, module: Module | None, at: Position) -> None:
        """The `urlpatterns` of a module."""
        if module is None:
            self._add(at, ANYTHING)
            return
        program, top = self.program, module.scope
        self.modules.add(module)
        symbols = own_symbols(program, top, _LIST)
        self._variable(symbols, at)
        others = program.project.scopes_with("use:" + _LIST) if module.in_project else ()
        for scope in dict.fromkeys((top, *others)):
            reads = scope.each(range(len(scope.values)), v.Value)
            for read in (read for read, value in reads if getattr(value, "name", "") == _LIST):
                if scope is top or not set(symbols).isdisjoint(
                    reference_symbols(program, scope, read)
                ):
                    self._changes(scope, read, at)

    def _changes(self, scope: Scope, read: Id, at: Position) -> None:
        """What is put into a list through one read of it. A call that is handed it may add more."""
        for write in writes_through(self.program, scope).get(read, ()):
            for move in () if write.is_in_place else written(self.program, write, (ITERATED,)):
                self._items(move, at)
        statement = scope.body.statements[scope.statement_of(read)]
        call = scope.get(statement.operands[0], v.Call) if statement.kind == "expr" else None
        if call and read in call.args and scope.last_name(call.func) not in ("extend", "print"):
            self._add(at, ANYTHING)

    def included(
        self,
        module: Module | None,
        at: Position,
        namespaces: Patterns = frozenset(),
        app_names: Patterns = frozenset(),
    ) -> None:
        """`module`, in the namespace that it declares or is given."""
        declared: set[str] = set()
        for it in own_symbols(self.program, module.scope, "app_name") if module else ():
            declared |= texts(self.program, it.scope, it.id) if type(it) is Binding else ANYTHING
        self.module(module, at.inside(namespaces | (declared or app_names)))

    def _variable(self, symbols: Symbols, at: Position) -> None:
        bindings = [symbol for symbol in symbols if type(symbol) is Binding and symbol.bound]
        if not bindings or len(bindings) < len(symbols):
            self._add(at, ANYTHING)
        for binding in bindings:
            scope, bound = binding.scope, binding.bound
            self.modules.add(scope.module)
            is_replaced = any(
                other.scope is scope and other.id > binding.id
                for other in bindings
                if not any(other.scope.contexts(other.scope.values[other.id]))
            )
            if bound and bound.value != NONE and not is_replaced:
                self._items(Move(scope, bound.value, (ITERATED,)), replace(at, depth=at.depth + 1))

    def _add(self, at: Position, names: Patterns, call: Invocation | None = None) -> None:
        location = call.location if call and call.scope.module.in_project else None
        self.routes += [
            Route(prefix + name, location, at.parameters, at.extras, at.is_exact)
            for prefix in sorted(at.prefixes)
            for name in sorted(names)
        ]

    def _sources(self, move: Move, at: Position) -> tuple[dict[Move, bool], set[Place]]:
        """Where a value comes from, each with whether it was an argument; and all on the way."""
        found = origins(_Lists(self.program), move.scope, move.id, move.path)
        if not found.is_complete or at.depth > _MAX_NESTING:
            self._add(at, ANYTHING)
        sources = found.sources if at.depth <= _MAX_NESTING else ()
        moves = {
            Move(source.scope, source.id, source.path): any(
                step.event is Event.PASSED for step in source.steps
            )
            for source in sources
        }
        return moves, {(step.scope, step.id) for step in found.route}

    def _items(self, move: Move, above: Position) -> None:
        sources, passed = self._sources(move, above)
        for source, is_handed_on in sources.items():
            at = replace(above, is_handed_on=True) if is_handed_on else above
            scope, value = source.scope, source.scope.values[source.id]
            name = self._library_name(scope, source.id)
            if name in ("path", "re_path", "url") and not source.path:
                self.patterns.add((scope, source.id))
                calls = invocations(self.program, scope, source.id)
                for call in [it for it in calls if it.place in passed] or calls:
                    self._pattern(call, at, is_regex=name != "path")
            elif type(value) is v.Call and name in _PASSING:
                inner = at if name == _PASSING[0] else replace(at, is_exact=False)
                for argument in value.args if name == _PASSING[0] else value.args[:1]:
                    is_list = name != _PASSING[0] or scope.get(argument, v.Starred)
                    self._items(Move(scope, argument, (ITERATED,) if is_list else ()), inner)
            elif name == "debug_toolbar_urls":
                self._add(at, frozenset({"djdt:" + WILDCARD}))
            elif type(value) is v.Attr and value.name == "urls":
                self._computed((scope, value.base), at, None)
            elif source.path == (ITERATED,) and type(value) in (v.Outer, v.Attr, v.Imported):
                self._variable(self._symbols(scope, source.id), at)
            elif name not in _NAMELESS and type(value) is not v.Const:
                computed = _COMPUTED.get(scope.module.name, "*").replace("*", WILDCARD)
                self._add(at, frozenset(computed.split()))

    def _symbols(self, scope: Scope, value_id: Id) -> Symbols:
        if imported := scope.get(value_id, v.Imported):
            return imported_symbols(self.program, scope.module, imported)
        return reference_symbols(self.program, scope, value_id)

    def _library_name(self, scope: Scope, call_id: Id) -> str:
        names = dotted_names(self.program, scope, call_id) if scope.get(call_id, v.Call) else ()
        own = (
            it for it in names if it.startswith(("django.", "rest_framework.", "debug_toolbar."))
        )
        return min(
            (name.rpartition(".")[2] for name in own if not name.endswith("partial")), default=""
        )

    def _pattern(self, call: Invocation, above: Position, *, is_regex: bool) -> None:
        program, view = self.program, call.argument(1, "view")
        extras, names = keys_of(program, call.argument(2, "kwargs")), call.texts(program, 3, "name")
        given = call.argument(0, "route")
        translated = given[0].get(given[1], v.Call) if given else None
        is_translated = (
            given
            and translated
            and len(translated.args) == 1
            and any(
                name.startswith("django.utils.translation.")
                for name in dotted_names(program, *given)
            )
        )
        paths = (
            texts(program, given[0], translated.args[0])
            if given and translated and is_translated
            else call.texts(program, 0, "route")
        )
        for path in sorted(paths or ANYTHING):
            at = above.under(path, is_regex=is_regex)
            is_exact = at.is_exact and extras is not None and not call.is_spread
            at = replace(
                at, extras=at.extras.union(extras or ()), is_exact=is_exact, depth=at.depth + 1
            )
            self._add(at, names, call)
            if not (view and self._nested(view, at, call)):
                self.views.setdefault(call.scope.module, []).append((call, at))

    def _nested(self, view: Place, at: Position, call: Invocation) -> bool:
        """Walk what stands in the place of a view, if it is more patterns."""
        is_nested = False
        for source in self._sources(Move(*view), at)[0]:
            scope, value = source.scope, source.scope.values[source.id]
            if scope is call.scope and (given := call.outside(source.id)) != (scope, source.id):
                is_nested |= self._nested(given, at, call)
                continue
            if type(value) is v.Call and self._library_name(scope, source.id) == "include":
                for inner in invocations(self.program, scope, source.id):
                    if call.site is None or inner.site in (None, call.site):
                        self._include(
                            inner.argument(0, "arg"), inner.texts(self.program, 1, "namespace"), at
                        )
            elif type(value) is v.Attr and value.name == "urls":
                self._computed((scope, value.base), at, call)
            elif type(value) is v.Display and len(value.items) == 3:
                names = [texts(self.program, scope, item) for item in value.items[1:]]
                self._target((scope, value.items[0]), at, names[0] | names[1])
            elif self._may_include(source) and not call.argument(3, "name"):
                self._add(at, ANYTHING)
            else:
                continue
            is_nested = True
        return is_nested

    def _may_include(self, source: Move) -> bool:
        """Whether a value that was not followed may stand for patterns, and not for a view."""
        scope, call = source.scope, source.scope.get(source.id, v.Call)
        defined = definition_at(self.program, (scope, call.func if call else source.id))
        if call is None:
            is_parameter = scope.get(source.id, v.Param) is not None
            return defined is None and (
                is_parameter or "url" in f"{scope.path(source.id)}{source.path}"
            )
        if scope.last_name(source.id) == "as_view" or (defined and defined.kind == "class"):
            return False
        names = map(scope.last_name, (source.id, *scope.arguments(call)))
        is_named = any("include" in name or name.endswith(("urls", _LIST)) for name in names)
        return is_named or not call.args

    def _include(self, given: Place | None, namespaces: Patterns, at: Position) -> None:
        if given is None:
            self._add(at, ANYTHING)
            return
        scope, value_id = given
        for symbol in reference_symbols(self.program, *given)[-1:]:
            if type(symbol) is Binding:
                scope, value_id = symbol.scope, symbol.id
        pair = scope.get(scope.origin(value_id), v.Display)
        if (
            pair
            and pair.kind == "tuple"
            and len(pair.items) == 2
            and not scope.get(pair.items[1], v.Call)
        ):
            self._target(
                (scope, pair.items[0]), at, namespaces, texts(self.program, scope, pair.items[1])
            )
        else:
            self._target(given, at, namespaces)

    def _target(
        self, given: Place, at: Position, namespaces: Patterns, app_names: Patterns = frozenset()
    ) -> None:
        """A module, its dotted name, or a list."""
        program, dotted = self.program, texts(self.program, *given)
        modules: list[Importable | None] = [
            symbol for symbol in reference_symbols(program, *given) if type(symbol) is Importable
        ]
        if not modules and dotted and dotted != ANYTHING:
            modules = [
                None if WILDCARD in it else named_module(program, it, given[0].module)
                for it in sorted(dotted)
            ]
        if not modules:
            self._items(Move(*given, (ITERATED,)), at.inside(namespaces | app_names))
        for importable in modules:
            module = load(program, importable.source_path, importable) if importable else None
            self.included(module, at, namespaces, app_names)

    def _computed(self, owner: Place, at: Position, call: Invocation | None) -> None:
        """`owner.urls`. An admin site and a django-ninja API each keep to a namespace."""
        program, classes = self.program, class_names(self.program, *owner)
        made = [
            Invocation(*it) for it in made_at(program, *owner) if it and it[0].get(it[1], v.Call)
        ]
        if "rest_framework.BaseRouter" in classes and made:
            at = replace(at, extras=at.extras | {"format"})
            for name, path, registered in viewset_routes(program, made):
                self._add(at.under(path, is_regex=True), frozenset({name}), registered)
            return
        namespaces = ANYTHING
        if "django.contrib.admin.site" in dotted_names(program, *owner):
            namespaces = frozenset({"admin"})
        elif "django.AdminSite" in classes and made:
            namespaces = frozenset({"admin"}).union(*(it.texts(program, 0, "name") for it in made))
        elif "ninja.NinjaAPI" in classes and made:
            given = (it.texts(program, None, "urls_namespace") for it in made)
            namespaces = frozenset().union(*(it or {"api-" + WILDCARD} for it in given))
            is_off = any(it.name == "openapi_url" for _, it in made[0].keywords) and not made[
                0
            ].argument(None, "openapi_url")
            if call and not is_off:
                self.apis.setdefault(made[0], []).append((call, at))
        self._add(at.inside(namespaces), ANYTHING)
