"""Reports calls whose arguments cannot bind."""

from collections.abc import Iterator

from smellscan.analysis.calls.binding import Fault, Problem, Signature, shape_of
from smellscan.analysis.calls.consumers import table_names
from smellscan.analysis.calls.excuses import is_excused
from smellscan.analysis.calls.knowledge import CallsTable, Replacement
from smellscan.analysis.calls.verdicts import call_problem
from smellscan.core.finding import Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.core.wording import counted
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.program.inference import type_of
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.types import Atom, ClassValue, Function, without_none
from smellscan.rules.api._call_wording import (
    callee_name,
    chain_evidence,
    function_name,
    keyword_location,
    listed,
    nearest,
    receiver_evidence,
    signature_evidence,
)
from smellscan.rules.api._evidence import handler_evidence
from smellscan.rules.base import ProgramRule


class BadCall(ProgramRule):
    """See `rules/api/bad-call.md`."""

    name = "bad-call"
    family = "api"
    level = Level.ERROR
    tables = (CallsTable,)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check every call in a module."""
        for scope in module.scopes:
            for _, call in scope.calls():
                callee = type_of(program, scope, call.func)
                problem = call_problem(program, scope, call, callee)
                if problem is None:
                    continue
                expected = ("ValidationError", "ValueError") * (
                    problem.signature.maker == "pydantic"
                )
                if not is_excused(program, scope, call, callee, "TypeError", *expected):
                    yield self._finding(program, scope, call, without_none(callee)[0], problem)

    def _finding(
        self, program: Program, scope: Scope, call: v.Call, atom: Atom, problem: Problem
    ) -> Finding:
        keywords = {one.name: one for _, one in scope.each(call.keywords, v.Keyword)}
        keyword = keywords.get(problem.names[0]) if problem.names else None
        is_dropped = problem.fault is Fault.DROPPED
        evidence = [*receiver_evidence(program, scope, call), *chain_evidence(problem)]
        if not (
            problem.check or problem.reason or (problem.chain and problem.fault is Fault.REPEATED)
        ):
            evidence.append(signature_evidence(problem.signature))
        advice, repair = _advice(problem), None
        if keyword and problem.fault in (Fault.UNEXPECTED, Fault.DROPPED):
            free = [name for name in problem.accepted if name not in keywords]
            known = _replacement(program, atom, keyword.name)
            advice, repair = _keyword_advice(scope, keyword, known, free)
        return self.finding(
            _message(callee_name(program, atom), problem, len(call.args)),
            scope.head(call),
            level=Level.WARNING if is_dropped else None,
            evidence=evidence + ([] if is_dropped else handler_evidence(scope, call)),
            help=advice,
            reproduce=_reproduction(scope, call, atom, problem),
            repair=repair,
            subject=f"{scope.last_name(call.func)} {problem.fault.name} {' '.join(problem.names)}",
        )


def _message(callee: str, problem: Problem, count: int) -> str:
    signature, names = problem.signature, problem.names
    plural = "s" * (len(names) > 1)
    if problem.chain and problem.fault is Fault.REPEATED:
        return f"{callee} passes {listed(names)} on to a call that already gives it"
    if problem.chain:
        outcome = "silently drops it" if problem.fault is Fault.DROPPED else "does not take it"
        return f"{callee} passes {listed(names)} on to `{function_name(signature.scope)}`, which {outcome}"
    noun = "field" if signature.maker else "parameter"
    return {
        Fault.UNEXPECTED: f"{callee} has no {noun} {listed(names, 'or')}",
        Fault.DROPPED: f"{callee} has no field {listed(names, 'or')}, so pydantic silently drops the value{plural}",
        Fault.POSITIONAL_ONLY: f"{callee} takes {listed(names)} only by position",
        Fault.REPEATED: f"{callee} gets {listed(names)} both by position and by keyword",
        Fault.MISSING: f"{callee} is called without its required argument{plural} {listed(names)}",
        Fault.SURPLUS: f"{callee} takes {_positions(signature)}, but is given {count}",
    }[problem.fault]


def _positions(signature: Signature) -> str:
    count = len(signature.slots)
    return (
        f"at most {counted(count, 'positional argument')}" if count else "no positional arguments"
    )


def _advice(problem: Problem) -> str:
    if problem.fault is Fault.SURPLUS:
        parameters = problem.signature.parameters
        by_name = any(one.kind is ParameterKind.KEYWORD_ONLY for one in parameters)
        return "pass the others by keyword" if by_name else "pass only what the signature lists"
    return {
        Fault.MISSING: f"pass {listed(problem.names)}",
        Fault.POSITIONAL_ONLY: "pass the values in order, without their names",
    }.get(problem.fault, "pass it only once")


def _replacement(program: Program, atom: Atom, keyword: str) -> Replacement | None:
    names = set(table_names(program, atom))
    for one in program.knowledge.load(CallsTable).replacements:
        if one.keyword == keyword and not names.isdisjoint(one.functions):
            return one
    return None


def _keyword_advice(
    scope: Scope, keyword: v.Keyword, known: Replacement | None, free: list[str]
) -> tuple[str, Repair | None]:
    if known and known.advice:
        return known.advice, None
    is_renamed = known is not None and known.renamed_to in free
    name = known.renamed_to if known and is_renamed else nearest(keyword.name, free)
    if not name:
        return f"remove `{keyword.name}`, or use a parameter that exists", None
    edit = Replace(keyword_location(scope, keyword), name)
    repair = Repair(f"Change `{keyword.name}` to `{name}`", (edit,), safe=is_renamed)
    return f"it was renamed to `{name}`" if is_renamed else f"did you mean `{name}`?", repair


def _reproduction(scope: Scope, call: v.Call, atom: Atom, problem: Problem) -> str:
    """A line that binds the same arguments to the real signature, where Python can give that."""
    signature, shape = problem.signature, shape_of(scope, call)
    function = signature.scope
    holder = function.outer if function.owner else function
    is_plain = (
        holder.outer.parent is None and not function.decorator_names and not function.module.is_stub
    )
    is_importable = not function.module.in_project and not holder.decorator_names
    is_direct = not (
        problem.check
        or problem.reason
        or signature.maker
        or shape.has_star
        or shape.has_double_star
    )
    if not (is_plain and is_importable and is_direct and isinstance(atom, (Function, ClassValue))):
        return ""
    if (
        function.module.scope.values[holder.header.value].context
        or len(function.outer.body.bindings.get(function.name, ())) != 1
    ):
        return ""
    if problem.chain and problem.fault is not Fault.UNEXPECTED:
        return ""
    count, keywords = (0, problem.names) if problem.chain else (shape.count, shape.keywords)
    if problem.chain:
        required = [
            one.name
            for one in signature.parameters[signature.implicit :]
            if one.default < 0 and one.kind in (1, 3)
        ]
        keywords = (*required, *keywords)
    arguments = ["None"] * (count + signature.implicit) + [f"{name}=None" for name in keywords]
    module = function.module.name
    return (
        f"import inspect; from {module} import {holder.name}; "
        f"inspect.signature({function.qualname}).bind({', '.join(arguments)})"
    )
