"""Tells when a missing name speaks against an annotation more than against the read."""

from collections.abc import Iterator

from smellscan.absence.classes import hierarchy_doubt
from smellscan.absence.doubts import MembersTable, Wanted, is_interface
from smellscan.absence.judging import first_look, imported_packages
from smellscan.absence.library_search import has_method_in, package_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import public_names
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.members import member_type
from smellscan.program.types.model import Function, Instance, without_none
from smellscan.program.types.provenance import is_observed

_IMPLEMENTING = ("builtins", "collections", "io", "_io", "asyncio", "tempfile", "email", "http")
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
    if len(names) < 2 or any(first_look(program, owners, name) for name in names):
        return False
    plain = evaluators(program)[0]
    others = (
        one.owner
        for key in ("def:", "store:")
        for one in program.project.scopes_with(key + read.name)
        if one.owner and not one.module.is_test
    )
    return len(names) >= _MISFITS or any(
        all(member_type(plain, Instance(cls), name) is not None for name in names) for cls in others
    )


def breaks_contract(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether the project declares an interface, and no class that could fill it has a method.

    Those are the project's own, and the ones in the packages that the file imports.
    """
    table, name = program.knowledge.load(MembersTable), read.name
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
        and hierarchy_doubt(program, one.cls, Wanted(name, is_called=True)) is None
        for one in owners
    ):
        return False
    if any(program.project.paths_with(key + name) for key in ("def:", "store:")):
        return False
    packages = (*_IMPLEMENTING, *imported_packages(program, scope.module))
    return not any(has_method_in(program, package, name) for package in packages)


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
