"""Reports string literals outside the closed set that a callee accepts."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.dataflow.evaluate import constant
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.boto3.table import is_aws_object
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Type, is_known, without_none
from smellscan.rules.api._call_wording import callee_name, chain_evidence, where
from smellscan.rules.api._calls.binding import Place, arguments_of, shape_of
from smellscan.rules.api._calls.excuses import call_excuse
from smellscan.rules.api._calls.knowledge import OptionsTable
from smellscan.rules.api._calls.listed_options import parameter_name
from smellscan.rules.api._calls.options import may_be_option, option_problem
from smellscan.rules.api._calls.targets import target_of
from smellscan.rules.api._calls.verdicts import seen_callees
from smellscan.rules.api._calls.walking import Probe
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence, provider
from smellscan.rules.wording import asked, listed

_OPTION = regex(r"\w(?:[\w.:+/|-]{0,40})(?: [\w-]{1,12})?")
_REFUSALS = (
    "ValueError", "KeyError", "TypeError", "AssertionError", "NotImplementedError",
    "botocore.exceptions.UnknownServiceError", "botocore.exceptions.OperationNotPageableError",
    "boto3.exceptions.ResourceNotExistsError",
)  # fmt: skip
_MAX_SHOWN = 30
_MAY_BE_TEXT = frozenset({v.Const, v.Local, v.Outer})


class Spared(Reason):
    """What spares an option, besides what spares any call."""

    UNENFORCED_IN_TEST = "unenforced-in-test"


class InvalidOption(ProgramRule):
    """See `rules/api/invalid-option.md`."""

    name = "invalid-option"
    family = "api"
    level = Level.ERROR
    tables = (OptionsTable,)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check every short string that is passed to something known."""
        for call, callee, place, argument, text in _texts(program, scope):
            finding = problem = None
            if is_aws_object(callee[0]):
                finding = self._lookup(program, scope, call, callee, argument, text)
            elif may_be_option(program, callee[0], place):
                probe = Probe(shape_of(scope, call), place, text)
                finding = self._option(program, scope, call, callee, argument, probe)
                problem = option_problem(program, callee[0], probe)
            if finding:
                steps = target_of(program, callee[0])
                own = (error for overloads in steps for error in overloads[0].raises)
                chain = problem.chain if problem else ()
                reason = call_excuse(program, scope, call, callee, *_REFUSALS, *own, chain=chain)
                if scope.module.is_test and finding.level is Level.WARNING:
                    reason = reason or Spared.UNENFORCED_IN_TEST
                yield self.exempt(reason, finding.location) if reason else finding

    def _option(
        self, program: Program, scope: Scope, call: v.Call, callee: Type, argument: Id, probe: Probe
    ) -> Finding | None:
        problem, text = option_problem(program, callee[0], probe), str(probe.value)
        others = (*callee[1:], *seen_callees(program, scope, call, callee)) if problem else ()
        if problem is None or not all(option_problem(program, one, probe) for one in others):
            return None
        # Nothing enforces a project's own annotation.
        function = problem.signature.scope
        is_proven = not (problem.is_declared and function.module.in_project)
        name = parameter_name(program, callee[0], probe.place)
        evidence = chain_evidence(problem)
        if problem.is_declared:
            note = f"`{name}` is declared as a `Literal`, and the source shows no other value"
            evidence.append(Evidence(note, where(function, function.name_location)))
        if len(problem.accepted) <= _MAX_SHOWN:
            evidence.append(Evidence(f"it accepts {listed(problem.accepted)}"))
        advice, repair = _advice(scope, argument, text, problem.accepted)
        return self.finding(
            f"{callee_name(program, callee[0])} does not accept `{text!r}`"
            + f" for `{name}`" * bool(name),
            scope.head(call),
            level=None if is_proven else Level.WARNING,
            evidence=evidence + handler_evidence(program, scope, call) * (not problem.is_declared),
            help=advice,
            repair=repair,
            subject=f"{scope.last_name(call.func)} {name} {text}",
        )

    def _lookup(
        self, program: Program, scope: Scope, call: v.Call, callee: Type, argument: Id, text: str
    ) -> Finding | None:
        from smellscan.frameworks.boto3.clients import Lookup, service_of

        lookups = [one for one in callee if isinstance(one, Lookup)]
        if len(lookups) < len(callee) or any(text in one.choices(program) for one in lookups):
            return None
        lookup = lookups[0]
        advice, repair = _advice(scope, argument, text, tuple(lookup.choices(program)))
        if lookup.kind == "paginator" and service_of(program, lookup.service).operation(text):
            advice, repair = f"`{text}` has no paginator: call it on the client", None
        return self.finding(
            f"the {lookup.service} client of {provider(program, lookup.package)} "
            f"has no {lookup.kind} `{text}`",
            scope.head(call),
            evidence=handler_evidence(program, scope, call),
            help=advice,
            repair=repair,
            subject=f"{lookup.service} {lookup.kind} {text}",
        )


def _texts(program: Program, scope: Scope) -> Iterator[tuple[v.Call, Type, Place, Id, str]]:
    """The arguments of known callees that are short strings, written out or held in a name."""
    values = scope.values
    for _, call in scope.calls():
        if not call.keywords and _MAY_BE_TEXT.isdisjoint(
            map(type, map(values.__getitem__, call.args))
        ):
            continue
        for place, argument in arguments_of(scope, call).items():
            written = scope.literal(argument)
            is_option = type(written) is str and _OPTION.fullmatch(written)
            if place == "" or not (is_option or type(values[argument]) is v.Outer):
                continue
            callee = without_none(type_of(program, scope, call.func))
            if not callee or not (is_known(callee) or is_aws_object(callee[0])):
                break
            text = constant(program, scope, argument)
            if type(text) is str and _OPTION.fullmatch(text):
                yield call, callee, place, argument, text


def _advice(
    scope: Scope, argument: Id, text: str, accepted: tuple[str, ...]
) -> tuple[str, Repair | None]:
    candidates, match = suggest(text, accepted)
    written = scope.source(argument)
    repair = None
    if match and scope.get(argument, v.Const) and written[1:-1] == text:
        edit = Replace(scope.location(argument), written[0] + match + written[-1])
        repair = Repair(f"Change `{text}` to `{match}`", (edit,))
    return asked(map(repr, candidates)) or "use one of the values that it accepts", repair
