"""Starts from what each module spells, and follows its units to the scopes that read them."""

from collections.abc import Iterable, Iterator

from smellscan.conventions.docstrings import RESULT
from smellscan.conventions.units.names import vocabulary
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.constraints import Constraint, Kind, constraints
from smellscan.rules.units._inference.declared import commented
from smellscan.rules.units._inference.double_use import double_uses
from smellscan.rules.units._inference.forms import name_of
from smellscan.rules.units._inference.hints import hinted_arguments
from smellscan.rules.units._inference.seeds import declared_names, readers_of, seeded_scopes
from smellscan.rules.units._inference.solver import Sides, Solver
from smellscan.rules.units._inference.stated import for_binding

_MAX_SCOPES = 2000

Reader = tuple[Scope, str]  # a scope, and the name under which a unit comes to it


def solved_constraints(program: Program, module: Module) -> Iterator[Iterable[Sides]]:
    """Those in a module, and those wherever its units travel under names that state none."""
    pending = [(scope, "") for scope in seeded_scopes(program, module)]
    pending += _declared_readers(program, module)
    seen, solver = set(pending), Solver(program)
    for scope, name in pending:
        solved, readers = _followed(program, scope, name) if name else _solved(solver, scope, name)
        yield from solved
        readers = [reader for reader in dict.fromkeys(readers) if reader not in seen]
        if len(pending) < _MAX_SCOPES:
            seen.update(readers)
            pending += readers
        elif readers:
            program.tracker.mask |= OUT_OF_STEPS
    yield from double_uses(solver, module)
    yield from ([sides] for sides in hinted_arguments(solver, module))


@query(on_cycle=([], []))
def _followed(program: Program, scope: Scope, name: str) -> tuple[list[list[Sides]], list[Reader]]:
    """Remembered, since the units of many modules come to the same scope."""
    return _solved(Solver(program), scope, name)


def _solved(solver: Solver, scope: Scope, name: str) -> tuple[list[list[Sides]], list[Reader]]:
    """The sides of each constraint that are not plainly alike, and where units go from here."""
    solved, readers = [], []
    for constraint in constraints(solver.program, scope, name):
        solver.restart()
        if constraint.kind is Kind.ESCAPE:
            readers += _readers(solver, scope, constraint)
        elif unlike := [sides for sides in solver.sides(scope, constraint) if not sides.are_alike]:
            solved.append(unlike)
    return solved, readers


def _readers(solver: Solver, scope: Scope, escape: Constraint) -> list[Reader]:
    """The scopes that may read a unit that leaves its own, and the name that they read."""
    target, display = scope.get(escape.other, v.Value), scope.get(escape.value, v.Display)
    name = name_of(scope, escape.other) if target else scope.name
    kinds = ("use:",) if target else ("call:", "use:")
    if isinstance(target, (v.Const, v.Subscript)):
        kinds = ("text:",)
    parts = (
        display.items if display else [escape.other if type(target) is v.Bound else escape.value]
    )
    closures = None
    if type(target) is v.Bound and scope.kind == "function":
        readers = scope.module.scopes_with("use:" + name)
        closures = [inner for inner in scope.walk() if inner in readers and inner is not scope]
        if not closures:
            return []
    # Other files are opened last, since every edit to one then has this module checked again.
    is_spelled = any(solver.program.project.paths_with(kind + name) for kind in (*kinds, "alias:"))
    if not (is_spelled and any((held := solver.measure(scope, at)) and held.unit for at in parts)):
        return []
    if closures:
        return [(inner, name) for inner in closures]
    return readers_of(solver.program, scope.module, kinds, name)


def _declared_readers(program: Program, module: Module) -> Iterator[Reader]:
    """The scopes that read a constant, a field or a result whose unit is not in its name."""
    names = vocabulary(program)
    for scope in module.scopes:
        if RESULT in declared_names(program, scope) and not names.unit(scope.name):
            yield from readers_of(program, module, ("call:", "use:"), scope.name)
    for scope in module.scopes:
        for target, said in commented(program, scope).items():
            if scope.kind != "function" or scope.own_member(target):
                yield from readers_of(program, module, ("use:",), said.steps[0].name)
    for cls in module.scope.children:
        for name, bindings in cls.body.bindings.items() if cls.kind == "class" else ():
            bound = cls.get(bindings[0], v.Bound)
            if bound is None or bound.annotation == NONE or names.unit(name):
                continue
            may_say = cls.get(bound.value, v.Call) or name in declared_names(program, cls)
            if may_say and for_binding(program, cls, bindings[0]):
                yield from readers_of(program, module, ("use:",), name)
