"""Checks that hold whatever the code under test does, and statements that only look like checks."""

from collections.abc import Iterator
from enum import Enum
from functools import partial

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import ANY_VALUE, Constants, Evaluator, Items
from smellscan.dataflow.evaluate.operations import combined, compared
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Check, Testing
from smellscan.frameworks.pytest.fixtures import member
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_ASSERTION = regex(r"assert[_A-Z]")
_OPERATORS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not")
_OPPOSITES = ({"is", "is not"}, {"==", "!="}, {"in", "not in"})


class Vacuity(Enum):
    """Why something that looks like a check is none, and what to do about it."""

    CONSTANT = "checks only constants", "assert on what the code returns or does"
    ALWAYS_TRUE = "is true of any value", "assert the value that you expect"
    SELF_COMPARISON = "compares a value with itself", "compare it with an expected value"
    TUPLE = "asserts a tuple, which is always true", "write `assert condition, message`"
    MADE_UP_BY_MOCK = (
        "uses a method that a mock makes up, and that checks nothing",
        "use the mock's `assert_...` method",
    )
    NOT_CALLED = "names a method without calling it", "add the parentheses"
    NOT_ASSERTED = "compares, but without `assert`", "put `assert` before it"
    CAUGHT = "is under a handler that passes or skips", "remove the handler, or narrow it"


def vacuity(program: Program, check: Check) -> Vacuity | None:
    """Why a check always holds, if it does."""
    if check.relation == "true" and (why := _why_always_true(program, check.scope, check.left)):
        return why
    if _holds_of_constants(program, check):
        return Vacuity.CONSTANT
    if check.right == NONE:
        return None
    if _compares_with_itself(check):
        return Vacuity.SELF_COMPARISON
    return Vacuity.ALWAYS_TRUE if _holds_of_anything(check) else None


def look_alikes(program: Program, test: Scope) -> Iterator[tuple[int, Vacuity]]:
    """The statements that were meant as checks, and assert nothing."""
    for index, statement in enumerate(test.body.statements):
        operand = statement.operands[0] if statement.kind == "expr" else NONE
        call = test.get(operand, v.Call)
        if test.get(operand, v.Compare) or (call and test.path(call.func) in ("all", "isinstance")):
            yield index, Vacuity.NOT_ASSERTED
        elif why := _misused_assertion(program, test, operand):
            yield index, why


class _OwnConstants(Evaluator):
    """Knows only what the test itself writes: a constant of the product is worth checking."""

    def compute(self, value_id: Id) -> Constants:
        value = self.scope.values[value_id]
        is_foreign = isinstance(value, (v.Outer, v.Attr, v.Imported, v.Opaque))
        # A flag that is set in a `with` block shows that the manager let the block run.
        is_flag = type(value) is v.Bound and len(self.scope.body.bindings.get(value.name, ())) > 1
        is_managed = is_flag and any(at.kind is Within.WITH for at in self.scope.contexts(value))
        return ANY_VALUE if is_foreign or is_managed else super().compute(value_id)

    def held(self, holder: Scope, name: str, found: Constants) -> Constants:
        return ANY_VALUE if Items in map(type, found) else found  # the code may change it


def _why_always_true(program: Program, scope: Scope, value_id: Id) -> Vacuity | None:
    match scope.values[value_id]:
        case v.Display(kind="tuple", items=[_, *_]):
            return Vacuity.TUPLE
        case v.Comprehension(kind="generator") | v.Defined():
            return Vacuity.ALWAYS_TRUE
        case v.Display() | v.FString() | v.Logical() if _OwnConstants(program, scope).truth(
            value_id
        ):
            return Vacuity.ALWAYS_TRUE
        case v.Logical(op="or", operands=options) if _are_exhaustive(scope, options):
            return Vacuity.ALWAYS_TRUE
        case v.Attr(name=name) as read if program.project.paths_with("def:" + name):
            method = member(program, scope, read)
            if method and method.kind == "function" and not method.header.decorators:
                return Vacuity.NOT_CALLED if name.startswith(("is_", "has_", "can_")) else None
    return _misused_assertion(program, scope, value_id)


def _misused_assertion(program: Program, scope: Scope, value_id: Id) -> Vacuity | None:
    name = scope.last_name(value_id)
    if scope.get(value_id, v.Attr) and _ASSERTION.match(name):
        return Vacuity.NOT_CALLED
    if name not in program.knowledge.load(Testing).silent_mock_checks:
        return None
    is_own = any(program.project.paths_with(key + name) for key in ("def:", "store:"))
    return None if is_own else Vacuity.MADE_UP_BY_MOCK


def _are_exhaustive(scope: Scope, options: list[Id]) -> bool:
    """`x or not x`, or `x is None or x is not None`."""
    texts = set(map(scope.source, options))
    relations: dict[tuple[str, ...], set[str]] = {}
    for _, compare in scope.each(options, v.Compare):
        sides = tuple(map(scope.source, compare.operands))
        relations.setdefault(sides, set()).add(" ".join(compare.ops))
    return any("not " + text in texts for text in texts) or any(
        pair <= found for found in relations.values() for pair in _OPPOSITES
    )


def _holds_of_constants(program: Program, check: Check) -> bool:
    own, operator = _OwnConstants(program, check.scope), check.relation.removesuffix(" none")
    if operator in ("true", "false"):
        return own.truth(check.left) is (operator == "true")
    if operator not in _OPERATORS or own.of(check.left) == ANY_VALUE:
        return False
    right = (None,) if check.right == NONE else own.of(check.right)
    return combined(partial(compared, operator), own.of(check.left), right) == (True,)


def _compares_with_itself(check: Check) -> bool:
    scope = check.scope
    if check.relation not in ("==", "is", "close", "<=", ">="):
        return False
    # `a.b is a.b` tests that a property is cached.
    is_same_path = (
        check.relation != "is" and scope.path(check.left) == scope.path(check.right) != ""
    )
    return is_same_path or scope.origin(check.left) == scope.origin(check.right)


def _holds_of_anything(check: Check) -> bool:
    scope = check.scope
    if check.relation == "instance":
        return scope.path(check.right) == "object"
    call = scope.get(scope.origin(check.left), v.Call)
    is_length = call is not None and scope.path(call.func) == "len"
    return is_length and (check.relation, scope.literal(check.right)) in ((">=", 0), (">", -1))
