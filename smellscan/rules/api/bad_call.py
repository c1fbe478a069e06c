"""Reports calls whose arguments cannot bind."""

from collections.abc import Iterable, Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.core.wording import counted
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.frameworks.boto3.calls import AwsFault, AwsProblem, aws_problem
from smellscan.frameworks.boto3.clients import AwsTable, Operation
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.inference import typed_calls
from smellscan.program.types.model import Atom, Type, Unknown, without_none
from smellscan.program.types.models import TypesTable
from smellscan.rules.api._call_reproduction import reproduction
from smellscan.rules.api._call_wording import (
    asked,
    callee_name,
    chain_evidence,
    function_name,
    keyword_location,
    listed,
    receiver_evidence,
    signature_evidence,
)
from smellscan.rules.api._calls.binding import Fault, Problem, Signature, shape_of
from smellscan.rules.api._calls.consumers import table_names
from smellscan.rules.api._calls.excuses import is_call_excused
from smellscan.rules.api._calls.knowledge import CallsTable, Replacement
from smellscan.rules.api._calls.verdicts import (
    behind_stub_variable,
    call_problem,
    created_model,
    plainly_fits,
)
from smellscan.rules.api._evidence import handler_evidence, provider
from smellscan.rules.base import ProgramRule


class BadCall(ProgramRule):
    """See `rules/api/bad-call.md`."""

    name = "bad-call"
    family = "api"
    level = Level.ERROR
    tables = (CallsTable, AwsTable, TypesTable)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check every call in a module."""
        for scope in module.scopes:
            for _, call, callee in typed_calls(program, scope):
                if len(callee) != 1:
                    callee = without_none(callee)
                if callee and type(callee[0]) is Unknown:
                    callee = created_model(program, scope, call)
                if callee and type(callee[0]) is Operation:
                    yield from self._aws_findings(program, scope, call, callee)
                elif callee and not plainly_fits(callee[0], call):
                    callee = behind_stub_variable(program, scope, call, callee)
                    problem = call_problem(program, scope, call, callee)
                    if problem and not is_call_excused(
                        program, scope, call, callee, *_raised(problem)
                    ):
                        yield self._finding(program, scope, call, callee[0], problem)

    def _finding(
        self, program: Program, scope: Scope, call: v.Call, atom: Atom, problem: Problem
    ) -> Finding:
        keywords = {one.name: one for _, one in scope.each(call.keywords, v.Keyword)}
        keyword = keywords.get(problem.names[0]) if problem.names else None
        is_dropped = problem.fault is Fault.DROPPED
        evidence = [*receiver_evidence(program, scope, call), *chain_evidence(problem)]
        is_given_twice = bool(problem.chain) and problem.fault is Fault.REPEATED
        if not (problem.check or problem.reason or is_given_twice):
            evidence.append(signature_evidence(problem.signature))
        advice, repair = _advice(problem), None
        if keyword and problem.fault in (Fault.UNEXPECTED, Fault.DROPPED):
            known = _replacement(program, table_names(program, atom), keyword.name)
            free = _free(problem, keywords, len(call.args))
            advice, repair = _name_advice(scope, keyword, keyword.name, known, free)
        return self.finding(
            _message(callee_name(program, atom), problem, len(call.args)),
            scope.head(call),
            level=Level.WARNING if is_dropped else None,
            evidence=evidence + ([] if is_dropped else handler_evidence(program, scope, call)),
            help=advice,
            reproduce=reproduction(problem, shape_of(scope, call)),
            repair=repair,
            subject=f"{scope.last_name(call.func)} {problem.fault.name} {' '.join(problem.names)}",
        )

    def _aws_findings(
        self, program: Program, scope: Scope, call: v.Call, callee: Type
    ) -> Iterator[Finding]:
        operations = [one for one in callee if isinstance(one, Operation)]
        problems = [aws_problem(program, scope, call, one) for one in operations]
        problem, operation = problems[0], operations[0]
        if problem is None or len(operations) < len(callee) or not all(problems):
            return
        if is_call_excused(program, scope, call, callee, "ParamValidationError", "TypeError"):
            return
        evidence = receiver_evidence(program, scope, call)
        if problem.fault is AwsFault.UNKNOWN:
            holder = f"`{problem.path}`" if problem.path else "it"
            evidence.append(Evidence(f"{holder} takes {listed(problem.accepted) or 'nothing'}"))
        advice, repair = _aws_advice(program, scope, call, operation, problem)
        name = f"the {operation.service} operation `{operation.method}`"
        yield self.finding(
            _aws_message(f"{name} of {provider(program, operation.package)}", problem),
            scope.head(call),
            evidence=evidence + handler_evidence(program, scope, call),
            help=advice,
            repair=repair,
            subject=f"{operation.method} {problem.path} {' '.join(problem.names)}",
        )


def _raised(problem: Problem) -> tuple[str, ...]:
    is_pydantic = problem.signature.maker == "pydantic"
    return ("TypeError", "ValidationError", "ValueError") if is_pydantic else ("TypeError",)


def _message(callee: str, problem: Problem, count: int) -> str:
    signature, names = problem.signature, listed(problem.names)
    if problem.chain and problem.fault is Fault.REPEATED:
        return f"{callee} passes {names} on to a call that already gives it"
    if problem.chain:
        outcome = "silently drops it" if problem.fault is Fault.DROPPED else "does not take it"
        return f"{callee} passes {names} on to `{function_name(signature.scope)}`, which {outcome}"
    unknown = f"{'field' if signature.maker else 'parameter'} {listed(problem.names, 'or')}"
    required = "required argument" + "s" * (len(problem.names) > 1)
    return {
        Fault.UNEXPECTED: f"{callee} has no {unknown}",
        Fault.DROPPED: f"{callee} has no {unknown}, so pydantic silently drops the value",
        Fault.POSITIONAL_ONLY: f"{callee} takes {names} only by position",
        Fault.REPEATED: f"{callee} gets {names} both by position and by keyword",
        Fault.MISSING: f"{callee} is called without its {required} {names}",
        Fault.SURPLUS: f"{callee} takes {_positions(signature)}, but is given {count}",
    }[problem.fault]


def _positions(signature: Signature) -> str:
    count = len(signature.slots)
    return f"at most {counted(count, 'positional argument')}" if count else "no positional argument"


def _advice(problem: Problem) -> str:
    if problem.fault is Fault.SURPLUS:
        parameters = problem.signature.parameters
        by_name = any(one.kind is ParameterKind.KEYWORD_ONLY for one in parameters)
        return "pass the others by keyword" if by_name else "pass only what the signature lists"
    return {
        Fault.MISSING: f"pass {listed(problem.names)}",
        Fault.POSITIONAL_ONLY: "pass the values in order, without their names",
    }.get(problem.fault, "pass it only once")


def _free(problem: Problem, keywords: Iterable[str], count: int) -> list[str]:
    """The parameters that the call does not fill already."""
    signature = problem.signature
    slots = () if problem.chain else signature.slots[:count]
    filled = {*keywords, *(signature.parameters[slot].name for slot in slots)}
    return [name for name in problem.accepted if name not in filled]


def _replacement(program: Program, functions: Iterable[str], keyword: str) -> Replacement | None:
    names = set(functions)
    for one in program.knowledge.load(CallsTable).replacements:
        if one.keyword == keyword and not names.isdisjoint(one.functions):
            return one
    return None


def _name_advice(
    scope: Scope, keyword: v.Keyword | None, wrong: str, known: Replacement | None, free: list[str]
) -> tuple[str, Repair | None]:
    if known and known.advice:
        return known.advice, None
    renamed = known.renamed_to if known and known.renamed_to in free else ""
    is_several = keyword and scope.get(scope.origin(keyword.value), v.Display)
    candidates, slip = suggest(
        wrong, free, lambda name: True if is_several and name.endswith("s") else None
    )
    name, repair = renamed or slip, None
    if name and keyword:
        edit = Replace(keyword_location(scope, keyword), name)
        repair = Repair(f"Change `{wrong}` to `{name}`", (edit,), safe=bool(renamed))
    advice = f"it was renamed to `{name}`" if renamed else asked(candidates)
    return advice or f"remove `{wrong}`, or use a parameter that exists", repair


def _aws_message(callee: str, problem: AwsProblem) -> str:
    names, inside = listed(problem.names), f" in `{problem.path}`" * bool(problem.path)
    return {
        AwsFault.POSITIONAL: f"{callee} takes only keyword arguments",
        AwsFault.UNKNOWN: f"{callee} has no parameter {names}{inside}",
        AwsFault.MISSING: f"{callee} is called without the required {names}{inside}",
        AwsFault.WRONG_TYPE: f"{callee} needs {listed(problem.accepted)}, not {names},{inside}",
    }[problem.fault]


def _aws_advice(
    program: Program, scope: Scope, call: v.Call, operation: Operation, problem: AwsProblem
) -> tuple[str, Repair | None]:
    if problem.fault is AwsFault.UNKNOWN:
        keyword, wrong = scope.get(problem.place, v.Keyword), problem.names[0]
        given = [other.name for _, other in scope.each(call.keywords, v.Keyword) if keyword]
        free = [name for name in problem.accepted if name not in given]
        known = _replacement(program, [f"boto3.{operation.service}.{operation.method}"], wrong)
        return _name_advice(scope, keyword, wrong, known if keyword else None, free)
    return {
        AwsFault.POSITIONAL: f"name each argument: {listed(problem.accepted)}",
        AwsFault.MISSING: f"pass {listed(problem.names)}",
        AwsFault.WRONG_TYPE: f"pass a value of type {listed(problem.accepted)}",
    }[problem.fault], None
