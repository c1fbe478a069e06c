"""Works out both sides of a constraint, and whether they contradict each other.

What a parameter or a field needs, where it states nothing, comes from the constraints on its value.
That summary is carried up the call graph to the call that passes something else.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.uses import consumers
from smellscan.dataflow.writes.parts import item
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.store.scope import Scope
from smellscan.program.types.fields import declared_fields
from smellscan.rules.units._inference.apis import api_member, api_parameter
from smellscan.rules.units._inference.constraints import PAIRS, Constraint, Kind, constraints
from smellscan.rules.units._inference.forms import is_sure_to_miss, is_update, name_of, text_at
from smellscan.rules.units._inference.inference import Inference, class_of, field_of
from smellscan.rules.units._inference.labels import shown_as
from smellscan.rules.units._inference.measures import Link, Measure, Step, Variable, agreed, stated
from smellscan.rules.units._inference.seeds import readers_of
from smellscan.rules.units._inference.stated import by_name, for_binding, for_field, for_result


class Sides(Struct, frozen=True):
    """At a constraint, `value` is in `given` and must be in `wanted`."""

    scope: Scope
    constraint: Constraint
    value: Id
    given: Measure
    wanted: Measure

    @property
    def are_alike(self) -> bool:
        """Whether they agree as they stand."""
        given, wanted = self.given, self.wanted
        return (given.unit, given.factor, given.offset) == (
            wanted.unit,
            wanted.factor,
            wanted.offset,
        )


class Solver(Inference):
    """Infers forwards as well: what a value is wanted in."""

    def sides(
        self, scope: Scope, constraint: Constraint, sought: Variable | None = None
    ) -> Iterator[Sides]:
        """Each value at a constraint, with both measures. Only `sought` may stand for a unit."""
        kind, value = constraint.kind, constraint.value
        if kind in PAIRS:
            yield from self._operands(scope, constraint, sought)
            return
        # What a parameter wants is costly to find, so there the value is measured first.
        if kind is not Kind.ARGUMENT and not self._wanted(scope, constraint, sought):
            return
        display = scope.get(value, v.Display) if kind is Kind.ARGUMENT else None
        for part in display.items if display else self.alternatives(scope, value):
            given = self.measure(scope, part)
            if given and (sought in given.variables if sought else given.unit):
                wanted = self._wanted(scope, constraint, sought)
                # As in `timeout=(connect, read)`.
                if wanted and (not display or wanted.steps[-1].link is Link.API_PARAMETER):
                    yield Sides(scope, constraint, part, given, wanted)
        if kind is Kind.ARGUMENT and sought is None:
            yield from self._entries(scope, constraint)

    def _need(self, variable: Variable) -> Measure | None:
        """The unit that a parameter or a field must be in, going by the constraints on it."""
        return self.once(variable, lambda: self._solve(variable))

    def _solve(self, variable: Variable) -> Measure | None:
        program, home, name = self.program, variable.scope, variable.name
        inside, found = list(home.walk()), []
        readers = readers_of(program, home.module, ("use:",), name) if home.kind == "class" else ()
        for scope in [reader for reader, _ in readers] if home.kind == "class" else inside:
            for constraint in constraints(program, scope, name):
                is_real = constraint.kind is not Kind.ESCAPE
                for sides in self.sides(scope, constraint, variable) if is_real else ():
                    is_given = variable in sides.given.variables
                    own, other = (sides.given, sides.wanted)[:: 1 if is_given else -1]
                    if variable not in own.variables or other.unit is None or other.is_weak:
                        continue
                    # One class may hold different things, so a field's outside uses say little.
                    if scope in inside or other.steps[0].link is Link.API_PARAMETER:
                        found.append(_solved(own, other, scope, constraint))
        return agreed(found) if all(found) else None

    def _operands(
        self, scope: Scope, constraint: Constraint, sought: Variable | None
    ) -> Iterator[Sides]:
        value, other, is_sum = constraint.value, constraint.other, constraint.kind is Kind.SUM
        whole = stated(Unit.FRACTION, Link.WHOLE, scope, constraint.at)
        given, product = self.measure(scope, value), scope.get(other, v.Binary)
        if given and (given.unit or sought):
            wanted = self.measure(scope, other)
            if wanted or (is_sum and self._is_share_of_one(scope, constraint)):
                yield Sides(scope, constraint, value, given, wanted or whole)
        elif is_sum and product and product.op == "*" and (path := scope.path(value)):
            # In `x - x * share` the share is a fraction.
            for base, share in ((product.left, product.right), (product.right, product.left)):
                if scope.path(base) == path and (given := self.measure(scope, share)):
                    yield Sides(scope, constraint, share, given, whole)

    def _is_share_of_one(self, scope: Scope, constraint: Constraint) -> bool:
        """Whether a sum is `1 - share`, or the `1 + share` of `x * (1 + share)`."""
        binary = scope.get(constraint.at, v.Binary)
        if not binary or binary.left != constraint.other:
            return False
        users = (getattr(user, "op", "") for _, user, _ in consumers(scope, {constraint.at}))
        is_one = number(self.program, scope, binary.left) == 1
        return is_one and (binary.op == "-" or next(users, "") in ("*", "/"))

    def _wanted(
        self, scope: Scope, constraint: Constraint, sought: Variable | None
    ) -> Measure | None:
        program, value, other = self.program, constraint.value, constraint.other
        if call := scope.get(other, v.Call) if constraint.kind is Kind.ARGUMENT else None:
            return self.parameter(scope, other, call, value)
        if constraint.kind is Kind.RETURN:
            return for_result(program, scope)
        if constraint.kind is Kind.ENTRY:
            return by_name(program, scope, other)
        if constraint.kind is Kind.FORMAT:
            return shown_as(program, scope, other, value)
        if defined := scope.get(other, v.Defined):
            function = scope.children[defined.index]
            defaults = [parameter.default for parameter in function.header.parameters]
            return self._of_parameter(function, defaults.index(value))
        return self._target(scope, value, other, sought)

    def _target(
        self, scope: Scope, value: Id, target_id: Id, sought: Variable | None
    ) -> Measure | None:
        program, target = self.program, scope.values[target_id]
        path = target.name if type(target) is v.Bound else scope.path(target_id)
        if getattr(scope.values[value], "in_place", False) or is_update(scope, value, path):
            return None
        if not isinstance(target, (v.Attr, v.Subscript)):
            return for_binding(program, scope, target_id)
        name = name_of(scope, target_id)
        said = by_name(program, scope, target_id)
        if said := said or api_member(program, scope, target_id, target.base, name):
            return said
        if type(target) is v.Subscript:
            return by_name(program, scope, target.base)
        cls = class_of(program, scope, target.base)
        # What a class stores in itself is followed forwards, to where it is used.
        is_followed = sought is None and scope.method_of_self(target.base) is not None
        return self._of_field(cls, name, infer=not is_followed) if cls else None

    def parameter(self, scope: Scope, call_id: Id, call: v.Call, argument: Id) -> Measure | None:
        """The unit in which a call takes one of its arguments."""
        program, name = self.program, scope.last_name(call_id)
        if known := api_parameter(program, scope, call_id, call, argument):
            return known
        sites = self.flows.targets(scope, call_id)
        if any(found := [self._passed(site, argument) for site in sites]):
            return agreed(found)
        keywords = scope.each(call.keywords, v.Keyword)
        keyword = next((word_id for word_id, word in keywords if word.value == argument), argument)
        said = by_name(program, scope, keyword) if keyword != argument else None
        shown = shown_as(program, scope, call_id, argument) if name == "format" else None
        if said or shown or sites:
            return shown if shown and shown.steps[0].link is Link.PERCENT_FORMAT else said or shown
        if name in vocabulary(program).table.calls.lookups and call.args[1:][-1:] == [argument]:
            is_keyed = text_at(scope, call.args[-2]) and not is_sure_to_miss(program, scope, call)
            return by_name(program, scope, call.args[-2]) if is_keyed else None
        is_class = name[:1].isupper() and program.project.paths_with("def:" + name)
        if cls := class_of(program, scope, call.func) if is_class else None:
            for position, field in enumerate(declared_fields(program, cls)):
                if scope.argument(call, position, field) == argument:
                    return self._of_field(cls, field)
        return None

    def _passed(self, site: CallSite, argument: Id) -> Measure | None:
        callee = site.callee
        index = next((index for index, given in site.match().passed if given == argument), None)
        if index is None or callee.header.parameters[index].kind is ParameterKind.VAR_KEYWORD:
            return None
        name = callee.header.parameters[index].name
        wanted = self._of_parameter(callee, index) or self._beside(site, Variable(callee, name))
        if wanted is None or (wanted.steps[-1].scope, wanted.steps[-1].id) == (callee, index):
            return wanted
        return wanted.then(Step(Link.PASSED, callee, index, name))

    def _beside(self, site: CallSite, parameter: Variable) -> Measure | None:
        """The unit of another argument, which the callee compares with this one or adds to it."""
        for constraint in constraints(self.program, site.callee, parameter.name):
            pairs = constraint.kind in PAIRS
            for sides in self._operands(site.callee, constraint, parameter) if pairs else ():
                partners = sides.wanted.variables
                if sides.given.variables == (parameter,) and partners and parameter not in partners:
                    other = self.applied(site, sides.wanted)
                    if other and other.unit:
                        return _solved(sides.given, other, site.callee, constraint)
        return None

    def _entries(self, scope: Scope, constraint: Constraint) -> Iterator[Sides]:
        """The entries of a dict that is passed, against what the callee does with each key."""
        display = scope.get(scope.origin(constraint.value), v.DictDisplay)
        for key_id, entry in zip(display.keys, display.items, strict=True) if display else ():
            key = text_at(scope, key_id)
            is_open = key and not by_name(self.program, scope, key_id)
            if not (is_open and (given := self.measure(scope, entry)) and given.unit):
                continue
            for site in self.flows.targets(scope, constraint.other):
                for index in (
                    at for at, passed in site.match().passed if passed == constraint.value
                ):
                    name = site.callee.header.parameters[index].name
                    if need := self._need(Variable(site.callee, name, (item(key),))):
                        wanted = need.then(Step(Link.PASSED, site.callee, index, name))
                        yield Sides(scope, constraint, entry, given, wanted)

    def _of_parameter(self, function: Scope, index: int) -> Measure | None:
        said = for_binding(self.program, function, index)
        if said and not said.is_weak:
            return said
        return self._need(Variable(function, function.header.parameters[index].name)) or said

    def _of_field(self, cls: Scope, name: str, *, infer: bool = True) -> Measure | None:
        field = field_of(self.program, cls, name) if infer else None
        return for_field(self.program, cls, name) or (self._need(field) if field else None)


def _solved(own: Measure, other: Measure, scope: Scope, constraint: Constraint) -> Measure | None:
    """What a variable must be in, given that `own`, which derives from it, must equal `other`."""
    solved = other.plus(-own.offset).times(1 / own.factor)
    if unit := solved.current:
        solved = replace(solved, unit=unit, factor=1.0, offset=0.0)
    elif solved.dimension == "temperature":
        return None
    is_shown = constraint.kind in PAIRS or own.factor != 1 or own.offset
    return solved.then(Step(Link.USED, scope, constraint.at, "", unit)) if is_shown else solved
