"""Types that libraries make at run time, which neither their source nor their stubs show."""

from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.facts.values import Id
from smellscan.program.framework import Model, models_in_use, models_of
from smellscan.program.names.resolution import Binding
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import known_ancestors, public_names
from smellscan.program.types.model import (
    Arguments,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    join,
)


class TypesTable(Table, frozen=True):
    """Each maps a "package.Class.member" or a function's full name to one or more classes."""

    table_name: ClassVar[str] = "types"

    members: dict[str, str | list[str]]
    results: dict[str, str | list[str]]


def modelled_member(program: Program, owner: Scope, name: str) -> Type | None:
    """The type of a member that a library class declares, if it is known better than that."""
    members = program.knowledge.load(TypesTable).members
    return _instances(program, members.get(f"{public_names(owner)[1]}.{name}"))


def framework_member(evaluator: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
    """The type that a framework gives to an attribute of one of its classes, or of one below."""
    for model in _models_above(evaluator.program, owner.cls):
        if (found := model.member(evaluator, owner, name)) is not None:
            return found
    return None


@query(on_cycle=())
def _models_above(program: Program, cls: Scope) -> tuple[Model, ...]:
    """A stub package's classes count as those of the package that it describes."""
    libraries = (
        base.module for base in known_ancestors(program, cls) if not base.module.in_project
    )
    packages = dict.fromkeys(module.name.partition(".")[0] for module in libraries)
    return tuple(dict.fromkeys(model for name in packages for model in models_of(program, name)))


def is_modelled(program: Program, function: Scope) -> bool:
    """Whether `modelled_result` may have an answer for some call of a library's function."""
    names, results = public_names(function), program.knowledge.load(TypesTable).results
    return bool(models_of(program, names[1].partition(".")[0])) or any(map(results.get, names))


def modelled_result(evaluator: Evaluator, function: Function, arguments: Arguments) -> Type | None:
    """The result of calling a library function, if it is known better than its source says."""
    program, names = evaluator.program, public_names(function.scopes[-1])
    for model in models_of(program, names[1].partition(".")[0]):
        if (result := model.result(evaluator, function, arguments)) is not None:
            return result
    results = program.knowledge.load(TypesTable).results
    return _instances(program, next(filter(None, map(results.get, names)), None))


def modelled_variable(program: Program, variable: Binding) -> Type | None:
    """What a library's global stands for, if it is a proxy that a framework knows."""
    scope = variable.scope
    if scope.module.in_project or scope.parent:
        return None
    for model in models_of(program, scope.name.partition(".")[0]):
        if found := model.variable(program, scope.name, variable.name):
            return found
    return None


def untraced_result(evaluator: Evaluator, scope: Scope, call_id: Id, name: str) -> Type | None:
    """The result of the project's call of something unknown, if a framework recognises it."""
    for model in models_in_use(evaluator.program):
        if name in model.untraced_names and (
            found := model.untraced_result(evaluator, scope, call_id)
        ):
            return found
    return None


def _instances(program: Program, classes: str | list[str] | None) -> Type | None:
    if not classes:
        return None
    return join(
        instance_of(program, one) for one in ([classes] if isinstance(classes, str) else classes)
    )
