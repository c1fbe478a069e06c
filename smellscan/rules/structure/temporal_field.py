"""Fields that only carry a value from one call to the next."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions import conditions_at
from smellscan.dataflow.reach import Step, Walk
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import subclasses
from smellscan.program.types.stores import project_stores
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._class_parts import SelfUse, methods_of, self_uses
from smellscan.rules.structure._wording import quoted

Uses = dict[str, list[tuple[Scope, SelfUse]]]  # by attribute name, each with its method

_CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__"})
_CONTEXT_MANAGER = frozenset({"__enter__", "__aenter__"})
_SHOWN = 3


class Spared(Reason):
    """See the rule's page."""

    CONTEXT_MANAGER = "context-manager"
    SET_UP_METHOD = "set-up-method"


class _Carrier(NamedTuple):
    """A field, the one place that sets it, and the methods that need it set."""

    writer: Scope
    store: SelfUse
    readers: dict[Scope, SelfUse]


class TemporalField(ProgramRule):
    """One finding for each method that others silently need to have run."""

    name = "temporal-field"
    family = "structure"
    level = Level.NOTE
    preview = True
    tables = (Lexicon,)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each class of a module."""
        for cls in () if module.is_test else module.scope.children:
            by_writer: dict[Scope, list[_Carrier]] = {}
            is_plain = cls.kind == "class" and not cls.header.bases
            for carrier in _carriers(program, cls) if is_plain else ():
                by_writer.setdefault(carrier.writer, []).append(carrier)
            for writer, carriers in by_writer.items():
                finding, reason = self._finding(carriers), _excuse(program, writer)
                yield self.exempt(reason, finding.location) if reason else finding

    def _finding(self, carriers: list[_Carrier]) -> Finding:
        writer, store, _ = carriers[0]
        readers = {one: use for carrier in carriers for one, use in carrier.readers.items()}
        names = quoted((method.name for method in readers), _SHOWN)
        fields = quoted((f"self.{carrier.store.name}" for carrier in carriers), _SHOWN)
        return self.finding(
            f"{names} only work{'s' * (len(readers) == 1)} after `{writer.name}` has set {fields}",
            store.scope.head(store.id),
            evidence=[
                Evidence(f"`{method.name}` uses `{use.name}` unchecked", use.scope.head(use.id))
                for method, use in list(readers.items())[:_SHOWN]
            ],
            help=f"have `{writer.name}` return what it makes, and pass that as an argument",
            subject=writer.name,
        )


def _carriers(program: Program, cls: Scope) -> Iterator[_Carrier]:
    uses: Uses = {}
    for method in methods_of(cls):
        for use in self_uses(program, method):
            uses.setdefault(use.name, []).append((method, use))
    for name in uses:
        carrier = None if _has_class_value(cls, name) else _carrier(program, name, uses)
        if carrier and _is_only_set_here(program, cls, name):
            yield carrier


def _carrier(program: Program, name: str, uses: Uses) -> _Carrier | None:
    stores = [(method, use) for method, use in uses[name] if _gives_value(use)]
    if len({method for method, _ in stores}) != 1:
        return None
    writer, store = stores[0]
    reads = [(method, use) for method, use in uses[name] if use.stored is None]
    if writer.name in _CONSTRUCTORS or any(_is_tested(use) for _, use in reads):
        return None
    leading = _callers(writer, uses)
    if any(method.name in _CONSTRUCTORS for method in leading):
        return None
    readers: dict[Scope, SelfUse] = {}
    for method, use in reads:
        if method not in leading and _needs_value(use) and not _is_guarded(program, use):
            readers.setdefault(method, use)
    return _Carrier(writer, store, readers) if readers else None


def _gives_value(use: SelfUse) -> bool:
    if use.stored is None:
        return False
    const = use.scope.get(use.stored, v.Const)
    return const is None or const.value is not None


def _has_class_value(cls: Scope, name: str) -> bool:
    bounds = cls.each(cls.body.bindings.get(name, []), v.Bound)
    consts = (cls.get(bound.value, v.Const) for _, bound in bounds)
    return any(const is None or const.value is not None for const in consts)


def _excuse(program: Program, writer: Scope) -> Spared | None:
    """What tells callers the order."""
    if not _CONTEXT_MANAGER.isdisjoint(writer.outer.body.bindings):
        return Spared.CONTEXT_MANAGER
    known = lexicon(program).design
    verb = next((word for word in words_of(writer.name) if word not in known.flavours), "")
    is_special = writer.name.startswith("__") or bool(writer.decorator_names)
    return Spared.SET_UP_METHOD if is_special or verb in known.set_up else None


def _needs_value(use: SelfUse) -> bool:
    """Whether a read would fail on None. One that only hands the value on may mean "not yet"."""
    for value in use.scope.values[use.id + 1 :]:
        if isinstance(value, (v.Attr, v.Subscript)):
            operands = [value.base]
        elif type(value) is v.Call:
            operands = [value.func, *value.args]
        elif type(value) is v.Binary:
            operands = [value.left, value.right]
        elif type(value) is v.Compare:
            operands = [] if value.ops[0] in ("==", "!=") else value.operands
        else:
            operands = [value.iterable] if type(value) is v.Element else []
        if use.id in operands:
            return True
    return False


def _is_tested(use: SelfUse) -> bool:
    """Whether a read checks that the field has a value, as a cache or lazy property does."""
    scope = use.scope
    for value in scope.values[use.id + 1 : use.id + 3]:
        if type(value) is v.Compare and use.id in value.operands and "is" in value.ops[0]:
            return True
    tests = (one for one in scope.body.contexts if one.kind in (Within.TEST, Within.PASSED))
    return any(one.value == use.id for one in tests)


def _is_guarded(program: Program, use: SelfUse) -> bool:
    """Whether a read comes after a test of another field, such as `if not self.loaded: raise`."""
    return any(
        (field := condition.scope.get(condition.test, v.Attr))
        and condition.scope.method_of_self(field.base)
        for condition in conditions_at(program, use.scope, use.scope.values[use.id])
    )


def _callers(writer: Scope, uses: Uses) -> list[Scope]:
    """The writer, and the methods that lead to it."""

    def mentions(callee: Scope) -> list[Step]:
        return [Step(method, use.id, callee) for method, use in uses.get(callee.name, ())]

    return [reached.scope for reached in Walk([writer], mentions, backwards=True)]


def _is_only_set_here(program: Program, cls: Scope, name: str) -> bool:
    """Whether no subclass, `hasattr` or outside code has a say in the field."""
    if subclasses(program, cls) or any(
        scope.number in cls.module.facts.index.get("call:hasattr", ())
        for scope in cls.module.scopes_with("text:" + name)
    ):
        return False
    return all(store.owner or store.scope.module.is_test for store in project_stores(program, name))
