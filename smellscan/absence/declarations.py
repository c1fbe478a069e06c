"""What stands, at run time, where a library or its stub declares one class."""

import re
from collections.abc import Iterator

from smellscan.absence.classes import hierarchy_doubt
from smellscan.absence.doubts import Doubt, MembersTable, Wanted
from smellscan.absence.hooks import hook_may_supply
from smellscan.absence.judging import Outcome, first_look, imported_packages
from smellscan.absence.library_search import (
    defining_subclasses,
    has_method_in,
    is_assigned_in,
    is_stubbed_apart,
    library_subclasses,
    package_of,
    plugins_of,
)
from smellscan.dataflow.conditions import is_for_type_checkers
from smellscan.dataflow.evaluate import texts
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.slices import inflows, sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, callers
from smellscan.program.names.imports import files_of, find_library
from smellscan.program.names.resolution import Binding, library_class, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass, known_ancestors, subclasses
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import ClassValue, Function, Instance, Type, Unknown
from smellscan.program.types.stores import self_stores

_CONTAINERS = ("builtins.dict", "builtins.list", "builtins.set", "builtins.tuple")


def declaration_doubt(
    program: Program, scope: Scope, base: Id, owners: Type, wanted: Wanted
) -> Doubt | None:
    """None if no library's source, and no setting, supplies a class that has the name."""
    inexact = [atom.cls for atom in owners if type(atom) is Instance and not atom.exact]
    if inexact and any(
        type(atom) is Instance and first_look(program, (atom,), wanted.name) is Outcome.FOUND
        for holder, value_id in _assignments(program, scope, scope.origin(base))
        for atom in plain_type_of(program, holder, value_id)
    ):
        return Doubt.OBSERVED
    if _is_made_otherwise(program, scope, base, owners, wanted.name):
        return Doubt.OBSERVED
    if _is_reworked_by_base(program, scope, base) or _is_swapped(program, scope, base, wanted.name):
        return Doubt.REPLACED
    if _is_served_behind_stub(program, scope, base, wanted.name):
        return Doubt.HOOK
    if any(
        is_assigned_in(program, package, wanted.name)
        for cls in inexact
        if not cls.module.in_project and cls.module.name != "builtins"
        for package in _suppliers(program, scope, base)
        if package != package_of(cls)
    ):
        return Doubt.STORED
    for cls in (_real_class(program, cls) for cls in inexact if not cls.module.in_project):
        if any(
            shows_member(program, Instance(subclass), wanted.name)
            for package in _suppliers(program, scope, base) or _in_reach(program, scope, base)
            for subclass in library_subclasses(program, package, cls, wanted.name)
        ) or any(
            shows_member(program, Instance(chosen), wanted.name)
            or hierarchy_doubt(program, chosen, wanted)
            for chosen in _configured_classes(program)
            if is_subclass(program, chosen, cls)
        ):
            return Doubt.SUBCLASS
        # Such a hook serves the container's entries, which are no methods.
        if (
            cls.full_name in _CONTAINERS
            and not wanted.is_called
            and any(
                hook_may_supply(program, subclass, wanted.name)
                for package in _declarers(program, scope, base)
                for hook in ("__getattr__", "__getattribute__")
                for subclass in defining_subclasses(program, package, cls, hook)
            )
        ):
            return Doubt.HOOK
    return None


def _is_made_otherwise(program: Program, scope: Scope, base: Id, owners: Type, name: str) -> bool:
    """Whether a library's function, declared to give a container, makes a look-alike of one."""
    if not any(type(atom) is Instance and atom.cls.full_name in _CONTAINERS for atom in owners):
        return False
    source = scope.values[scope.origin(base)]
    read = scope.values[source.func] if type(source) is v.Call else source
    return type(read) is v.Attr and any(
        {"__getitem__", "__getattr__"} <= made.cls.body.bindings.keys()
        and hook_may_supply(program, made.cls, name)
        for cls in _library_homes(program, scope, read)
        for function in cls.children
        if function.name == read.name
        for _, call in function.calls()
        for made in plain_type_of(program, function, call.func)
        if type(made) is ClassValue
    )


def _is_reworked_by_base(program: Program, scope: Scope, base: Id) -> bool:
    """Whether a library's class takes a subclass's setting, and puts another value in its place."""
    held = scope.get(scope.origin(base), v.Attr)
    if held is None or not scope.method_of_self(held.base):
        return False
    store = re.compile(rf"(?:\[[\"']{held.name}[\"']\]|(?<!\bself)\.{held.name})\s*=(?!=)")
    is_own = any(
        cls.module.in_project and any(_bound_values(cls, held.name))
        for cls in _holder_classes(program, scope, held)
    )
    return is_own and any(
        any(map(store.search, cls.module.lines)) for cls in _library_homes(program, scope, held)
    )


def _is_swapped(program: Program, scope: Scope, base: Id, name: str) -> bool:
    """Whether a plug-in assigns an attribute of its host's, and has a method of some name."""
    held = scope.get(scope.origin(base), v.Attr)
    return held is not None and any(
        has_method_in(program, plugin, name) and is_assigned_in(program, plugin, held.name)
        for cls in _library_homes(program, scope, held)
        for plugin in plugins_of(program, package_of(cls))
    )


def _is_served_behind_stub(program: Program, scope: Scope, base: Id, name: str) -> bool:
    """Whether a hook gives what only a separate stub declares, and its library has the method."""
    held = scope.get(scope.origin(base), v.Attr)
    return held is not None and any(
        not shows_member(program, Instance(twin), held.name)
        and hook_may_supply(program, twin, held.name)
        and has_method_in(program, package_of(twin), name)
        for cls in _holder_classes(program, scope, held)
        if is_stubbed_apart(cls)
        for twin in source_twins(program, cls)
    )


def _holder_classes(program: Program, scope: Scope, read: v.Attr) -> Iterator[Scope]:
    for holder in type_of(program, scope, read.base):
        if isinstance(holder, (Instance, ClassValue)):
            yield from known_ancestors(program, holder.cls)


def _library_homes(program: Program, scope: Scope, read: v.Attr) -> Iterator[Scope]:
    """The classes in libraries that bind or set an attribute."""
    return (
        cls
        for cls in _holder_classes(program, scope, read)
        if not cls.module.in_project
        and (read.name in cls.body.bindings or self_stores(program, cls, read.name))
    )


def _declarers(program: Program, scope: Scope, value_id: Id, steps: int = 2) -> list[str]:
    """The third-party packages that declare an attribute or result, or what it is an item of."""
    value = scope.values[scope.origin(value_id)]
    homes: list[Scope] = []
    if isinstance(value, (v.Subscript, v.Element)):
        whole = value.base if isinstance(value, v.Subscript) else value.iterable
        return _declarers(program, scope, whole, steps)
    if type(value) is v.Await:
        return _declarers(program, scope, value.value, steps)
    if type(value) is v.Param and steps and scope.kind == "function":
        return [
            package
            for site in callers(program, scope)
            if site.scope.module.is_test <= scope.module.is_test
            and (given := site.match().argument(value.index)) != NONE
            for package in _declarers(program, site.scope, given, steps - 1)
        ]
    if type(value) is v.Call:
        callee = type_of(program, scope, value.func)
        homes = [atom.scopes[-1] for atom in callee if type(atom) is Function]
    elif type(value) is v.Attr:
        homes = list(_library_homes(program, scope, value))
    return _third_party(program, {package_of(home) for home in homes if not home.module.in_project})


def _assignments(program: Program, scope: Scope, reference: Id) -> Iterator[tuple[Scope, Id]]:
    """What a library's source assigns to a variable or an attribute, or returns behind a stub."""
    for symbol in global_symbols(program, scope, reference):
        if type(symbol) is Binding and symbol.scope.kind == "module":
            module = symbol.scope.module
            library = None if module.in_project else find_library(program, module.name)
            for file in files_of(program, library) if library else ():
                yield from _bound_values(file.scope, symbol.name)
    for site in callees(program, scope, reference) if scope.get(reference, v.Call) else ():
        for twin in source_twins(program, site.callee) if is_stubbed_apart(site.callee) else ():
            yield from ((twin, result) for result in twin.body.returns if result != NONE)
    held = scope.get(reference, v.Attr)
    if held is None:
        return
    for holder in type_of(program, scope, held.base):
        for cls in known_ancestors(program, holder.cls) if type(holder) is Instance else ():
            for source in () if cls.module.in_project else source_twins(program, cls) or (cls,):
                yield from _bound_values(source, held.name)
                stores = self_stores(program, source, held.name)
                yield from ((store.scope, store.value) for store in stores if store.value != NONE)


def _bound_values(scope: Scope, name: str) -> Iterator[tuple[Scope, Id]]:
    bounds = scope.each(scope.body.bindings.get(name, ()), v.Bound)
    return ((scope, bound.value) for _, bound in bounds if bound.value != NONE)


def _real_class(program: Program, cls: Scope) -> Scope:
    """A class whose members exist only for type checkers stands for its base."""
    members = [cls.values[at] for bindings in cls.body.bindings.values() for at in bindings]
    is_for_typing = members and all(is_for_type_checkers(cls, member) for member in members)
    return known_ancestors(program, cls)[1] if is_for_typing else cls


def _suppliers(program: Program, scope: Scope, value_id: Id) -> list[str]:
    """The third-party packages of the objects that a value is read, got or drawn from."""

    def parts(value: v.Value) -> list[Id]:
        if type(value) is v.Local:
            return scope.reaching(value.value)
        is_drawn = isinstance(value, (v.Bound, v.Await, v.Call, v.Attr, v.Element, v.Tested))
        return inflows(value)[:1] if is_drawn else []

    packages: set[str] = set()
    for _, value in scope.each(sources(scope, value_id, parts=parts), v.Attr):
        packages.update(
            package_of(cls)
            for atom in type_of(program, scope, value.base)
            if isinstance(atom, (Instance, ClassValue))
            for host in (atom.cls, *(subclasses(program, atom.cls) if atom.is_self else ()))
            for cls in known_ancestors(program, host)
            if not cls.module.in_project
        )
    return _third_party(program, packages)


def _in_reach(program: Program, scope: Scope, value_id: Id) -> list[str]:
    """The file's packages, if only a test gives a value its class: any subclass would pass."""
    origin = scope.origin(value_id)
    is_tested = not any(type(atom) is not Unknown for atom in type_of(program, scope, origin))
    return _third_party(program, {*imported_packages(program, scope.module)}) if is_tested else []


def _third_party(program: Program, packages: set[str]) -> list[str]:
    found = filter(None, map(program.libraries.find, sorted(packages)))
    return [package.name for package in found if not package.is_stdlib]


@query(on_cycle=())
def _configured_classes(program: Program) -> tuple[Scope, ...]:
    """The library classes that the project's settings name by their dotted paths."""
    paths = {
        path
        for setting in program.knowledge.load(MembersTable).class_settings
        for scope in program.project.scopes_with("text:" + setting)
        for _, display in scope.every(v.DictDisplay)
        for key, item in zip(display.keys, display.items, strict=True)
        if scope.literal(key) == setting
        for path in texts(program, scope, item)
        if "." in path and all(map(str.isidentifier, path.split(".")))
    }
    return tuple(filter(None, (library_class(program, path) for path in sorted(paths))))
