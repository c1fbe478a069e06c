"""Collects, by spelling alone, the places where two values must be in one unit."""

from enum import Enum, auto
from itertools import combinations
from typing import Any

from msgspec import Struct

from smellscan.conventions.docstrings import RESULT
from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit
from smellscan.dataflow.slices import inflows
from smellscan.dataflow.writes.plain import Action, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.apis import api_index
from smellscan.rules.units._inference.forms import is_percentage, name_of, text_at
from smellscan.rules.units._inference.labels import labels
from smellscan.rules.units._inference.seeds import declared_names, seeds

_ORDERINGS = frozenset({"<", "<=", ">", ">=", "==", "!="})
_NEVER_MEASURED = (v.Const, v.FString, v.Compare, v.Defined, v.Imported)
_HANDING_ON = (v.Await, v.Unpacked, v.Unary, v.Element, v.Choice, v.Logical, v.Display)
_MOST_OPERANDS = 8  # of `min` and the like
_NAMED = frozenset({v.Local, v.Outer, v.Attr, v.Bound})


class Kind(Enum):
    """What ties two values together, and what `Constraint.other` then is."""

    COMPARISON = auto()  # the other operand
    SUM = auto()
    CHOICE = auto()  # `min`, `max` and the like
    ASSIGNMENT = auto()  # the target
    ENTRY = auto()  # the key in a dict display, or the container that is added to
    ARGUMENT = auto()  # the call
    DEFAULT = auto()  # the function's Defined
    RETURN = auto()  # NONE
    FORMAT = auto()  # the f-string, `%` or call
    ESCAPE = auto()  # no constraint: the value leaves the scope under a name that states no unit


PAIRS = (Kind.COMPARISON, Kind.SUM, Kind.CHOICE)


class Constraint(Struct, frozen=True):
    """At `at`, `value` must be in the unit of `other`."""

    kind: Kind
    value: Id
    other: Id
    at: Id


@query(on_cycle=())
def constraints(program: Program, scope: Scope, name: str) -> tuple[Constraint, ...]:
    """Those on what one name holds; with no name, on whatever spells a unit."""
    return tuple(_Collector(program, scope, name).collect())


class _Collector:
    """One pass over a scope, which marks the values that derive from a seed as live.

    A live value is marked with the unit that its spelling gives, or None after any arithmetic.
    Two sides that are spelled in the same unit need no closer look. Nor, mostly, does a side that
    is not live: had it a unit from elsewhere, the search would come here again under its name.
    """

    def __init__(self, program: Program, scope: Scope, name: str) -> None:
        self._program, self._scope, self._values = program, scope, scope.values
        self._vocabulary = vocabulary(program)
        self._is_following = bool(name)
        found = seeds(program, scope.module.path)
        declared = declared_names(program, scope)
        self._stated = {**found.names, **dict.fromkeys(declared)}
        self._names: dict[str, Unit | None] = {name: None} if name else dict(self._stated)
        self._called = frozenset() if name else found.called
        self._live: dict[Id, Unit | None] = {}
        self._found: list[Constraint] = []

    def collect(self) -> list[Constraint]:
        scope, names, live = self._scope, self._names, self._live
        statements, called, end = scope.body.statements, self._called, 0
        values: list[Any] = self._values
        for value_id, value in enumerate(values):
            kind = type(value)
            if kind in _NAMED:
                label = value.name
            elif kind is v.Const:
                label = value.value
            else:
                if value_id < end:
                    self._visit(value_id, value)
                continue
            if label in names or label in called:
                if kind is not v.Bound and label in names:
                    live[value_id] = names[label]
                if value_id >= end:
                    # Only the rest of its statement can be built from it.
                    following = scope.statement_of(value_id) + 1
                    is_last = following == len(statements)
                    end = len(self._values) if is_last else statements[following].first_value
            if value_id < end and (kind is v.Bound or (kind is v.Attr and label == "value")):
                self._visit(value_id, value)
        for write in plain_writes(scope) if live else ():
            holder = scope.last_name(write.holder)
            if not write.method and (write.value in live or write.at in live):
                self._give(
                    Kind.ASSIGNMENT, write.value, write.at, name_of(scope, write.at) or holder
                )
            elif write.action is Action.ADDS and write.key == NONE and holder in self._stated:
                self._give(Kind.ENTRY, write.value, write.holder, holder)
        for result in scope.body.returns:
            self._give(Kind.RETURN, result, NONE, RESULT if RESULT in self._stated else scope.name)
        return self._found

    def _visit(self, value_id: Id, value: v.Value) -> None:
        scope, live = self._scope, self._live
        if type(value) is v.Call:
            self._call(value_id, value)
        elif type(value) is v.Bound:
            self._bound(value_id, value)
        elif type(value) is v.FString:
            if any(part.value in live for _, part in scope.each(value.parts, v.Formatted)):
                self._shown(value_id)
        elif type(value) is v.Binary and value.op == "%" and value.left not in live:
            self._shown(value_id)
        elif type(value) is v.Binary and (value.left in live or value.right in live):
            self._binary(value_id, value)
        elif type(value) is v.DictDisplay:
            self._entries(value_id, value)
        elif type(value) is v.Compare:
            # Zero is zero in any unit.
            is_zero = set(value.ops) == {"=="} and scope.literal(value.operands[-1]) == 0
            for op, left, right in zip(value.ops, value.operands, value.operands[1:], strict=False):
                if op in _ORDERINGS and not is_zero:
                    self._pair(Kind.COMPARISON, left, right, value_id)
        elif type(value) is v.Defined:
            for parameter in scope.body.definitions[value.index].parameters:
                self._use(Kind.DEFAULT, parameter.default, value_id)
        elif type(value) is v.Subscript:
            is_keyed = type(self._values[value.index]) is v.Const and value.index in live
            self._inherit(value_id, value.index if is_keyed else value.base)
        elif type(value) is v.Comprehension:
            self._inherit(value_id, value.item)
        elif type(value) in _HANDING_ON or (type(value) is v.Attr and value.name == "value"):
            self._inherit(value_id, *inflows(value))

    def _shown(self, text_id: Id) -> None:
        scope, live = self._scope, self._live
        for shown, unit, _ in labels(self._vocabulary, scope, text_id, live):
            if unit is not live[shown] or unit.dimension == "share":
                self._use(Kind.FORMAT, shown, text_id)

    def _add(self, kind: Kind, value: Id, other: Id, at: Id) -> None:
        if value != NONE and type(self._values[value]) not in _NEVER_MEASURED:
            self._found.append(Constraint(kind, value, other, at))

    def _use(self, kind: Kind, value: Id, other: Id) -> None:
        if value in self._live:
            self._add(kind, value, other, value)

    def _give(self, kind: Kind, value: Id, other: Id, name: str, *, is_local: bool = False) -> None:
        """A value is given to something with a name."""
        scope, unit = self._scope, self._stated.get(name)
        if value not in self._live:
            if not self._is_following and self._may_be(value, name, unit):
                self._add(kind, value, other, value)
        elif scope.get(scope.origin(value), v.DictDisplay):
            return  # its entries are followed by their keys
        elif unit is None:
            if name in self._stated or (kind is Kind.ASSIGNMENT and not scope.get(other, v.Bound)):
                self._use(kind, value, other)
            if name and not is_local:
                self._use(Kind.ESCAPE, value, other)
        elif unit is not self._live[value]:
            self._use(kind, value, other)

    def _may_be(self, value_id: Id, name: str, unit: Unit | None) -> bool:
        """Whether a value may be a length or a quotient, which get their unit from no name."""
        if unit is None or unit.dimension not in ("share", "size"):
            return False
        origin = self._scope.origin(value_id)
        if unit is Unit.PERCENT and is_percentage(self._scope, origin):
            return False
        value = self._scope.get(origin, v.Value)
        return type(value) in (v.Binary, v.Call) and not self._vocabulary.is_weak(name)

    def _pair(self, kind: Kind, first: Id, second: Id, at: Id) -> None:
        live = self._live
        spelled, other = (first, second) if first in live else (second, first)
        if spelled not in live or type(self._values[second]) in _NEVER_MEASURED:
            return
        if other in live:
            is_open = live[spelled] is None or live[spelled] is not live[other]
        else:
            is_sought = self._is_following or kind is not Kind.SUM
            is_open = is_sought or self._may_be(other, "", live[spelled])
        if is_open:
            self._add(kind, first, second, at)

    def _inherit(self, value_id: Id, *parts: Id) -> None:
        if units := {self._live[part] for part in parts if part in self._live}:
            self._live[value_id] = units.pop() if len(units) == 1 else None

    def _bound(self, value_id: Id, bound: v.Bound) -> None:
        name, scope = bound.name, self._scope
        if name.isidentifier():
            is_shared = bool(scope.children) and "use:" + name in scope.module.facts.index
            is_local = scope.kind == "function" and not is_shared
            self._give(Kind.ASSIGNMENT, bound.value, value_id, name, is_local=is_local)
        if bound.value in self._live:
            unit = self._live[bound.value]
            is_rescaled = unit is None and getattr(self._values[bound.value], "in_place", False)
            if name not in self._stated or is_rescaled or self._is_following:
                self._names[name] = unit if self._names.get(name, unit) is unit else None

    def _binary(self, value_id: Id, binary: v.Binary) -> None:
        left, right, live = binary.left, binary.right, self._live
        if binary.op not in ("+", "-"):
            live[value_id] = None
            return
        if any(self._scope.each([*map(self._scope.origin, (left, right))], v.Display)):
            return  # sequences are joined, and nothing is added up
        self._inherit(value_id, left, right)
        unit = live[value_id]
        is_complement = type(self._values[left]) is v.Const and (not unit or unit is Unit.PERCENT)
        if is_complement:
            self._add(Kind.SUM, right, left, value_id)
        elif left not in live and type(self._values[right]) is v.Binary:
            self._add(Kind.SUM, left, right, value_id)
        else:
            self._pair(Kind.SUM, left, right, value_id)
        if unit and unit.dimension == "temperature":
            live[value_id] = None

    def _call(self, value_id: Id, call: v.Call) -> None:
        live, calls = self._live, self._vocabulary.table.calls
        name = self._scope.last_name(value_id)
        receiver = getattr(self._values[call.func], "base", NONE)
        if call.func in live or name in self._called:
            live[value_id] = live.get(call.func)
        elif name in calls.lookups or name in calls.keep_receiver:
            self._inherit(value_id, receiver, *(call.args if name in calls.lookups else ()))
        values: list[Any] = self._values
        keywords = [values[word] for word in call.keywords]
        if not live.keys().isdisjoint(call.args + [word.value for word in keywords]):
            self._arguments(value_id, call, keywords)

    def _arguments(self, value_id: Id, call: v.Call, keywords: list[v.Keyword]) -> None:
        live, calls = self._live, self._vocabulary.table.calls
        name, is_method = self._scope.last_name(value_id), self._scope.get(call.func, v.Attr)
        if name in calls.choose:
            for first, second in combinations(call.args[:_MOST_OPERANDS], 2):
                self._pair(Kind.CHOICE, first, second, value_id)
        elif name in calls.compare and len(call.args) > 1:
            self._pair(Kind.COMPARISON, call.args[0], call.args[1], value_id)
        elif name != "format":
            self._shown(value_id)
        is_known = name in api_index(self._program).calls
        if name in calls.choose or name in calls.keep_argument:
            self._inherit(value_id, *call.args)
            if not is_known:  # `percentile` also takes a unit
                return
        is_own = bool(self._program.project.paths_with("def:" + name))
        is_converter = is_own and len(call.args) + len(keywords) < 5 and not name[:1].isupper()
        if is_converter or name in ("len", "divmod"):
            live.setdefault(value_id, None)
        may_take = is_own or is_known or name in calls.lookups or name == "format"
        may_take = may_take or (not is_method and name not in calls.indifferent)
        for argument in call.args if may_take else ():
            self._use(Kind.ARGUMENT, argument, value_id)
        for keyword in keywords:
            unit = self._vocabulary.unit(keyword.name)
            if keyword.name and (unit is not live.get(keyword.value) if unit else may_take):
                self._use(Kind.ARGUMENT, keyword.value, value_id)

    def _entries(self, value_id: Id, display: v.DictDisplay) -> None:
        live = self._live
        for key_id, entry in zip(display.keys, display.items, strict=True):
            if (entry in live or key_id in live) and (key := text_at(self._scope, key_id)):
                if unit := self._vocabulary.unit(key):
                    self._stated.setdefault(key, unit)  # "retry.backoff.ms" is in no index
                self._give(Kind.ENTRY, entry, key_id, key)
                if entry in live and key not in self._stated:
                    live[value_id] = None
