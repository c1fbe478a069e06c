"""Types that libraries make at run time, which neither their source nor their stubs show."""

from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.program.annotations import instance_of
from smellscan.program.classes import public_names
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.types import Arguments, Type


class TypesTable(Table, frozen=True):
    """Each maps a "package.Class.member" or a function's full name to a class's full name."""

    table_name: ClassVar[str] = "types"

    members: dict[str, str]
    results: dict[str, str]


def modelled_member(program: Program, owner: Scope, name: str) -> Type | None:
    """The type of a member that a library class declares, if it is known better than that."""
    members = program.knowledge.load(TypesTable).members
    found = members.get(f"{public_names(owner)[1]}.{name}")
    return instance_of(program, found) if found else None


def modelled_result(program: Program, function: Scope, arguments: Arguments) -> Type | None:
    """The result of calling a library function, if it is known better than its source says."""
    results = program.knowledge.load(TypesTable).results
    found = next(filter(None, map(results.get, public_names(function))), None)
    return instance_of(program, found) if found else None
