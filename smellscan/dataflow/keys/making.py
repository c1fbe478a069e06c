"""Finds each place that makes a dict: through results, parameters, attributes and nesting."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.keys.declared import declared_layout
from smellscan.dataflow.records import Entries, Layout, layout_of, plain_sites
from smellscan.dataflow.trace.calls import argument_moves, result_moves
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.dataflow.writes.parts import Path, first_attribute, item, unindexed
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, subclasses
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.model import Instance, Modelled, Unknown, without_none
from smellscan.program.types.parameters import seen_callers
from smellscan.program.types.stores import project_stores

_MAX_CALLERS_DEEP = 3
_INERT_BASES = ("builtins.object", "abc.ABC")


class Making(Struct, frozen=True):
    """The ways in which a value is made, and the way from there."""

    layouts: tuple[Layout, ...]
    route: tuple[Move, ...]  # each value that it is, or (with a path) that holds it
    is_shared: bool = False  # it is read from an attribute or from another scope's variable
    parameters: tuple[Source, ...] = ()  # those that it comes through, from callers
    is_declared: bool = False  # only an annotation says so

    @property
    def keys(self) -> list[object]:
        """The keys that it may start with."""
        return list(dict.fromkeys(key for layout in self.layouts for key in layout.entries))


@query(on_cycle=None)
def making_of(
    program: Program, scope: Scope, value_id: Id, path: Path, depth: int = 0
) -> Making | None:
    """How a part of a value is made, if every way makes a constant or has known keys."""
    own = _up_to_parameters(program, scope, value_id, path)
    if own is None:
        return None
    parts = [replace(own, parameters=())]
    for parameter in own.parameters:
        part = _from_parameter(program, parameter, depth)
        if part is None:
            return None
        parts.append(part)
    making = _joined(parts) if own.parameters else own
    is_registry = making.is_shared and not making.keys  # what others are meant to fill
    return None if is_registry or not (making.layouts or depth) else making


@query(on_cycle=None)
def _up_to_parameters(program: Program, scope: Scope, value_id: Id, path: Path) -> Making | None:
    """The same, short of the callers, which are the most costly to find."""
    flows, layouts, parameters = _Whole(program), [], []

    def is_seen(source: Source) -> bool:
        kind = type(source.scope.values[source.id])
        if kind is v.Const:
            return True
        if first_attribute(source.path):
            return False
        if kind is v.Param:
            parameters.append(replace(source, trail=None))
            return source.scope.header.parameters[source.id].kind not in VARIADIC
        layouts.append(layout := _layout(program, source))
        return layout is not None

    found = origins(flows, scope, value_id, path, needs=is_seen)
    if not found.is_complete or any(map(_is_rebound_elsewhere, found.route)):
        return None
    made = {(layout.scope, layout.id): layout for layout in layouts if layout}
    route = tuple(dict.fromkeys(found.route))
    return Making(tuple(made.values()), route, flows.is_shared, tuple(parameters))


def written_key(scope: Scope, value_id: Id) -> object:
    """A literal, or else `...`: a variable that looks constant may be a setting."""
    literal = scope.get(value_id, v.Const)
    return literal.value if literal else ...


def _joined(parts: list[Making]) -> Making:
    layouts = {(layout.scope, layout.id): layout for part in parts for layout in part.layouts}
    return Making(
        tuple(layouts.values()),
        tuple(dict.fromkeys(move for part in parts for move in part.route)),
        any(part.is_shared for part in parts),
        tuple(parameter for part in parts for parameter in part.parameters),
        any(part.is_declared for part in parts),
    )


def _is_rebound_elsewhere(move: Move) -> bool:
    bound = move.scope.values[move.id]
    return type(bound) is v.Bound and "global:" + bound.name in move.scope.module.facts.index


def _keys(path: Path) -> list[object]:
    return [key if kind == "item" else ... for kind, key in path]


def _layout(program: Program, source: Source) -> Layout | None:
    scope, keys = source.scope, _keys(source.path)
    if call := scope.get(source.id, v.Call):
        for model in models_in_use(program):
            if given := model.keys(program, scope, call, keys):
                entries: Entries = dict.fromkeys(given.names, (scope, source.id))
                return Layout(scope, source.id, "dict", entries, given)
    layout = None if keys else layout_of(program, scope, source.id)
    return layout if layout and layout.kind == "dict" else None


@query(on_cycle=None)
def _from_parameter(program: Program, source: Source, depth: int) -> Making | None:
    if depth < _MAX_CALLERS_DEEP and (passed := _from_callers(program, source, depth)):
        return passed
    function = source.scope
    annotation = function.header.parameters[source.id].annotation
    declared = declared_layout(program, function.outer, annotation, _keys(source.path))
    return Making((declared,), (), is_declared=True) if declared else None


def _from_callers(program: Program, parameter: Source, depth: int) -> Making | None:
    parts = []
    for site in seen_callers(evaluators(program)[0], parameter.scope, all_needed=True):
        moves = list(argument_moves(site, parameter.id, parameter.path))
        if not moves:
            return None
        for move in moves:
            part = making_of(program, move.scope, move.id, move.path, depth + 1)
            if part is None:
                return None
            parts.append(part)
    making = _joined(parts)
    through = (parameter, *making.parameters)
    return replace(making, parameters=through) if making.layouts else None


class _Whole(Flows):
    """Goes only where every origin is seen. `lasting` then looks for what was written since."""

    is_shared = False

    def call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        program = self.program
        if self.targets(scope, call_id):
            for site in plain_sites(program, scope, call_id, call):
                yield from result_moves(program, site, path)
        elif len(path) < 2 and scope.last_name(call.func) in ("items", "zip", "enumerate"):
            return  # the tuples themselves
        elif moves := list(self.library_call(scope, call_id, call, path)):
            is_modelled = any(isinstance(at, Modelled) for at in type_of(program, scope, call.func))
            yield from () if is_modelled else moves

    def reference(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        program, value = self.program, scope.values[value_id]
        if type(value) is v.Subscript:
            if not scope.get(value.index, v.Slice):
                yield Move(scope, value.base, (item(written_key(scope, value.index)), *path))
            elif path:
                yield Move(scope, value.base, unindexed(path))
            return
        self.is_shared = True
        if binding := only_binding(program, scope, value_id):
            if binding.scope.kind != "class" and not _is_reached_by_name(program, binding.name):
                yield Move(binding.scope, binding.id, path)
        elif type(value) is v.Attr:
            yield from _field_moves(program, scope, value, path)


def _field_moves(program: Program, scope: Scope, read: v.Attr, path: Path) -> Iterator[Move]:
    """All that is assigned to an attribute of plain classes, if only assignments can set it."""
    name, project = read.name, program.project
    if not project.paths_with("store:" + name):
        return
    owners = without_none(type_of(program, scope, read.base))
    classes = [atom.cls for atom in owners if type(atom) is Instance and atom.cls.module.in_project]
    if not classes or len(classes) < len(owners):
        return
    heirs = (heir for cls in classes for heir in (cls, *subclasses(program, cls)))
    family = {base for heir in heirs for base in ancestry(program, heir)}
    if not all(isinstance(cls, Scope) and _is_plain(cls, name) for cls in family):
        return
    for store in () if _is_reached_by_name(program, name) else project_stores(program, name):
        if store.value != NONE and any(
            type(atom) is Unknown or getattr(atom, "cls", None) in family
            for atom in type_of(program, store.scope, store.base)
        ):
            yield Move(store.scope, store.value, path)


@query(on_cycle=True)
def _is_reached_by_name(program: Program, name: str) -> bool:
    """Whether a call is given the name after its owner, as `getattr` is, or in a dotted path."""
    return any(
        scope.literal(scope.argument(call, 1)) == name
        or str(scope.literal(scope.argument(call, 0))).endswith("." + name)
        for scope in program.project.scopes_with("text:" + name)
        for _, call in scope.calls()
        if call.args
    )


def _is_plain(cls: Scope, name: str) -> bool:
    is_open = cls.header.decorators or "store:*" in cls.module.facts.index
    is_bound = not {name, "__getattr__"}.isdisjoint(cls.body.bindings)
    return cls.full_name in _INERT_BASES or (cls.module.in_project and not (is_open or is_bound))
