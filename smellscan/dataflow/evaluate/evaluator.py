"""Evaluates the values of one scope, alone or under the arguments of one call."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from smellscan.dataflow.evaluate import names, operations
from smellscan.dataflow.evaluate.calls import NAMESPACE, call_result, looked_up
from smellscan.dataflow.evaluate.model import (
    ANY_VALUE,
    UNKNOWN,
    Constants,
    Items,
    Member,
    Patterns,
    Reference,
    contents,
    only,
    patterns,
    truth_of,
    union,
)
from smellscan.dataflow.evaluate.operations import combined
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.truth import joint_truth
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, Symbols
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names

_MAX_STEPS = 20_000
_MAX_BRANCHES = 64  # a string that grows under ten tests would be a thousand
_LARGEST = 1e30
_MATHEMATICAL = {"pi": math.pi, "tau": math.tau}


def constants(program: Program, scope: Scope, value_id: Id) -> Constants:
    """The alternatives that a value may be, whoever calls its function."""
    value = scope.values[value_id] if value_id != NONE else None
    if type(value) is v.Const:
        return (value.value,)
    return _remembered(program, scope, value_id) if type(value) in _RULES else ANY_VALUE


def constant(program: Program, scope: Scope, value_id: Id) -> Any:
    """The scalar, tuple of scalars or enum member that a value must be; else `...`."""
    found = only(constants(program, scope, value_id))
    plain = found if type(found) is Member else operations.as_plain(found)
    return ... if plain is UNKNOWN else plain


def texts(program: Program, scope: Scope, value_id: Id) -> Patterns:
    """The strings that a value may be."""
    return patterns(constants(program, scope, value_id))


def texts_inside(program: Program, scope: Scope, value_id: Id) -> Patterns:
    """The strings that a container may hold; for a dict, its keys."""
    return patterns(contents(constants(program, scope, value_id)))


def number(program: Program, scope: Scope, value_id: Id) -> float | None:
    """The number that a value must be, if it is of a size that products of floats can hold."""
    found = only(constants(program, scope, value_id))
    if type(found) not in (int, float, Decimal):
        return None
    return float(found) if found == 0 or 1 / _LARGEST < abs(found) < _LARGEST else None


def decided(program: Program, scope: Scope, test: Id) -> bool | None:
    """The outcome of a test, if constants decide it."""
    if logical := scope.get(test, v.Logical):
        return joint_truth(logical, partial(decided, program, scope))
    found = constants(program, scope, test)
    return None if found is ANY_VALUE else truth_of(found)


def enum_members(program: Program, cls: Scope) -> Constants:
    """The members of one of the project's enums, if each is known; else empty."""
    lineage = ancestor_names(program, cls) if cls.module.in_project else frozenset()
    if "enum.Enum" not in lineage or "enum.Flag" in lineage:
        return ()
    evaluator = _Remembering(program, cls)
    found = union(
        evaluator.bound_to((Binding(cls, bindings[-1]),), NONE)
        for name, bindings in cls.body.bindings.items()
        if not name.startswith("_") and not cls.get(cls.origin(bindings[-1]), v.Defined)
    )
    return () if UNKNOWN in found else found


class Evaluator:
    """One run of a scope. `given` holds the values of some of its parameters.

    A subclass that knows more overrides `compute`, and one that trusts less overrides `held`.
    """

    def __init__(
        self, program: Program, scope: Scope, given: Mapping[Id, Constants] | None = None
    ) -> None:
        self.program = program
        self.scope = scope
        self._known = dict(given or {})
        self._steps = 1

    def of(self, value_id: Id) -> Constants:
        """The alternatives that a value may be."""
        if value_id not in self._known:
            self._known[value_id] = ANY_VALUE  # what a loop finds when it comes round
            self._steps += 1
            if self._steps > _MAX_STEPS:
                self.program.tracker.mask |= OUT_OF_STEPS
            elif value_id != NONE:
                self._known[value_id] = self.compute(value_id)
        return self._known[value_id]

    def truth(self, test: Id) -> bool | None:
        """What a test comes to, if that is known."""
        logical = self.scope.get(test, v.Logical)
        if logical is None:
            return truth_of(self.of(test))
        return joint_truth(logical, self.truth)

    def may_reach(self, item: v.Value | Statement) -> bool:
        """Whether no test around a value or statement is known to keep this run from it."""
        return all(self.truth(test) in (None, holds) for test, holds in self.scope.tests(item))

    def compute(self, value_id: Id) -> Constants:
        """`of`, for a value that is asked about for the first time."""
        value = self.scope.values[value_id]
        rule = _RULES.get(type(value))
        return rule(self, value_id, value) if rule else ANY_VALUE

    def elsewhere(self, scope: Scope, value_id: Id) -> Constants:
        """`of`, for a value of any scope."""
        is_own = scope is self.scope
        return self.of(value_id) if is_own else constants(self.program, scope, value_id)

    def held(self, holder: Scope, name: str, found: Constants) -> Constants:
        """What a name may hold when it is read, given what was assigned to it."""
        mutable = [each for each in found if type(each) is Items and each.is_mutable]
        if not mutable:
            return found
        if not all(each.items for each in mutable) or names.may_grow(self.program, holder, name):
            return ANY_VALUE
        return tuple(replace(each, is_exact=False) if each in mutable else each for each in found)

    def bound_to(self, symbols: Symbols, reference: Id) -> Constants:
        """The value of a name of a module, a class or an enclosing function."""
        bindings = [symbol for symbol in symbols if type(symbol) is Binding]
        if not bindings or len(bindings) < len(symbols):
            return ANY_VALUE
        first = bindings[0]
        if len(bindings) == 1 and first.defined and first.scope.kind != "class":
            return (Reference(self.scope, reference),)
        return _either([self._assigned(binding) for binding in bindings])

    def _assigned(self, binding: Binding) -> Constants:
        holder, name = binding.scope, binding.name
        if holder.module.is_stub or binding.defined or names.is_field(binding):
            return ANY_VALUE
        found = self.elsewhere(holder, binding.id)
        lineage = ancestor_names(self.program, holder) if holder.kind == "class" else ()
        if "enum.Enum" in lineage and not name.startswith("_"):
            is_mixed = "builtins.str" in lineage or "builtins.int" in lineage
            return found if is_mixed else (Member(holder.full_name, name, found),)
        # None or a flag stands in for what other code will set.
        is_placeholder = any(each is None or type(each) is bool for each in found)
        if found == ANY_VALUE or (is_placeholder and names.may_be_configured(binding)):
            return ANY_VALUE
        if name in holder.body.declared_global:
            holder = holder.module.scope
        is_reassigned = names.is_reassigned(self.program, holder, name)
        return ANY_VALUE if is_reassigned else self.held(holder, name, found)


class _Remembering(Evaluator):
    """With nothing given, each operand's answer is shared with every other question."""

    def compute(self, value_id: Id) -> Constants:
        return constants(self.program, self.scope, value_id)


@query(on_cycle=ANY_VALUE)
def _remembered(program: Program, scope: Scope, value_id: Id) -> Constants:
    return Evaluator.compute(_Remembering(program, scope), value_id)


def _either(branches: list[Constants]) -> Constants:
    if len(branches) == 1:
        return branches[0]
    found = union(branches)
    return found if len(found) <= _MAX_BRANCHES else ANY_VALUE


def _local(evaluator: Evaluator, _: Id, read: v.Local) -> Constants:
    scope = evaluator.scope
    if "global:" + read.name in scope.module.facts.index and any(
        read.name in inner.body.outer_writes for inner in scope.walk()
    ):
        return ANY_VALUE
    return evaluator.held(scope, read.name, evaluator.of(read.value) or ANY_VALUE)


def _name(evaluator: Evaluator, value_id: Id, read: v.Outer | v.Attr | v.Imported) -> Constants:
    program, scope = evaluator.program, evaluator.scope
    if read.name in _MATHEMATICAL and not dotted_names(program, scope, value_id).isdisjoint(
        (f"math.{read.name}", f"numpy.{read.name}")
    ):
        return (_MATHEMATICAL[read.name],)
    return evaluator.bound_to(names.named_symbols(program, scope, value_id), value_id)


def _attr(evaluator: Evaluator, value_id: Id, read: v.Attr) -> Constants:
    scope = evaluator.scope
    if read.name == "__dict__" and names.is_namespace(scope, value_id):
        return NAMESPACE
    if read.name in ("value", "name"):
        member = only(evaluator.of(read.base))
        if type(member) is Member:
            return member.value if read.name == "value" else (member.name,)
        if read.name == "value" and isinstance(member, (str, int)):
            return (member,)  # only an enum's strings and numbers have this attribute
    return _name(evaluator, value_id, read)


def _choice(evaluator: Evaluator, _: Id, choice: v.Choice) -> Constants:
    known = evaluator.truth(choice.test)
    arms = (choice.when_true, False), (choice.when_false, True)
    return _either([evaluator.of(arm) for arm, ruled_out_by in arms if known is not ruled_out_by])


def _logical(evaluator: Evaluator, _: Id, logical: v.Logical) -> Constants:
    decisive = logical.op == "or"
    branches = []
    for operand in logical.operands[:-1]:
        known, found = evaluator.truth(operand), evaluator.of(operand)
        if known is None or known == decisive:
            branches.append(tuple(each for each in found if truth_of((each,)) != (not decisive)))
        if known == decisive:
            return _either(branches)
    return _either([*branches, evaluator.of(logical.operands[-1])])


def _unary(evaluator: Evaluator, _: Id, unary: v.Unary) -> Constants:
    if unary.op != "not":
        sign = operations.on_scalars(operations.SIGNS[unary.op])
        return combined(sign, evaluator.of(unary.operand))
    known = evaluator.truth(unary.operand)
    return ANY_VALUE if known is None else (not known,)


def _binary(evaluator: Evaluator, _: Id, binary: v.Binary) -> Constants:
    left = evaluator.of(binary.left)
    if left == ANY_VALUE and binary.op != "+":
        return ANY_VALUE
    right = evaluator.of(binary.right)
    if binary.op == "%" and all(type(each) is str for each in left):
        return _either([operations.interpolated(template, right) for template in left])
    return combined(partial(operations.binary, binary.op), left, right)


def _compare(evaluator: Evaluator, _: Id, compare: v.Compare) -> Constants:
    outcomes = []
    for op, (left, right) in zip(compare.ops, pairwise(compare.operands), strict=True):
        if evaluator.of(left) == ANY_VALUE:
            return ANY_VALUE
        sides = evaluator.of(left), evaluator.of(right)
        outcomes.append(truth_of(combined(partial(operations.compared, op), *sides)))
    return (False,) if False in outcomes else ANY_VALUE if None in outcomes else (True,)


def _matches(evaluator: Evaluator, _: Id, test: v.Matches) -> Constants:
    if test.constants and not test.classes:
        listed = Items("tuple", tuple(map(evaluator.of, test.constants)))
        return combined(partial(operations.compared, "in"), evaluator.of(test.subject), (listed,))
    pattern = "" if test.classes else evaluator.scope.source(test)
    is_capture = pattern.isidentifier() and pattern not in ("None", "True", "False")
    return (True,) if is_capture else ANY_VALUE


def _formatted(evaluator: Evaluator, _: Id, field: v.Formatted) -> Constants:
    is_plain = field.spec == NONE and field.conversion in ("", "s")
    return combined(operations.shown, evaluator.of(field.value) if is_plain else ANY_VALUE)


def _display(evaluator: Evaluator, _: Id, display: v.Display) -> Constants:
    parts = [
        evaluator.of(star.value)
        if (star := evaluator.scope.get(item, v.Starred))
        else (Items("tuple", (evaluator.of(item),)),)
        for item in display.items
    ]
    return (operations.gathered(display.kind, parts),)


def _dict(evaluator: Evaluator, _: Id, display: v.DictDisplay) -> Constants:
    if NONE not in display.keys:
        places = tuple((evaluator.scope, item) for item in display.items)
        return (Items("dict", tuple(map(evaluator.of, display.keys)), values=places),)
    parts = [
        evaluator.of(item) if key == NONE else (Items("tuple", (evaluator.of(key),)),)
        for key, item in zip(display.keys, display.items, strict=True)
    ]
    return (operations.gathered("dict", parts),)


def _comprehension(evaluator: Evaluator, _: Id, each: v.Comprehension) -> Constants:
    item = evaluator.of(each.key if each.kind == "dict" else each.item)
    return (Items("list" if each.kind == "generator" else each.kind, (item,), is_exact=False),)


def _subscript(evaluator: Evaluator, _: Id, read: v.Subscript) -> Constants:
    bases = evaluator.of(read.base)
    if bases == ANY_VALUE:
        return ANY_VALUE
    if part := evaluator.scope.get(read.index, v.Slice):
        ends = (part.lower, part.upper, part.step)
        bounds = [(None,) if end == NONE else evaluator.of(end) for end in ends]
        return combined(operations.sliced, bases, *bounds)
    index = only(evaluator.of(read.index))
    branches = [
        looked_up(evaluator, base, index, ())
        if type(base) is Items and base.kind == "dict"
        else operations.item_of(base, index)
        for base in bases
    ]
    return _either(branches) or ANY_VALUE


def _unpacked(evaluator: Evaluator, _: Id, part: v.Unpacked) -> Constants:
    if part.rest:
        return ANY_VALUE
    table = table_of_key(evaluator.scope, part)
    if table != NONE:
        return contents(evaluator.of(table))
    return union(operations.item_of(whole, part.index) for whole in evaluator.of(part.value))


def table_of_key(scope: Scope, part: v.Unpacked) -> Id:
    """For the `key` of `for key, value in table.items()`, the table; else NONE."""
    element = scope.get(part.value, v.Element)
    call = scope.get(element.iterable, v.Call) if element and part.index == 0 else None
    method = scope.get(call.func, v.Attr) if call else None
    return method.base if method and method.name == "items" else NONE


_RULES: dict[type, Callable[[Evaluator, Id, Any], Constants]] = {
    v.Const: lambda evaluator, _, const: (const.value,),
    v.Opaque: lambda evaluator, _, opaque: () if opaque.kind == "unbound" else ANY_VALUE,
    v.Bound: lambda evaluator, _, bound: evaluator.of(bound.value),
    v.Tested: lambda evaluator, _, tested: evaluator.of(tested.value),
    v.OneOf: lambda evaluator, _, merge: _either(list(map(evaluator.of, merge.options))),
    v.Element: lambda evaluator, _, element: contents(evaluator.of(element.iterable)),
    v.FString: lambda evaluator, _, text: combined(
        operations.concatenated, *map(evaluator.of, text.parts)
    ),
    v.Local: _local,
    v.Outer: _name,
    v.Imported: _name,
    v.Attr: _attr,
    v.Choice: _choice,
    v.Logical: _logical,
    v.Unary: _unary,
    v.Binary: _binary,
    v.Compare: _compare,
    v.Matches: _matches,
    v.Formatted: _formatted,
    v.Display: _display,
    v.DictDisplay: _dict,
    v.Comprehension: _comprehension,
    v.Subscript: _subscript,
    v.Unpacked: _unpacked,
    v.Call: call_result,
}
