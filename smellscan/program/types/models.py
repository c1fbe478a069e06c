"""Types that libraries make at run time, which neither their source nor their stubs show."""

from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.program.framework import models_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import public_names
from smellscan.program.types.model import Arguments, Type, join


class TypesTable(Table, frozen=True):
    """Each maps a "package.Class.member" or a function's full name to one or more classes."""

    table_name: ClassVar[str] = "types"

    members: dict[str, str | list[str]]
    results: dict[str, str | list[str]]


def modelled_member(program: Program, owner: Scope, name: str) -> Type | None:
    """The type of a member that a library class declares, if it is known better than that."""
    members = program.knowledge.load(TypesTable).members
    return _instances(program, members.get(f"{public_names(owner)[1]}.{name}"))


def modelled_result(program: Program, function: Scope, arguments: Arguments) -> Type | None:
    """The result of calling a library function, if it is known better than its source says."""
    names = public_names(function)
    for model in models_of(program, names[1].partition(".")[0]):
        if (result := model.result(program, function, arguments)) is not None:
            return result
    results = program.knowledge.load(TypesTable).results
    return _instances(program, next(filter(None, map(results.get, names)), None))


def _instances(program: Program, classes: str | list[str] | None) -> Type | None:
    if not classes:
        return None
    return join(
        instance_of(program, one) for one in ([classes] if isinstance(classes, str) else classes)
    )
