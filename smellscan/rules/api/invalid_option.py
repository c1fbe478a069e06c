"""Reports string literals outside the closed set that a callee accepts."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.boto3.clients import Lookup, service_of
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Atom, Type, Unknown, without_none
from smellscan.rules.api._call_wording import asked, callee_name, chain_evidence, listed, where
from smellscan.rules.api._calls.binding import Place, Problem, shape_of
from smellscan.rules.api._calls.excuses import is_call_excused
from smellscan.rules.api._calls.knowledge import OptionsTable
from smellscan.rules.api._calls.listed_options import declared_signature, parameter_name
from smellscan.rules.api._calls.options import may_be_option, option_problem
from smellscan.rules.api._calls.verdicts import seen_callees
from smellscan.rules.api._calls.walking import Probe
from smellscan.rules.api._evidence import handler_evidence, provider
from smellscan.rules.base import ProgramRule

_OPTION = regex(r"\w(?:[\w.:+/|-]{0,40})(?: [\w-]{1,12})?")
_REFUSALS = (
    "ValueError", "KeyError", "LookupError", "TypeError", "AssertionError", "NotImplementedError",
    "ValidationError", "UnknownServiceError", "OperationNotPageableError", "ResourceNotExistsError",
)  # fmt: skip
_MAX_SHOWN = 30


class InvalidOption(ProgramRule):
    """See `rules/api/invalid-option.md`."""

    name = "invalid-option"
    family = "api"
    level = Level.ERROR
    tables = (OptionsTable,)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check every short string that is passed to something known."""
        for scope in module.scopes:
            for call, place, argument, text in _texts(program, scope):
                callee = without_none(type_of(program, scope, call.func))
                if callee and isinstance(callee[0], Lookup):
                    finding = self._lookup(program, scope, call, callee, argument, text)
                elif (
                    callee
                    and type(callee[0]) is not Unknown
                    and may_be_option(program, callee[0], place)
                ):
                    probe = Probe(shape_of(scope, call), place, text)
                    finding = self._option(program, scope, call, callee, argument, probe)
                else:
                    continue
                if finding and not is_call_excused(program, scope, call, callee, *_REFUSALS):
                    yield finding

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
        # A method that asks for the operation of its own name is there to raise that error.
        if text == scope.name or (scope.module.is_test and not is_proven):
            return None
        name = _parameter(program, callee[0], problem, probe.place)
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


def _texts(program: Program, scope: Scope) -> Iterator[tuple[v.Call, Place, Id, str]]:
    """The arguments that are short strings, written out or held in a name."""
    values = scope.values
    for _, call in scope.calls():
        place: Place
        for position, argument in enumerate(call.args + call.keywords):
            place, value = position, values[argument]
            if type(value) is v.Keyword:
                place, argument, value = value.name, value.value, values[value.value]
            if type(value) is v.Const:
                text = value.value
            elif type(value) is v.Local or (type(value) is v.Outer and value.name.isupper()):
                text = _named_text(program, scope, argument, value)
            else:
                continue
            if type(text) is str and _OPTION.fullmatch(text) and _is_at(scope, call, place):
                yield call, place, argument, text


def _is_at(scope: Scope, call: v.Call, place: Place) -> bool:
    """Whether an argument's place is certain: no `*args` comes before it."""
    return bool(place) if isinstance(place, str) else scope.argument(call, place) != NONE


def _named_text(program: Program, scope: Scope, argument: Id, name: v.Local | v.Outer) -> object:
    if type(name) is v.Local:
        bound = scope.values[name.value]
        const = scope.get(bound.value, v.Const) if type(bound) is v.Bound else None
        return (
            const.value if const and "global:" + name.name not in scope.module.facts.index else None
        )
    symbols = reference_symbols(program, scope, argument) if name.refined == NONE else ()
    if len(symbols) != 1 or type(symbols[0]) is not Binding:
        return None
    is_set = program.project.paths_with("store:" + name.name)
    return None if is_set else symbols[0].scope.literal(symbols[0].id)


def _parameter(program: Program, atom: Atom, problem: Problem, place: Place) -> str:
    if isinstance(place, str):
        return place
    own = problem.signature if problem.signature.scope.kind == "class" else None
    signature = own or declared_signature(program, atom)
    return parameter_name(signature, place) if signature else ""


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
