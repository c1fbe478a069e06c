"""Tells when a missing name speaks against an annotation more than against the read."""

from smellscan.absence.abstract import classes_with, is_abstract_method
from smellscan.absence.classes import hierarchy_doubt
from smellscan.absence.declared import called_for
from smellscan.absence.doubts import MembersTable, Wanted, is_interface
from smellscan.absence.judging import imported_packages
from smellscan.absence.library_search import (
    has_method_in,
    is_stubbed_apart,
    named_subclasses,
    package_of,
)
from smellscan.absence.stores import store_doubt
from smellscan.dataflow.slices import inflows
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, is_subclass, public_names
from smellscan.program.types.inference import type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Function, Instance, Type, variables, without_none
from smellscan.program.types.results import declared_result

_IMPLEMENTING = ("builtins", "collections", "io", "_io", "asyncio", "tempfile", "email", "http")
_MANY_HEIRS = 8


def is_result_suspect(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether only separate stubs give the class of a result's item, and another would fit."""
    item = scope.get(scope.origin(read.base), v.Element)
    function = called_for(program, scope, item.iterable) if item else None
    if function is None or not is_stubbed_apart(function):
        return False
    declared = without_none(declared_result(program, function) or ())
    is_fixed = bool(declared) and not any(variables(declared))
    return is_fixed and has_method_in(program, package_of(function), read.name)


def is_extension_point(program: Program, read: v.Attr, owners: Type) -> bool:
    """Whether a library's class is only declared, and many others are known to derive from it."""
    table = program.knowledge.load(MembersTable)
    return any(
        type(atom) is Instance
        and not (atom.exact or atom.is_self or atom.cls.module.in_project)
        and atom.cls.module.name != "builtins"
        and "builtins.BaseException" not in (names := ancestor_names(program, atom.cls))
        and not table.lists_as_mistake(names, read.name)
        and _has_many_heirs(program, atom.cls)
        for atom in owners
    )


def _has_many_heirs(program: Program, cls: Scope) -> bool:
    is_value = "__new__" in cls.body.bindings  # as an `ndarray` is, which is used as it comes
    return not is_value and len(named_subclasses(program, package_of(cls), cls.name)) >= _MANY_HEIRS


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
    if isinstance(origin, (v.Logical, v.Choice)):
        arms = (scope.values[scope.origin(arm)] for arm in inflows(origin))
        return all(
            isinstance(arm, (v.Display, v.DictDisplay)) or _is_declared_nearby(program, scope, arm)
            for arm in arms
        )
    if type(origin) is v.Attr:
        holders = without_none(type_of(program, scope, origin.base))
        return all(type(one) is Instance and one.cls.module.in_project for one in holders)
    if type(origin) is v.Call:
        made = [
            one.scopes[0] for one in type_of(program, scope, origin.func) if type(one) is Function
        ]
        return bool(made) and all(package_of(function) in _IMPLEMENTING for function in made)
    return type(origin) is v.Param
