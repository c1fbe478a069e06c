"""Assignments that were meant for a module's variable, and lack `global`."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._dead.model import Dead


def lost_globals(program: Program, function: Scope) -> Iterator[Dead]:
    """Unread locals that hide a variable which is always None, and which other functions read."""
    if function.kind != "function":
        return
    top = function.module.scope
    for name in sorted(function.body.bindings.keys() & top.bare_body.bindings.keys()):
        binding = function.body.bindings[name][0]
        if (
            _stays_none(program, top, name)
            and function.get(binding, v.Bound)
            and function.body.statements[function.statement_of(binding)].kind == "assign"
            and not any(
                isinstance(value, (v.Local, v.Outer)) and value.name == name
                for scope in function.walk()
                for value in scope.values
            )
            and top.module.scopes_with("use:" + name)
        ):
            yield Dead(
                function.head(binding),
                f"this assigns a local that nothing reads, so the module's `{name}` stays None",
                f"add `global {name}`",
                (Evidence("the module's variable", top.head(top.body.bindings[name][0])),),
            )


def _stays_none(program: Program, top: Scope, name: str) -> bool:
    first, *others = top.body.bindings[name]
    initial = top.get(top.origin(first), v.Const)
    return (
        initial is not None
        and initial.value is None
        and not others
        and top.module.facts.index.keys().isdisjoint(("global:" + name, "global:*"))
        and not program.project.paths_with("store:" + name)
    )
