"""Reports overrides that refuse what a caller passes through the base class."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.api._call_wording import (
    chain_evidence,
    function_name,
    listed,
    signature_text,
    where,
)
from smellscan.rules.api._calls.binding import Fault, Problem
from smellscan.rules.api._calls.overrides import Clash, clash_with
from smellscan.rules.api._evidence import provider
from smellscan.rules.base import ProgramRule


class IncompatibleOverride(ProgramRule):
    """See `rules/api/incompatible-override.md`."""

    name = "incompatible-override"
    family = "api"
    level = Level.WARNING

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each method of each class that has a base."""
        for cls in module.scopes:
            for method in cls.children if cls.kind == "class" and cls.header.bases else ():
                clash = clash_with(program, method) if method.kind == "function" else None
                if clash and not _is_picked_by_key(clash):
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


def _is_picked_by_key(clash: Clash) -> bool:
    """The base leaves the arguments to each subclass, and the caller has looked one up by name."""
    scope, base = clash.scope, clash.base
    if any(one.kind not in VARIADIC for one in base.header.parameters[bool(base.receiver) :]):
        return False
    call = scope.get(clash.call, v.Call)
    method = scope.get(call.func, v.Attr) if call else None
    source = scope.values[scope.origin(method.base)] if method else None
    if type(source) is v.Call:
        return any(isinstance(scope.literal(one), str) for one in source.args)
    return type(source) is v.Subscript and isinstance(scope.literal(source.index), str)


def _refusal(problem: Problem, caller: str) -> str:
    if problem.fault is Fault.MISSING:
        return f"requires {listed(problem.names)}, which {caller} does not pass"
    if problem.fault is Fault.SURPLUS:
        return f"takes fewer positional arguments than {caller} passes"
    if problem.fault is Fault.REPEATED:
        return f"gets {listed(problem.names)} twice from the arguments that {caller} passes"
    return f"does not take the keyword {listed(problem.names, 'or')}, which {caller} passes"
