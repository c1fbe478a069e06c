"""The operations that raise on None, and the tests that keep None from them."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.conditions.exits import never_returns
from smellscan.dataflow.conditions.formulas import PROBES
from smellscan.dataflow.uses import operations
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_CONSUMERS = frozenset({"len", "int", "float", "abs", "sorted", "list", "set", "sum", "enumerate"})
_OPERATORS = frozenset({"+", "-", "*", "/", "//", "**", "<", "<=", ">", ">="})
_REFUSING = _OPERATORS | {"item", "loop", "spread", "unpacking", "in"}
_VERBS: dict[type, str] = {v.Subscript: "subscripted", v.Element: "iterated", v.Compare: "searched"}
_TESTING = (Within.TEST, Within.PASSED)
_EQUALITIES = {"is": True, "==": True, "is not": False, "!=": False}


class Use(Struct, frozen=True):
    """An operation, and the operand that it cannot take None for."""

    at: Id
    operand: Id
    verb: str  # completes "it is ..."
    exception: str = "TypeError"
    steps: tuple[Evidence, ...] = ()  # within a callee


def uses_in(program: Program, scope: Scope) -> list[tuple[Id, Id]]:
    """Each such operation with its operand, in the order that they run."""
    values = scope.values
    found = [
        (each.at, each.operand)
        for each in operations(program, scope)
        if each.kind in _REFUSING
        and (each.kind != "unpacking" or getattr(values[each.at], "index", 0) == 0)
    ]
    found += [(at, read.base) for at, read in scope.every(v.Attr) if read.name[:2] != "__"]
    for at, call in scope.calls():
        func = values[call.func]
        if type(func) is not v.Outer:
            found.append((at, call.func))
        elif func.name in _CONSUMERS and call.args and _is_builtin(scope, func.name):
            found.append((at, call.args[0]))
    return sorted(found)


def use_at(scope: Scope, at: Id, operand: Id) -> Use:
    """One of `uses_in`, with its wording."""
    value = scope.values[at]
    if type(value) is v.Attr:
        return Use(at, operand, f"asked for `{value.name}`", "AttributeError")
    if type(value) is v.Call:
        is_called = operand == value.func
        return Use(at, operand, "called" if is_called else f"given to `{scope.last_name(at)}`")
    symbol = value.ops[0] if type(value) is v.Compare else getattr(value, "op", "")
    if symbol in _OPERATORS:
        return Use(at, operand, f"an operand of `{symbol}`")
    return Use(at, operand, _VERBS.get(type(value), "unpacked"))


class Check(Struct, frozen=True):
    """A test of whether a value is None, or of its truth."""

    test: Id
    subject: Id
    is_exact: bool  # it compares with None
    on_none: bool = False  # its outcome for None

    def sends_none(self, scope: Scope, test: Id, holds: bool) -> bool:
        """Whether None is enough to give an outcome to a test that this is a part of."""
        return (self.test, not self.on_none) in atoms_of(scope, test, not holds)


def checks_in(scope: Scope) -> list[Check]:
    """The checks that a scope makes, in order."""
    tests = {context.value for context in scope.body.contexts if context.kind in _TESTING}
    found = {check.test: check for test in tests for check in _checks(scope, test)}
    return [found[test] for test in sorted(found)]


def _checks(scope: Scope, test: Id) -> Iterator[Check]:
    value = scope.values[test]
    if type(value) is v.Logical:
        for operand in value.operands:
            yield from _checks(scope, operand)
    elif type(value) is v.Unary:
        yield from _checks(scope, value.operand)
    elif type(value) is not v.Compare:
        yield Check(test, test, False)
    elif value.ops[0] in _EQUALITIES and is_none(scope, value.operands[1]):
        yield Check(test, value.operands[0], True, _EQUALITIES[value.ops[0]])


def is_none(scope: Scope, value_id: Id) -> bool:
    """Whether a value is the literal None."""
    value = scope.values[value_id]
    return type(value) is v.Const and value.value is None


def exposed(scope: Scope, value_id: Id, program: Program | None = None) -> list[Id]:
    """What a value may be that no test on the way has shown not to be None.

    These are expressions and parameters. An attribute that was not assigned stands for itself.
    With a `program`, a branch that ends in a call that never returns gives nothing.
    """

    def leaves(last_call: Id) -> bool:
        return bool(program and last_call != NONE and never_returns(program, scope, last_call))

    values = scope.values
    found, seen, pending = [], set(), [value_id]
    while pending:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        value = values[at]
        if type(value) is v.Local or type(value) is v.Bound or type(value) is v.Await:
            pending.append(value.value)
        elif type(value) is v.Tested:
            is_in_force = value.exit == NONE or leaves(value.exit)
            pending += [value.value] * (not (is_in_force and _rules_out_none(scope, value)))
        elif type(value) is v.Choice:
            arms = ((value.when_false, value.false_exit), (value.when_true, value.true_exit))
            pending += [arm for arm, last_call in arms if not leaves(last_call)]
        elif type(value) is v.OneOf:
            pending += value.options
        elif (refined := getattr(value, "refined", NONE)) != NONE:
            pending.append(refined)
        else:
            found.append(at)
    return found


def _rules_out_none(scope: Scope, tested: v.Tested) -> bool:
    for atom, holds in atoms_of(scope, tested.test, tested.holds):
        value = scope.values[atom]
        if type(value) is v.Compare and scope.path(value.operands[0]) == tested.path:
            if _EQUALITIES.get(value.ops[0]) == (not holds) and is_none(scope, value.operands[1]):
                return True
        elif holds and scope.path(_probed(scope, atom)) == tested.path:
            return True
    return False


def _probed(scope: Scope, test: Id) -> Id:
    """The `x` of `isinstance(x, cls)` and its like; else the test itself."""
    call = scope.get(test, v.Call)
    return call.args[0] if call and call.args and scope.path(call.func) in PROBES else test


def _is_builtin(scope: Scope, name: str) -> bool:
    holder = scope.parent
    while holder and name not in holder.body.bindings:
        holder = holder.parent
    return holder is None
