"""Works out the values and tests of one run of a function, from the arguments that are known."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Binding, Symbols, reference_symbols
from smellscan.program.names.version_tests import truth
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.stores import project_stores, self_stores
from smellscan.rules.api._calls.runtime import declared_in, possible_classes, runtime_order
from smellscan.rules.api._calls.tables import is_never_changed


class Marker(Enum):
    """A value that is not a constant."""

    UNKNOWN = auto()
    UNBOUND = auto()
    CARRIER = auto()  # a collection that holds the keyword being followed, and perhaps others


class Reference(Struct, frozen=True):
    """A function or class, as some scope spells it."""

    scope: Scope
    id: Id


class Keys(Struct, frozen=True):
    """A dict of which only the keys are known."""

    items: tuple[Any, ...]


UNKNOWN, CARRIER = Marker.UNKNOWN, Marker.CARRIER
_TEXT_METHODS = frozenset(
    {"lower", "upper", "casefold", "strip", "lstrip", "rstrip", "replace", "startswith", "endswith"}
)
_COPYING = frozenset({"frozenset", "set", "tuple", "list", "sorted", "dict", "MappingProxyType"})
_NEVER_TEXT = frozenset({"bool", "int", "float", "list", "tuple", "dict", "set", "bytes", "type"})
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {"==": operator.eq, "!=": operator.ne}
_MAX_NESTING = 4


class Frame:
    """One run of a scope. `given` holds the values of its parameters."""

    def __init__(
        self,
        program: Program,
        scope: Scope,
        given: Mapping[Id, Any],
        *,
        keyword: str = "",
        receiver: Scope | None = None,
        outer: Frame | None = None,
        nesting: int = 0,
    ) -> None:
        self.program = program
        self.scope = scope
        self.keyword = keyword  # what a CARRIER holds
        self.receiver = receiver
        self.outer = outer
        self._nesting = nesting
        self._known: dict[Id, Any] = dict(given)

    def value(self, value_id: Id) -> Any:
        """A constant, a tuple of them, Keys, a Reference or a Marker."""
        if value_id == NONE:
            return UNKNOWN
        if value_id not in self._known:
            self._known[value_id] = UNKNOWN
            value = self.scope.values[value_id]
            rule = _RULES.get(type(value))
            self._known[value_id] = rule(self, value_id, value) if rule else UNKNOWN
        return self._known[value_id]

    def truth(self, test: Id) -> bool | None:
        """What a test comes to, if that is known."""
        logical = self.scope.get(test, v.Logical)
        if logical:
            results = [self.truth(one) for one in logical.operands]
            decisive = logical.op == "or"
            return decisive if decisive in results else None if None in results else not decisive
        found = self.value(test)
        if found is CARRIER or isinstance(found, Reference):
            return True
        if isinstance(found, Marker):
            return truth(self.program.libraries.environment, self.scope, test)
        return bool(found.items if isinstance(found, Keys) else found)

    def runs(self, value: v.Value, within: int = 0) -> bool | None:
        """Whether the tests around a value, up to the context `within`, let it run."""
        contexts, number = self.scope.body.contexts, value.context
        verdict: bool | None = True
        while number not in (within, 0):
            context = contexts[number]
            if context.kind is Within.TEST:
                known = self.truth(context.value)
                if known == (not context.holds):
                    return False
                verdict = None if known is None else verdict
            elif context.kind is not Within.PASSED:
                verdict = None
            number = context.parent
        return verdict

    def members(self, value_id: Id) -> tuple[Any, ...] | None:
        """The constants that a container holds, if it is known to hold no others."""
        found = self.value(value_id)
        return found.items if isinstance(found, Keys) else found if type(found) is tuple else None

    def at_end(self, name: str) -> Any:
        """The value that a closure sees of a local name."""
        found = UNKNOWN
        for binding in self.scope.body.bindings.get(name, ()):
            runs = self.runs(self.scope.values[binding])
            if runs is not False:
                found = self.value(binding) if runs else UNKNOWN
        is_rebound = any(name in one.body.outer_writes for one in self.scope.walk())
        return UNKNOWN if is_rebound else found

    def constant(self, symbols: Symbols, value_id: Id) -> Any:
        """The value of a module's or class's name."""
        symbol = symbols[0] if len(symbols) == 1 else None
        if type(symbol) is not Binding or self._nesting > _MAX_NESTING:
            return UNKNOWN
        if symbol.defined:
            return Reference(self.scope, value_id)
        if symbol.scope.kind not in ("module", "class") or symbol.scope.module.is_stub:
            return UNKNOWN
        found = Frame(self.program, symbol.scope, {}, nesting=self._nesting + 1).value(symbol.id)
        # A name that holds None, a flag or nothing yet is a placeholder for other code to fill.
        if not isinstance(found, (str, tuple, Keys)) or found in ((), Keys(())):
            return UNKNOWN
        return found if is_never_changed(self.program, symbol.scope, symbol.name) else UNKNOWN


def is_constant(found: Any) -> bool:
    """Whether a folded value is a string, a number, None or the like."""
    return not isinstance(found, (Marker, Reference, Keys, tuple))


def _same(options: list[Any]) -> Any:
    bound = [one for one in options if one is not Marker.UNBOUND]
    return bound[0] if bound and all(one == bound[0] for one in bound) else UNKNOWN


def _local(frame: Frame, _: Id, value: v.Local) -> Any:
    found = frame.value(value.value)
    is_mutable = type(found) is tuple or isinstance(found, Keys)
    return (
        UNKNOWN
        if is_mutable and not is_never_changed(frame.program, frame.scope, value.name)
        else found
    )


def _outer(frame: Frame, value_id: Id, value: v.Outer) -> Any:
    outer = frame.outer
    while outer and value.name not in outer.scope.body.bindings:
        outer = outer.outer
    if outer:
        return outer.at_end(value.name)
    return frame.constant(reference_symbols(frame.program, frame.scope, value_id), value_id)


def _attr(frame: Frame, value_id: Id, value: v.Attr) -> Any:
    program, scope = frame.program, frame.scope
    if value.refined != NONE and not isinstance(
        found := frame.value(value.refined), (Marker, tuple, Keys)
    ):
        owners = runtime_order(program, frame.receiver) if frame.receiver else ()
        return (
            found
            if scope.method_of_self(value.base) and not declared_in(program, owners, value.name)
            else UNKNOWN
        )
    if not (frame.receiver and scope.method_of_self(value.base)):
        is_local = (
            scope.kind == "function"
            and scope.path(value_id).partition(".")[0] in scope.body.bindings
        )
        return frame.constant(
            () if is_local else reference_symbols(program, scope, value_id), value_id
        )
    order = runtime_order(program, frame.receiver)
    declared = declared_in(program, order, value.name)
    if declared is None or any(
        isinstance(one, Scope) and self_stores(program, one, value.name) for one in order
    ):
        return UNKNOWN
    found = frame.constant(declared[1], value_id)
    if isinstance(found, (Marker, Reference)) or any(project_stores(program, value.name)):
        return UNKNOWN
    classes = possible_classes(program, frame.receiver)
    is_shared = classes and not any(value.name in one.body.bindings for one in classes[1:])
    return found if is_shared else UNKNOWN


def _choice(frame: Frame, _: Id, value: v.Choice) -> Any:
    known = frame.truth(value.test)
    if known is None:
        return _same([frame.value(value.when_true), frame.value(value.when_false)])
    return frame.value(value.when_true if known else value.when_false)


def _logical(frame: Frame, _: Id, value: v.Logical) -> Any:
    for operand in value.operands[:-1]:
        known = frame.truth(operand)
        if known is None:
            return UNKNOWN
        if known == (value.op == "or"):
            return frame.value(operand)
    return frame.value(value.operands[-1])


def _unary(frame: Frame, _: Id, value: v.Unary) -> Any:
    known = frame.truth(value.operand) if value.op == "not" else None
    return UNKNOWN if known is None else not known


def _compare(frame: Frame, _: Id, value: v.Compare) -> Any:
    if len(value.ops) != 1:
        return UNKNOWN
    op, left = value.ops[0], frame.value(value.operands[0])
    if isinstance(left, Marker):
        return UNKNOWN
    right = frame.value(value.operands[1])
    if op in ("in", "not in"):
        members = frame.members(value.operands[1])
        return (
            UNKNOWN
            if members is None or not is_constant(left)
            else (left in members) == (op == "in")
        )
    if isinstance(right, Marker):
        return UNKNOWN
    if op in ("is", "is not") and any(one is None or type(one) is bool for one in (left, right)):
        return (left is right) == (op == "is")
    is_plain = is_constant(left) and is_constant(right) and op in _ORDERINGS
    return _ORDERINGS[op](left, right) if is_plain else UNKNOWN


def _matches(frame: Frame, value_id: Id, value: v.Matches) -> Any:
    subject, options = frame.value(value.subject), [frame.value(one) for one in value.constants]
    if not value.classes and not options:
        return (
            True
            if frame.scope.source(value).isidentifier()
            and frame.scope.source(value).lower() == frame.scope.source(value)
            else UNKNOWN
        )
    return (
        subject in options
        if not value.classes and all(map(is_constant, (subject, *options)))
        else UNKNOWN
    )


def _spread(frame: Frame, value_id: Id) -> tuple[Any, ...] | None:
    starred = frame.scope.get(value_id, v.Starred)
    if starred:
        return frame.members(starred.value)
    found = frame.value(value_id)
    return (found,) if is_constant(found) else None


def _display(frame: Frame, _: Id, value: v.Display) -> Any:
    parts = [_spread(frame, one) for one in value.items]
    return UNKNOWN if None in parts else tuple(one for part in parts for one in part or ())


def _dict(frame: Frame, _: Id, value: v.DictDisplay) -> Any:
    pairs = list(zip(value.keys, value.items, strict=True))
    if any(key == NONE and frame.value(item) is CARRIER for key, item in pairs):
        return CARRIER
    parts = [frame.members(item) if key == NONE else _spread(frame, key) for key, item in pairs]
    return UNKNOWN if None in parts else Keys(tuple(one for part in parts for one in part or ()))


def _binary(frame: Frame, _: Id, value: v.Binary) -> Any:
    left, right = frame.value(value.left), frame.value(value.right)
    if value.op == "|" and CARRIER in (left, right):
        return CARRIER
    if value.op == "-" and left is CARRIER:
        removed = frame.members(value.right)
        return CARRIER if removed is not None and frame.keyword not in removed else UNKNOWN
    return (
        left + right if value.op in ("+", "|") and type(left) is type(right) is tuple else UNKNOWN
    )


def _element(frame: Frame, _: Id, value: v.Element) -> Any:
    """A loop over the keywords is taken at the pass for the one being followed."""
    return frame.keyword if frame.value(value.iterable) is CARRIER else UNKNOWN


def _unpacked(frame: Frame, _: Id, value: v.Unpacked) -> Any:
    scope = frame.scope
    element = scope.get(value.value, v.Element)
    call = scope.get(element.iterable, v.Call) if element and value.index == 0 else None
    method = scope.get(call.func, v.Attr) if call else None
    is_key = method and method.name == "items" and frame.value(method.base) is CARRIER
    return frame.keyword if is_key else UNKNOWN


def _call(frame: Frame, _: Id, value: v.Call) -> Any:
    scope = frame.scope
    name, method = scope.last_name(value.func), scope.get(value.func, v.Attr)
    if name == "cast" and len(value.args) == 2:
        return frame.value(value.args[1])
    if method and name != "MappingProxyType" and scope.path(method.base) != "copy":
        return _method(frame, name, method.base, value)
    if name not in (*_COPYING, "copy", "deepcopy", "str", "callable", "isinstance", "len"):
        return UNKNOWN
    first = frame.value(value.args[0]) if value.args else UNKNOWN
    if isinstance(first, str):
        return _of_text(frame, name, first, value)
    spread = [
        frame.value(one.value) for _, one in scope.each(value.keywords, v.Keyword) if not one.name
    ]
    if CARRIER in (first, *spread):
        return CARRIER if name not in ("str", "callable", "isinstance") else UNKNOWN
    members = frame.members(value.args[0]) if name in _COPYING and len(value.args) == 1 else None
    return (
        UNKNOWN
        if members is None or value.keywords
        else first
        if name in ("dict", "MappingProxyType")
        else members
    )


def _of_text(frame: Frame, name: str, text: str, call: v.Call) -> Any:
    if name == "isinstance" and len(call.args) == 2:
        listed = frame.scope.get(call.args[1], v.Display)
        names = {frame.scope.last_name(one) for one in (listed.items if listed else call.args[1:])}
        return True if "str" in names else False if names <= _NEVER_TEXT else UNKNOWN
    return {"str": text, "callable": False}.get(name, UNKNOWN)


def _method(frame: Frame, name: str, base: Id, call: v.Call) -> Any:
    if name not in _TEXT_METHODS and name not in ("keys", "copy", "get"):
        return UNKNOWN
    owner, arguments = frame.value(base), [frame.value(one) for one in call.args]
    if name in ("keys", "copy"):
        return owner if owner is CARRIER or isinstance(owner, Keys) else UNKNOWN
    if call.keywords or any(isinstance(one, (Marker, Reference, Keys)) for one in arguments):
        return UNKNOWN
    if name == "get":
        is_absent = isinstance(owner, Keys) and arguments and arguments[0] not in owner.items
        return (*arguments, None)[1] if is_absent else UNKNOWN
    try:
        return getattr(owner, name)(*arguments) if isinstance(owner, str) else UNKNOWN
    except TypeError:
        return UNKNOWN


_RULES: dict[type[v.Value], Callable[[Frame, Id, Any], Any]] = {
    v.Const: lambda frame, _, value: value.value,
    v.Opaque: lambda frame, _, value: Marker.UNBOUND if value.kind == "unbound" else UNKNOWN,
    v.Bound: lambda frame, _, value: frame.value(value.value),
    v.Tested: lambda frame, _, value: frame.value(value.value),
    v.OneOf: lambda frame, _, value: _same([frame.value(one) for one in value.options]),
    v.Local: _local,
    v.Outer: _outer,
    v.Attr: _attr,
    v.Choice: _choice,
    v.Logical: _logical,
    v.Unary: _unary,
    v.Compare: _compare,
    v.Matches: _matches,
    v.Display: _display,
    v.DictDisplay: _dict,
    v.Binary: _binary,
    v.Element: _element,
    v.Unpacked: _unpacked,
    v.Call: _call,
}
