"""The assignments that may put something else in the place of a function, a method or a class."""

from collections.abc import Iterator

from smellscan.facts.values import NONE
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import defined_scopes, module_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import is_subclass
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Atom, ClassValue, Instance, Type, Unknown
from smellscan.program.types.stores import AttributeStore, project_stores


def replacing_stores(program: Program, definition: Scope, name: str) -> Iterator[AttributeStore]:
    """Each `x.name = ...` whose `x` may be what holds a definition. See `may_hold`."""
    for store in (*project_stores(program, name), *_setattr_calls(program, name)):
        if may_hold(program, type_of(program, store.scope, store.base), definition, name):
            yield store


def may_hold(program: Program, owners: Type, definition: Scope, name: str) -> bool:
    """Whether `owner.name` may be a definition or, under another name, a member of that class."""
    return any(_may_hold(program, owner, definition, name) for owner in owners)


def _may_hold(program: Program, owner: Atom, definition: Scope, name: str) -> bool:
    holder = definition.outer if name == definition.name else definition
    if type(owner) is Unknown:
        # A decorator that sets the constructor of whatever it is given is read where it is applied.
        return holder is not definition or not name.startswith("__")
    if type(owner) is Importable and holder.kind != "class":
        # A library's definition may be known both from its stub and from its source.
        named = defined_scopes(without_aliases(program, module_symbols(program, owner, name)))
        return definition in named or not definition.module.in_project
    if not isinstance(owner, (Instance, ClassValue)):
        return False
    if holder.kind != "class":
        return owner.cls.full_name == "types.ModuleType"
    return is_subclass(program, owner.cls, holder) or is_subclass(program, holder, owner.cls)


def _setattr_calls(program: Program, name: str) -> Iterator[AttributeStore]:
    for scope in program.project.scopes_with("text:" + name):
        for call_id, call in scope.calls():
            is_named = len(call.args) == 3 and scope.literal(call.args[1]) == name
            if is_named and "builtins.setattr" in dotted_names(program, scope, call_id):
                yield AttributeStore(scope, call_id, call.args[0], call.args[2], NONE)
