"""Reports overrides that refuse what a caller passes through the base class."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.api._call_wording import chain_evidence, function_name, signature_text, where
from smellscan.rules.api._calls.binding import Fault, Problem
from smellscan.rules.api._calls.overrides import Clash, clashes
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import provider
from smellscan.rules.wording import listed


class IncompatibleOverride(ProgramRule):
    """See `rules/api/incompatible-override.md`."""

    name = "incompatible-override"
    family = "api"
    level = Level.WARNING

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each method of each class that has a base."""
        for method in scope.children if scope.kind == "class" and scope.header.bases else ():
            found = clashes(program, method) if method.kind == "function" else ()
            clash = min(found, key=lambda each: bool(each.exemption), default=None)
            if clash and clash.exemption:
                yield self.exempt(clash.exemption, method.name_location)
            elif clash:
                yield self._finding(program, method, clash)

    def _finding(self, program: Program, method: Scope, clash: Clash) -> Finding:
        scope, base = clash.scope, clash.base
        caller = f"`{function_name(scope)}`" if scope.parent else f"the module `{scope.name}`"
        if not scope.module.in_project:
            caller += f" of {provider(program, scope.module.name)}"
        declared = signature_text(base, base.header.parameters[bool(base.receiver) :])
        return self.finding(
            f"`{function_name(method)}` {_refusal(clash.problem, caller)} "
            f"through `{base.outer.name}`",
            method.name_location,
            evidence=[
                Evidence(f"it overrides `{declared}`", where(base, base.name_location)),
                Evidence(
                    f"{caller} calls `{scope.quote(clash.call)}`",
                    where(scope, scope.head(clash.call)),
                ),
                *chain_evidence(clash.problem),
            ],
            help="accept every argument that the base method does, and give new ones a default",
            subject=f"{method.qualname} {clash.problem.fault.name}",
        )


def _refusal(problem: Problem, caller: str) -> str:
    if problem.fault is Fault.MISSING:
        return f"requires {listed(problem.names)}, which {caller} does not pass"
    if problem.fault is Fault.SURPLUS:
        return f"takes fewer positional arguments than {caller} passes"
    if problem.fault is Fault.REPEATED:
        return f"gets {listed(problem.names)} twice from the arguments that {caller} passes"
    return f"does not take the keyword {listed(problem.names, 'or')}, which {caller} passes"
