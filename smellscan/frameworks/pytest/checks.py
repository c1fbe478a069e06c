"""The assertions of a function, in one form whichever framework spells them."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.knowledge import Regex, Table
from smellscan.core.location import Location
from smellscan.dataflow.effects import ASSERTS, LEAVING, Effect, effects
from smellscan.dataflow.exceptions import BROAD, Handler, exception_classes, handlers_around
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.cases import is_skip
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_NEGATED = {"==": "!=", "!=": "==", "in": "not in", "not in": "in", "is": "is not", "is not": "is"}
_ONE_OPERAND = ("true", "false", "is none", "is not none", "raises")
_PREDICATES = {"isinstance": "instance", "isclose": "close", "allclose": "close"}
_HUGE = 1e9
OF_A_MOCK = ("called", "called once", "called with")


class Testing(Table, frozen=True):
    """See `rules/knowledge/testing.toml`."""

    table_name: ClassVar[str] = "testing"

    assertions: dict[str, str]
    expectations: Regex
    fixtures: dict[str, str]
    patchers: dict[str, str]
    mock_makers: list[str]
    silent_mock_checks: list[str]
    plain_fixtures: list[str]
    starts_work: list[str]
    awaits_work: list[str]
    stops_work: list[str]
    no_event: dict[str, list[str]]
    inert_packages: list[str]
    probed: dict[str, str]
    runners: list[str]
    runner_variables: list[str]
    mock_signs: list[str]
    base_cases: list[str]


class Check(Struct, frozen=True):
    """`left relation right`. The relations are Python's operators and those of the table."""

    scope: Scope
    statement: int
    relation: str
    left: Id
    right: Id = NONE
    tolerance: float | None = None
    raised: frozenset[str] = frozenset()  # for "raises", the last names of the classes

    @property
    def item(self) -> Statement:
        """The statement that it is in."""
        return self.scope.body.statements[self.statement]

    @property
    def operands(self) -> list[Id]:
        """The one or two sides."""
        return [one for one in (self.left, self.right) if one != NONE]

    @property
    def location(self) -> Location:
        """That statement's first line."""
        return self.scope.head(self.item)

    @property
    def text(self) -> str:
        """It, quoted."""
        is_block = self.item.kind == "with"
        return self.scope.quote(self.item.operands[0] if is_block else self.item, 80)


@query(on_cycle=())
def checks_in(program: Program, scope: Scope) -> tuple[Check, ...]:
    """What a function itself asserts, in order."""
    relations = program.knowledge.load(Testing).assertions
    found = [
        check
        for index, statement in enumerate(scope.body.statements)
        if statement.kind == "assert"
        for check in _asserted(scope, index, statement.operands[0], holds=True)
    ]
    for call_id, call in scope.calls():
        name = scope.last_name(call.func)
        if name in relations or name.lstrip("_").startswith("assert"):
            relation = relations.get(name, "other")
            found += _called(program, scope, call_id, call, relation)
    return tuple(sorted(found, key=lambda check: check.statement))


def catching_handler(program: Program, test: Scope, statement: int) -> Handler | None:
    """The handler that turns the failure of a statement into a pass or a skip."""
    action = _action(test, statement)
    # What pytest's own functions raise is no Exception.
    is_of_pytest = test.last_name(action) in ("raises", "warns", "fail")
    is_of_pytest = is_of_pytest and not test.source(action).startswith("self.")
    taking = {"BaseException"} if is_of_pytest else {"AssertionError", *BROAD}
    first: dict[int, Handler] = {}
    for handler in handlers_around(program, test, test.body.statements[statement]):
        if handler.names & taking and not handler.is_expectation:
            first.setdefault(handler.opening, handler)
    for handler in first.values():
        failures = effects(program, handler.body, ASSERTS | LEAVING, 2)
        if all(only_skips(program, failure) for failure in failures):
            return handler
    return None


def only_skips(program: Program, effect: Effect) -> bool:
    """Whether what raises or exits does so to skip the test."""
    return is_skip(program, effect.scope, _action(effect.scope, effect.statement))


def _action(scope: Scope, statement: int) -> Id:
    """What a statement calls, raises or enters."""
    operands = scope.body.statements[statement].operands if statement != NONE else []
    first = operands[0] if operands else NONE
    return entered.manager if (entered := scope.get(first, v.Entered)) else first


def _asserted(scope: Scope, statement: int, test: Id, *, holds: bool) -> Iterator[Check]:
    value = scope.values[test]
    if type(value) is v.Unary and value.op == "not":
        yield from _asserted(scope, statement, value.operand, holds=not holds)
    elif type(value) is v.Logical and value.op == "and" and holds:
        for operand in value.operands:
            yield from _asserted(scope, statement, operand, holds=True)
    elif type(value) is v.Compare and len(value.ops) == 1:
        relation = value.ops[0] if holds else _NEGATED.get(value.ops[0], "other")
        yield _compared(Check(scope, statement, relation, value.operands[0], value.operands[1]))
    elif type(value) is v.Call and holds and len(value.args) >= 2:
        yield _predicate(scope, statement, test, value)
    else:
        yield Check(scope, statement, "true" if holds else "false", test)


def _predicate(scope: Scope, statement: int, call_id: Id, call: v.Call) -> Check:
    relation = _PREDICATES.get(scope.last_name(call.func))
    if relation is None:
        return Check(scope, statement, "true", call_id)
    tolerance = _tolerance(scope, call) if relation == "close" else None
    return Check(scope, statement, relation, call.args[0], call.args[1], tolerance)


def _compared(check: Check) -> Check:
    """A comparison with its expected side on the right, and None and closeness named."""
    scope = check.scope
    is_reversed = scope.get(check.left, v.Const) or scope.last_name(check.left) == "approx"
    if check.relation in ("==", "!=") and is_reversed:
        check = replace(check, left=check.right, right=check.left)
    right = scope.values[check.right]
    if type(right) is v.Const and right.value is None and check.relation in _NEGATED:
        relation = "is none" if check.relation in ("is", "==") else "is not none"
        return replace(check, relation=relation, right=NONE)
    if type(right) is v.Call and scope.last_name(right.func) == "approx" and right.args:
        tolerance = _tolerance(scope, right)
        return replace(check, relation="close", right=right.args[0], tolerance=tolerance)
    return _small_gap(check) if check.relation in ("<", "<=") else check


def _small_gap(check: Check) -> Check:
    """`abs(a - b) < 0.01` as closeness."""
    scope = check.scope
    call, bound = scope.get(check.left, v.Call), scope.literal(check.right)
    if call is None or not call.args or scope.path(call.func) != "abs":
        return check
    gap = scope.get(call.args[0], v.Binary)
    if gap and gap.op == "-" and isinstance(bound, (int, float)) and abs(bound) < _HUGE:
        return Check(scope, check.statement, "close", gap.left, gap.right, float(bound))
    return check


def _called(
    program: Program, scope: Scope, call_id: Id, call: v.Call, relation: str
) -> Iterator[Check]:
    method, statement = scope.get(call.func, v.Attr), scope.statement_of(call_id)
    if relation in OF_A_MOCK and method:
        arguments = call_id if call.args or call.keywords else NONE
        yield Check(scope, statement, relation, method.base, arguments)
    elif relation in ("true", "false") and call.args:
        yield from _asserted(scope, statement, call.args[0], holds=relation == "true")
    elif relation == "raises" and call.args:
        is_positional = scope.last_name(call.func).endswith(("Regex", "Message"))
        message = scope.argument(call, 1 if is_positional else None, "match")
        raised = frozenset(cls.name for cls in exception_classes(program, scope, call.args[0]))
        yield Check(scope, statement, relation, call.args[0], message, raised=raised)
    elif relation in _ONE_OPERAND and call.args:
        yield Check(scope, statement, relation, call.args[0])
    elif relation != "other" and len(call.args) >= 2:
        tolerance = _tolerance(scope, call) if relation == "close" else None
        yield _compared(Check(scope, statement, relation, call.args[0], call.args[1], tolerance))
    else:
        yield Check(scope, statement, "other", call_id)


def _tolerance(scope: Scope, call: v.Call) -> float:
    """The widest that a call allows. The frameworks' defaults are all about a millionth."""
    allowed = []
    for _, keyword in scope.each(call.keywords, v.Keyword):
        number = scope.literal(keyword.value)
        if isinstance(number, (int, float)) and abs(number) < _HUGE:
            is_digits = keyword.name in ("places", "decimal")
            allowed.append(10.0 ** -min(abs(number), 30) if is_digits else float(number))
    return max(allowed, default=1e-6)
