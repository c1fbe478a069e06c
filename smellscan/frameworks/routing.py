"""Reads the declaration of a route. Each web framework says how it spells one."""

from collections.abc import Iterable, Iterator, Mapping

from smellscan.core.patterns import regex
from smellscan.dataflow.effects_table import HTTP_METHODS, spelled_name
from smellscan.dataflow.reach import functions_at
from smellscan.dataflow.strings import text_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.wiring import RouteUse, Verdict
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import EntryPoint, Model, models_in_use
from smellscan.program.names.resolution import defined_scopes, reference_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import is_known

Methods = tuple[str, ...]  # empty for any
VERBS: Mapping[str, Methods] = {method.lower(): (method,) for method in sorted(HTTP_METHODS)}
HANDLERS = (*VERBS, "dispatch")  # the methods of a class of views that get a request
_CONVERTED = regex(
    r"<(?:int|float|uuid|slug|any\(.*?\)):(\w+)>|\{(\w+):(?:int|float|uuid)\}|"
    r"\(\?P<(\w+)>(?:\\[dw]|\[[\w\\-]+\])[+*{]"
)


class WebFramework(Model):
    """Decorators and calls of some packages, each with the methods that it takes by default."""

    def __init__(
        self,
        packages: tuple[str, ...],
        decorators: Mapping[str, Methods],
        registrars: Mapping[str, Methods],
    ) -> None:
        self.packages = packages
        self.decorators = decorators
        self.registrars = registrars

    def declaring_names(self, program: Program) -> Iterable[str]:
        """Its decorators and registrars."""
        return (*self.decorators, *self.registrars)

    def entry_points(self, program: Program, scope: Scope, use: Id) -> Iterator[EntryPoint]:
        """The view under one of its decorators, or those that a registrar is given."""
        name, function = used_name(scope, use), decorated_by(scope, use)
        methods = (self.decorators if function else self.registrars).get(name)
        if methods is not None and self._is_own(program, scope, use):
            yield from self.routes(program, scope, use, methods)

    def routes(
        self, program: Program, scope: Scope, use: Id, methods: Methods
    ) -> Iterator[EntryPoint]:
        """`entry_points`, once a use is known to declare routes."""
        call = scope.get(use, v.Call)
        path = path_in(program, scope, use)
        if call:
            given = (scope.argument(call, 0, "methods"), scope.argument(call, 1))
            listed = next(scope.each(list(map(scope.origin, given)), v.Display), None)
            if listed:
                methods = tuple(text_of(program, scope, item).upper() for item in listed[1].items)
            elif scope.argument(call, None, "methods") != NONE:
                methods = ()
        if function := decorated_by(scope, use):
            yield EntryPoint(function, "route", methods, path, use, self.closed(function, path))
            return
        for view in given_functions(program, scope, use):
            own = VERBS.get(view.name, methods) if view.owner else methods
            yield EntryPoint(view, "route", own, path, NONE, self.closed(view, path))

    def check_lookups(self, program: Program, module: Module) -> Iterable[Verdict]:
        """The routes that a module asks for by name, and that are not there or do not fit."""
        return ()

    def resolves(self, program: Program, use: RouteUse) -> bool:
        """Whether a template's use may be meant for its routes."""
        return False

    def check_use(self, program: Program, use: RouteUse) -> Verdict | None:
        """What is wrong with a use that it `resolves`."""
        return None

    def check_routes(self, program: Program, module: Module) -> Iterable[Verdict]:
        """A module's declarations that cannot work."""
        return ()

    def route_groups(self, program: Program, module: Module) -> Iterable[v.Bound]:
        """A module's variables that hold routes, and serve them only once they are included."""
        return ()

    def closed(self, view: Scope, path: str) -> frozenset[str]:
        """The parameters that a converter in the path limits."""
        return frozenset("".join(names) for names in _CONVERTED.findall(path))

    def _is_own(self, program: Program, scope: Scope, use: Id) -> bool:
        """By its resolved name. A router that cannot be traced is of what its module imports."""
        if any(
            name.partition(".")[0] in self.packages for name in dotted_names(program, scope, use)
        ):
            return True
        call = scope.get(use, v.Call)
        is_imported = any("import:" + name in scope.module.facts.index for name in self.packages)
        if not (call and is_imported and "/" in path_in(program, scope, use)):
            return False
        return not is_known(type_of(program, scope, call.func))


def web_frameworks(program: Program) -> Iterator[WebFramework]:
    """Those that the project uses."""
    return (model for model in models_in_use(program) if isinstance(model, WebFramework))


def used_name(scope: Scope, use: Id) -> str:
    """The last name of a decorator or a callee, with `import ... as` undone."""
    call = scope.get(use, v.Call)
    return spelled_name(scope, call) if call else scope.last_name(use)


def decorated_by(scope: Scope, use: Id) -> Scope | None:
    """The function of which a value is a decorator."""
    statement = scope.body.statements[scope.statement_of(use)]
    defined = scope.get(statement.operands[0], v.Defined) if statement.kind == "def" else None
    function = scope.children[defined.index] if defined else None
    return function if function and use in function.header.decorators else None


def path_in(program: Program, scope: Scope, use: Id) -> str:
    """The path that a call is given, with `{}` for each part that is not written out."""
    call = scope.get(use, v.Call)
    first = scope.argument(call, 0, "path") if call else NONE
    return "" if scope.get(first, v.Display) else text_of(program, scope, first)


def given_functions(program: Program, scope: Scope, call_id: Id) -> Iterator[Scope]:
    """The functions that a call is handed, wrapped or not. `View.as_view()` is its handlers."""
    call = scope.get(call_id, v.Call)
    if call is None:
        return
    keywords = [keyword.value for _, keyword in scope.each(call.keywords, v.Keyword)]
    arguments = [*call.args, *keywords]
    for argument in arguments:
        wrapper = scope.get(argument, v.Call)
        maker = scope.get(wrapper.func, v.Attr) if wrapper else None
        if maker and maker.name == "as_view":
            yield from _handlers_of(program, scope, maker.base)
        elif wrapper:
            arguments += wrapper.args
        else:
            yield from functions_at(program, scope, argument)


def _handlers_of(program: Program, scope: Scope, view: Id) -> Iterator[Scope]:
    for cls in defined_scopes(without_aliases(program, reference_symbols(program, scope, view))):
        ancestors = known_ancestors(program, cls) if cls.kind == "class" else []
        for name in HANDLERS:
            owner = next((base for base in ancestors if name in base.body.bindings), None)
            if owner and owner.module.in_project:
                yield from (method for method in owner.children if method.name == name)
