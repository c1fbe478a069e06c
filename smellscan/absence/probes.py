"""Signs in a file that it knows a name may be missing."""

import re

from smellscan.absence.stores import may_be
from smellscan.dataflow.conditions import ConditionsTable
from smellscan.dataflow.reach import steps
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, public_names
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Atom, ClassValue, Instance, Type


def is_probed(program: Program, reader: Scope, name: str, owners: Type) -> bool:
    """Whether a `hasattr` or `getattr` that may run before a read asks its owner for the name."""
    return any(
        scope.literal(scope.argument(call, 1)) == name
        and program.knowledge.load(ConditionsTable).probes & dotted_names(program, scope, call.func)
        and (
            scope is reader
            or any(may_be(program, scope, call.args[0], owner) is not False for owner in owners)
        )
        and _may_guard(program, scope, reader)
        for scope in reader.module.scopes_with("text:" + name)
        for _, call in scope.calls()
    )


def _may_guard(program: Program, prober: Scope, reader: Scope) -> bool:
    """A probe's answer travels in a flag, to a closure or callee, or back to a caller."""
    if prober.kind != "function" or prober.body.outer_writes or reader in prober.walk():
        return True
    if prober.owner is not None and prober.owner is reader.owner:
        return True
    return any(
        step.callee is callee
        for caller, callee in ((prober, reader), (reader, prober))
        for step in steps(program, caller)
    )


def names_member(program: Program, module: Module, owner: Atom, name: str, home: str) -> bool:
    """Whether a module spells a member of an owner, or of the module `home` if one is given.

    A string does not say whose member it names, so any will do.
    """
    homes = {home} if home else {owner.name} if type(owner) is Importable else set()
    if not home and isinstance(owner, (Instance, ClassValue)):
        for cls in known_ancestors(program, owner.cls):
            homes.update(public_names(cls) if shows_member(program, Instance(cls), name) else ())
    paths = {f"{holder}.{name}" for holder in homes}
    return f"text:{name}" in module.facts.index or any(
        f"{value.module}.{name}" in paths
        if type(value) is v.Imported
        else paths & dotted_names(program, scope, value_id)
        for scope in module.scopes
        for value_id, value in enumerate(scope.values)
        if isinstance(value, (v.Attr, v.Imported)) and value.name == name
    )


def is_set_by_embedded_code(scope: Scope, read: v.Attr) -> bool:
    """Whether a test holds, in a string, source code that assigns this very path."""
    base = scope.path(read.base)
    if not (base and scope.module.is_test):
        return False
    store = re.compile(rf"^\s*{re.escape(base)}\.{re.escape(read.name)} *=[^=]", re.MULTILINE)
    return any(
        type(value) is v.Const and isinstance(value.value, str) and store.search(value.value)
        for holder in scope.module.scopes
        for value in holder.values
    )
