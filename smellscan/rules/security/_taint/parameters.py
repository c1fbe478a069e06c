"""Where a parameter's value comes from, when no one call is in question."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from posixpath import dirname, join

from msgspec import Struct
from msgspec.structs import replace

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.trace.calls import Tests, argument_moves, may_pass, result_moves
from smellscan.dataflow.trace.fields import field_moves, receiver_moves
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.writes.parts import ITERATED, Path, first_attribute
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers, shipped_callers
from smellscan.program.calls.callsites import CallSite, unresolved_sites
from smellscan.program.calls.graphs import is_imported
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import Function, Instance, NoneValue
from smellscan.program.types.parameters import declared_parameter
from smellscan.rules.security._taint.callbacks import indirect_sites
from smellscan.rules.security._taint.calls import is_distinctive, own_targets
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.objects import CheckedFlows, is_harmless
from smellscan.rules.security._taint.sources import (
    dependency,
    entry_kind,
    is_outside_parameter,
    is_restricted,
    is_sent_in_event,
)
from smellscan.rules.security._taint.tables import Flow

_NUMBERS = ("builtins.int", "builtins.float")


class Sources(Struct, frozen=True):
    """What fills a parameter."""

    origin: Origin | None = None
    moves: tuple[Move, ...] = ()
    only_as_value: bool = False  # a name or a clause from this origin is the callers' own choice
    is_called: bool = False  # by the project itself


def is_declared_harmless(program: Program, function: Scope, number: int, path: Path) -> bool:
    """Whether a parameter's annotation says that a part of it is a number or the like."""
    parameter = function.header.parameters[number]
    if parameter.annotation == NONE:
        return _defaults_to_a_number(function, number) and not callers(program, function)
    if function.outer.last_name(parameter.annotation) == "LiteralString":
        return True
    return is_harmless(program, declared_parameter(program, function, number), path)


def _defaults_to_a_number(function: Scope, number: int) -> bool:
    parameter = function.header.parameters[number]
    default = function.outer.literal(parameter.default)
    return parameter.annotation == NONE and isinstance(default, (int, float))


@query(on_cycle=Sources())
def parameter_sources(
    program: Program, function: Scope, number: int, path: Path, tests: Tests = ()
) -> Sources:
    """The framework, the project's own calls, and for a public function anyone at all."""
    if function.kind != "function":
        return Sources()
    lasts, parameter = CheckedFlows(program).lasts, function.header.parameters[number]
    if number == 0 and function.receiver and function.owner:
        held = receiver_moves(program, function.owner, path, lasts)
        if function.receiver == "class":  # what an instance stores is not read through its class
            held = (move for move in held if "class" in (move.scope.kind, move.scope.receiver))
        return Sources(moves=tuple(held))
    if provider := dependency(program, function, number):
        return Sources(moves=tuple(_provided(program, *provider, path)))
    if is_sent_in_event(program, function, number, path):
        return Sources(Origin("request", function, number))
    if kind := entry_kind(program, function) or _dependency_kind(program, function, number):
        is_outside = is_outside_parameter(program, function, number)
        if kind == "command-line" and parameter.kind is ParameterKind.VAR_KEYWORD:
            is_outside &= not is_restricted(program, function, number, kind, path)
        return Sources(Origin(kind, function, number) if is_outside else None)
    sites = _call_sites(program, function)
    reaching = (site for site in sites if may_pass(program, site, tests))
    found = [move for site in reaching for move in argument_moves(site, number, path)]
    for site, handed_by in indirect_sites(program, function):
        sites = [*sites, site]
        for move in argument_moves(site, number, path) if may_pass(program, site, tests) else ():
            # A helper's other callers give their text to other functions.
            found.append(replace(move, site=handed_by) if move.scope is site.scope else move)
    if first_attribute(path) and not sites:
        for cls in project_classes(program, function, number):
            found += field_moves(program, cls, path, lasts)
    are_names_seen = parameter.kind is ParameterKind.VAR_KEYWORD and path[:1] == (ITERATED,)
    is_open = _is_public(function) and not parameter.name.startswith("_")
    is_open &= _may_have_other_callers(program, function, sites)
    if not is_open or (are_names_seen and sites) or _defaults_to_a_number(function, number):
        return Sources(moves=tuple(found))
    is_member = any(kind == "attribute" for kind, _ in path)
    is_hook = _is_hook(program, function, sites)
    only_as_value = is_hook or (is_member and not _is_open_field(program, function, number, path))
    return Sources(Origin("parameter", function, number), tuple(found), only_as_value, bool(sites))


@query(on_cycle=None)
def is_given_numbers(program: Program, function: Scope, number: int) -> bool | None:
    """Whether all that the project gives a parameter is numbers; None if it only gives None."""
    parameter = function.header.parameters[number]
    if parameter.annotation != NONE:
        return is_declared_harmless(program, function, number, ())
    if kind := entry_kind(program, function):
        return kind == "command-line" and not is_outside_parameter(program, function, number)
    given = parameter_sources(program, function, number, ()).moves
    if not given:
        return parameter.default != NONE and _is_number(program, function.outer, parameter.default)
    answers = {
        _is_number(program, move.scope, move.id) if not move.path else False for move in given
    }
    return False if False in answers else True in answers or None


def _is_number(program: Program, scope: Scope, value_id: Id) -> bool | None:
    if scope.kind == "function" and (passed := scope.get(scope.origin(value_id), v.Param)):
        return is_given_numbers(program, scope, passed.index)
    type_ = plain_type_of(program, scope, value_id)
    atoms = [atom for atom in type_ if type(atom) is not NoneValue]
    is_number = all(type(atom) is Instance and atom.cls.full_name in _NUMBERS for atom in atoms)
    return is_number if atoms else None


def _is_override(program: Program, function: Scope) -> bool:
    """Whether a method replaces one of a base in the project, whose code is what calls it."""
    return any(
        cls is not function.owner and cls.module.in_project and function.name in cls.body.bindings
        for cls in (known_ancestors(program, function.owner) if function.owner else ())
    )


def _is_hook(program: Program, function: Scope, sites: list[CallSite]) -> bool:
    """An override that the project calls, or the constructor of a subclass that it registers."""
    if not _is_override(program, function):
        return False
    if function.name != "__init__":
        return bool(sites)
    users = program.project.scopes_with("use:" + function.outer.name)
    return not sites and any(not user.module.is_test for user in users)


def _is_open_field(program: Program, function: Scope, number: int, path: Path) -> bool:
    """Whether a path is to a declared field of a record that only outside callers fill."""
    project = program.project
    return any(
        "ClassVar" not in cls.source(bound.annotation)
        for cls in project_classes(program, function, number)
        if cls.header.decorators or cls.header.bases
        if not project.paths_with("call:" + cls.name) and not project.paths_with("base:" + cls.name)
        for _, bound in cls.each(cls.body.bindings.get(first_attribute(path), ()), v.Bound)
        if bound.annotation != NONE
    )


@query(on_cycle=())
def guessed_arguments(program: Program, function: Scope, number: int) -> tuple[Move, ...]:
    """What is passed to methods of the same name, on objects whose class is not known."""
    if number < bool(function.receiver):
        return ()
    return tuple(
        move for site in _unresolved(program, function) for move in argument_moves(site, number, ())
    )


@query(on_cycle=())
def _unresolved(program: Program, function: Scope) -> tuple[CallSite, ...]:
    sites = unresolved_sites(evaluators(program)[1], function, with_tests=False)
    return tuple(site for site in sites if site.match().fits)


@query(on_cycle=[])
def _call_sites(program: Program, function: Scope) -> list[CallSite]:
    sites = list(shipped_callers(program, function))
    if function.owner and is_distinctive(function.name):
        sites += [
            site
            for site in _unresolved(program, function)
            if site in own_targets(program, site.scope, site.id)
        ]
    return [site for site in sites if can_run(program, site.scope, site.id)]


def _provided(program: Program, scope: Scope, provider: int, path: Path) -> Iterator[Move]:
    for atom in plain_type_of(program, scope, provider):
        if type(atom) is Function and atom.scopes[-1].module.in_project:
            for move in result_moves(program, CallSite(scope, provider, atom.scopes[-1], 0), path):
                yield Move(move.scope, move.id, move.path, move.step)


def _dependency_kind(program: Program, function: Scope, number: int) -> str | None:
    """A dependency is no route itself, but the framework fills `x = Header()` all the same."""
    default = function.header.parameters[number].default
    is_marker = function.outer.get(default, v.Call) is not None
    markers = program.knowledge.load(Flow).requests.markers
    return "request" if is_marker and function.outer.last_name(default) in markers else None


def _may_have_other_callers(program: Program, function: Scope, sites: list[CallSite]) -> bool:
    """A script, a migration or a file such as `1_Events.py` is run, and has no other callers."""
    module = function.module
    if _is_beside_the_product(program, module):
        return False
    is_run = module.role in (Role.SCRIPT, Role.MIGRATION) or (
        "text:__main__" in module.facts.index
        and all(site.scope is module.scope for site in sites)
        and not is_imported(program, module)
    )
    return not sites or (not is_run and PurePosixPath(module.path).stem.isidentifier())


def _is_beside_the_product(program: Program, module: Module) -> bool:
    """Whether a file lies beside the `src` folder whose packages are all that its project ships."""
    layout, folder = program.project.layout, dirname(module.path)
    source = join(folder, "src")
    packages = (join(source, name) for name in layout.entries.get(source, ()))
    is_outside = layout.is_root(folder) and any(map(layout.is_package, packages))
    return is_outside and not layout.is_package(source)


def _is_public(function: Scope) -> bool:
    scope = function
    while scope.parent:
        is_private = scope.name.startswith("_") and scope.name not in ("__init__", "__call__")
        if is_private or scope.parent.kind == "function":
            return False
        scope = scope.parent
    return True
