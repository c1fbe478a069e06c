"""Which strings a value may be, and which a container may hold.

A *pattern* is a string in which `WILDCARD` stands for any text.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import product

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import OUT_OF_STEPS

Patterns = frozenset[str]
WILDCARD = "\0"
ANYTHING: Patterns = frozenset({WILDCARD})
_MAX_STEPS = 20_000
_MAX_COMBINATIONS = 2_000
_COPIES = ("set", "frozenset", "tuple", "list", "sorted", "dict", "MappingProxyType")


def overlap(first: Iterable[str], second: Patterns) -> bool:
    """Whether some text could match a pattern of each."""
    wild = [one for one in second if WILDCARD in one]
    for pattern in first:
        if WILDCARD in pattern:
            if wild or any(_matches(pattern, text) for text in second):
                return True
        elif pattern in second or any(_matches(one, pattern) for one in wild):
            return True
    return False


def is_namespace(scope: Scope, value_id: Id) -> bool:
    """Whether a value is the module's own dict of names."""
    value = scope.get(scope.origin(value_id), v.Value)
    if type(value) is v.Call and not value.args:
        name = scope.path(value.func)
        return name == "globals" or (name in ("locals", "vars") and scope.kind == "module")
    if type(value) is v.Call:
        return scope.path(value.func) == "vars" and is_loaded_module(scope, value.args[0])
    is_dict = type(value) is v.Attr and value.name == "__dict__"
    return type(value) is v.Attr and is_dict and is_loaded_module(scope, value.base)


def is_loaded_module(scope: Scope, value_id: Id) -> bool:
    """Whether a value is `sys.modules[...]`."""
    entry = scope.get(scope.origin(value_id), v.Subscript)
    return entry is not None and scope.last_name(entry.base) == "modules"


class Texts:
    """Evaluates strings, given the patterns of some parameters."""

    def __init__(self, program: Program, given: Mapping[tuple[Scope, Id], Patterns] | None = None):
        self._program = program
        self._given = given or {}
        self._open: set[tuple[Scope, Id, bool]] = set()
        self._steps = 0

    def of(self, scope: Scope, value_id: Id) -> Patterns:
        """What a string may be."""
        return self._visit(scope, value_id, inside=False)

    def inside(self, scope: Scope, value_id: Id) -> Patterns:
        """What a container may hold; for a dict, its keys."""
        return self._visit(scope, value_id, inside=True)

    def _visit(self, scope: Scope, value_id: Id, *, inside: bool) -> Patterns:
        key = scope, value_id, inside
        self._steps += 1
        if value_id == NONE or key in self._open:
            return ANYTHING
        if self._steps > _MAX_STEPS:
            self._program.tracker.mask |= OUT_OF_STEPS
            return ANYTHING
        if not inside and (scope, value_id) in self._given:
            return self._given[scope, value_id]
        self._open.add(key)
        sources = self._sources(scope, value_id, inside)
        if sources is not None:
            found = _union(self._visit(*source, inside=inside) for source in sources)
        elif inside:
            found = self._content(scope, value_id)
        else:
            found = self._text(scope, scope.values[value_id])
        self._open.remove(key)
        return found

    def _sources(self, scope: Scope, value_id: Id, inside: bool) -> list[tuple[Scope, Id]] | None:
        """The values that a name or a choice stands for."""
        value = scope.values[value_id]
        if type(value) is v.Local:
            bindings = scope.reaching(value.value)
            return [(scope, one) for one in bindings if not scope.get(one, v.Opaque)]
        if type(value) is v.Bound:
            return [(scope, value.value), *(_additions(scope, value.name) if inside else ())]
        if type(value) is v.Choice:
            return [(scope, value.when_true), (scope, value.when_false)]
        if isinstance(value, (v.Outer, v.Attr)) and not is_namespace(scope, value_id):
            symbols = reference_symbols(self._program, scope, value_id)
            if symbols and all(type(one) is Binding for one in symbols):
                return [(one.scope, one.id) for one in symbols if type(one) is Binding]
        return None

    def _text(self, scope: Scope, value: v.Value) -> Patterns:
        if type(value) is v.Const:
            return frozenset({value.value} if isinstance(value.value, str) else ())
        if type(value) is v.Formatted:
            return self.of(scope, value.value) or ANYTHING
        if type(value) is v.FString:
            return _concatenated([self.of(scope, part) for part in value.parts])
        if type(value) is v.Binary and value.op == "+":
            return _concatenated([self.of(scope, value.left), self.of(scope, value.right)])
        if type(value) is v.Binary and value.op == "%":
            return frozenset(re.sub(r"%\w", WILDCARD, one) for one in self.of(scope, value.left))
        if type(value) is v.Element:
            return self.inside(scope, value.iterable)
        if type(value) is v.Unpacked and value.index == 0:
            element = scope.get(value.value, v.Element)
            call = scope.get(element.iterable, v.Call) if element else None
            method = scope.get(call.func, v.Attr) if call else None
            if method and method.name == "items":
                return self.inside(scope, method.base)
        return ANYTHING

    def _content(self, scope: Scope, value_id: Id) -> Patterns:
        value = scope.values[value_id]
        if is_namespace(scope, value_id):
            return frozenset()  # the names that the module has anyway
        if type(value) is v.Display:
            return _union(
                self.inside(scope, star.value)
                if (star := scope.get(item, v.Starred))
                else self.of(scope, item)
                for item in value.items
            )
        if type(value) is v.DictDisplay:
            return _union(
                self.inside(scope, item) if key == NONE else self.of(scope, key)
                for key, item in zip(value.keys, value.items, strict=True)
            )
        if type(value) is v.Comprehension:
            return self.of(scope, value.key if value.kind == "dict" else value.item)
        if type(value) is v.Binary and value.op in ("+", "|", "-"):
            return self.inside(scope, value.left) | self.inside(scope, value.right)
        return self._call_content(scope, value) if type(value) is v.Call else ANYTHING

    def _call_content(self, scope: Scope, call: v.Call) -> Patterns:
        name, method = scope.last_name(call.func), scope.get(call.func, v.Attr)
        if name in _COPIES:
            keywords = [one.name or WILDCARD for _, one in scope.each(call.keywords, v.Keyword)]
            return _union(self.inside(scope, one) for one in call.args).union(keywords)
        if method and name in ("keys", "copy"):
            return self.inside(scope, method.base)
        text = scope.literal(method.base) if method else None
        if name == "split" and isinstance(text, str) and not call.args:
            return frozenset(text.split())
        return ANYTHING


def _additions(scope: Scope, name: str) -> list[tuple[Scope, Id]]:
    """NONE, which is anything, if the module may add to a container after making it."""
    pattern = (
        rf"\b{re.escape(name)}(?:\[.*\]\s*=[^=]|\.(?:append|add|update|extend|insert|setdefault)\()"
    )
    lines = scope.module.lines
    is_changed = any(re.search(pattern, line) for line in lines if name in line)
    return [(scope, NONE)] if is_changed else []


def _union(sets: Iterable[Patterns]) -> Patterns:
    return frozenset().union(*sets)


def _concatenated(parts: list[Patterns]) -> Patterns:
    combinations = 1
    for part in parts:
        combinations *= len(part)
    if not 0 < combinations <= _MAX_COMBINATIONS:
        parts = [part if len(part) == 1 else ANYTHING for part in parts]
    return frozenset("".join(pieces) for pieces in product(*parts))


def _matches(pattern: str, text: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split(WILDCARD))), text, re.S) is not None
