"""The assertions of a function, in one form whichever framework spells them."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.knowledge import Table
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.tracking import query

_NEGATED = {"==": "!=", "!=": "==", "in": "not in", "not in": "in", "is": "is not", "is not": "is"}
_ONE_OPERAND = ("true", "false", "is none", "is not none", "raises")
_OF_A_MOCK = ("called", "called once", "called with")


class Testing(Table, frozen=True):
    """See `rules/knowledge/testing.toml`."""

    table_name: ClassVar[str] = "testing"

    assertions: dict[str, str]
    mock_makers: list[str]
    silent_mock_checks: list[str]
    plain_fixtures: list[str]
    starts_work: list[str]
    runner_signs: list[str]
    mock_signs: list[str]


class Check(Struct, frozen=True):
    """`left relation right`. The relations are Python's operators and those of the table."""

    scope: Scope
    statement: int
    relation: str
    left: Id
    right: Id = NONE
    tolerance: float | None = None

    @property
    def item(self) -> Statement:
        """The statement that it is in."""
        return self.scope.body.statements[self.statement]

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
        relation = relations.get(name) or ("other" if name.lstrip("_").startswith("assert") else "")
        if relation:
            found += _called(scope, scope.statement_of(call_id), call_id, call, relation)
    return tuple(sorted(found, key=lambda check: check.statement))


def _asserted(scope: Scope, statement: int, test: Id, *, holds: bool) -> Iterator[Check]:
    value = scope.values[test]
    if isinstance(value, v.Unary) and value.op == "not":
        yield from _asserted(scope, statement, value.operand, holds=not holds)
    elif isinstance(value, v.Logical) and value.op == "and" and holds:
        for operand in value.operands:
            yield from _asserted(scope, statement, operand, holds=True)
    elif isinstance(value, v.Compare) and len(value.ops) == 1:
        relation = value.ops[0] if holds else _NEGATED.get(value.ops[0], "other")
        yield _compared(Check(scope, statement, relation, *value.operands))
    elif isinstance(value, v.Call) and holds and len(value.args) >= 2:
        name = scope.last_name(value.func)
        relation = {"isinstance": "instance", "isclose": "close", "allclose": "close"}.get(name, "")
        if relation:
            tolerance = _tolerance(scope, value) if relation == "close" else None
            yield Check(scope, statement, relation, value.args[0], value.args[1], tolerance)
        else:
            yield Check(scope, statement, "true", test)
    else:
        yield Check(scope, statement, "true" if holds else "false", test)


def _compared(check: Check) -> Check:
    scope = check.scope
    if check.relation in ("==", "!=") and scope.get(check.left, v.Const):
        check = replace(check, left=check.right, right=check.left)
    right, left = scope.values[check.right], scope.get(check.left, v.Call)
    if isinstance(right, v.Const) and right.value is None and check.relation in _NEGATED:
        relation = "is none" if check.relation in ("is", "==") else "is not none"
        return replace(check, relation=relation, right=NONE)
    if isinstance(right, v.Call) and scope.last_name(right.func) == "approx" and right.args:
        return replace(
            check, relation="close", right=right.args[0], tolerance=_tolerance(scope, right)
        )
    gap = (
        scope.get(left.args[0], v.Binary)
        if left and left.args and scope.path(left.func) == "abs"
        else None
    )
    bound = scope.literal(check.right)
    if gap and gap.op == "-" and check.relation in ("<", "<=") and isinstance(bound, (int, float)):
        return Check(scope, check.statement, "close", gap.left, gap.right, float(bound))
    return check


def _called(
    scope: Scope, statement: int, call_id: Id, call: v.Call, relation: str
) -> Iterator[Check]:
    method = scope.get(call.func, v.Attr)
    if relation in _OF_A_MOCK and method:
        yield Check(
            scope, statement, relation, method.base, call_id if call.args or call.keywords else NONE
        )
    elif relation in ("true", "false") and call.args:
        yield from _asserted(scope, statement, call.args[0], holds=relation == "true")
    elif relation == "raises" and call.args:
        is_positional = "Regex" in scope.last_name(call.func) or "Message" in scope.last_name(
            call.func
        )
        message = scope.argument(call, 1 if is_positional else None, "match")
        yield Check(scope, statement, relation, call.args[0], message)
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
        if isinstance(number, (int, float)) and abs(number) < 1e9:
            is_digits = keyword.name in ("places", "decimal")
            allowed.append(10.0 ** -min(abs(number), 30) if is_digits else float(number))
    return max(allowed, default=1e-6)
