"""Starts from what each module spells, and follows its units to the scopes that read them."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import OUT_OF_STEPS
from smellscan.rules.units._inference.clashes import Clash, Search
from smellscan.rules.units._inference.declared import RESULT
from smellscan.rules.units._inference.flow import Flow
from smellscan.rules.units._inference.holders import (
    spelling_scopes,
    target_name,
)
from smellscan.rules.units._inference.meetings import (
    Meeting,
    Way,
    meetings,
)
from smellscan.rules.units._inference.naming import vocabulary
from smellscan.rules.units._inference.seeds import declared_names, seeded_scopes
from smellscan.rules.units._inference.statements import for_binding

_MAX_SCOPES = 2000


def clashes(program: Program, module: Module) -> Iterator[Clash]:
    """Those in a module, and those wherever its units travel under names that state none."""
    pending = [(scope, "") for scope in seeded_scopes(program, module)]
    pending += _declared_readers(program, module)
    seen, search = set(pending), Search(program)
    for scope, name in pending:
        for meeting in meetings(program, scope, name):
            search.restart()
            if meeting.way is not Way.ESCAPE:
                yield from search.clashes(scope, meeting)
                continue
            readers = [one for one in _readers(search, scope, meeting) if one not in seen]
            if len(pending) < _MAX_SCOPES:
                seen.update(readers)
                pending += readers
            elif readers:
                program.tracker.mask |= OUT_OF_STEPS


def _carries_unit(flow: Flow, scope: Scope, escape: Meeting) -> bool:
    display = scope.get(escape.value, v.Display)
    is_bound = scope.get(escape.other, v.Bound) is not None
    values = display.items if display else [escape.other if is_bound else escape.value]
    return any((measure := flow.measure(scope, one)) and measure.unit for one in values)


def _readers(flow: Flow, scope: Scope, escape: Meeting) -> list[tuple[Scope, str]]:
    """The scopes that may read a unit that leaves its own, and the name that they read."""
    name = scope.name if escape.other == NONE else target_name(scope, escape.other)
    target = scope.get(escape.other, v.Value)
    kinds = ("call:", "use:") if target is None else ("use:",)
    if isinstance(target, (v.Const, v.Subscript)):
        kinds = ("text:",)
    # Other files are opened last, since every edit to one then has this module checked again.
    is_spelled = any(flow.program.project.paths_with(kind + name) for kind in (*kinds, "alias:"))
    if not (is_spelled and _carries_unit(flow, scope, escape)):
        return []
    if type(target) is v.Bound and scope.kind == "function":
        readers = scope.module.scopes_with("use:" + name)
        return [(one, name) for one in scope.walk() if one in readers and one is not scope]
    return spelling_scopes(flow.program, scope.module, kinds, name)


def _declared_readers(program: Program, module: Module) -> Iterator[tuple[Scope, str]]:
    """The scopes that read a field or a result whose unit is not in its name."""
    names = vocabulary(program)
    for scope in module.scopes:
        if RESULT in declared_names(program, scope) and not names.unit(scope.name):
            yield from spelling_scopes(program, module, ("call:", "use:"), scope.name)
    for scope in module.scope.children:
        for name, bindings in scope.body.bindings.items() if scope.kind == "class" else ():
            bound = scope.values[bindings[0]]
            is_field = (
                type(bound) is v.Bound
                and bound.annotation != NONE
                and (name in declared_names(program, scope) or bool(scope.get(bound.value, v.Call)))
            )
            if is_field and not names.unit(name) and for_binding(program, scope, bindings[0]):
                yield from spelling_scopes(program, module, ("use:",), name)
