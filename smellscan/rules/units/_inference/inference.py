"""Infers a value's unit from the evidence behind it.

`dataflow.trace` says where a value comes from, and this folds the units of those places into one.
A function's result is summarised once, in terms of its own parameters where they state no unit,
and the summary is applied to each call's arguments. A helper can so serve several units.
"""

from collections.abc import Callable, Hashable, Iterable

from msgspec.structs import replace

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit
from smellscan.conventions.words import words_of
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.trace.calls import argument_moves
from smellscan.dataflow.trace.fields import field_moves, getters, own_ancestors
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import Path, Place, attribute, item
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import class_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.scope import Scope
from smellscan.program.types.stores import self_stores
from smellscan.rules.units._inference.apis import api_member, api_result
from smellscan.rules.units._inference.arithmetic import Arithmetic, combined
from smellscan.rules.units._inference.forms import (
    is_increment,
    is_percentage,
    is_sure_to_miss,
    is_update,
    text_at,
)
from smellscan.rules.units._inference.measures import (
    Link,
    Measure,
    Step,
    Variable,
    agreed,
    checked_by_literal,
    fault,
    stated,
)
from smellscan.rules.units._inference.stated import (
    by_name,
    by_option,
    for_binding,
    for_field,
    for_result,
    is_named_for_source,
)

_MAX_STEPS = 3000
_BUFFERS = frozenset({"builtins.bytes", "builtins.bytearray"})  # data, and no count of it


class _Parts(Flows):
    """Follows a part of a container to the expression that it was given, and no further."""

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        return super().moves(scope, value_id, path) if path else ()

    def targets(self, scope: Scope, call_id: Id) -> list[CallSite]:
        return [site for site in super().targets(scope, call_id) if not site.is_override]

    def is_followed(self, scope: Scope, read_id: Id, path: Path) -> bool:
        read = scope.get(read_id, v.Attr)
        return bool(read and scope.method_of_self(read.base))


class Inference:
    """A search, with the summaries that it has worked out so far."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.flows = _Parts(program)
        self._answers: dict[Hashable, Measure | None] = {}
        self._unsettled: set[Hashable] = set()  # being answered, or answered from one that was
        self._cycles = self._steps = 0

    def restart(self) -> None:
        """Begin a new question. What was learnt inside a cycle depends on where it was entered."""
        for key in self._unsettled:
            del self._answers[key]
        self._unsettled.clear()
        self._steps = 0

    def once(self, key: Hashable, compute: Callable[[], Measure | None]) -> Measure | None:
        """Remember an answer. A question that leads back to itself gets None there."""
        if key in self._answers:
            self._cycles += key in self._unsettled
            return self._answers[key]
        self._steps += 1
        if self._steps > _MAX_STEPS:
            self.program.tracker.mask |= OUT_OF_STEPS
            return None
        cycles = self._cycles
        self._answers[key] = None
        self._unsettled.add(key)
        answer = self._answers[key] = compute()
        if cycles == self._cycles and self._steps <= _MAX_STEPS:
            self._unsettled.remove(key)
        return answer

    def measure(self, scope: Scope, value_id: Id) -> Measure | None:
        """The unit of a value. That of a list is the unit of its items."""
        if value_id == NONE or type(scope.values[value_id]) is v.Const:
            return None
        return self.once((scope, value_id), lambda: self._measure(scope, value_id))

    def alternatives(self, scope: Scope, value_id: Id) -> list[Id]:
        """The branches of `a or b` and of `a if test else b`; else the value itself."""
        if not isinstance(scope.values[value_id], (v.Choice, v.Logical)):
            return [value_id]
        branches = self._behind(scope, value_id)
        return [leaf for branch in branches for leaf in self.alternatives(*branch)]

    def applied(self, site: CallSite, summary: Measure | None) -> Measure | None:
        """A callee's summary, with this call's arguments in place of its parameters."""
        if summary is None or summary.unit:
            return summary
        found: list[Measure | None] = []
        for variable in summary.variables:
            if variable.scope.kind == "class":
                found.append(Measure(None, variables=(variable,)))
            elif variable.scope is site.callee:
                parameter = site.callee.body.bindings[variable.name][0]
                moves = argument_moves(site, parameter, variable.path)
                found += [self.part(move.scope, move.id, move.path) for move in moves]
        argument = combined(found)
        if argument is None:
            return None
        measure = argument.times(summary.factor).plus(summary.offset)
        steps = tuple(
            replace(step, unit=measure.current) if step.link is Link.SCALED else step
            for step in summary.steps
        )
        return replace(measure, steps=measure.steps + steps)

    def part(self, scope: Scope, value_id: Id, path: Path) -> Measure | None:
        """The unit of what a container was given under a key or at an index."""
        if not path:
            return self.measure(scope, value_id)
        route = origins(self.flows, scope, value_id, path).route
        places = [(move.scope, move.id) for move in route if not move.path]
        found = self._any_of(places)
        return found if found and (found.unit or places[0][0] is scope) else None

    def _measure(self, scope: Scope, value_id: Id) -> Measure | None:
        match value := scope.values[value_id]:
            case v.Param():
                said = for_binding(self.program, scope, value_id)
                return said or Measure(None, variables=(Variable(scope, value.name),))
            case v.Bound():
                return self._bound(scope, value_id, value)
            case v.Local():
                return self._local(scope, value)
            case v.Attr() | v.Subscript() if _is_stored(scope, value.refined):
                return self._any_of((scope, store) for store in scope.reaching(value.refined))
            case v.Attr():
                return self._attribute(scope, value_id, value)
            case v.Outer() | v.Imported():
                return self._reference(scope, value_id, value.name)
            case v.Subscript():
                return self._item(scope, value_id, value.base, value.index)
            case v.Call():
                return self._call(scope, value_id, value)
            case v.Binary():
                return Arithmetic(self.program, scope, self.measure).result(value_id, value)
            case v.Unpacked(rest=False):
                return self._unpacked(scope, value_id, value)
            case v.Await(value=inner) | v.Element(iterable=inner) | v.Comprehension(item=inner):
                return self.measure(scope, inner)
            case v.Unary(op="-" | "+"):
                return self.measure(scope, value.operand)
            case v.Choice() | v.Logical() | v.Tested() | v.OneOf():
                return agreed([self.measure(*branch) for branch in self._behind(scope, value_id)])
            case v.Display(kind="list"):
                return self._any_of((scope, listed) for listed in value.items)
        return None

    def _behind(self, scope: Scope, value_id: Id) -> list[Place]:
        return [(move.scope, move.id) for move in Flows(self.program).moves(scope, value_id, ())]

    def _any_of(self, places: Iterable[Place]) -> Measure | None:
        """One alternative of unknown unit spoils the rest: it may be a conversion of them."""
        found = []
        for scope, value_id in places:
            cycles = self._cycles
            if measure := self.measure(scope, value_id):
                found.append(measure)
            elif cycles == self._cycles and not self._is_neutral(scope, value_id):
                return None
        is_field = any(held.scope.kind == "class" for each in found for held in each.variables)
        return None if is_field and any(each.unit for each in found) else agreed(found)

    def _is_neutral(self, scope: Scope, value_id: Id) -> bool:
        origin = scope.origin(value_id)
        if origin == NONE or isinstance(scope.values[origin], (v.Const, v.Opaque, v.Bound)):
            return True
        return number(self.program, scope, origin) is not None

    def _local(self, scope: Scope, local: v.Local) -> Measure | None:
        """Adding to a total does not change its unit, but may be the only evidence for it."""
        bindings = scope.reaching(local.value)
        starts = [binding for binding in bindings if not is_increment(scope, binding)]
        found = self._any_of((scope, binding) for binding in starts)
        if (found and found.unit) or starts == bindings:
            return found
        return self._any_of((scope, binding) for binding in bindings)

    def _bound(self, scope: Scope, value_id: Id, bound: v.Bound) -> Measure | None:
        if scope.get(bound.value, v.Imported):
            return self.measure(scope, bound.value)
        program, said = self.program, for_binding(self.program, scope, value_id)
        if said and said.unit is Unit.PERCENT and is_percentage(scope, bound.value):
            confirmed = said.then(Step(Link.SCALED, scope, bound.value, "", said.unit))
            return replace(confirmed, is_weak=False)
        if said and is_increment(scope, bound.value):
            return said
        flowed = self.measure(scope, bound.value)
        if said is None or said.unit is None or is_update(scope, bound.value, bound.name):
            return flowed and flowed.then(Step(Link.ASSIGNED, scope, value_id, bound.name))
        if amount := number(program, scope, bound.value):
            return _reconciled(checked_by_literal(said, amount), flowed)
        if scope.last_name(bound.value) in vocabulary(program).table.calls.dates:
            return None
        if not (flowed and flowed.unit) and is_named_for_source(program, scope, bound):
            scaled = replace(said.times(said.unit.scale), is_converted=True)
            step = Step(Link.SCALED, scope, bound.value, "", scaled.current)
            # `kb = size * 1024` may as well come from megabytes.
            return scaled.then(step) if said.dimension == "time" else None
        return _reconciled(said, flowed)

    def _reference(self, scope: Scope, value_id: Id, name: str) -> Measure | None:
        read = scope.get(value_id, v.Attr)
        is_global = read is None or global_symbols(self.program, scope, value_id)
        if is_global and (places := self._behind(scope, value_id)):
            return self._any_of(places)
        is_bare = read is None and len(words_of(name)) < 2
        return None if is_bare else by_name(self.program, scope, value_id, name)

    def _attribute(self, scope: Scope, value_id: Id, read: v.Attr) -> Measure | None:
        program, name = self.program, read.name
        if name == "value" and scope.last_name(read.base).isupper():
            return self.measure(scope, read.base)  # of an enum's member
        if known := api_member(program, scope, value_id, read.base, name):
            return known
        said = by_name(program, scope, value_id) or by_option(program, scope, read.base, name)
        if said and not said.is_weak and not scope.method_of_self(read.base) and name.islower():
            return said
        cls = class_of(program, scope, read.base)
        if cls and (field := field_of(program, cls, name)):
            return self.once((cls, name), lambda: self._field(cls, field, said))
        return self._reference(scope, value_id, name)

    def _field(self, cls: Scope, field: Variable, named: Measure | None) -> Measure | None:
        program, found = self.program, list[Measure]()
        for getter in getters(program, cls, field.name):
            return self._result(getter)
        said = for_field(program, cls, field.name) or named
        path = (attribute(field.name),)
        for move in field_moves(program, cls, path, lambda write: not write.into, exact=True):
            if (said or found) and is_increment(move.scope, move.id):
                continue
            said = said and checked_by_literal(said, number(program, move.scope, move.id))
            if (measure := self.measure(move.scope, move.id)) and measure.unit:
                step = move.step and Step(Link.ASSIGNED, move.scope, move.step.id)
                found.append(measure.then(step) if step else measure)
        flowed = agreed(found)
        if found and flowed is None:
            return None
        return _reconciled(said, flowed) if said or flowed else Measure(None, variables=(field,))

    def _item(self, scope: Scope, value_id: Id, base: Id, index: Id) -> Measure | None:
        program, key = self.program, scope.literal(index)
        if key and isinstance(key, str):
            said = by_name(program, scope, value_id, key) or by_option(program, scope, base, key)
            if said := said or api_member(program, scope, value_id, base, key):
                return said
        if isinstance(key, (str, int)) and (found := self.part(scope, base, (item(key),))):
            return found
        whole = self.measure(scope, base)
        if whole and whole.unit:
            # `recent_weeks[0]["commits"]` is a field of a record, not one more number of weeks.
            is_record = isinstance(key, str) and not by_name(program, scope, base)
            return None if is_record else whole
        held = whole.variables if whole and isinstance(key, str) else ()
        keyed = tuple(replace(each, path=(item(key),)) for each in held if not each.path)
        return Measure(None, variables=keyed) if keyed else None

    def _unpacked(self, scope: Scope, value_id: Id, part: v.Unpacked) -> Measure | None:
        call = scope.get(part.value, v.Call)
        if call and scope.last_name(part.value) == "divmod" and len(call.args) == 2:
            if part.index:
                return self.measure(scope, call.args[0])
            return Arithmetic(self.program, scope, self.measure).quotient(part.value, *call.args)
        known = api_member(self.program, scope, value_id, part.value, "*")
        return known or self.part(scope, part.value, (item(part.index),))

    def _call(self, scope: Scope, call_id: Id, call: v.Call) -> Measure | None:
        program, name, names = self.program, scope.last_name(call_id), vocabulary(self.program)
        if known := api_result(program, scope, call_id, call):
            return known
        if sites := self.flows.targets(scope, call_id):
            found = [self.applied(site, self._result(site.callee)) for site in sites]
            return agreed(found) if all(found) else None
        method, calls = scope.get(call.func, v.Attr), names.table.calls
        if name in calls.lookups and call.args:
            return self._lookup(scope, call_id, call)
        if method and name in calls.keep_receiver and (kept := self.measure(scope, method.base)):
            return kept
        if name in calls.choose and scope.argument(call, None, "key") == NONE:
            return combined([self.measure(scope, argument) for argument in call.args])
        # The one argument of `series.quantile(q)` is not the data.
        if name in calls.keep_argument and not (name == "quantile" and len(call.args) == 1):
            return self.measure(scope, scope.argument(call, 0))
        unit = None if names.is_weak(name) else names.signature(name).returns
        if unit is None or not _BUFFERS.isdisjoint(class_names(program, scope, call_id)):
            return None
        return stated(unit, Link.NAME, scope, call_id, name)

    def _lookup(self, scope: Scope, call_id: Id, call: v.Call) -> Measure | None:
        """`settings.get("timeout_ms", 5)`, `getattr(x, "timeout_ms")`, `os.getenv(...)`."""
        method = scope.get(call.func, v.Attr)
        is_second = scope.last_name(call_id) in ("getattr", "getint", "getfloat")
        index = call.args[1] if is_second and len(call.args) > 1 else call.args[0]
        if method and not is_second:
            found = self._item(scope, call_id, method.base, index)
            is_default = found and found.unit and is_sure_to_miss(self.program, scope, call)
            return self.measure(scope, call.args[1]) if is_default else found
        key = text_at(scope, index)
        return by_name(self.program, scope, call_id, key) if key else None

    def _result(self, function: Scope) -> Measure | None:
        def summary() -> Measure | None:
            flowed = self._any_of((function, result) for result in function.body.returns)
            step = Step(Link.RETURNED, function.outer, function.header.value, function.name)
            said = for_result(self.program, function)
            flowed = flowed and flowed.then(step)
            return _reconciled(said, flowed) if said else flowed

        return None if function.name == "__init__" else self.once(function, summary)


def class_of(program: Program, scope: Scope, value_id: Id) -> Scope | None:
    """The one class of the project that a value is, or is an instance of."""
    if method := scope.method_of_self(value_id):
        return method.owner
    classes = set(project_classes(program, scope, value_id))
    return classes.pop() if len(classes) == 1 else None


def field_of(program: Program, cls: Scope, name: str) -> Variable | None:
    """A field, in the class that introduces it."""
    for owner in reversed(own_ancestors(program, cls)):
        if name in owner.body.bindings or self_stores(program, owner, name):
            return Variable(owner, name)
    return None


def _is_stored(scope: Scope, refined: Id) -> bool:
    """Whether a store earlier in the same function reaches the read of an attribute or item."""
    return refined != NONE and any(scope.each(scope.reaching(refined), v.Bound))


def _reconciled(said: Measure | None, flowed: Measure | None) -> Measure | None:
    """The unit of something that states one and is given one."""
    if flowed is None or flowed.unit is None:
        return said
    if said is None or (said.dimension == "share" == flowed.dimension and flowed.current):
        is_reported = said is not None and not said.is_weak and said.unit is not flowed.current
        return None if is_reported else flowed
    if fault(flowed, said):
        return None  # that is reported where it is given, and once is enough
    if flowed.factor != 1 and flowed.current is said.unit:
        # The name shows that the factor was a conversion, and not a count of 60 or 100.
        return replace(flowed, named=said.unit)
    return said
