"""Logic that can never take effect."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import Effects
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import shipped_scopes
from smellscan.rules.reliability._dead.model import Dead
from smellscan.rules.reliability._dead.operands import python_in_queries, settled_tests
from smellscan.rules.reliability._dead.raises import Answers, swallowed_raises
from smellscan.rules.reliability._dead.repeats import single_attempts


class DeadBranch(ProgramRule):
    """Runs each kind of check on each scope."""

    name = "dead-branch"
    family = "reliability"
    level = Level.WARNING
    tables = (Answers, Effects)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check shipped code."""
        checks = (
            settled_tests,
            python_in_queries,
            swallowed_raises,
            single_attempts,
            _lost_globals,
        )
        for scope in shipped_scopes(module):
            for dead in (dead for check in checks for dead in check(program, scope)):
                if dead.spared:
                    yield self.exempt(dead.spared, dead.location)
                else:
                    yield self.finding(
                        dead.message, dead.location, evidence=dead.evidence, help=dead.help
                    )


def _lost_globals(program: Program, function: Scope) -> Iterator[Dead]:
    """Unread locals that were meant for a module's variable, which others read and is always None."""
    module, top = function.module, function.module.scope
    shared = (
        function.body.bindings.keys() & top.body.bindings.keys()
        if function.kind == "function"
        else ()
    )
    for name in sorted(shared):
        first, *others = top.body.bindings[name]
        initial = top.get(top.origin(first), v.Const)
        if (
            others
            or initial is None
            or initial.value is not None
            or "global:" + name in module.facts.index
        ):
            continue
        binding = function.body.bindings[name][0]
        is_read = any(
            isinstance(value, (v.Local, v.Outer)) and value.name == name
            for scope in function.walk()
            for value in scope.values
        )
        is_assigned = (
            function.get(binding, v.Bound)
            and function.body.statements[function.statement_of(binding)].kind == "assign"
        )
        if (
            is_assigned
            and not is_read
            and module.scopes_with("use:" + name)
            and not program.project.paths_with("store:" + name)
        ):
            yield Dead(
                function.head(binding),
                f"this assigns a local that nothing reads, so the module's `{name}` stays None",
                f"add `global {name}`",
                (Evidence("the module's variable", top.head(first)),),
            )
