"""Signs in a file that it knows a name may be missing, or sets it out of sight."""

import re

from smellscan.absence.stores import may_be
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import dotted_names, project_calls
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.model import Type

_PROBES = frozenset({"builtins.hasattr", "builtins.getattr"})


def is_probed(program: Program, reader: Scope, name: str, owners: Type) -> bool:
    """Whether a `hasattr` or `getattr` that may run before a read asks its owner for the name."""
    return any(
        scope.literal(scope.argument(call, 1)) == name
        and _PROBES & dotted_names(program, scope, call.func)
        and (
            scope is reader
            or any(may_be(program, scope, call.args[0], owner) is not False for owner in owners)
        )
        and _may_guard(program, scope, reader)
        for scope in reader.module.scopes_with("text:" + name)
        for _, call in scope.calls()
    )


def is_set_by_embedded_code(module: Module, name: str) -> bool:
    """Whether a test holds, in a string, source code that assigns the attribute."""
    store = re.compile(rf"^\s*[\w.]+\.{re.escape(name)} *=[^=]", re.MULTILINE)
    return module.is_test and any(
        type(value) is v.Const and isinstance(value.value, str) and store.search(value.value)
        for scope in module.scopes
        for value in scope.values
    )


def _may_guard(program: Program, prober: Scope, reader: Scope) -> bool:
    """A probe's answer travels in a flag, to a closure or callee, or back to a caller."""
    if prober.kind != "function" or prober.body.outer_writes or reader in prober.walk():
        return True
    if prober.owner is not None and prober.owner is reader.owner:
        return True
    return any(
        site.callee is callee
        for caller, callee in ((prober, reader), (reader, prober))
        for site in project_calls(program, caller)
    )
