"""One run of a function that an argument is followed through."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from smellscan.dataflow.evaluate import (
    ANY_VALUE,
    UNKNOWN,
    Constants,
    Evaluator,
    Items,
    Reference,
    is_scalar,
    only,
)
from smellscan.dataflow.evaluate.calls import COPIES, known_function
from smellscan.dataflow.evaluate.evaluator import table_of_key
from smellscan.dataflow.writes.changes import variable_changes
from smellscan.dataflow.writes.plain import Action
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Binding, Symbols
from smellscan.program.names.version_tests import truth
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.api._calls.runtime import declared_in, possible_subclasses, runtime_order

_MAX_NESTING = 4


class _Followed(Enum):
    CARRIER = auto()  # a collection that holds the keyword being followed, and perhaps others


CARRIER = _Followed.CARRIER


class Frame(Evaluator):
    """An error rests on what it decides, so it trusts only tables that are never handed on."""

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
        super().__init__(program, scope, {number: (given[number],) for number in given})
        self.keyword = keyword  # what a CARRIER holds
        self.receiver = receiver
        self.outer = outer
        self._nesting = nesting

    def value(self, value_id: Id) -> Any:
        """The one alternative that a value is, or UNKNOWN."""
        return only(self.of(value_id))

    def members(self, value_id: Id) -> tuple[Any, ...] | None:
        """The constants that a container holds, if it is known to hold no others."""
        found = self.value(value_id)
        return found.scalars if type(found) is Items else None

    def truth(self, test: Id) -> bool | None:
        """What a test comes to in this environment, if that is known."""
        known = self.value(test) is CARRIER or super().truth(test)
        return truth(self.program, self.scope, test) if known is None else known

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

    def compute(self, value_id: Id) -> Constants:
        """Adds the followed keyword, the class of `self` and the enclosing run."""
        value = self.scope.values[value_id]
        if self.keyword and self._carries(value):
            return (CARRIER,)
        # A loop over the keywords is taken at the pass for the one being followed.
        if self.keyword and self.value(_drawn_from(self.scope, value)) is CARRIER:
            return (self.keyword,)
        if type(value) is v.Attr and self.scope.method_of_self(value.base):
            return self._own_attribute(value_id, value)
        outer = self.outer
        while type(value) is v.Outer and outer:
            if value.name in outer.scope.body.bindings:
                return outer._at_end(value.name)
            outer = outer.outer
        return super().compute(value_id)

    def elsewhere(self, scope: Scope, value_id: Id) -> Constants:
        """The names that another scope reads are trusted no more than this one's."""
        if scope is self.scope:
            return self.of(value_id)
        if self._nesting > _MAX_NESTING:
            return ANY_VALUE
        return Frame(self.program, scope, {}, nesting=self._nesting + 1).of(value_id)

    def held(self, holder: Scope, name: str, found: Constants) -> Constants:
        """A container stays exact, if nothing could change it."""
        if not any(type(each) is Items and each.is_mutable for each in found):
            return found
        fate = variable_changes(self.program, holder, name, False)
        is_kept = all(write.into or write.action is Action.REORDERS for write in fate.writes)
        return found if is_kept and not fate.is_lost else ANY_VALUE

    def bound_to(self, symbols: Symbols, reference: Id) -> Constants:
        """Only a string or a table with something in it: other code fills in the rest."""
        binding = symbols[0] if len(symbols) == 1 else None
        if type(binding) is not Binding:
            return ANY_VALUE
        if binding.defined:
            return (Reference(self.scope, reference),)
        is_shared = binding.scope.kind in ("module", "class")
        found = only(super().bound_to(symbols, reference)) if is_shared else UNKNOWN
        is_filled = type(found) is str or (type(found) is Items and bool(found.items))
        return (found,) if is_filled else ANY_VALUE

    def _carries(self, value: v.Value) -> bool:
        """Whether a value is made from a CARRIER in a way that keeps the keyword."""
        sources: list[Id] = []
        if type(value) is v.DictDisplay:
            sources = [item for at, item in enumerate(value.items) if value.keys[at] == NONE]
        elif type(value) is v.Binary and value.op == "|":
            sources = [value.left, value.right]
        elif type(value) is v.Binary and value.op == "-" and self.value(value.left) is CARRIER:
            removed = self.members(value.right)
            return removed is not None and self.keyword not in removed
        elif type(value) is v.Call:
            method = self.scope.get(value.func, v.Attr)
            if known_function(self, value) in (*COPIES, "builtins.len"):
                keywords = self.scope.each(value.keywords, v.Keyword)
                sources = value.args[:1] + [each.value for _, each in keywords if not each.name]
            elif method and method.name in ("keys", "copy"):
                sources = [method.base]
        return any(self.value(source) is CARRIER for source in sources)

    def _at_end(self, name: str) -> Constants:
        """The value that a closure sees of a local name."""
        found = ANY_VALUE
        for binding in self.scope.body.bindings.get(name, ()):
            runs = self.runs(self.scope.values[binding])
            if runs is not False:
                found = self.of(binding) if runs else ANY_VALUE
        is_rebound = any(name in inner.body.outer_writes for inner in self.scope.walk())
        return ANY_VALUE if is_rebound else found

    def _own_attribute(self, value_id: Id, read: v.Attr) -> Constants:
        program, cls = self.program, self.receiver
        declared = declared_in(program, runtime_order(program, cls) if cls else (), read.name)
        stored = self.value(read.refined)
        if is_scalar(stored) or type(stored) is Reference:
            return ANY_VALUE if declared else (stored,)
        found = self.bound_to(declared[1], value_id) if declared else ANY_VALUE
        if cls is None or not isinstance(only(found), (str, Items)):
            return ANY_VALUE
        heirs = possible_subclasses(program, cls, read.name)
        return ANY_VALUE if any(read.name in heir.body.bindings for heir in heirs) else found


def _drawn_from(scope: Scope, value: v.Value) -> Id:
    """The collection whose item or key a loop's variable is; else NONE."""
    if type(value) is v.Element:
        return value.iterable
    return table_of_key(scope, value) if type(value) is v.Unpacked else NONE
