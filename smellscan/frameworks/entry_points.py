"""The functions that the outside world calls, as the frameworks in use tell of them."""

from collections.abc import Iterator

from smellscan.dataflow.reach import Step, above
from smellscan.facts.values import Id
from smellscan.frameworks.listed import EntryPoints, kind_of
from smellscan.frameworks.routing import HANDLERS, VERBS, WebFramework, used_name
from smellscan.program.dependencies import entry_points as declared_entry_points
from smellscan.program.framework import EntryPoint, Model, models_in_use
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names


def entry_point(program: Program, function: Scope) -> EntryPoint | None:
    """How a function is called from outside, if it is."""
    return next(entry_points(program, function), None)


def entry_points(program: Program, function: Scope) -> Iterator[EntryPoint]:
    """Each way in which a function is called from outside, its decorators first."""
    if function.kind != "function":
        return
    yield from _decorated(program, function)
    yield from _registered(program, function)
    table = program.knowledge.load(EntryPoints)
    if function.owner:
        methods = VERBS.get(function.name, ())
        kind = "route" if methods else "command" if function.name == "handle" else ""
        if kind and not ancestor_names(program, function.owner).isdisjoint(table.bases[kind]):
            yield EntryPoint(function, kind, methods, is_declared=False)
    elif function.outer.kind == "module":
        is_script = f"{function.module.name}:{function.name}" in declared_entry_points(program)
        if kind := "main" if is_script else kind_of(table.functions, function.name):
            yield EntryPoint(function, kind, is_declared=False)


def routes_of(program: Program, function: Scope) -> list[EntryPoint]:
    """The routes that a decorator or a call gives to a function."""
    found = entry_points(program, function)
    return [entry for entry in found if entry.kind == "route" and entry.is_declared]


def routes_in(program: Program, module: Module) -> Iterator[EntryPoint]:
    """The first route of each view in a module."""
    if module.keys_among(_web_keys(program)):
        entries = (entry_point(program, scope) for scope in module.scopes)
        yield from (entry for entry in entries if entry and entry.kind == "route")


def all_routes(program: Program) -> Iterator[EntryPoint]:
    """The routes that shipped code declares."""
    holders = (scope for key in _keys(program) for scope in program.project.scopes_with(key))
    for scope in dict.fromkeys(holder for holder in holders if not holder.module.is_test):
        entries = [entry for child in scope.children for entry in _decorated(program, child)]
        entries += (entry for same in _registered_in(program, scope).values() for entry in same)
        yield from (entry for entry in entries if entry.kind == "route")


def reached_from(program: Program, function: Scope) -> tuple[EntryPoint, tuple[Step, ...]] | None:
    """The nearest entry point outside the tests that leads to a function, and the calls from it."""
    for reached in above(program, function):
        if reached.scope.kind == "module":
            return EntryPoint(reached.scope, "module"), reached.path
        if found := entry_point(program, reached.scope):
            return found, reached.path
    return None


@query(on_cycle=())
def _decorated(program: Program, function: Scope) -> tuple[EntryPoint, ...]:
    decorators = function.header.decorators
    return tuple(entry for use in decorators for entry in _declared(program, function.outer, use))


def _registered(program: Program, function: Scope) -> Iterator[EntryPoint]:
    if "property" in function.decorator_names:  # its name is everywhere, and never stands for it
        return
    view = function.owner if function.owner and function.name in HANDLERS else function
    for scope in _registrars_of(program, view.name):
        yield from _registered_in(program, scope).get(function, ())


@query(on_cycle=())
def _registrars_of(program: Program, name: str) -> tuple[Scope, ...]:
    """The scopes that use a name, and have a call that may declare an entry point."""
    key, project = "value:" + name, program.project
    paths = filter(_declaring_paths(program).__contains__, project.paths_with(key))
    return tuple(
        module.numbered(number)
        for module in filter(None, map(project.module, paths))
        for number in module.facts.index[key]
        if number in _declaring_scopes(program, module)
    )


@query(on_cycle=frozenset())
def _declaring_paths(program: Program) -> frozenset[str]:
    return frozenset(path for key in _keys(program) for path in program.project.paths_with(key))


@query(on_cycle=frozenset())
def _declaring_scopes(program: Program, module: Module) -> frozenset[int]:
    return frozenset(number for key in _keys(program) for number in module.facts.index.get(key, ()))


@query(on_cycle={})
def _registered_in(program: Program, scope: Scope) -> dict[Scope, list[EntryPoint]]:
    """What the calls of a scope register, decorators aside."""
    decorators = {use for definition in scope.body.definitions for use in definition.decorators}
    found: dict[Scope, list[EntryPoint]] = {}
    for call_id in scope.body.calls:
        for entry in () if call_id in decorators else _declared(program, scope, call_id):
            found.setdefault(entry.scope, []).append(entry)
    return found


def _declared(program: Program, scope: Scope, use: Id) -> list[EntryPoint]:
    """What the first model that knows a decorator or a call makes of it."""
    models = _models_by_name(program).get(used_name(scope, use), ())
    return next(
        filter(None, (list(model.entry_points(program, scope, use)) for model in models)), []
    )


@query(on_cycle={})
def _models_by_name(program: Program) -> dict[str, list[Model]]:
    found: dict[str, list[Model]] = {}
    for model in models_in_use(program):
        for name in dict.fromkeys(model.declaring_names(program)):
            found.setdefault(name, []).append(model)
    return found


@query(on_cycle=())
def _keys(program: Program) -> tuple[str, ...]:
    """The index keys of the scopes that may declare an entry point by a call."""
    aliases = (alias for name in _models_by_name(program) for alias in spellings(program, name))
    return tuple(key for alias in aliases if program.project.paths_with(key := "call:" + alias))


@query(on_cycle=frozenset())
def _web_keys(program: Program) -> frozenset[str]:
    """The index keys of the modules that may hold views."""
    table = program.knowledge.load(EntryPoints)
    packages = [base.partition(".")[0] for base in table.bases["route"]]
    for model in models_in_use(program):
        packages += model.packages if isinstance(model, WebFramework) else ()
    names = (*table.decorators["route"], *table.registrars["route"], *VERBS)
    return frozenset(["import:" + name for name in packages] + ["call:" + name for name in names])
