"""Works out what constants decide: values, keys, and which branches can run."""

import operator
from collections.abc import Callable
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    imported_symbols,
    own_symbols,
    reference_symbols,
)
from smellscan.program.names.version_tests import COMPARISONS
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import subclasses

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    **COMPARISONS,
}
_TEXT_METHODS = ("lower", "upper", "strip", "startswith", "endswith")
_LONGEST = 10_000
_LARGEST = 2**64


@query(on_cycle=...)
def constant(program: Program, scope: Scope, value_id: Id) -> Any:
    """The string, number, bool, None or tuple that a value must be; else `...`."""
    value = scope.get(scope.origin(value_id), v.Value)
    if type(value) is v.Const:
        return value.value
    if isinstance(value, (v.Outer, v.Attr, v.Imported)):
        binding = only_binding(program, scope, scope.origin(value_id))
        return constant(program, binding.scope, binding.id) if binding else ...
    if type(value) is v.Choice:
        outcome = decided(program, scope, value.test)
        arm = value.when_true if outcome else value.when_false
        return ... if outcome is None else constant(program, scope, arm)
    try:
        result = _computed(program, scope, value)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return ...
    is_long = isinstance(result, (str, bytes, tuple)) and len(result) > _LONGEST
    return ... if is_long or (isinstance(result, int) and abs(result) > _LARGEST) else result


def global_symbols(program: Program, scope: Scope, value_id: Id) -> Symbols:
    """What an import, a name from outside the function, or an attribute of either refers to."""
    root = scope.values[value_id]
    if type(root) is v.Imported:
        return imported_symbols(program, scope.module, root)
    while type(root) is v.Attr:
        root = scope.values[root.base]
    if type(root) is v.Local and scope.kind == "function":
        root = scope.values[scope.origin(root.value)]
    is_global = isinstance(root, (v.Local, v.Outer, v.Imported, v.Defined))
    return reference_symbols(program, scope, value_id) if is_global else ()


def only_binding(program: Program, scope: Scope, value_id: Id) -> Binding | None:
    """The one assignment in the project behind a global, or a module's or class's attribute."""
    symbols = global_symbols(program, scope, value_id)
    member = scope.get(value_id, v.Attr)
    method = scope.method_of_self(member.base) if member else None
    cls = method.owner if method else None
    # A decorator or a base may turn the class's attributes into fields.
    if (
        member
        and cls
        and not (cls.header.decorators or cls.header.bases or subclasses(program, cls))
    ):
        symbols = own_symbols(program, cls, member.name)
    only = symbols[0] if len(symbols) == 1 else None
    if type(only) is not Binding or not only.scope.module.in_project or only.bound is None:
        return None
    return None if program.project.paths_with("store:" + only.name) else only


def decided(program: Program, scope: Scope, test: Id) -> bool | None:
    """The outcome of a test, if constants decide it."""
    value = scope.values[test]
    if type(value) is v.Logical:
        outcomes = [decided(program, scope, one) for one in value.operands]
        decisive = value.op == "or"
        return decisive if decisive in outcomes else None if None in outcomes else not decisive
    result = constant(program, scope, test)
    return None if result is ... else bool(result)


def can_run(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a value is outside dead code and the branches that constants rule out."""
    return not any(
        context.kind is Within.DEAD
        or (
            context.kind in (Within.TEST, Within.PASSED)
            and decided(program, scope, context.value) is (not context.holds)
        )
        for context in scope.contexts(scope.values[value_id])
    )


def _computed(program: Program, scope: Scope, value: v.Value | None) -> Any:
    """Raises LookupError where an operand is not constant."""

    def known(operand: Id) -> Any:
        result = None if operand == NONE else constant(program, scope, operand)
        if result is ...:
            raise LookupError
        return result

    if type(value) is v.Binary:
        left, right = known(value.left), known(value.right)
        are_numbers = isinstance(left, (int, float)) and isinstance(right, (int, float))
        return _OPERATORS[value.op](left, right) if are_numbers or value.op == "+" else ...
    if type(value) is v.Compare:
        pairs = zip(value.ops, value.operands, value.operands[1:], strict=False)
        return all(_OPERATORS[op](known(left), known(right)) for op, left, right in pairs)
    if type(value) is v.Unary and value.op in ("not", "-"):
        return not known(value.operand) if value.op == "not" else -known(value.operand)
    if type(value) is v.Matches and value.constants and not value.classes:
        return known(value.subject) in [known(one) for one in value.constants]
    if type(value) is v.Display and value.kind == "tuple":
        return tuple(known(one) for one in value.items)
    if type(value) is v.Subscript:
        base, part = known(value.base), scope.get(value.index, v.Slice)
        if part:
            return base[known(part.lower) : known(part.upper) : known(part.step)]
        return base[known(value.index)]
    if type(value) is v.Call and not value.keywords:
        func = scope.values[value.func]
        if type(func) is v.Attr and func.name in _TEXT_METHODS:
            text = known(func.base)
            return getattr(text, func.name)(*map(known, value.args)) if type(text) is str else ...
        if scope.path(value.func) == "len":
            return len(known(value.args[0]))
    return ...
