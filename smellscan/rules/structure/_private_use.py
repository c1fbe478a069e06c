"""Where a module reaches for the private names of another."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.dataflow.conditions import is_for_type_checkers
from smellscan.facts import values as v
from smellscan.facts.loads import Load
from smellscan.facts.values import Id
from smellscan.program.calls.graphs import imports_of
from smellscan.program.names.imports import Importable, submodule
from smellscan.program.names.loading import target_of
from smellscan.program.names.resolution import reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.stores import module_stores

_USE_KEYS = ("use:_", "call:_", "import:_", "store:_")
_MOST_USERS = 4


class PrivateUse(NamedTuple):
    """The first use of one private name."""

    name: str
    scope: Scope
    id: Id
    is_member: bool = False  # of an object, not of the module itself


def is_private(name: str) -> bool:
    """Whether a name has a leading underscore and is not a special one."""
    return name.startswith("_") and not name.endswith("__") and name != "_"


@query(on_cycle={})
def private_uses(program: Program, module: Module) -> dict[str, list[PrivateUse]]:
    """By the path of the module that they belong to, the private names that a module uses."""
    index = module.facts.index
    numbers = {
        number
        for key in module.keys_starting(*_USE_KEYS)
        if "def:" + key.partition(":")[2] not in index
        for number in index[key]
        if is_private(key.partition(":")[2])
        and (not key.startswith("store:") or module.numbered(number).name != "__init__")
    }
    found: dict[str, dict[str, PrivateUse]] = {}
    for scope in map(module.numbered, sorted(numbers)):
        for path, use in _uses_in(program, scope):
            if path and path != module.path:
                found.setdefault(path, {}).setdefault(use.name, use)
    return {path: list(uses.values()) for path, uses in sorted(found.items())}


def _uses_in(program: Program, scope: Scope) -> Iterator[tuple[str, PrivateUse]]:
    module = scope.module
    for number, value in scope.each(scope.body.imports, v.Imported):
        if is_private(value.name) and not is_for_type_checkers(scope, value):
            home = target_of(program, module, Load(value.level, value.module, ""))
            if home == target_of(program, module, Load(value.level, value.module, value.name)):
                yield home, PrivateUse(value.name, scope, number)
    stored = (store.target for store in scope.body.stores)
    for number, read in scope.each(sorted({*scope.body.reads, *stored}), v.Attr):
        if is_private(read.name) and not scope.method_of_self(read.base):
            if (source := _module_read(program, scope, read)) is not None:
                yield source, PrivateUse(read.name, scope, number)
            else:
                yield _member_home(program, scope, read), PrivateUse(read.name, scope, number, True)


def _module_read(program: Program, scope: Scope, read: v.Attr) -> str | None:
    """The project's module that an attribute is read from; None if it is read from no module."""
    for symbol in reference_symbols(program, scope, read.base) if scope.path(read.base) else ():
        if type(symbol) is Importable:
            is_own = symbol.in_project and not submodule(program, symbol, read.name)
            return symbol.source_path if is_own else ""
    return None


def _member_home(program: Program, scope: Scope, read: v.Attr) -> str:
    """The module whose class alone has a member."""
    if scope.last_name(read.base) == "super" or _has_member(program, scope.module, read.name):
        return ""
    homes = _member_homes(program, read.name)
    if len(homes) > 1:
        imported = {edge.target for edge in imports_of(program, scope.module)}
        homes = tuple(path for path in homes if path in imported)
    return homes[0] if len(homes) == 1 else ""


@query(on_cycle=())
def _member_homes(program: Program, name: str) -> tuple[str, ...]:
    """Empty if many modules use the member: its underscore then only marks it as internal."""
    project = program.project
    users = {*project.paths_with("use:" + name), *project.paths_with("call:" + name)}
    if sum(not one.is_test for one in map(project.module, users) if one) > _MOST_USERS:
        return ()
    paths = sorted({*project.paths_with("def:" + name), *project.paths_with("store:" + name)})
    modules = (project.module(path) for path in paths)
    return tuple(one.path for one in modules if one and _has_member(program, one, name))


@query(on_cycle=False)
def _has_member(program: Program, module: Module, name: str) -> bool:
    """Whether a class of the module defines a method, or assigns a field, of this name."""
    return any(scope.owner for scope in module.scopes_with("def:" + name)) or any(
        store.owner for store in module_stores(module, name)
    )
