"""Logic that can never take effect."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.dataflow.effects import Effects
from smellscan.frameworks.entry_points import entry_point
from smellscan.program.calls.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._dead.enums import enums_as_text
from smellscan.rules.reliability._dead.model import DeadLogic
from smellscan.rules.reliability._dead.operands import needless_ors, python_in_queries
from smellscan.rules.reliability._dead.raises import swallowed_raises
from smellscan.rules.reliability._dead.repeats import single_attempts
from smellscan.rules.reliability._dead.variables import lost_globals

_CHECKS = (
    needless_ors,
    enums_as_text,
    python_in_queries,
    swallowed_raises,
    single_attempts,
    lost_globals,
)


class DeadBranch(ProgramRule):
    """Runs each kind of check on each scope."""

    name = "dead-branch"
    family = "reliability"
    level = Level.WARNING
    checks_tests = False
    tables = (DeadLogic, Effects)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check shipped code."""
        for dead in (dead for check in _CHECKS for dead in check(program, scope)):
            if dead.spared:
                yield self.exempt(dead.spared, dead.location)
            else:
                yield self.finding(
                    dead.message,
                    dead.location,
                    level=Level.NOTE if _is_left_to_tests(program, scope) else None,
                    evidence=dead.evidence,
                    help=dead.help,
                )


def _is_left_to_tests(program: Program, function: Scope) -> bool:
    """Whether only tests call a function, or even spell its name."""
    if function.kind != "function" or entry_point(program, function):
        return False
    keys = ("call:" + function.name, "use:" + function.name)
    users = (user for key in keys for user in program.project.scopes_with(key))
    return all(user.module.is_test for user in users) and bool(callers(program, function))
