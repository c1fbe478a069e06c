"""What stands, at run time, where a library or its stub declares one class."""

from collections.abc import Iterator

from smellscan.absence.classes import hierarchy_doubt
from smellscan.absence.doubts import Doubt, MembersTable, Wanted
from smellscan.absence.judging import Outcome, first_look
from smellscan.absence.library_search import library_subclasses, package_of
from smellscan.dataflow.conditions import is_for_type_checkers
from smellscan.dataflow.evaluate import texts
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.slices import inflows, sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import files_of, find_library
from smellscan.program.names.resolution import Binding, library_class, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass, known_ancestors, subclasses
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import ClassValue, Instance, Type
from smellscan.program.types.stores import self_stores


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
    for cls in (_real_class(program, cls) for cls in inexact if not cls.module.in_project):
        if any(
            shows_member(program, Instance(subclass), wanted.name)
            for package in _suppliers(program, scope, base)
            for subclass in library_subclasses(program, package, cls, wanted.name)
        ) or any(
            shows_member(program, Instance(chosen), wanted.name)
            or hierarchy_doubt(program, chosen, wanted)
            for chosen in _configured_classes(program)
            if is_subclass(program, chosen, cls)
        ):
            return Doubt.SUBCLASS
    return None


def _assignments(program: Program, scope: Scope, reference: Id) -> Iterator[tuple[Scope, Id]]:
    """What a library's source assigns to one of its variables or attributes."""
    for symbol in global_symbols(program, scope, reference):
        if type(symbol) is Binding and symbol.scope.kind == "module":
            module = symbol.scope.module
            library = None if module.in_project else find_library(program, module.name)
            for file in files_of(program, library) if library else ():
                yield from _bound_values(file.scope, symbol.name)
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
    """The third-party packages of the objects that a value is got from, by reads and calls."""

    def parts(value: v.Value) -> list[Id]:
        if type(value) is v.Local:
            return scope.reaching(value.value)
        return inflows(value)[:1] if isinstance(value, (v.Bound, v.Await, v.Call, v.Attr)) else []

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
    found = filter(None, map(program.libraries.find, sorted(packages)))
    return [package.name for package in found if not package.is_stdlib]


@query(on_cycle=())
def _configured_classes(program: Program) -> tuple[Scope, ...]:
    """The library classes that the project's settings name by their dotted paths."""
    paths = {
        path
        for setting in program.knowledge.load(MembersTable).class_settings
        for scope in program.project.scopes_with("text:" + setting)
        for _, display in scope.each(range(len(scope.values)), v.DictDisplay)
        for key, item in zip(display.keys, display.items, strict=True)
        if scope.literal(key) == setting
        for path in texts(program, scope, item)
        if "." in path and all(map(str.isidentifier, path.split(".")))
    }
    return tuple(filter(None, (library_class(program, path) for path in sorted(paths))))
