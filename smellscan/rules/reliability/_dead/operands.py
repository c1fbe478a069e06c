"""Operators whose outcome is settled by the kinds of their operands."""

from collections.abc import Iterator

from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import orms
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, metaclass
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue
from smellscan.rules.reliability._dead.model import Dead, DeadLogic

_INSTEAD = {
    "is": "`.is_(...)`",
    "is not": "`.is_not(...)`",
    "in": "`.in_(...)`",
    "not in": "`.not_in(...)`",
    "not": "`~`",
    "and": "`&`",
    "or": "`|`",
}


def needless_ors(program: Program, scope: Scope) -> Iterator[Dead]:
    """`or` after what is always true, and a bare string that ends a test's comparisons."""
    for at, either in scope.every(v.Logical):
        if either.op != "or":
            continue
        *earlier, last = either.operands
        true = next((part for part in earlier if _is_always_true(program, scope, part)), NONE)
        compare = scope.get(earlier[-1], v.Compare)
        if true != NONE:
            yield Dead(
                scope.head(true),
                f"`{scope.quote(true, 40)}` is always true, "
                f"so `or {scope.quote(last, 40)}` never applies",
                "test the value that it is made from",
            )
        elif (
            compare
            and compare.ops == ["=="]
            and _text(scope, last)
            and any(context.value == at for context in scope.body.contexts)
        ):
            yield Dead(
                scope.head(last),
                f"`or {scope.quote(last, 40)}` compares nothing, so the test is always true",
                f"write `{scope.quote(compare.operands[0], 40)} in (...)`",
            )


def _text(scope: Scope, value_id: Id) -> str:
    literal = scope.get(value_id, v.Const)
    return literal.value if literal and isinstance(literal.value, str) else ""


def _is_always_true(program: Program, scope: Scope, value_id: Id) -> bool:
    """Text that is written out, or a new object of a class that says nothing about its truth."""
    value = scope.values[value_id]
    if type(value) is v.FString:
        return any(_text(scope, part) for part in value.parts)
    if type(value) is not v.Call or not scope.last_name(value_id)[:1].isupper():
        return bool(_text(scope, value_id))
    made = type_of(program, scope, value.func)
    return bool(made) and all(
        type(atom) is ClassValue
        and atom.exact
        and metaclass(program, atom.cls) is None
        and not any(
            "__new__" in own.body.bindings or own.header.decorators
            for own in own_ancestors(program, atom.cls)
        )
        and all(
            isinstance(base, Scope)
            and base.body.bindings.keys().isdisjoint(("__bool__", "__len__"))
            for base in ancestry(program, atom.cls)
        )
        for atom in made
    )


def python_in_queries(program: Program, scope: Scope) -> Iterator[Dead]:
    """Operators that a query's conditions cannot overload, so that Python decides them."""
    takers = program.knowledge.load(DeadLogic).criteria_takers
    names = list(filter(scope.calls_named, takers)) if scope.calls_named(*takers) else []
    given = [
        argument for name in names for _, call in scope.calls_named(name) for argument in call.args
    ]
    given += [call.args[0] for _, call in scope.calls_named("append") if call.args] if names else []
    for at in given:
        value = scope.values[at]
        operator, judged = "", []
        if type(value) is v.Binary:
            given += (value.left, value.right)
        elif type(value) is v.Compare and value.ops[0] in _INSTEAD:
            operator, judged = value.ops[0], value.operands[:1]
        elif type(value) is v.Unary and value.op == "not":
            operator, judged = "not", [value.operand]
        elif type(value) is v.Logical:
            operator, judged = value.op, value.operands[:-1]
        if any(orm.is_criterion(program, scope, part) for part in judged for orm in orms(program)):
            yield Dead(
                scope.head(at),
                f"Python decides the `{operator}` in `{scope.quote(at)}`, "
                "so the database never gets this condition",
                f"use {_instead(scope, value, operator)}",
            )


def _instead(scope: Scope, value: v.Value, operator: str) -> str:
    """SQL's `IS` takes only NULL and the booleans."""
    if type(value) is v.Compare and operator in ("is", "is not"):
        other = scope.get(value.operands[1], v.Const)
        if other is None or not isinstance(other.value, bool | None):
            return "`==`" if operator == "is" else "`!=`"
    return _INSTEAD[operator]
