"""Shapes of expression that matter to units."""

from smellscan.dataflow.conditions import conditions_at
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope


def text_at(scope: Scope, value_id: Id) -> str:
    """A literal string; else empty."""
    const = scope.get(value_id, v.Const)
    return const.value if const and isinstance(const.value, str) else ""


def name_of(scope: Scope, value_id: Id) -> str:
    """The variable, attribute, keyword, callee or literal key that a value is spelled with."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Subscript:
        return text_at(scope, value.index)
    if isinstance(value, (v.Bound, v.Keyword)):
        return value.name
    return scope.last_name(value_id) or text_at(scope, value_id)


def is_update(scope: Scope, value_id: Id, path: str) -> bool:
    """Whether a value is computed from what it is about to replace."""
    parts = (part for _, value in scope.each([value_id], v.Value) for part in operands(value))
    return scope.path(value_id) == path or any(is_update(scope, part, path) for part in parts)


def is_increment(scope: Scope, value_id: Id) -> bool:
    """Whether a value, or the one that a Bound is given, is a `+=` or `-=` of no literal."""
    bound = scope.get(value_id, v.Bound)
    binary = scope.get(bound.value if bound else value_id, v.Binary)
    if binary is None or not binary.in_place:
        return False
    return binary.op in ("+", "-") and scope.get(binary.right, v.Const) is None


def without_factors(program: Program, scope: Scope, value_id: Id) -> tuple[Id, float]:
    """What is left of `x * 60 / 1000` without its constants, and what those come to."""
    factor = 1.0
    while (binary := scope.get(value_id, v.Binary)) and not binary.in_place:
        amount = number(program, scope, binary.right) if binary.op in ("*", "/", "//") else None
        if not amount or amount < 0:
            break
        value_id, factor = binary.left, factor * amount if binary.op == "*" else factor / amount
    return value_id, factor


def is_percentage(scope: Scope, value_id: Id) -> bool:
    """Whether a value is written as `part / whole * 100`, perhaps rounded or guarded."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Choice and scope.get(value.when_false, v.Const):
        return is_percentage(scope, value.when_true)
    if type(value) is v.Call and value.args and scope.last_name(value_id) in ("round", "int"):
        return is_percentage(scope, value.args[0])
    if type(value) is not v.Binary or value.op != "*" or scope.literal(value.right) != 100:
        return False
    quotient = scope.get(value.left, v.Binary)
    if quotient is None or quotient.op != "/":
        return False
    return not any(scope.each([quotient.left], v.Binary)) and scope.literal(quotient.right) is None


def is_sure_to_miss(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether `table.get(key, default)` runs only where `key not in table`."""
    method = scope.get(call.func, v.Attr) if len(call.args) == 2 else None
    return method is not None and any(
        (test := condition.scope.get(condition.test, v.Compare))
        and test.ops == ["not in" if condition.holds else "in"]
        and list(map(condition.scope.source, test.operands))
        == [scope.source(call.args[0]), scope.source(method.base)]
        for condition in conditions_at(program, scope, call)
    )


def is_text(scope: Scope, value_id: Id, depth: int = 4) -> bool:
    """Whether a value is written as text, or is joined to some."""
    value = scope.get(scope.origin(value_id), v.Value)
    if type(value) is v.Binary and value.op == "+" and depth:
        return any(is_text(scope, side, depth - 1) for side in (value.left, value.right))
    return type(value) is v.FString or (type(value) is v.Const and isinstance(value.value, str))
