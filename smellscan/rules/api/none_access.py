"""A use of None that raises."""

from collections.abc import Iterable, Iterator
from typing import Any

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions.witness import has_fallback
from smellscan.dataflow.writes.local import always_precedes
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.api._none.cases import Case, Spared, Suspect, may_start_case
from smellscan.rules.api._none.handed import arguments_in, use_by_callee
from smellscan.rules.api._none.sources import Kind, NoneTable, source_of
from smellscan.rules.api._none.uses import Check, Use, checks_in, exposed, is_none, use_at, uses_in
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence

_COMPUTED = frozenset({v.Call, v.Await, v.Subscript})
_MAX_USES = 5  # of one value


class NoneAccess(ProgramRule):
    name = "none-access"
    family = "api"
    level = Level.ERROR
    checks_tests = False
    tables = (NoneTable,)

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Finding | Exemption]:
        if scope.kind != "class":
            yield from self._check_scope(program, scope)

    def _check_scope(self, program: Program, scope: Scope) -> Iterator[Finding | Exemption]:
        checks = checks_in(scope)
        checks_of: dict[str, list[Check]] = {}
        for check in checks:
            if path := scope.path(check.subject):
                checks_of.setdefault(path, []).append(check)
        reported: set[str] = set()
        for use, parts in _first_uses(program, scope, checks_of):
            suspect = Suspect(program, scope, use, parts, checks)
            cases = (
                () if suspect.name in reported else suspect.cases(checks_of.get(suspect.name, []))
            )
            for case in cases:
                value = scope.values[use.at]
                reason = case.witness.doubt or excuse_for(program, scope, value, use.exception)
                if not (reason or case.is_certain) and has_fallback(program, scope, use.at):
                    reason = Spared.MISS_HANDLED
                if reason:
                    yield self.exempt(reason, scope.head(use.operand))
                else:
                    reported.update(filter(None, [suspect.name]))
                    yield self._report(program, scope, use, case)
                    break
        for call_id, name in _overwritten(program, scope):
            if name not in reported:
                yield self.finding(
                    f"`{scope.last_name(call_id)}` returns nothing, so `{name}` becomes None",
                    scope.head(call_id),
                    level=Level.WARNING,
                    help="drop the assignment, or use the form that returns a new value",
                    subject=name,
                )

    def _report(self, program: Program, scope: Scope, use: Use, case: Case) -> Finding:
        text, place = scope.quote(use.operand, 40), scope.head(use.operand)
        state = "None" if case.is_certain else f"None {case.when}"
        is_written = is_none(scope, use.operand)
        outcome = f"which raises {use.exception}" if is_written else f"but is {state}"
        failure = Evidence(f"it is {use.verb}, which raises {use.exception}", place)
        doubtful = Level.NOTE if case.is_weak or scope.module.role is Role.SCRIPT else Level.WARNING
        return self.finding(
            f"`{text}` is {use.verb}, {outcome}",
            place,
            level=None if case.is_certain else doubtful,
            evidence=[*case.evidence, *handler_evidence(program, scope, scope.values[use.at])],
            trace=[*case.witness.trace(), failure, *use.steps],
            help="give it a value, or do not use it here" if case.is_certain else "check it first",
            subject=text,
        )


def _first_uses(
    program: Program, scope: Scope, checked: dict[str, list[Check]]
) -> Iterator[tuple[Use, list[Id]]]:
    """The uses that no test shields, and no earlier use, with what each may be given."""
    values: list[Any] = scope.values
    last_names = {path.rpartition(".")[2] for path in checked}
    by_binding: dict[tuple[str, Id], list[Id]] = {}
    earlier: dict[tuple[object, ...], list[Id]] = {}
    own = set(uses_in(program, scope))
    for at, operand in sorted({*own, *arguments_in(scope)}):
        value, is_handed = values[operand], (at, operand) not in own
        kind = type(value)
        if kind is v.Local:
            if (binding := (value.name, value.value)) not in by_binding:
                parts = exposed(scope, operand)
                is_open = value.name in checked or any(
                    may_start_case(program, scope, part) for part in parts
                )
                by_binding[binding] = parts if is_open else []
            parts = by_binding[binding]
        elif is_handed:
            is_open = kind in (v.Const, v.Call, v.Await)
            parts = exposed(scope, operand) if is_open else []
            parts = [part for part in parts if may_start_case(program, scope, part)]
        elif kind in _COMPUTED or (
            getattr(value, "name", "") in last_names and scope.path(operand) in checked
        ):
            parts = exposed(scope, operand)
        else:
            continue
        if not parts:
            continue
        use = (
            use_by_callee(program, scope, at, operand) if is_handed else use_at(scope, at, operand)
        )
        if use and (path := scope.path(operand)):
            before = earlier.setdefault((path, *parts) if kind is v.Local else (path,), [])
            if len(before) >= _MAX_USES or any(always_precedes(scope, one, at) for one in before):
                continue
            before.append(at)
        if use:
            yield use, parts


def _overwritten(program: Program, scope: Scope) -> Iterator[tuple[Id, str]]:
    """Each call as in `items = items.sort()`, with the name that loses its value."""
    for statement in scope.body.statements:
        call = scope.get(statement.operands[0], v.Call) if statement.kind == "assign" else None
        method = scope.get(call.func, v.Attr) if call else None
        name = scope.path(statement.operands[-1]) if method else ""
        if method and name and scope.path(method.base) == name:
            source = source_of(program, scope, statement.operands[0])
            if source and source.kind is Kind.ALWAYS and not source.function:
                yield statement.operands[0], name
