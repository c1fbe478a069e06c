"""Tells when a missing name speaks against an annotation more than against the read."""

from collections.abc import Iterator

from smellscan.absence.abstract import classes_with, is_abstract_method, is_made
from smellscan.absence.classes import hierarchy_doubt
from smellscan.absence.doubts import MembersTable, Wanted, is_interface
from smellscan.absence.judging import first_look, imported_packages
from smellscan.absence.library_search import has_method_in, package_of
from smellscan.absence.stores import store_doubt
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import defined_scopes, own_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import is_subclass, public_names
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Function, Instance, Unknown, variables, without_none
from smellscan.program.types.provenance import is_observed
from smellscan.program.types.results import declared_result

_IMPLEMENTING = ("builtins", "collections", "io", "_io", "asyncio", "tempfile", "email", "http")
_LIST = "builtins.list"
_MISFITS = 3  # so many missing names, and none that is there, speak for another class


def is_annotation_suspect(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether only an annotation gives the base's type, and no use of it here fits that type."""
    if is_observed(program, scope, read.base):
        return False
    owners = type_of(program, scope, read.base)
    if any(
        type(one) is Instance and not one.exact and is_interface(program, one.cls) for one in owners
    ):
        return True
    alike = [_names_read(*one) for one in _declared_alike(program, scope, read.base)]
    pooled = {name for one in alike for name in one}
    is_habit = sum(map(bool, alike)) >= _MISFITS and len(pooled) > 1
    if is_habit and not any(first_look(program, owners, name) for name in pooled):
        return True
    names = _names_read(scope, scope.path(read.base))
    if any(first_look(program, owners, name) for name in names):
        return False
    if _is_callback_parameter(program, scope, read.base) and _may_be_own(program, scope, read):
        return True
    if len(names) < 2:
        return False
    return len(names) >= _MISFITS or any(
        all(shows_member(program, Instance(cls), name) for name in names)
        and (cls.module is scope.module or is_made(program, cls))
        for cls in classes_with(program, read.name)
        if not cls.module.is_test
    )


def is_result_suspect(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether a result that no body confirms is asked for a method of a library that may make it.

    Any iterable gets declared as a `list`, and stubs that are kept apart from a library go wrong.
    """
    source = scope.values[scope.origin(read.base)]
    is_item = type(source) is v.Element
    if type(source) is v.Element or type(source) is v.Await:
        inner = source.iterable if type(source) is v.Element else source.value
        source = scope.values[scope.origin(inner)]
    called = type_of(program, scope, source.func) if type(source) is v.Call else ()
    if len(called) != 1 or type(called[0]) is not Function:
        return False
    function = called[0].scopes[-1]
    declared = without_none(declared_result(program, function) or ())
    if not declared or any(variables(declared)):
        return False
    packages: tuple[str, ...] = ()
    if function.module.in_project:
        is_list = all(type(atom) is Instance and atom.cls.full_name == _LIST for atom in declared)
        seen = observed_type_of(program, scope, read.base)
        if is_list and not is_item and all(type(atom) is Unknown for atom in without_none(seen)):
            packages = imported_packages(program, function.module)
    elif is_item and f"/{package_of(function)}-stubs/" in function.module.path:
        packages = (package_of(function),)
    return any(
        not library.is_stdlib and has_method_in(program, library.name, read.name)
        for library in filter(None, map(program.libraries.find, packages))
    )


def breaks_contract(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether the project declares an interface, and no class that could fill it has a method.

    Those are the project's own, and the ones in the packages that the file imports.
    """
    table, name = program.knowledge.load(MembersTable), read.name
    wanted = Wanted(name, is_called=True, is_test=scope.module.is_test)
    origin = scope.values[scope.origin(read.base)]
    owners = without_none(type_of(program, scope, read.base))
    if not _is_declared_nearby(program, scope, origin) or not all(
        type(one) is Instance
        and (
            one.cls.module.in_project
            or one.exact
            or not is_interface(program, one.cls)
            or not set(public_names(one.cls)).isdisjoint(table.contracts)
        )
        and not (hierarchy_doubt(program, one.cls, wanted) or store_doubt(program, one, wanted))
        and not any(_could_fill(program, cls, one.cls) for cls in classes_with(program, name))
        for one in owners
    ):
        return False
    packages = (*_IMPLEMENTING, *imported_packages(program, scope.module))
    return not any(has_method_in(program, package, name) for package in packages)


def _is_callback_parameter(program: Program, scope: Scope, value_id: Id) -> bool:
    """Of a function that is handed on as a value, so that no call can be held against it."""
    is_parameter = scope.get(scope.origin(value_id), v.Param) is not None
    is_plain = scope.kind == "function" and scope.owner is None and not scope.header.decorators
    return is_parameter and is_plain and bool(program.project.paths_with("use:" + scope.name))


def _may_be_own(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether a library's class is declared, and a project's class that the file names would do."""
    owners, top = type_of(program, scope, read.base), scope.module.scope
    is_foreign = not any(type(atom) is Instance and atom.cls.module.in_project for atom in owners)
    return is_foreign and any(
        cls.kind == "class"
        and cls.module.in_project
        and shows_member(program, Instance(cls), read.name)
        for name in top.body.bindings
        for cls in defined_scopes(own_symbols(program, top, name))
    )


def _could_fill(program: Program, cls: Scope, interface: Scope) -> bool:
    """By deriving from it, or with some of a project's interface, or all that a library's needs."""
    if interface.module.in_project:
        return any(shows_member(program, Instance(cls), name) for name in interface.body.bindings)
    needed = [method for method in interface.children if is_abstract_method(program, method)]
    return is_subclass(program, cls, interface) or all(
        shows_member(program, Instance(cls), method.name) for method in needed or interface.children
    )


def _is_declared_nearby(program: Program, scope: Scope, origin: v.Value) -> bool:
    """By the project or the standard library. Other packages hand out classes of their own."""
    if type(origin) is v.Attr:
        holders = without_none(type_of(program, scope, origin.base))
        return all(type(one) is Instance and one.cls.module.in_project for one in holders)
    if type(origin) is v.Call:
        made = [
            one.scopes[0] for one in type_of(program, scope, origin.func) if type(one) is Function
        ]
        return bool(made) and all(package_of(function) in _IMPLEMENTING for function in made)
    return type(origin) is v.Param


def _names_read(scope: Scope, path: str) -> set[str]:
    reads = scope.each(scope.body.reads, v.Attr) if path else ()
    return {one.name for _, one in reads if scope.path(one.base) == path}


def _declared_alike(program: Program, scope: Scope, value_id: Id) -> Iterator[tuple[Scope, str]]:
    """For a parameter, all those of its file that have the same annotation."""
    param = scope.get(scope.origin(value_id), v.Param)
    annotation = scope.header.parameters[param.index].annotation if param else NONE
    if annotation == NONE:
        return
    declared = annotation_type(program, scope.outer, annotation)
    for other in scope.module.scopes:
        for one in other.header.parameters if other.kind == "function" else ():
            if (
                one.annotation != NONE
                and annotation_type(program, other.outer, one.annotation) == declared
            ):
                yield other, one.name
