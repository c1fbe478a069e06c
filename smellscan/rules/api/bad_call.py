"""Reports calls whose arguments cannot bind."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from smellscan.absence.excuses import Excuse
from smellscan.absence.injected import known_part
from smellscan.absence.standing import NOT_BORNE_OUT, Standing, standing_of_receiver
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import resembles, suggest
from smellscan.core.wording import counted
from smellscan.dataflow.conditions import ConditionsTable, is_for_other_environment
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import Id
from smellscan.frameworks.boto3.table import AwsTable, is_aws_object
from smellscan.frameworks.mock.specs import Spec, spec_at
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators, type_of, typed_calls
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import ClassValue, Instance, Type, Unknown, without_none
from smellscan.program.types.models import TypesTable
from smellscan.program.types.provenance import is_observed
from smellscan.rules.api._call_reproduction import reproduction
from smellscan.rules.api._call_wording import (
    callee_name,
    chain_evidence,
    function_name,
    keyword_location,
    receiver_evidence,
    shifted_advice,
    signature_evidence,
)
from smellscan.rules.api._calls.binding import Fault, Problem, Shape, Signature, bind, shape_of
from smellscan.rules.api._calls.consumers import table_names
from smellscan.rules.api._calls.excuses import CallExcuse, call_excuse, is_probed
from smellscan.rules.api._calls.knowledge import CallsTable, Replacement
from smellscan.rules.api._calls.log_calls import LogSlip, log_slip
from smellscan.rules.api._calls.spreading import (
    completed_call,
    copied_call,
    deferred_call,
    scheduled_calls,
    spread_shape,
)
from smellscan.rules.api._calls.targets import target_of, target_refusal
from smellscan.rules.api._calls.verdicts import (
    behind_stub_variable,
    call_problem,
    hidden_callee,
    outranking_callee,
    plainly_fits,
    shape_problem,
)
from smellscan.rules.api._misfits.validation import model_made_by, nested_model
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence, part_evidence, provider
from smellscan.rules.wording import asked, listed

_AWS_ERRORS = ("botocore.exceptions.ParamValidationError", "TypeError")


class _Refused(NamedTuple):
    callee: Type
    shape: Shape
    problem: Problem
    occasional: dict[str, Id]  # the keywords that only some paths add
    is_outranked: bool = False  # the declared callee takes the call, but another is seen to run
    part: Type = ()  # the one class that is known of its object
    field: str = ""  # the keyword whose dict stands for the call


class BadCall(ProgramRule):
    """See `rules/api/bad-call.md`."""

    name = "bad-call"
    family = "api"
    level = Level.ERROR
    tables = (CallsTable, AwsTable, TypesTable)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check every call."""
        forwarding = [model.forwarded_to for model in models_in_use(program)]
        calls = (*typed_calls(program, scope), *scheduled_calls(program, scope))
        for call_id, call, callee in calls:
            for forwarded_to in forwarding if call.keywords else ():
                callee = forwarded_to(program, scope, call) or callee
            if slip := log_slip(program, scope, call, callee):
                yield self._log_report(program, scope, call, callee, slip)
            if len(callee) != 1:
                callee = without_none(callee)
            if len(callee) > 1 and (refused := _refused_by_part(program, scope, call_id, call)):
                yield self._report(program, scope, call, refused)
                continue
            if callee and type(callee[0]) is Unknown:
                callee = hidden_callee(program, scope, call, callee[0])
            spec = spec_at(program, scope, call.func) if scope.module.is_test else None
            if spec and spec.is_auto:
                yield from self._mock_findings(program, scope, call, spec)
            elif callee and is_aws_object(callee[0]):
                yield from self._aws_findings(program, scope, call, callee)
            elif callee and (
                refused := _refused_copy(program, scope, call_id, call)
                or _refused(program, scope, call_id, call, callee)
                or _outranked(program, scope, call_id, call, callee)
                or _refused_nested(program, scope, call)
            ):
                yield self._report(program, scope, call, refused)

    def _report(
        self, program: Program, scope: Scope, call: v.Call, refused: _Refused
    ) -> Finding | Exemption:
        raised, chain = ("TypeError", *refused.problem.signature.raises), refused.problem.chain
        reason = call_excuse(program, scope, call, refused.callee, *raised, chain=chain)
        if reason := reason or _entry_excuse(program, scope, call, refused):
            return self.exempt(reason, scope.head(call))
        method = None if refused.is_outranked else scope.get(call.func, v.Attr)
        standing = standing_of_receiver(program, scope, method) if method else Standing.FIRM
        if standing is Standing.CONTRADICTED:
            return self.exempt(CallExcuse.CONTRADICTED, scope.head(call))
        finding = self._finding(program, scope, call, refused)
        if standing is Standing.FIRM or finding.level is not Level.ERROR:
            return finding
        return replace(finding, level=Level.WARNING, evidence=(*finding.evidence, NOT_BORNE_OUT))

    def _finding(self, program: Program, scope: Scope, call: v.Call, refused: _Refused) -> Finding:
        (atom, *_), shape, problem, occasional, is_outranked, part, field = refused
        first = problem.names[0] if problem.names else ""
        is_dropped = problem.fault is Fault.DROPPED
        is_sure = not is_dropped and not (problem.names and occasional.keys() >= {*problem.names})
        evidence = receiver_evidence(program, scope, call)
        if part and (method := scope.get(call.func, v.Attr)):
            is_sure, evidence = False, [part_evidence(scope, method.base, part)]
        if is_outranked:
            is_seen = is_observed(program, scope, call.func)
            is_sure = is_sure and is_seen
            runs = f"{'runs' if is_seen else 'may run'} {callee_name(program, atom)}"
            evidence.append(Evidence(f"that is only declared: the call {runs}"))
        evidence += chain_evidence(problem)
        if first in occasional:
            evidence.append(Evidence(f"this path adds `{first}`", scope.head(occasional[first])))
        is_given_twice = bool(problem.chain) and problem.fault is Fault.REPEATED
        if not (problem.check or problem.reason or is_given_twice):
            evidence.append(signature_evidence(problem.signature))
        advice, repair, level = _advice(problem), None, None if is_sure else Level.WARNING
        if problem.fault is Fault.MISSING:
            table = program.knowledge.load(CallsTable).missing_advice
            advice = shifted_advice(scope, call, problem) or advice
            advice = next(filter(None, map(table.get, table_names(program, atom))), advice)
        if problem.fault in (Fault.UNEXPECTED, Fault.DROPPED):
            known = _replacement(program, table_names(program, atom), first)
            keywords = {word.name: word for _, word in scope.each(call.keywords, v.Keyword)}
            free = _free(problem, shape)
            if is_dropped and not any(resembles(name, free) for name in problem.names):
                level = Level.NOTE  # no field waits for the value
            advice, repair = _name_advice(scope, keywords.get(first), first, known, free)
        message = _message(callee_name(program, atom), problem, shape.count)
        if field:
            needs = f"which {callee_name(program, atom)} requires"
            message = f"the dict for `{field}` lacks {listed(problem.names)}, {needs}"
        return self.finding(
            message,
            scope.head(call),
            level=level,
            evidence=evidence + ([] if is_dropped else handler_evidence(program, scope, call)),
            help=advice,
            reproduce=reproduction(problem, shape),
            repair=repair,
            subject=f"{scope.last_name(call.func)} {problem.fault.name} {' '.join(problem.names)}",
        )

    def _log_report(
        self, program: Program, scope: Scope, call: v.Call, callee: Type, slip: LogSlip
    ) -> Finding | Exemption:
        """A warning, since nothing happens while the level is switched off."""
        if reason := call_excuse(program, scope, call, callee, *slip.raises):
            return self.exempt(reason, scope.head(call))
        return self.finding(
            slip.message,
            scope.head(call),
            level=Level.WARNING,
            help=slip.advice,
            subject=slip.subject,
        )

    def _mock_findings(
        self, program: Program, scope: Scope, call: v.Call, spec: Spec
    ) -> Iterator[Finding | Exemption]:
        """An autospec checks the signature, and runs none of the body."""
        shape = shape_of(scope, call)
        target = target_of(program, spec.original)
        problem = target_refusal(target, lambda signature: bind(signature, shape))
        if problem is None or problem.signature.scope.kind != "function":
            return
        if reason := call_excuse(program, scope, call, (), "TypeError"):
            yield self.exempt(reason, scope.head(call))
        else:
            yield self._finding(
                program, scope, call, _Refused((spec.original,), shape, problem, {})
            )

    def _aws_findings(
        self, program: Program, scope: Scope, call: v.Call, callee: Type
    ) -> Iterator[Finding | Exemption]:
        from smellscan.frameworks.boto3.calls import AwsFault, aws_problem
        from smellscan.frameworks.boto3.clients import Operation

        problem, operation = aws_problem(program, scope, call, callee), callee[0]
        if problem is None or type(operation) is not Operation:
            return
        if reason := call_excuse(program, scope, call, callee, *_AWS_ERRORS):
            yield self.exempt(reason, scope.head(call))
            return
        accepted, inside = listed(problem.accepted), f" in `{problem.path}`" * bool(problem.path)
        complaint, advice = (
            text.format(names=listed(problem.names), accepted=accepted, inside=inside)
            for text in problem.fault.value
        )
        evidence, repair = receiver_evidence(program, scope, call), None
        if problem.fault is AwsFault.UNKNOWN:
            holder = f"`{problem.path}`" if problem.path else "it"
            evidence.append(Evidence(f"{holder} takes {accepted or 'nothing'}"))
            keyword, wrong = scope.get(problem.place, v.Keyword), problem.names[0]
            given = shape_of(scope, call).keywords if keyword else ()
            free = [name for name in problem.accepted if name not in given]
            known = _replacement(program, [f"boto3.{operation.service}.{operation.method}"], wrong)
            advice, repair = _name_advice(scope, keyword, wrong, known if keyword else None, free)
        yield self.finding(
            f"the {operation.service} operation `{operation.method}` "
            f"of {provider(program, operation.package)} {complaint}",
            scope.head(call),
            evidence=evidence + handler_evidence(program, scope, call),
            help=advice,
            repair=repair,
            subject=f"{operation.method} {problem.path} {' '.join(problem.names)}",
        )


def _refused(
    program: Program, scope: Scope, call_id: Id, call: v.Call, callee: Type
) -> _Refused | None:
    """The call as it is written, with its `**` arguments written out, or through a `partial`."""
    if plainly_fits(callee[0], call):
        return None
    holder, shape, first = scope, shape_of(scope, call), callee[0]
    written = call
    if type(first) is Instance and first.cls.full_name == "functools.partial":
        holder, call, shape = completed_call(program, scope, call) or (scope, call, shape)
    elif type(first) is ClassValue:
        call, shape = deferred_call(program, scope, call) or (call, shape)
    if call is not written and not (callee := without_none(type_of(program, holder, call.func))):
        return None
    callee = behind_stub_variable(program, holder, call, callee)
    if problem := call_problem(program, holder, call, callee, shape):
        return _Refused(callee, shape, problem, {})
    spread = spread_shape(program, scope, call_id, call) if call is written else None
    problem = call_problem(program, scope, call, callee, spread[0]) if spread else None
    return _Refused(callee, spread[0], problem, spread[1]) if spread and problem else None


def _entry_excuse(program: Program, scope: Scope, call: v.Call, refused: _Refused) -> Reason | None:
    """Whether the refused keywords are all added to a dict only for another environment."""
    entries = [refused.occasional.get(name) for name in refused.problem.names]
    probes = program.knowledge.load(ConditionsTable).probes - {"builtins.getattr"}
    places = [scope.values[entry] for entry in entries if entry is not None]
    is_foreign = 0 < len(places) == len(entries) and all(
        is_for_other_environment(program, scope, place, (scope, call))
        or is_probed(program, scope, place, probes, "__code__")
        for place in places
    )
    return Excuse.OTHER_ENVIRONMENT if is_foreign else None


def _refused_copy(program: Program, scope: Scope, call_id: Id, call: v.Call) -> _Refused | None:
    """A `_replace` or `dataclasses.replace` that every class which it may copy refuses."""
    copied = copied_call(program, scope, call_id, call) if call.keywords else None
    if copied is None:
        return None
    classes, shape = copied
    first, *others = (shape_problem(program, cls, shape) for cls in classes)
    if first is None or not all(others):
        return None
    signature = replace(first.signature, raises=("ValueError",))  # as `_replace` does before 3.13
    return _Refused(classes, shape, replace(first, signature=signature), {})


def _refused_nested(program: Program, scope: Scope, call: v.Call) -> _Refused | None:
    """A dict that is written out for a model's field, and lacks what the model in there needs."""
    for _, word in scope.each(call.keywords, v.Keyword):
        written = scope.get(word.value, v.DictDisplay)
        model = model_made_by(program, scope, call) if written else None
        inner = nested_model(program, model, word.name) if model else None
        keys = [scope.literal(key) for key in written.keys] if written and inner else [None]
        if inner and all(type(key) is str for key in keys):
            atom, shape = ClassValue(inner), Shape(0, tuple(map(str, keys)))
            problem = shape_problem(program, atom, shape)
            if problem and problem.fault is not Fault.MISSING:
                kept = tuple(key for key in shape.keywords if key not in problem.names)
                problem = shape_problem(program, atom, Shape(0, kept))
            if problem and problem.fault is Fault.MISSING:
                return _Refused((atom,), shape, problem, {}, field=word.name)
    return None


def _refused_by_part(program: Program, scope: Scope, call_id: Id, call: v.Call) -> _Refused | None:
    """The call of a method, for the one class that its object is known to have at times."""
    method = scope.get(call.func, v.Attr)
    part = known_part(program, scope, method.base) if method else ()
    callee = attribute_type(evaluators(program)[0], part, method.name) if method and part else ()
    refused = _refused(program, scope, call_id, call, callee) if callee else None
    return refused._replace(part=part) if refused else None


def _outranked(
    program: Program, scope: Scope, call_id: Id, call: v.Call, declared: Type
) -> _Refused | None:
    """The call of what a `cast` or a wrong annotation hides."""
    seen = outranking_callee(program, scope, call, declared[0])
    refused = _refused(program, scope, call_id, call, seen) if seen else None
    return refused._replace(is_outranked=True) if refused else None


def _message(callee: str, problem: Problem, count: int) -> str:
    signature, names = problem.signature, listed(problem.names)
    if problem.chain and problem.fault is Fault.REPEATED:
        return f"{callee} passes {names} on to a call that already gives it"
    if problem.chain and not (signature.maker and callee == f"`{signature.scope.name}`"):
        outcome = "silently drops it" if problem.fault is Fault.DROPPED else "does not take it"
        return f"{callee} passes {names} on to `{function_name(signature.scope)}`, which {outcome}"
    unknown = f"{'field' if signature.maker else 'parameter'} {listed(problem.names, 'or')}"
    required = "required argument" + "s" * (len(problem.names) > 1)
    return {
        Fault.UNEXPECTED: f"{callee} has no {unknown}",
        Fault.DROPPED: f"{callee} has no {unknown}, so {signature.maker} silently drops the value",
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


def _free(problem: Problem, shape: Shape) -> list[str]:
    """The parameters that the call does not fill already."""
    signature = problem.signature
    slots = () if problem.chain else signature.slots[: shape.count]
    filled = {*shape.keywords, *(signature.parameters[slot].name for slot in slots)}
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
