"""Follows a value back to the evidence for its unit.

A function's result is summarised once, in terms of its own parameters where they state no unit,
and the summary is applied to each call's arguments. A helper can so serve several units.
"""

from collections.abc import Callable, Hashable, Iterable

from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import class_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding, follow_binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import OUT_OF_STEPS
from smellscan.program.types.members import is_property
from smellscan.rules.units._inference.apis import api_member, api_result
from smellscan.rules.units._inference.arithmetic import Arithmetic, combined
from smellscan.rules.units._inference.constants import number
from smellscan.rules.units._inference.forms import (
    alternatives,
    is_abbreviation,
    is_date,
    is_increment,
    is_part_in_seconds,
    is_rescaled,
    is_sure_to_miss,
    is_update,
    literal_factor,
)
from smellscan.rules.units._inference.holders import (
    Place,
    field,
    items,
    key_of,
    own_callees,
    own_class,
    stored_value,
)
from smellscan.rules.units._inference.measures import (
    Link,
    Measure,
    Slot,
    Step,
    agreed,
    fault,
    stated,
)
from smellscan.rules.units._inference.meetings import (
    CHOOSERS,
    KEEPING_FUNCTIONS,
    KEEPING_METHODS,
    LOOKUPS,
)
from smellscan.rules.units._inference.naming import vocabulary, words_of
from smellscan.rules.units._inference.scales import Unit
from smellscan.rules.units._inference.statements import (
    by_name,
    checked_by_literal,
    for_binding,
    for_result,
)

_MAX_STEPS = 3000
_FRACTION = regex(r"\s*(?:(?:Returns?|Get) )?(?:[Tt]he |[Aa] )?[Ff]raction\b")


class Flow:
    """A search, with the summaries that it has worked out so far."""

    def __init__(self, program: Program) -> None:
        self.program = program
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
        """The unit of a value."""
        if value_id == NONE or type(scope.values[value_id]) is v.Const:
            return None
        return self.once((scope, value_id), lambda: self._measure(scope, value_id))

    def result(self, function: Scope) -> Measure | None:
        """The summary of what a function returns."""
        return self.once(function, lambda: self._result(function))

    def _measure(self, scope: Scope, value_id: Id) -> Measure | None:
        match value := scope.values[value_id]:
            case v.Param():
                said = for_binding(self.program, scope, value_id)
                return _as_source(said) or Measure(None, slots=(Slot(scope, value.name),))
            case v.Bound():
                return self._bound(scope, value_id, value)
            case v.Local():
                return self._local(scope, value)
            case v.Outer():
                return self._reference(scope, value_id, value.name)
            case v.Attr():
                return self._refined(scope, value.refined) or self._attr(scope, value_id, value)
            case v.Subscript():
                refined = self._refined(scope, value.refined)
                return refined or self._item(scope, value_id, value.base, value.index)
            case v.Call():
                return self._call(scope, value_id, value)
            case v.Binary():
                return Arithmetic(self.program, scope, self.measure).result(value_id, value)
            case v.Unpacked():
                return self._unpacked(scope, value_id, value)
            case v.Await(value=inner) | v.Element(iterable=inner) | v.Comprehension(item=inner):
                return self.measure(scope, inner)
            case v.Unary(op="-" | "+"):
                return self.measure(scope, value.operand)
            case v.Choice() | v.Logical(op="or"):
                found = (self.measure(scope, one) for one in alternatives(scope, value_id))
                return agreed([one for one in found if one])
            case v.Display(kind="list"):
                return self._any_of((scope, one) for one in value.items)
        return None

    def _local(self, scope: Scope, local: v.Local) -> Measure | None:
        """Adding to a total does not change its unit, but may be the only evidence for it."""
        bindings = scope.reaching(local.value)
        starts = [one for one in bindings if not is_increment(scope, stored_value(scope, one))]
        found = self._any_of((scope, one) for one in starts)
        if (found and found.unit) or starts == bindings:
            return found
        return self._any_of((scope, one) for one in bindings)

    def _any_of(self, places: Iterable[Place]) -> Measure | None:
        """One alternative of unknown unit spoils the rest: it may be a conversion of them."""
        found = []
        for scope, value_id in places:
            cycles = self._cycles
            if measure := self.measure(scope, value_id):
                found.append(measure)
            elif cycles == self._cycles and not self._is_neutral(scope, value_id):
                return None
        is_field = any(slot.scope.kind == "class" for one in found for slot in one.slots)
        return None if is_field and any(one.unit for one in found) else agreed(found)

    def _is_neutral(self, scope: Scope, value_id: Id) -> bool:
        origin = scope.origin(value_id)
        if origin == NONE or isinstance(scope.values[origin], (v.Const, v.Opaque, v.Bound)):
            return True
        return number(self.program, scope, origin) is not None

    def _bound(self, scope: Scope, value_id: Id, bound: v.Bound) -> Measure | None:
        if scope.get(bound.value, v.Imported):
            return self._bindings(follow_binding(self.program, scope, value_id))
        said = for_binding(self.program, scope, value_id)
        if said and (is_date(scope, bound.value) or is_abbreviation(scope, bound)):
            return None
        flowed = self.measure(scope, bound.value)
        if said and is_increment(scope, bound.value):
            return _as_source(said)
        if said and is_update(scope, bound.value, bound.name):
            return flowed and flowed.then(Step(Link.ASSIGNED, scope, value_id, bound.name))
        if said is None:
            return flowed and flowed.then(Step(Link.ASSIGNED, scope, value_id, bound.name))
        amount = number(self.program, scope, bound.value)
        if not (amount or (flowed and flowed.unit)) and is_part_in_seconds(scope, bound):
            scaled = replace(said.times(literal_factor(scope, bound.value)), is_converted=True)
            return scaled.then(Step(Link.SCALED, scope, bound.value, "", scaled.current))
        return _reconciled(checked_by_literal(said, amount) if amount else _as_source(said), flowed)

    def _bindings(self, symbols: Iterable[object]) -> Measure | None:
        bindings = [one for one in symbols if type(one) is Binding]
        return self._any_of((one.scope, one.id) for one in bindings if one.scope.module.in_project)

    def _reference(self, scope: Scope, value_id: Id, name: str) -> Measure | None:
        symbols = reference_symbols(self.program, scope, value_id)
        if any(type(one) is Binding and one.scope.module.in_project for one in symbols):
            return self._bindings(symbols)
        is_bare = len(words_of(name)) == 1 and scope.get(value_id, v.Outer)
        return None if is_bare else _as_source(by_name(self.program, scope, value_id, name))

    def _refined(self, scope: Scope, refined: Id) -> Measure | None:
        """What a store earlier in the same function put there."""
        stores = scope.reaching(refined) if refined != NONE else []
        if not stores or not all(scope.get(one, v.Bound) for one in stores):
            return None
        found = self._any_of((scope, one) for one in stores)
        return found if found and found.unit else None

    def _attr(self, scope: Scope, value_id: Id, attr: v.Attr) -> Measure | None:
        program, name = self.program, attr.name
        if is_rescaled(scope, attr.refined):
            return None
        if name == "value" and scope.last_name(attr.base).isupper():
            return self.measure(scope, attr.base)  # of an enum's member
        if known := api_member(program, scope, value_id, attr.base, name):
            return known
        said = _as_source(by_name(program, scope, value_id, name))
        if said and not said.is_weak and not scope.method_of_self(attr.base) and name.islower():
            return said
        if cls := own_class(program, scope, attr.base):
            owner, places = field(program, cls, name)
            if owner:
                return self.once((cls, name), lambda: self._field(owner, name, places, said))
        return self._reference(scope, value_id, name)

    def _field(
        self, owner: Scope, name: str, places: Iterable[Place], said: Measure | None
    ) -> Measure | None:
        found: list[Measure] = []
        for scope, target in places:
            if scope.get(target, v.Bound):
                method = Binding(scope, target).defined
                if method and is_property(method):
                    return self.result(method)
                measure = None if method else self.measure(scope, target)
            else:
                value = stored_value(scope, target)
                if (said or found) and is_increment(scope, value):
                    continue
                measure = self.measure(scope, value)
                measure = measure and measure.then(Step(Link.ASSIGNED, scope, target))
                if said and (amount := number(self.program, scope, value)):
                    said = checked_by_literal(said, amount)
            if measure and measure.unit:
                found.append(measure)
        flowed = agreed(found)
        if found and flowed is None:
            return None
        return (
            _reconciled(said, flowed) if said or flowed else Measure(None, (), (Slot(owner, name),))
        )

    def _item(self, scope: Scope, value_id: Id, base: Id, index: Id) -> Measure | None:
        if is_rescaled(scope, getattr(scope.values[value_id], "refined", NONE)):
            return None
        key = scope.literal(index)
        if isinstance(key, str):
            said = _as_source(by_name(self.program, scope, value_id, key))
            if said := said or api_member(self.program, scope, value_id, base, key):
                return said
        if isinstance(key, (str, int)) and (places := items(self.program, scope, base, key)):
            found = self._any_of(places)
            return found if found and (found.unit or places[0][0] is scope) else None
        whole = self.measure(scope, base)
        if whole is None or whole.unit or not isinstance(key, str):
            # `recent_weeks[0]["commits"]` is a field of a record, not one more number of weeks.
            is_record = isinstance(key, str) and not (
                vocabulary(self.program).unit(scope.last_name(base))
            )
            return whole if whole and whole.unit and not is_record else None
        slots = tuple(replace(slot, key=key) for slot in whole.slots if not slot.key)
        return Measure(None, slots=slots) if slots else None

    def _unpacked(self, scope: Scope, value_id: Id, part: v.Unpacked) -> Measure | None:
        call = scope.get(part.value, v.Call)
        if call and scope.last_name(part.value) == "divmod" and len(call.args) == 2:
            if part.index:
                return self.measure(scope, call.args[0])
            return Arithmetic(self.program, scope, self.measure).quotient(part.value, *call.args)
        if known := api_member(self.program, scope, value_id, part.value, "*"):
            return known
        places = [] if part.rest else items(self.program, scope, part.value, part.index)
        found = self._any_of(places)
        return found if found and found.unit else None

    def _call(self, scope: Scope, call_id: Id, call: v.Call) -> Measure | None:
        program, name = self.program, scope.last_name(call_id)
        if known := api_result(program, scope, call_id, call):
            return known
        if sites := own_callees(program, scope, call_id):
            found = [self._applied(site) for site in sites]
            return agreed([one for one in found if one]) if all(found) else None
        method, first = scope.get(call.func, v.Attr), scope.argument(call, 0)
        if name in LOOKUPS and call.args:
            return self._lookup(scope, call_id, call)
        if method and name in KEEPING_METHODS and (kept := self.measure(scope, method.base)):
            return kept
        if name in CHOOSERS and scope.argument(call, None, "key") == NONE:
            return combined([self.measure(scope, one) for one in call.args])
        # The one argument of `series.quantile(q)` is not the data.
        if name in KEEPING_FUNCTIONS and not (name == "quantile" and len(call.args) == 1):
            return self.measure(scope, first)
        if name == "len" and first != NONE and self._is_bytes(scope, first):
            return stated(Unit.BYTES, Link.API_RESULT, scope, call_id)
        names = vocabulary(program)
        unit = names.signature(name).returns
        if unit is None or names.is_weak(name):
            return None
        return stated(unit, Link.NAME, scope, call_id, name)

    def _lookup(self, scope: Scope, call_id: Id, call: v.Call) -> Measure | None:
        """`settings.get("timeout_ms", 5)`, `getattr(x, "timeout_ms")`, `os.getenv(...)`."""
        method = scope.get(call.func, v.Attr)
        is_second = scope.last_name(call_id) in ("getattr", "getint", "getfloat")
        index = call.args[1] if is_second and len(call.args) > 1 else call.args[0]
        if is_sure_to_miss(scope, call_id):
            return self.measure(scope, call.args[1])
        if method and not is_second:
            return self._item(scope, call_id, method.base, index)
        return _as_source(by_name(self.program, scope, call_id, key_of(scope, index)))

    def _is_bytes(self, scope: Scope, value_id: Id) -> bool:
        name = scope.last_name(scope.origin(value_id))
        if name == "encode" or words_of(scope.last_name(value_id))[-1:] == ("bytes",):
            return True
        is_likely = name in ("read", "content", "body", "recv", "read_bytes", "getvalue", "")
        return is_likely and "builtins.bytes" in class_names(self.program, scope, value_id)

    def _result(self, function: Scope) -> Measure | None:
        if function.kind == "class" or function.name == "__init__":
            return None
        flowed = self._any_of((function, one) for one in function.body.returns)
        place = function.outer, function.header.value, function.name
        flowed = flowed and flowed.then(Step(Link.RETURNED, *place))
        said = for_result(self.program, function)
        if said and said.unit is Unit.PERCENT and _FRACTION.match(function.header.docstring):
            return flowed
        return _reconciled(_as_source(said), flowed) if said else flowed

    def _applied(self, site: CallSite) -> Measure | None:
        """A callee's summary, with this call's arguments in place of its parameters."""
        summary = self.result(site.callee)
        if summary is None or summary.unit:
            return summary
        found: list[Measure | None] = []
        for slot in summary.slots:
            if slot.scope.kind == "class":
                found.append(Measure(None, slots=(slot,)))
            elif slot.scope is site.callee:
                found += [self.measure(*place) for place in given(self.program, site, slot)]
        argument = combined(found)
        if argument is None:
            return None
        measure = argument.times(summary.factor).plus(summary.offset)
        steps = tuple(
            replace(step, unit=measure.current) if step.link is Link.SCALED else step
            for step in summary.steps
        )
        return replace(measure, steps=measure.steps + steps)


def given(program: Program, site: CallSite, slot: Slot) -> list[Place]:
    """What a call passes for a parameter, or under one key of it."""
    argument = site.match().argument(site.callee.body.bindings[slot.name][0])
    if argument == NONE:
        return []
    return items(program, site.scope, argument, slot.key) if slot.key else [(site.scope, argument)]


def _as_source(said: Measure | None) -> Measure | None:
    """A `_ratio` that nothing contradicts is a fraction; a `_pct` needs more."""
    if said and said.is_weak and said.unit is Unit.FRACTION:
        return replace(said, is_weak=False)
    return said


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
