"""Libraries that tests replace in `sys.modules`, so that what is installed says nothing."""

from collections.abc import Iterator

from smellscan.absence.computed import ComputedStore
from smellscan.absence.stores import names_passed
from smellscan.dataflow.evaluate import WILDCARD, texts, texts_inside
from smellscan.dataflow.writes.plain import Action, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.calls.graphs import imports_of
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.model import ClassValue, Instance, Type

_LOADED = "sys.modules"


def may_be_stood_in_for(program: Program, reader: Scope, owners: Type) -> bool:
    """Whether a test may run with something else in place of the library of a class or module."""
    homes = [one.cls.module for one in owners if isinstance(one, (Instance, ClassValue))]
    modules: list[Module | Importable] = [
        *homes,
        *(one for one in owners if type(one) is Importable),
    ]
    libraries = [module.name + "." for module in modules if not module.in_project]
    if not (libraries and reader.module.is_test):
        return False
    return any(
        library.startswith(name + ".")
        for module in _set_up_by(program, reader.module)
        for scope in module.scopes_with("use:modules")
        if not scope.name.startswith("test") or scope.kind == "module" or reader in scope.walk()
        for name in _replaced(program, scope)
        for library in libraries
    )


def _set_up_by(program: Program, test: Module) -> list[Module]:
    """A test file, each `conftest.py` above it, and the helpers that those import."""
    folders = test.path.split("/")[:-1]
    paths = ("/".join([*folders[:depth], "conftest.py"]) for depth in range(len(folders) + 1))
    found = [test, *filter(None, map(program.project.module, paths))]
    for module in found:
        imported = (program.project.module(edge.target) for edge in imports_of(program, module))
        found += (one for one in imported if one and one.is_test and one not in found)
    return found


@query(on_cycle=frozenset())
def _replaced(program: Program, scope: Scope) -> frozenset[str]:
    return frozenset(_entries(program, scope))


def _entries(program: Program, scope: Scope) -> Iterator[str]:
    """The names under which a scope puts something into `sys.modules`."""
    keys = []
    for write in plain_writes(scope):
        if scope.path(write.holder) == _LOADED:
            if write.action is Action.SPREADS:
                yield from texts_inside(program, scope, write.value)
            elif write.action is Action.ADDS and write.key != NONE:
                keys.append(write.key)
    for _, call in scope.calls():
        if len(call.args) > 1 and scope.path(call.args[0]) == _LOADED:
            if scope.last_name(call.func) == "setitem":
                keys.append(call.args[1])
            # Outside a function it decorates one test, and leaves the others alone.
            elif scope.last_name(call.func) == "dict" and scope.kind == "function":
                yield from texts_inside(program, scope, call.args[1])
    for key in keys:
        names = texts(program, scope, key)
        is_given = WILDCARD in names and scope.get(scope.origin(key), v.Param)
        store = ComputedStore(scope, NONE, key, names)
        yield from names_passed(program, store) if is_given else names
