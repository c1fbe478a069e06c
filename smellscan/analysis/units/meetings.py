"""Finds, by spelling alone, the places where a value that may have a unit meets another."""

from enum import Enum, auto

from msgspec import Struct

from smellscan.analysis.effects_table import spelled_name
from smellscan.analysis.units.apis import api_index
from smellscan.analysis.units.declared import documented_units, unit_types
from smellscan.analysis.units.naming import vocabulary
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.tracking import query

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
_ORDERINGS = frozenset({"<", "<=", ">", ">=", "==", "!="})
_INNER = {
    v.Keyword: "value",
    v.Await: "value",
    v.Unpacked: "value",
    v.Unary: "operand",
    v.Element: "iterable",
    v.Comprehension: "item",
}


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


class Meeting(Struct, frozen=True):
    """`value` meets `other` at `at`.

    `other` is an operand, the target, the key, the call or the format. For a default it is the
    function's Defined, and for a return NONE.
    """

    way: Way
    value: Id
    other: Id
    at: Id


def key_of(scope: Scope, value_id: Id) -> str:
    """A literal string used as a key; else empty."""
    const = scope.get(value_id, v.Const)
    return const.value if const and isinstance(const.value, str) else ""


def seeded_scopes(program: Program, module: Module) -> list[Scope]:
    """The scopes that spell something with a unit."""
    is_seed = seeds(program)
    numbers = {
        number for key, found in module.facts.index.items() if is_seed[key] for number in found
    }
    return [
        scope
        for scope in module.scopes
        if scope.number in numbers
        or any(map(is_seed.__getitem__, scope.body.bindings))
        or _declared(program, scope)
    ]


class Seeds(dict[str, bool]):
    """Whether a name, or an index key, suggests a unit. That depends only on the tables."""

    def __init__(self, program: Program) -> None:
        self._names, apis = vocabulary(program), api_index(program)
        self._members = frozenset((*apis.attributes, *apis.names))
        self._producers = apis.producers

    def __missing__(self, key: str) -> bool:
        kind, _, name = key.rpartition(":")
        names = self._names
        if kind in ("call", "def", "alias"):
            is_seed = name in self._producers or names.signature(name).returns is not None
            is_seed = is_seed or (kind == "alias" and names.unit(name) is not None)
        else:
            is_seed = (name in self._members and bool(kind)) or (
                names.may_state(name) and names.unit(name) is not None
            )
        self[key] = is_seed
        return is_seed


@query(on_cycle=None)
def seeds(program: Program) -> Seeds:
    """The test for names that suggest a unit."""
    return Seeds(program)


@query(on_cycle=())
def meetings(program: Program, scope: Scope, name: str) -> tuple[Meeting, ...]:
    """Where what one name holds meets something; with no name, whatever spells a unit."""
    return tuple(_Finder(program, scope, name).find())


def _declared(program: Program, scope: Scope) -> set[str]:
    """The names that an annotation or the docstring may give a unit."""
    found = set(documented_units(program, scope))
    types = unit_types(program)
    if not types and "use:Annotated" not in scope.module.facts.index:
        return found
    marks = types | {"Annotated"}
    if scope.definition:
        outer, header = scope.outer, scope.header
        found.update(one.name for one in header.parameters if _marked(outer, one.annotation, marks))
        found.update(["return"] if _marked(outer, header.returns, marks) else [])
    for name, bindings in scope.body.bindings.items():
        if any(_marked(scope, one.annotation, marks) for _, one in scope.each(bindings, v.Bound)):
            found.add(name)
    return found


def _marked(scope: Scope, annotation: Id, marks: frozenset[str]) -> bool:
    value = scope.values[annotation] if annotation != NONE else None
    if isinstance(value, v.Subscript):
        return _marked(scope, value.base, marks) or _marked(scope, value.index, marks)
    if isinstance(value, v.Binary):
        return _marked(scope, value.left, marks) or _marked(scope, value.right, marks)
    return (scope.last_name(annotation) or key_of(scope, annotation)) in marks


class _Finder:
    """One pass over a scope's values, which marks those that derive from a seed as live."""

    def __init__(self, program: Program, scope: Scope, name: str) -> None:
        self._program, self._scope = program, scope
        self._name = name
        self._seeds = seeds(program)
        self._names = {name} if name else _declared(program, scope)
        self._live: set[Id] = set()
        self._found: list[Meeting] = []

    def find(self) -> list[Meeting]:
        scope, live = self._scope, self._live
        tests = {v.Bound: self._bound, v.Binary: self._binary, v.Call: self._call}
        for value_id, value in enumerate(scope.values):
            if type(value) is v.Const:
                continue
            if type(value) is v.Local or type(value) is v.Outer:
                is_live = self._is_seed(value.name)
            elif type(value) is v.Attr:
                is_live = self._is_seed(value.name, "use:") or value.refined in live
            else:
                is_live = tests.get(type(value), self._other)(value_id, value)  # type: ignore[operator]
            if is_live:
                live.add(value_id)
        for store in scope.body.stores:
            if store.value != NONE and (store.value in live or store.target in live):
                self._add(Way.ASSIGNMENT, store.value, store.target, store.value)
        is_stated = "return" in self._names or self._is_seed(scope.name, "def:")
        for result in scope.body.returns:
            if result != NONE and (is_stated or result in live):
                self._add(Way.RETURN, result, NONE, result)
        return self._found

    def _is_seed(self, name: str, kind: str = "") -> bool:
        return name in self._names or (not self._name and self._seeds[kind + name])

    def _add(self, way: Way, value: Id, other: Id, at: Id) -> None:
        if type(self._scope.values[value]) not in (v.Const, v.FString, v.Compare, v.Defined):
            self._found.append(Meeting(way, value, other, at))

    def _pair(self, way: Way, first: Id, second: Id, at: Id) -> None:
        is_literal = type(self._scope.values[second]) in (v.Const, v.FString)
        if not is_literal and (first in self._live or second in self._live):
            self._add(way, first, second, at)

    def _bound(self, value_id: Id, bound: v.Bound) -> bool:
        is_live = bound.value in self._live
        is_given = bound.value != NONE and bound.name.isidentifier()
        if is_given and (is_live or self._is_seed(bound.name)):
            self._add(Way.ASSIGNMENT, bound.value, value_id, bound.value)
        if is_live:
            self._names.add(bound.name)
        return is_live

    def _binary(self, value_id: Id, binary: v.Binary) -> bool:
        left, right = binary.left, binary.right
        if left not in self._live and right not in self._live:
            return False
        if binary.op in ("+", "-"):
            if type(self._scope.values[left]) is v.Const:
                left, right = right, left
            self._add(Way.SUM, left, right, value_id)
        return True

    def _call(self, value_id: Id, call: v.Call) -> bool:
        scope, live = self._scope, self._live
        callee = scope.values[call.func]
        name = getattr(callee, "name", "")
        is_live = self._is_seed(name, "call:")
        if type(callee) is v.Attr:
            is_live = is_live or (
                callee.base in live and (name in KEEPING_METHODS or name in LOOKUPS)
            )
        elif name and not is_live and "import:*" in scope.module.facts.index:
            is_live = self._is_seed(spelled_name(scope, call), "call:")
        if name in LOOKUPS:
            keys = (key_of(scope, one) for one in call.args[:2])
            is_live = is_live or any(key and self._is_seed(key, "text:") for key in keys)
        if live.isdisjoint(call.args) and live.isdisjoint(call.keywords):
            return is_live
        if len(call.args) > 1 and (name in CHOOSERS or name in _COMPARERS):
            way = Way.CHOICE if name in CHOOSERS else Way.COMPARISON
            arguments = call.args if name in CHOOSERS else call.args[:2]
            for position, argument in enumerate(arguments):
                for later in arguments[position + 1 : position + 4]:
                    self._pair(way, argument, later, value_id)
        keywords = (one.value for _, one in scope.each(call.keywords, v.Keyword) if one.name)
        for argument in (*call.args, *keywords):
            if argument in live:
                self._add(Way.ARGUMENT, argument, value_id, argument)
        is_keeping = name in CHOOSERS or name in KEEPING_FUNCTIONS or name in ("divmod", "len")
        return is_live or is_keeping or bool(self._program.project.paths_with("def:" + name))

    def _other(self, value_id: Id, value: v.AnyValue) -> bool:
        live, scope = self._live, self._scope
        if inner := _INNER.get(type(value)):
            return getattr(value, inner) in live
        if type(value) is v.Subscript:
            key = key_of(scope, value.index)
            is_stated = bool(key) and self._is_seed(key, "text:")
            return is_stated or value.base in live or value.refined in live
        if type(value) is v.Compare:
            for op, left, right in zip(value.ops, value.operands, value.operands[1:], strict=False):
                if op in _ORDERINGS:
                    self._pair(Way.COMPARISON, left, right, value_id)
        elif type(value) is v.Choice:
            return value.when_true in live or value.when_false in live
        elif type(value) is v.Logical:
            return not live.isdisjoint(value.operands)
        elif type(value) is v.Display:
            return not live.isdisjoint(value.items)
        elif type(value) is v.DictDisplay:
            return self._entries(value)
        elif type(value) is v.Formatted and value.value in live and value.spec != NONE:
            self._add(Way.FORMAT, value.value, value_id, value.value)
        elif type(value) is v.Imported:
            return self._is_seed(value.name)
        elif type(value) is v.Defined:
            for parameter in scope.body.definitions[value.index].parameters:
                if parameter.default in live:
                    self._add(Way.DEFAULT, parameter.default, value_id, parameter.default)
        return False

    def _entries(self, display: v.DictDisplay) -> bool:
        is_live = False
        for key_id, item in zip(display.keys, display.items, strict=True):
            key = key_of(self._scope, key_id)
            if key and (item in self._live or self._is_seed(key, "text:")):
                self._add(Way.ENTRY, item, key_id, item)
                is_live = is_live or (item in self._live and not self._seeds[key])
        return is_live
