"""Finds, by spelling alone, the places where a value that may have a unit meets another."""

from collections.abc import Callable
from enum import Enum, auto
from operator import attrgetter
from typing import Any

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.apis import api_index
from smellscan.rules.units._inference.declared import RESULT
from smellscan.rules.units._inference.holders import key_of
from smellscan.rules.units._inference.naming import vocabulary
from smellscan.rules.units._inference.scales import Unit
from smellscan.rules.units._inference.seeds import declared_names, seeds
from smellscan.rules.units._inference.statements import shown_unit

# Functions whose arguments must share a unit, which is also that of their result.
CHOOSERS = frozenset(
    {"min", "max", "minimum", "maximum", "fmin", "fmax", "clip", "uniform", "randint", "hypot"}
)
_COMPARERS = frozenset(
    {"isclose", "allclose", "assertEqual", "assertAlmostEqual", "assertLess", "assertLessEqual"}
    | {"assertGreater", "assertGreaterEqual", "atan2", "arctan2"}
)
# Functions, then methods, whose result has the unit of their first argument or receiver.
KEEPING_FUNCTIONS = frozenset(
    {"int", "float", "round", "abs", "fabs", "sum", "fsum", "floor", "ceil", "trunc", "Decimal"}
    | {"mean", "fmean", "median", "average", "percentile", "quantile", "stdev", "std", "sorted"}
    | {"list", "tuple", "array", "asarray", "cumsum", "diff", "approx", "str", "reversed"}
)
KEEPING_METHODS = frozenset(
    {"mean", "median", "sum", "min", "max", "abs", "round", "quantile", "std", "astype", "item"}
    | {"cumsum", "diff", "quantize", "to_numpy", "tolist", "values", "fillna", "dropna", "copy"}
)
LOOKUPS = frozenset({"get", "getenv", "pop", "setdefault", "getint", "getfloat", "getattr"})
_IMPLYING = LOOKUPS | {"append", "format", "__init__"}
_INDIFFERENT = frozenset({"len", "print", "isinstance", "range", "enumerate", "zip", "divmod"})
_ORDERINGS = frozenset({"<", "<=", ">", ">=", "==", "!="})
_NEVER_MEASURED = (v.Const, v.FString, v.Compare, v.Defined, v.Imported)


class Way(Enum):
    """How two values meet."""

    COMPARISON = auto()
    SUM = auto()
    CHOICE = auto()  # `min`, `max` and the like
    ASSIGNMENT = auto()
    ENTRY = auto()  # of a dict display
    ARGUMENT = auto()
    DEFAULT = auto()
    RETURN = auto()
    FORMAT = auto()
    ESCAPE = auto()  # not a meeting: the value leaves the scope under a name that states no unit


class Meeting(Struct, frozen=True):
    """`value` meets `other` at `at`.

    `other` is an operand, the target, the key, the call or the f-string. For a default it is the
    function's Defined, and for a return NONE.
    """

    way: Way
    value: Id
    other: Id
    at: Id


@query(on_cycle=())
def meetings(program: Program, scope: Scope, name: str) -> tuple[Meeting, ...]:
    """Where what one name holds meets something; with no name, whatever spells a unit."""
    return tuple(_Finder(program, scope, name).find())


class _Finder:
    """One pass over a scope, which marks the values that derive from a seed as live.

    A live value is marked with the unit that its spelling gives, or None after any arithmetic.
    Two sides that are spelled in the same unit need no closer look. Nor, mostly, does a side that
    is not live: had it a unit from elsewhere, the search would come here again under its name.
    """

    def __init__(self, program: Program, scope: Scope, name: str) -> None:
        self._program, self._scope, self._values = program, scope, scope.values
        self._is_following = bool(name)
        found = seeds(program, scope.module)
        self._stated = {**found.names, **dict.fromkeys(declared_names(program, scope))}
        self._names: dict[str, Unit | None] = {name: None} if name else dict(self._stated)
        self._called = frozenset() if name else found.called
        self._live: dict[Id, Unit | None] = {}
        self._found: list[Meeting] = []

    def find(self) -> list[Meeting]:
        scope, names, live = self._scope, self._names, self._live
        statements, called, end = scope.body.statements, self._called, 0
        for value_id, value in enumerate(self._values):
            kind: Any = type(value)
            if kind in _LABELS and ((label := _LABELS[kind](value)) in names or label in called):
                if kind is not v.Bound and label in names:
                    live[value_id] = names[label]
                if value_id >= end:
                    # Only the rest of its statement can be built from it.
                    following = scope.statement_of(value_id) + 1
                    is_last = following == len(statements)
                    end = len(self._values) if is_last else statements[following].first_value
            if value_id < end and kind in _STEPS:
                _STEPS[kind](self, value_id, value)
        for store in scope.body.stores if live else ():
            if store.value in live or store.target in live:
                self._give(Way.ASSIGNMENT, store.value, store.target, self._target(store.target))
        for result in scope.body.returns:
            self._give(Way.RETURN, result, NONE, RESULT if RESULT in self._stated else scope.name)
        return self._found

    def _target(self, target: Id) -> str:
        value = self._values[target]
        if type(value) is v.Subscript:
            return key_of(self._scope, value.index) or self._scope.last_name(value.base)
        return self._scope.last_name(target)

    def _add(self, way: Way, value: Id, other: Id, at: Id) -> None:
        if value != NONE and type(self._values[value]) not in _NEVER_MEASURED:
            self._found.append(Meeting(way, value, other, at))

    def _give(self, way: Way, value: Id, other: Id, name: str, *, is_local: bool = False) -> None:
        """A value is given to something with a name."""
        unit = self._stated.get(name)
        if self._scope.get(self._scope.origin(value), v.DictDisplay):
            return  # its entries are followed by their keys
        if value not in self._live:
            # A length and a quotient get their unit from no name.
            if unit and not self._is_following and self._may_be(value, name, unit):
                self._add(way, value, other, value)
        elif name in self._stated and unit:
            if unit is not self._live[value]:
                self._add(way, value, other, value)
        else:
            if name in self._stated or (way is Way.ASSIGNMENT and not self._is_bound(other)):
                self._add(way, value, other, value)
            if name and not is_local:
                self._add(Way.ESCAPE, value, other, value)

    def _is_bound(self, target: Id) -> bool:
        return type(self._values[target]) is v.Bound

    def _may_be(self, value_id: Id, name: str, unit: Unit) -> bool:
        value = self._scope.get(self._scope.origin(value_id), v.Value)
        if unit.dimension == "share":
            return type(value) in (v.Binary, v.Call) and not vocabulary(self._program).is_weak(name)
        return unit.dimension == "size" and type(value) in (v.Binary, v.Call)

    def _pair(self, way: Way, first: Id, second: Id, at: Id) -> None:
        live = self._live
        if first in live and second in live:
            is_open = live[first] is None or live[first] is not live[second]
        else:
            spelled, other = (first, second) if first in live else (second, first)
            unit = live.get(spelled)
            is_sought = self._is_following or way is not Way.SUM
            is_open = spelled in live and (
                is_sought or bool(unit and self._may_be(other, "", unit))
            )
        if is_open and type(self._values[second]) not in _NEVER_MEASURED:
            self._add(way, first, second, at)

    def _inherit(self, value_id: Id, *parts: Id) -> None:
        units = {self._live[one] for one in parts if one in self._live}
        if units:
            self._live[value_id] = units.pop() if len(units) == 1 else None

    def _bound(self, value_id: Id, bound: v.Bound) -> None:
        name, scope = bound.name, self._scope
        if name.isidentifier():
            is_shared = bool(scope.children) and "use:" + name in scope.module.facts.index
            is_local = scope.kind == "function" and not is_shared
            self._give(Way.ASSIGNMENT, bound.value, value_id, name, is_local=is_local)
        if bound.value in self._live:
            unit = self._live[bound.value]
            is_rescaled = unit is None and getattr(self._values[bound.value], "in_place", False)
            if name not in self._stated or is_rescaled or self._is_following:
                self._names[name] = unit if self._names.get(name, unit) is unit else None

    def _binary(self, value_id: Id, binary: v.Binary) -> None:
        left, right, live = binary.left, binary.right, self._live
        if left not in live and right not in live:
            return
        if binary.op not in ("+", "-"):
            live[value_id] = None
            return
        self._inherit(value_id, left, right)
        unit = live[value_id]
        is_complement = type(self._values[left]) is v.Const and (not unit or unit is Unit.PERCENT)
        if is_complement:
            self._add(Way.SUM, right, left, value_id)
        elif left not in live and type(self._values[right]) is v.Binary:
            self._add(Way.SUM, left, right, value_id)
        else:
            self._pair(Way.SUM, left, right, value_id)
        if unit and unit.dimension == "temperature":
            live[value_id] = None

    def _call(self, value_id: Id, call: v.Call) -> None:
        scope, live = self._scope, self._live
        callee = self._values[call.func]
        name = getattr(callee, "name", "")
        if call.func in live or name in self._called:
            live[value_id] = live.get(call.func)
        elif name in LOOKUPS:
            self._inherit(value_id, *call.args, getattr(callee, "base", NONE))
        elif name in KEEPING_METHODS:
            self._inherit(value_id, getattr(callee, "base", NONE))
        keywords = [one for _, one in scope.each(call.keywords, v.Keyword) if one.value in live]
        arguments = [one for one in call.args if one in live]
        if not (arguments or keywords):
            return
        self._among(value_id, call, name)
        if name in CHOOSERS or name in KEEPING_FUNCTIONS:
            self._inherit(value_id, *arguments)
            if name not in api_index(self._program).calls:  # `percentile` also takes a unit
                return
        is_own = bool(self._program.project.paths_with("def:" + name))
        is_converter = is_own and len(call.args) + len(call.keywords) < 5 and not name[:1].isupper()
        is_length = name == "len" and scope.last_name(call.args[0] if call.args else NONE).endswith(
            "bytes"
        )
        if is_converter or is_length or name == "divmod":
            live.setdefault(value_id, None)
        self._pass(value_id, call, is_own=is_own)

    def _pass(self, value_id: Id, call: v.Call, *, is_own: bool) -> None:
        """Arguments that meet a parameter."""
        live, callee = self._live, self._values[call.func]
        name = getattr(callee, "name", "")
        may_take = is_own or name in api_index(self._program).calls or name in _IMPLYING
        may_take = may_take or (type(callee) is not v.Attr and name not in _INDIFFERENT)
        for argument in (one for one in call.args if may_take and one in live):
            self._add(Way.ARGUMENT, argument, value_id, argument)
        for _, keyword in self._scope.each(call.keywords, v.Keyword):
            if keyword.value not in live:
                continue
            unit = vocabulary(self._program).unit(keyword.name)
            if keyword.name and (unit is not live[keyword.value] if unit else may_take):
                self._add(Way.ARGUMENT, keyword.value, value_id, keyword.value)

    def _among(self, value_id: Id, call: v.Call, name: str) -> None:
        """Arguments that meet one another."""
        arguments = call.args if name in CHOOSERS else call.args[:2] if name in _COMPARERS else []
        for position, argument in enumerate(arguments):
            for later in arguments[position + 1 : position + 4]:
                way = Way.CHOICE if name in CHOOSERS else Way.COMPARISON
                self._pair(way, argument, later, value_id)

    def _compare(self, value_id: Id, compare: v.Compare) -> None:
        operands = compare.operands
        if set(compare.ops) == {"=="} and self._scope.literal(operands[-1]) == 0:
            return  # zero is zero in any unit
        for op, left, right in zip(compare.ops, operands, operands[1:], strict=False):
            if op in _ORDERINGS:
                self._pair(Way.COMPARISON, left, right, value_id)

    def _attr(self, value_id: Id, attr: v.Attr) -> None:
        if attr.name == "value":
            self._inherit(value_id, attr.base)

    def _subscript(self, value_id: Id, item: v.Subscript) -> None:
        is_keyed = type(self._values[item.index]) is v.Const and item.index in self._live
        self._inherit(value_id, item.index if is_keyed else item.base)

    def _entries(self, value_id: Id, display: v.DictDisplay) -> None:
        for key_id, item in zip(display.keys, display.items, strict=True):
            if (item in self._live or key_id in self._live) and (
                key := key_of(self._scope, key_id)
            ):
                if key not in self._stated and vocabulary(self._program).unit(key):
                    self._stated[key] = vocabulary(self._program).unit(key)  # "retry.backoff.ms"
                self._give(Way.ENTRY, item, key_id, key)
                if item in self._live and key not in self._stated:
                    self._live[value_id] = None

    def _text(self, value_id: Id, text: v.FString) -> None:
        for _, part in self._scope.each(text.parts, v.Formatted):
            if part.value in self._live:
                unit = shown_unit(self._program, self._scope, value_id, part.value)[0]
                if unit and unit is not self._live[part.value]:
                    self._add(Way.FORMAT, part.value, value_id, part.value)

    def _defined(self, value_id: Id, defined: v.Defined) -> None:
        for parameter in self._scope.body.definitions[defined.index].parameters:
            if parameter.default in self._live:
                self._add(Way.DEFAULT, parameter.default, value_id, parameter.default)


_LABELS: dict[type, Callable[[Any], Any]] = {
    v.Const: attrgetter("value"),
    **dict.fromkeys((v.Local, v.Outer, v.Attr, v.Bound), attrgetter("name")),
}
_STEPS: dict[type, Callable[[_Finder, Id, Any], None]] = {
    v.Bound: _Finder._bound,
    v.Binary: _Finder._binary,
    v.Call: _Finder._call,
    v.Compare: _Finder._compare,
    v.Attr: _Finder._attr,
    v.Subscript: _Finder._subscript,
    v.DictDisplay: _Finder._entries,
    v.FString: _Finder._text,
    v.Defined: _Finder._defined,
    v.Await: lambda finder, at, value: finder._inherit(at, value.value),
    v.Unpacked: lambda finder, at, value: finder._inherit(at, value.value),
    v.Unary: lambda finder, at, value: finder._inherit(at, value.operand),
    v.Element: lambda finder, at, value: finder._inherit(at, value.iterable),
    v.Comprehension: lambda finder, at, value: finder._inherit(at, value.item),
    v.Choice: lambda finder, at, value: finder._inherit(at, value.when_true, value.when_false),
    v.Logical: lambda finder, at, value: finder._inherit(at, *value.operands),
    v.Display: lambda finder, at, value: finder._inherit(at, *value.items),
}
