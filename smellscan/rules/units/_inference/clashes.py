"""Finds the meetings whose two sides contradict each other.

What a parameter or a field needs, where it states nothing, comes from what its value goes on to
meet. That summary is carried up the call graph to the call that passes something else.
"""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.apis import api_member, api_parameter
from smellscan.rules.units._inference.constants import number
from smellscan.rules.units._inference.flow import Flow, given
from smellscan.rules.units._inference.forms import (
    alternatives,
    is_percent_field,
    is_sure_to_miss,
    is_update,
)
from smellscan.rules.units._inference.holders import (
    field,
    key_of,
    own_callees,
    own_class,
    positional_field,
    spelling_scopes,
    target_name,
)
from smellscan.rules.units._inference.measures import (
    Fault,
    Link,
    Measure,
    Slot,
    Step,
    agreed,
    fault,
    stated,
)
from smellscan.rules.units._inference.meetings import (
    LOOKUPS,
    Meeting,
    Way,
    meetings,
)
from smellscan.rules.units._inference.naming import vocabulary, words_of
from smellscan.rules.units._inference.scales import Unit
from smellscan.rules.units._inference.statements import by_name, for_binding, for_result, shown_unit

PAIRS = (Way.COMPARISON, Way.SUM, Way.CHOICE)
# Dividing by 1000 on the way to such a name may be by a count.
_AVERAGES = frozenset({"avg", "average", "mean", "per", "each", "step", "tick"})


class Clash(Struct, frozen=True):
    """A meeting at which `value`, which is in `given`, meets something in `wanted`."""

    scope: Scope
    meeting: Meeting
    value: Id
    given: Measure
    wanted: Measure
    fault: Fault


class Search(Flow):
    """Works out both sides of meetings."""

    def clashes(self, scope: Scope, meeting: Meeting) -> Iterator[Clash]:
        """What is wrong at one meeting."""
        for value, first, second in self._sides(scope, meeting):
            found = fault(first, second)
            if found and self._is_firm(first, second, found):
                if found is Fault.MISSING and _is_asserted_equal(scope, meeting, first, second):
                    return
                if found is Fault.MISSING and self._passes_its_unit(scope, meeting, first, second):
                    return
                yield Clash(scope, meeting, value, first, second, found)
                return

    def _is_firm(self, given: Measure, wanted: Measure, found: Fault) -> bool:
        if wanted.steps[0].link is Link.LABEL:
            # Text is loose evidence, so it counts only against firm evidence.
            is_ratio = vocabulary(self.program).is_weak(given.steps[0].name)
            return not is_ratio and (found is Fault.MISSING or given.current is not None)
        return found is not Fault.NEEDLESS or _AVERAGES.isdisjoint(words_of(wanted.steps[-1].name))

    def _passes_its_unit(
        self, scope: Scope, meeting: Meeting, given: Measure, wanted: Measure
    ) -> bool:
        """In `Size(limit_mb, "M")` the next argument overrules the parameter's name."""
        call = scope.get(meeting.other, v.Call) if meeting.way is Way.ARGUMENT else None
        if call is None or wanted.steps[0].link is not Link.NAME or given.current is None:
            return False
        keywords = scope.each(call.keywords, v.Keyword)
        beside = [one for before, one in pairwise(call.args) if before == meeting.value]
        beside += [one.value for _, one in keywords if one.name in ("unit", "units", "prefix")]
        texts = filter(None, (key_of(scope, one) for one in beside))
        names = vocabulary(self.program)
        return any(given.current in map(names.word_unit, (one, one + "b")) for one in texts)

    def need(self, slot: Slot) -> Measure | None:
        """The unit that a parameter or a field must be in, going by what it meets."""
        return self.once(slot, lambda: self._need(slot))

    def _need(self, slot: Slot) -> Measure | None:
        found = []
        for scope, meeting in self._meetings_of(slot):
            is_inside = _is_within(scope, slot.scope)
            for _, first, second in self._sides(scope, meeting, slot):
                mine, other = (first, second) if slot in first.slots else (second, first)
                if slot not in mine.slots or other.unit is None or other.is_weak:
                    continue
                # One class may hold different things, so a field's outside uses say little.
                if is_inside or other.steps[0].link is Link.API_PARAMETER:
                    found.append(_solved(mine, other, scope, meeting))
        return agreed([one for one in found if one]) if all(found) else None

    def _meetings_of(self, slot: Slot) -> Iterator[tuple[Scope, Meeting]]:
        scopes = list(slot.scope.walk())
        if slot.scope.kind == "class":
            scopes = [
                one
                for one, _ in spelling_scopes(self.program, slot.scope.module, ("use:",), slot.name)
            ]
        for scope in scopes:
            for meeting in meetings(self.program, scope, slot.name):
                if meeting.way is not Way.ESCAPE:
                    yield scope, meeting

    def _sides(
        self, scope: Scope, meeting: Meeting, slot: Slot | None = None
    ) -> Iterator[tuple[Id, Measure, Measure]]:
        """Each value at a meeting, with both measures. Only `slot` may stand in for a unit."""
        if meeting.way in PAIRS:
            yield from self._operands(scope, meeting, slot)
            return
        if meeting.way is not Way.ARGUMENT and not self._wanted(scope, meeting, slot):
            return
        display = scope.get(meeting.value, v.Display) if meeting.way is Way.ARGUMENT else None
        for value in display.items if display else alternatives(scope, meeting.value):
            measure = self.measure(scope, value)
            if measure and (slot in measure.slots if slot else measure.unit):
                wanted = self._wanted(scope, meeting, slot)
                # As in `timeout=(connect, read)`.
                if wanted and (not display or wanted.steps[-1].link is Link.API_PARAMETER):
                    yield value, measure, wanted
        if meeting.way is Way.ARGUMENT and slot is None:
            yield from self._entries(scope, meeting)

    def _operands(
        self, scope: Scope, meeting: Meeting, slot: Slot | None
    ) -> Iterator[tuple[Id, Measure, Measure]]:
        first = self.measure(scope, meeting.value)
        if first is None or not (first.unit or slot):
            if meeting.way is Way.SUM:
                yield from self._share_of_itself(scope, meeting)
            return
        second = self.measure(scope, meeting.other) or self._whole(scope, meeting)
        if second:
            yield meeting.value, first, second

    def _whole(self, scope: Scope, meeting: Meeting) -> Measure | None:
        """In `x * (1 - share)` the share is a fraction."""
        if meeting.way is not Way.SUM or number(self.program, scope, meeting.other) != 1:
            return None
        binary = scope.values[meeting.at]
        assert type(binary) is v.Binary
        is_complement = binary.op == "-" and binary.left == meeting.other
        is_multiplier = binary.left == meeting.other and any(
            type(one) is v.Binary and one.op in "*/" and meeting.at in (one.left, one.right)
            for one in scope.values[meeting.at + 1 : meeting.at + 8]
        )
        if not (is_complement or is_multiplier):
            return None
        return stated(Unit.FRACTION, Link.WHOLE, scope, meeting.at)

    def _share_of_itself(
        self, scope: Scope, meeting: Meeting
    ) -> Iterator[tuple[Id, Measure, Measure]]:
        """In `x - x * share` the share is a fraction."""
        product, path = scope.get(meeting.other, v.Binary), scope.path(meeting.value)
        if product and product.op == "*" and path:
            for whole, share in ((product.left, product.right), (product.right, product.left)):
                if scope.path(whole) == path and (measure := self.measure(scope, share)):
                    yield share, measure, stated(Unit.FRACTION, Link.WHOLE, scope, meeting.at)

    def _wanted(self, scope: Scope, meeting: Meeting, slot: Slot | None) -> Measure | None:
        program, other = self.program, meeting.other
        if meeting.way is Way.ARGUMENT:
            return self._parameter(scope, other, meeting.value)
        if meeting.way is Way.RETURN:
            return for_result(program, scope)
        if meeting.way is Way.ENTRY:
            return by_name(program, scope, other, key_of(scope, other))
        value = scope.values[other]
        if type(value) is v.Defined:
            function = scope.children[value.index]
            defaults = [one.default for one in function.header.parameters]
            return self._of_parameter(function, defaults.index(meeting.value))
        if meeting.way is Way.FORMAT:
            unit, link = shown_unit(program, scope, other, meeting.value)
            return stated(unit, link, scope, other) if unit else None
        return self._target(scope, meeting, slot)

    def _target(self, scope: Scope, meeting: Meeting, slot: Slot | None) -> Measure | None:
        program, target = self.program, scope.values[meeting.other]
        path = target.name if type(target) is v.Bound else scope.path(meeting.other)
        if is_update(scope, meeting.value, path) or getattr(
            scope.values[meeting.value], "in_place", False
        ):
            return None
        if type(target) is v.Bound:
            is_import = scope.get(target.value, v.Imported) is not None
            return None if is_import else for_binding(program, scope, meeting.other)
        assert isinstance(target, (v.Attr, v.Subscript))
        name = target_name(scope, meeting.other)
        said = by_name(program, scope, meeting.other, name)
        if said := said or api_member(program, scope, meeting.other, target.base, name):
            return said
        if type(target) is v.Subscript:
            return by_name(program, scope, target.base, scope.last_name(target.base))
        cls = own_class(program, scope, target.base)
        # What a class stores in itself is followed forwards, to where it is used.
        is_followed = slot is None and scope.method_of_self(target.base) is not None
        return self._of_field(cls, name, infer=not is_followed) if cls else None

    def _parameter(self, scope: Scope, call_id: Id, argument: Id) -> Measure | None:
        program, call = self.program, scope.values[call_id]
        assert type(call) is v.Call
        if known := api_parameter(program, scope, call_id, argument):
            return known
        keywords = scope.each(call.keywords, v.Keyword)
        keyword_id, keyword = next(
            ((i, k.name) for i, k in keywords if k.value == argument), (0, "")
        )
        sites = own_callees(program, scope, call_id)
        found = [self._passed(site, argument) for site in sites]
        if any(found):
            return agreed([one for one in found if one])
        if is_percent_field(scope, call, keyword):
            return stated(Unit.FRACTION, Link.PERCENT_FORMAT, scope, argument)
        if said := by_name(program, scope, keyword_id, keyword):
            return said
        name = scope.last_name(call_id)
        if not sites and program.project.paths_with("def:" + name) and name[:1].isupper():
            cls = own_class(program, scope, call.func)
            if cls and not keyword and not any(scope.each(call.args, v.Starred)):
                keyword = positional_field(program, cls, call.args.index(argument))
            return self._of_field(cls, keyword, infer=True) if cls and keyword else None
        return None if sites else self._implied(scope, call_id, call, argument)

    def _implied(self, scope: Scope, call_id: Id, call: v.Call, argument: Id) -> Measure | None:
        """What a method of a container, or of a format string, implies about an argument."""
        name, method = scope.last_name(call_id), scope.get(call.func, v.Attr)
        if name in LOOKUPS and len(call.args) > 1 and argument == call.args[-1]:
            if is_sure_to_miss(scope, call_id):
                return None
            return by_name(self.program, scope, call.args[-2], key_of(scope, call.args[-2]))
        if method is None or call.args != [argument]:
            return None
        if name == "append":
            return by_name(self.program, scope, method.base, scope.last_name(method.base))
        text = key_of(scope, method.base) if name == "format" else ""
        if text.count("{") == 1 and "%}" in text:
            return stated(Unit.FRACTION, Link.PERCENT_FORMAT, scope, argument)
        return None

    def _passed(self, site: CallSite, argument: Id) -> Measure | None:
        callee = site.callee
        index = next((at for at, one in site.match().passed if one == argument), None)
        if index is None or callee.header.parameters[index].kind is ParameterKind.VAR_KEYWORD:
            return None
        wanted = self._of_parameter(callee, index) or self._beside(site, index)
        if wanted is None or (wanted.steps[-1].scope, wanted.steps[-1].id) == (callee, index):
            return wanted
        return wanted.then(Step(Link.PASSED, callee, index, callee.header.parameters[index].name))

    def _beside(self, site: CallSite, index: int) -> Measure | None:
        """The unit of a later argument, which the callee compares with this one or adds to it."""
        callee = site.callee
        slot = Slot(callee, callee.header.parameters[index].name)
        for meeting in meetings(self.program, callee, slot.name):
            if meeting.way not in PAIRS:
                continue
            first, second = (self.measure(callee, one) for one in (meeting.value, meeting.other))
            if not (first and second and first.slots == (slot,) and second.slots):
                continue
            partner = second.slots[0]
            places = given(self.program, site, partner) if partner.scope is callee else []
            other = self.measure(*places[0]) if places and partner != slot else None
            if other and other.unit:
                return _solved(
                    first, other.times(second.factor).plus(second.offset), callee, meeting
                )
        return None

    def _entries(self, scope: Scope, meeting: Meeting) -> Iterator[tuple[Id, Measure, Measure]]:
        """The entries of a dict that is passed, against what the callee does with each key."""
        display = scope.get(scope.origin(meeting.value), v.DictDisplay)
        names = vocabulary(self.program)
        if display is None:
            return
        for key_id, item in zip(display.keys, display.items, strict=True):
            key = key_of(scope, key_id)
            measure = self.measure(scope, item) if key and not names.unit(key) else None
            if measure is None or measure.unit is None:
                continue
            for site in own_callees(self.program, scope, meeting.other):
                for index, argument in site.match().passed:
                    name = site.callee.header.parameters[index].name
                    if argument == meeting.value and (
                        need := self.need(Slot(site.callee, name, key))
                    ):
                        yield item, measure, need.then(Step(Link.PASSED, site.callee, index, name))

    def _of_parameter(self, function: Scope, index: int) -> Measure | None:
        said = for_binding(self.program, function, index)
        if said and not said.is_weak:
            return said
        return self.need(Slot(function, function.header.parameters[index].name)) or said

    def _of_field(self, cls: Scope, name: str, *, infer: bool) -> Measure | None:
        owner, places = field(self.program, cls, name)
        for scope, target in places:
            if scope.get(target, v.Bound) and (said := for_binding(self.program, scope, target)):
                return said
        return self.need(Slot(owner, name)) if owner and infer else None


def _is_asserted_equal(scope: Scope, meeting: Meeting, *sides: Measure) -> bool:
    """A test that equates two bare words, such as `seconds` and `minutes`, compares two cases."""
    if not scope.module.is_test or meeting.way is not Way.COMPARISON:
        return False
    is_equality = getattr(scope.values[meeting.at], "ops", None) == ["=="]
    return (is_equality or scope.last_name(meeting.at) == "assertEqual") and all(
        one.steps[0].link is Link.NAME and len(words_of(one.steps[0].name)) == 1 for one in sides
    )


def _solved(open_side: Measure, other: Measure, scope: Scope, meeting: Meeting) -> Measure | None:
    """What a slot must be in, given that `open_side`, which derives from it, meets `other`."""
    solved = other.plus(-open_side.offset).times(1 / open_side.factor)
    unit = solved.current
    if unit is None:
        if solved.dimension == "temperature":
            return None
    else:
        solved = replace(solved, unit=unit, factor=1.0, offset=0.0)
    is_shown = meeting.way in PAIRS or (open_side.factor != 1 or open_side.offset)
    at = meeting.at
    return solved.then(Step(Link.MET, scope, at, "", unit)) if is_shown else solved


def _is_within(scope: Scope | None, outer: Scope) -> bool:
    while scope and scope is not outer:
        scope = scope.parent
    return scope is outer
