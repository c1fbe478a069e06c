"""What can stand in the way of a proof that a name is absent, from a module or a class alike."""

from collections.abc import Iterable
from enum import StrEnum
from typing import ClassVar

from smellscan.absence.computed import computed_stores
from smellscan.absence.library_search import (
    is_in_binary,
)
from smellscan.core.knowledge import Table
from smellscan.dataflow.texts import overlap
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import sites_of_function
from smellscan.program.names.imports import Importable
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.classes import (
    is_subclass,
    known_ancestors,
    metaclass,
)
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import ClassValue, Instance
from smellscan.program.types.stores import project_stores

_MAX_CALLER_DEPTH = 2
_NOT_SETTING = ("patch", "object", "spy", "hasattr", "getattr")


class Doubt(StrEnum):
    """Why a name that was not found is still not proven absent, as `--stats` words it."""

    UNREADABLE = "compiled, or with a base or star import that cannot be read"
    ELSEWHERE = "exists in the source, on another platform or only at run time"
    DYNAMIC = "may be supplied by __getattr__, setattr, a decorator or a metaclass"
    STORED = "assigned from outside its class or module"
    SUBCLASS = "a subclass has it"
    ABSTRACT = "declared as an interface that any class may implement"


class MembersTable(Table, frozen=True):
    """See `rules/knowledge/members.toml`."""

    table_name: ClassVar[str] = "members"

    interfaces: list[str]
    open: list[str]
    closed: list[str]
    data_only: list[str]
    run_time: list[str]
    replacements: dict[str, str]
    renames: dict[str, str]

    def lists_as_mistake(self, owners: Iterable[str], name: str) -> bool:
        """Whether a name is known to be written in error for a member of one of `owners`."""
        paths = (f"{owner}.{name}" for owner in owners)
        return any(path in self.replacements or path in self.renames for path in paths)


def is_bound_on_some_platform(program: Program, scope: Scope, name: str) -> bool:
    """Whether a scope binds a name, here or on another platform."""
    environment = program.libraries.environment
    return any(
        is_live(environment, scope, scope.values[one], any_platform=True)
        for one in scope.body.bindings.get(name, ())
    )


def may_be_compiled_in(program: Program, stub: Module, name: str) -> bool:
    """Stubs of compiled code leave out private names, and those written by hand often more."""
    return (
        name.startswith("_")
        or stub.in_project
        or is_in_binary(program, stub, name, is_module_level=False)
    )


def is_stored_in_project(program: Program, cls: Scope | None, name: str) -> bool:
    """Whether the project may set a name on an instance of a class or (None) on a module."""
    # What a class assigns to its own `self` has been looked at, where that class is related.
    if any(store.owner is None for store in project_stores(program, name)):
        return True
    if cls and any(
        store.owner is None and _may_be(program, store.scope, store.base, cls)
        for store in project_stores(program, "__class__")
    ):
        return True
    is_named = _is_named_in_text(program, name)
    if is_named and cls and metaclass(program, cls):
        return True  # such as a relationship's `backref`
    for path in program.project.paths_with("store:*"):
        module = program.project.module(path)
        for store in computed_stores(program, module) if module else ():
            is_own = store.scope.method_of_self(store.target) is not None
            if not is_own and overlap({name}, store.names):
                is_exact = name in store.names
                if is_exact or is_named or _may_be(program, store.scope, store.target, cls):
                    return True
    return False


def _is_named_in_text(program: Program, name: str) -> bool:
    """Whether the project has a name in a string, other than to patch or to probe for it."""
    for scope in program.project.scopes_with("text:" + name):
        calls = (call for _, call in scope.calls() if scope.last_name(call.func) in _NOT_SETTING)
        harmless = {argument for call in calls for argument in call.args}
        for number, value in enumerate(scope.values):
            if type(value) is v.Const and value.value == name and number not in harmless:
                return True
    return False


def _may_be(
    program: Program, scope: Scope, value_id: Id, cls: Scope | None, depth: int = 0
) -> bool:
    """Whether a value is seen to be of a class or (None) a module, here or where it is passed."""
    for atom in plain_type_of(program, scope, value_id):
        if cls is None and type(atom) is Importable:
            return True
        other = atom.cls if isinstance(atom, (Instance, ClassValue)) else None
        if cls is None or other is None or other.name == "object":
            continue
        if is_subclass(program, cls, other) or is_subclass(program, other, cls):
            return True
    if cls and scope.owner and scope.name == "__set_name__":  # a descriptor adds to its host
        hosts = known_ancestors(program, cls)
        return any(one in one.module.scopes_with("call:" + scope.owner.name) for one in hosts)
    local = scope.get(value_id, v.Local)
    if local is None or scope.kind != "function" or depth >= _MAX_CALLER_DEPTH:
        return False
    numbers = [number for number, _ in scope.each(scope.reaching(local.value), v.Param)]
    sites = sites_of_function(evaluators(program)[0], scope) if numbers else ()
    passed = ((site.scope, site.match().argument(number)) for site in sites for number in numbers)
    return any(
        argument != NONE and _may_be(program, caller, argument, cls, depth + 1)
        for caller, argument in passed
    )
