"""Checks that hold whatever the code under test does, and statements that only look like checks."""

import operator
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Check, Testing
from smellscan.program.names.version_tests import COMPARISONS
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_UNKNOWN = object()
_MAX_DEPTH = 6
_ASSERTION = regex(r"assert[_A-Z]")
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "true": bool,
    "false": operator.not_,
    "is none": lambda value: value is None,
    "is not none": lambda value: value is not None,
    "is": operator.eq,
    **COMPARISONS,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_OPPOSITES = ({"is", "is not"}, {"==", "!="}, {"in", "not in"})


class Hollow(Enum):
    """Why something that looks like a check is none."""

    CONSTANT = auto()
    ALWAYS_TRUE = auto()
    SELF_COMPARISON = auto()
    TUPLE = auto()
    MADE_UP_BY_MOCK = auto()
    NOT_CALLED = auto()
    NOT_ASSERTED = auto()
    CAUGHT = auto()


def why_hollow(program: Program, check: Check) -> Hollow | None:
    """Why a check always holds, if it does."""
    if check.relation == "true" and (why := _why_always_true(program, check.scope, check.left)):
        return why
    if _holds_of_constants(check):
        return Hollow.CONSTANT
    if check.right == NONE:
        return None
    if _compares_with_itself(check):
        return Hollow.SELF_COMPARISON
    return Hollow.ALWAYS_TRUE if _holds_of_anything(check) else None


def look_alikes(program: Program, test: Scope) -> Iterator[tuple[int, Hollow]]:
    """The statements that were meant as checks, and assert nothing."""
    for index, statement in enumerate(test.body.statements):
        if statement.kind == "expr":
            operand = statement.operands[0]
            if test.get(operand, v.Compare) or _is_question(test, operand):
                yield index, Hollow.NOT_ASSERTED
            elif why := _misused_assertion(program, test, operand):
                yield index, why


def _is_question(scope: Scope, value_id: Id) -> bool:
    call = scope.get(value_id, v.Call)
    return call is not None and scope.path(call.func) in ("all", "isinstance")


def _why_always_true(program: Program, scope: Scope, value_id: Id) -> Hollow | None:
    match scope.values[value_id]:
        case v.Display(kind="tuple", items=[_, *_]):
            return Hollow.TUPLE
        case v.Display(items=[first, *_]) if not scope.get(first, v.Starred):
            return Hollow.ALWAYS_TRUE
        case v.Comprehension(kind="generator") | v.Defined():
            return Hollow.ALWAYS_TRUE
        case v.FString(parts=parts) if any(scope.get(part, v.Const) for part in parts):
            return Hollow.ALWAYS_TRUE
        case v.Logical(op="or", operands=options):
            return Hollow.ALWAYS_TRUE if _one_must_hold(scope, options) else None
        case v.Attr(name=name) if _is_only_a_method(program, name):
            return Hollow.NOT_CALLED
    return _misused_assertion(program, scope, value_id)


def _misused_assertion(program: Program, scope: Scope, value_id: Id) -> Hollow | None:
    name = scope.last_name(value_id)
    if scope.get(value_id, v.Attr) and _ASSERTION.match(name):
        return Hollow.NOT_CALLED
    if name not in program.knowledge.load(Testing).silent_mock_checks:
        return None
    is_own = any(program.project.paths_with(key + name) for key in ("def:", "store:"))
    return None if is_own else Hollow.MADE_UP_BY_MOCK


def _is_only_a_method(program: Program, name: str) -> bool:
    """Whether the project's attributes of a name that asks a question are all plain methods."""
    if not name.startswith(("is_", "has_", "can_")) or program.project.paths_with("store:" + name):
        return False
    defined = list(program.project.scopes_with("def:" + name))
    is_method = all(one.owner and not one.decorator_names for one in defined)
    return bool(defined) and is_method and not _is_read_as_data(program, name)


def _is_read_as_data(program: Program, name: str) -> bool:
    readers = program.project.scopes_with("use:" + name)
    return any(not reader.module.is_test for reader in readers)


def _one_must_hold(scope: Scope, options: list[Id]) -> bool:
    """`... or True`, `x or not x`, or `x is None or x is not None`."""
    constants = (_fold(scope, one) for one in options)
    if any(one is not _UNKNOWN and one for one in constants):
        return True
    texts = {scope.source(one) for one in options}
    if any("not " + text in texts for text in texts):
        return True
    relations: dict[tuple[str, ...], set[str]] = {}
    for _, compare in scope.each(options, v.Compare):
        sides = tuple(map(scope.source, compare.operands))
        relations.setdefault(sides, set()).add(" ".join(compare.ops))
    return any(pair <= found for found in relations.values() for pair in _OPPOSITES)


def _holds_of_constants(check: Check) -> bool:
    operation = _OPERATIONS.get(check.relation)
    if operation is None or _fold(check.scope, check.left) is _UNKNOWN:
        return False
    return _apply(operation, [_fold(check.scope, one) for one in check.operands]) is True


def _compares_with_itself(check: Check) -> bool:
    scope = check.scope
    if check.relation not in ("==", "is", "close", "<=", ">="):
        return False
    if scope.origin(check.left) == scope.origin(check.right):
        return True
    if check.relation == "is":
        return False  # `a.b is a.b` tests that a property is cached
    return scope.path(check.left) == scope.path(check.right) != ""


def _holds_of_anything(check: Check) -> bool:
    scope = check.scope
    if check.relation == "instance":
        return scope.path(check.right) == "object"
    call = scope.get(scope.origin(check.left), v.Call)
    is_length = call is not None and scope.path(call.func) == "len"
    return is_length and (check.relation, scope.literal(check.right)) in ((">=", 0), (">", -1))


def _fold(scope: Scope, value_id: Id, depth: int = 0) -> object:
    """What an expression of constants comes to."""
    match scope.values[value_id] if depth < _MAX_DEPTH else None:
        case v.Const(value=constant):
            return constant
        case v.Local(name=name) if _keeps_its_value(scope, name, value_id):
            return _fold(scope, scope.origin(value_id), depth + 1)
        case v.Display(kind="list" | "tuple" as kind, items=items):
            folded = [_fold(scope, item, depth + 1) for item in items]
            return _apply(lambda *parts: parts if kind == "tuple" else list(parts), folded)
        case v.Binary(op=op, left=left, right=right) if op in _ARITHMETIC:
            sides = [_fold(scope, one, depth + 1) for one in (left, right)]
            if all(isinstance(side, (int, float)) for side in sides):
                return _apply(_ARITHMETIC[op], sides)
    return _UNKNOWN


def _keeps_its_value(scope: Scope, name: str, read: Id) -> bool:
    if not isinstance(scope.values[scope.origin(read)], (v.Const, v.Binary)):
        return False
    is_shared = any(name in inner.body.outer_writes for inner in scope.walk())
    return len(scope.body.bindings.get(name, ())) == 1 and not is_shared


def _apply(operation: Callable[..., Any], arguments: list[object]) -> object:
    if any(one is _UNKNOWN for one in arguments):
        return _UNKNOWN
    try:
        return operation(*arguments)
    except (TypeError, ValueError, OverflowError):
        return _UNKNOWN
