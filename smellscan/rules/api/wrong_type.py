"""A value that is seen to be of a type which an operation, a callee or a library must refuse."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter

from smellscan.absence.attributes import judge_read
from smellscan.absence.excuses import excuse_for
from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.exceptions import handlers_around
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.entry_points import entry_points
from smellscan.program.calls.callgraph import callees
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import is_subclass, known_ancestors
from smellscan.program.types.inference import plain_type_of, type_of, typed_calls
from smellscan.program.types.model import Instance, NoneValue, Type, Unknown, without_none
from smellscan.program.types.stores import project_stores, self_stores
from smellscan.rules.api._calls.excuses import is_any_replaced, is_replaced
from smellscan.rules.api._misfits.callees import (
    Use,
    avoidable_uses_of,
    entered_by,
    is_in_project,
    uses_of,
    wrapper_of,
)
from smellscan.rules.api._misfits.demands import Demand, demands, is_worth_typing, typed_demands
from smellscan.rules.api._misfits.fields import has_hook_for
from smellscan.rules.api._misfits.needs import ArgumentsTable, Need, may_lack, verdict_on
from smellscan.rules.api._misfits.witnesses import Misfit, Spared, misfit_of
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import describe_type, handler_evidence, origin_evidence

Report = Finding | Exemption


class WrongType(ProgramRule):
    name = "wrong-type"
    family = "api"
    level = Level.ERROR
    tables = (ArgumentsTable,)

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Report]:
        yield from self._check_operations(program, scope)
        for call_id, call, callee in typed_calls(program, scope):
            is_given = (call.args or call.keywords) and is_in_project(callee)
            if is_given and (sites := entered_by(program, scope, call_id)):
                yield from self._check_call(program, sites)
        if scope.kind == "function" and len(scope.header.decorators) > 1:
            yield from self._check_route(program, scope)

    def _check_operations(self, program: Program, scope: Scope) -> Iterator[Report]:
        """Each value is reported where it is first misused."""
        own = demands(program, scope, partial(is_worth_typing, scope), typed_calls(program, scope))
        reported: set[Id] = set()
        for demand in sorted((*own, *typed_demands(program, scope)), key=attrgetter("at")):
            if reported and scope.origin(demand.operand) in reported:
                continue
            if found := misfit_of(program, scope, demand.operand, demand.need):
                for report in self._refused(program, scope, demand, found):
                    yield report
                    if type(report) is Finding:
                        reported.add(scope.origin(demand.operand))

    def _refused(
        self, program: Program, scope: Scope, demand: Demand, found: Misfit | Spared
    ) -> Iterator[Report]:
        if type(found) is Misfit and demand.other != NONE:
            classes = without_none(plain_type_of(program, scope, demand.other))
            names = tuple(atom.cls.full_name for atom in classes if type(atom) is Instance)
            other = misfit_of(program, scope, demand.other, Need("", refuses=names))
            if not isinstance(other, Misfit):
                yield from [self.exempt(other, scope.head(found.value))] if other else ()
                return
            found = found._replace(is_certain=found.is_certain and other.is_certain)
        if type(found) is Misfit and _is_overridden(program, scope, demand):
            found = Spared.REPLACED
        if type(found) is Misfit and _is_converted(program, scope, demand):
            found = Spared.CONVERTED
        yield self._report(program, scope, demand, found, None)

    def _check_call(self, program: Program, sites: list[CallSite]) -> Iterator[Report]:
        site, scope = sites[0], sites[0].scope
        match = site.match()
        for number, argument in match.passed if match.fits else ():
            if not is_worth_typing(scope, argument) or _is_as_declared(
                program, site, number, argument
            ):
                continue
            for use in _uses(program, site, number, argument):
                found = misfit_of(program, scope, argument, use.need)
                if not found or not _is_left_to_caller(program, use):
                    continue
                if not all(_shares(program, other, argument, use.need) for other in sites[1:]):
                    continue
                if use.needs_truth and _may_be_false(scope, argument):
                    continue
                if is_any_replaced(program, scope, _calls(site, use)):
                    found = Spared.REPLACED
                yield self._report(program, scope, Demand(site.id, argument, use.need), found, use)
                break

    def _check_route(self, program: Program, view: Scope) -> Iterator[Report]:
        """A framework gives a view's wrapper what the view's own annotations ask for."""
        wrapper = wrapper_of(program, view, 1)
        if wrapper is None or not wrapper.header.decorators:
            return
        names = [parameter.name for parameter in wrapper.header.parameters]
        for number, parameter in enumerate(view.header.parameters):
            is_shared = parameter.name in names and parameter.default == NONE
            given = plain_type_of(program, view, number) if is_shared else ()
            if len(given) != 1 or not _is_request_body(program, view, given):
                continue
            for use in uses_of(program, wrapper, names.index(parameter.name)):
                if verdict_on(program, view.module, use.need, given[0]) is Outcome.ABSENT:
                    demand = Demand(number, number, use.need)
                    yield self._report(program, view, demand, Misfit(number, given, False), use)
                    break

    def _report(
        self,
        program: Program,
        scope: Scope,
        demand: Demand,
        found: Misfit | Spared,
        use: Use | None,
    ) -> Report:
        need, place = demand.need, scope.values[demand.operand]
        location = scope.head(place) if type(place) is v.Call else scope.location(place)
        if not isinstance(found, Misfit):
            return self.exempt(found, location)
        need = found.need or need
        is_direct = use is None or (use.is_direct and not use.needs_truth)
        is_certain = found.is_certain and is_direct and bool(need.raises)
        raised = (need.raises, "ValueError") if need.length else (need.raises or "TypeError",)
        reason: Reason | None = excuse_for(program, scope, place, *raised)
        is_tried = scope.kind == "lambda" or any(handlers_around(program, scope, place))
        if reason or (scope.module.is_test and (is_tried or not is_certain)):
            return self.exempt(reason or Spared.IN_TEST, location)
        subject = scope.path(found.value) or getattr(scope.values[found.value], "name", "")
        quoted = subject or scope.quote(found.value, 50)
        is_item = found.value != demand.operand
        what = _described(found.type, need)
        steps = origin_evidence(program, scope, found.value, found.type)
        message = f"`{quoted}` is {what}, which {need.fault}"
        if use:
            user, last = use.steps[-1]
            message += f", as `{user.name}` needs in `{user.quote(last.at, 40)}`"
        if is_item:
            steps.insert(0, Evidence("that value gets here", scope.head(found.value)))
        if demand.other != NONE:
            other = without_none(type_of(program, scope, demand.other))
            steps += origin_evidence(program, scope, demand.other, other)
        return self.finding(
            message,
            location,
            level=Level.ERROR if is_certain else Level.WARNING,
            evidence=(*steps, *handler_evidence(program, scope, place)),
            trace=_trace(use) if use else (),
            help="pass what the function reads, or check the order of the arguments"
            if use
            else need.help,
        )


def _described(type_: Type, need: Need) -> str:
    first = type_[0]
    is_counted = need.length and type(first) is Instance and first.fixed
    return f"a tuple of {len(getattr(first, 'args', ()))}" if is_counted else describe_type(type_)


def _trace(use: Use) -> Iterator[Evidence]:
    for position, (function, step) in enumerate(use.steps, 1):
        verb = "uses" if position == len(use.steps) else "hands on"
        text = f"`{function.name}` {verb} `{function.quote(step.operand)}`"
        yield Evidence(text, function.head(step.at))


def _is_as_declared(program: Program, site: CallSite, number: int, argument: Id) -> bool:
    """Whether all that is known of an argument is what the callee asks for, as nearly always."""
    given = plain_type_of(program, site.scope, argument)
    known = [atom for atom in given if type(atom) is not Unknown and type(atom) is not NoneValue]
    declared = plain_type_of(program, site.callee, number) if known else ()
    classes = [atom.cls for atom in declared if type(atom) is Instance]
    return all(type(atom) is Instance and atom.cls in classes for atom in known)


def _uses(program: Program, site: CallSite, number: int, argument: Id) -> Iterator[Use]:
    """Those that a call cannot avoid. Any will do if the argument also defies the annotation."""
    yield from uses_of(program, site.callee, number)
    scope, declared = site.scope, without_none(plain_type_of(program, site.callee, number))
    classes = [atom.cls for atom in declared if type(atom) is Instance]
    if scope.module.is_test or len(classes) < len(declared) or _may_be_false(scope, argument):
        return
    if classes and any(
        type(atom) is Instance and not any(is_subclass(program, atom.cls, cls) for cls in classes)
        for atom in plain_type_of(program, scope, argument)
    ):
        for use in avoidable_uses_of(program, site.callee, number):
            if not any(may_lack(program, use.need, atom) for atom in declared):
                yield use


def _is_left_to_caller(program: Program, use: Use) -> bool:
    """Whether the callee's own types pass. Else the fault is reported there, if anywhere."""
    function, last = use.steps[-1]
    is_read = function.get(last.at, v.Attr) is not None
    if is_read and judge_read(program, function, last.at) is Outcome.ABSENT:
        return False
    return not any(
        declared and all(may_lack(program, use.need, atom) for atom in declared)
        for holder, step in use.steps
        for declared in [without_none(plain_type_of(program, holder, step.operand))]
    )


def _shares(program: Program, site: CallSite, argument: Id, need: Need) -> bool:
    """Whether another function that a call may reach has the same need."""
    numbers = (number for number, given in site.match().passed if given == argument)
    return any(use.need == need for at in numbers for use in uses_of(program, site.callee, at))


def _may_be_false(scope: Scope, argument: Id) -> bool:
    """Whether a value starts out empty."""
    value = scope.values[scope.origin(argument)]
    if type(value) is v.Const:
        return not value.value
    return isinstance(value, (v.Display, v.DictDisplay)) and not value.items


def _calls(site: CallSite, use: Use) -> list[tuple[Scope, Id]]:
    return [(site.scope, site.id), *((holder, step.at) for holder, step in use.steps[:-1])]


def _is_overridden(program: Program, scope: Scope, demand: Demand) -> bool:
    """Whether the project puts its own function in place of the library's that is given a value."""
    call = scope.get(demand.at, v.Call)
    if call is None or call.func == demand.operand:
        return False
    if any(site.callee.module.in_project for site in callees(program, scope, demand.at)):
        return True
    method = scope.get(call.func, v.Attr)
    own = _made_globals(program, scope, method.base) if method else set()
    stores = project_stores(program, method.name) if method and own else ()
    others = [
        _made_globals(program, store.scope, store.base)
        for store in stores
        if not store.scope.module.is_test
    ]
    if others and all(other and own.isdisjoint(other) for other in others):
        return False  # only the methods of other instances are
    return is_replaced(program, scope, type_of(program, scope, call.func))


def _made_globals(program: Program, scope: Scope, value_id: Id) -> set[tuple[Scope, Id]]:
    """The calls that make the instance which a module's variable holds."""
    made = [(scope, scope.origin(value_id))] if scope.kind == "module" else []
    for symbol in global_symbols(program, scope, value_id):
        if type(symbol) is Binding:
            made.append((symbol.scope, symbol.scope.origin(symbol.id)))
    return {(home, at) for home, at in made if home.get(at, v.Call)}


def _is_converted(program: Program, scope: Scope, demand: Demand) -> bool:
    """Whether a model has code of its own for what a column is given: a validator, or `save`."""
    place, model = scope.values[demand.at], demand.model
    if model is None or not isinstance(place, (v.Attr, v.Keyword)):
        return False
    return has_hook_for(program, model, place.name) or any(
        store.scope.name == "save" and store.target != demand.at
        for cls in known_ancestors(program, model)
        for store in self_stores(program, cls, place.name)
    )


def _is_request_body(program: Program, view: Scope, given: Type) -> bool:
    """Whether it is a model that the view's outermost decorator, a route, has parsed for it."""
    model = given[0]
    return (
        type(model) is Instance
        and maker_of(program, model.cls) is not None
        and any(
            entry.kind == "route" and entry.decorator == view.header.decorators[0]
            for entry in entry_points(program, view)
        )
    )
