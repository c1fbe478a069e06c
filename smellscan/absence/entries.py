"""The objects that a project keeps in a dict under fixed keys, as it does its services."""

from collections.abc import Iterator

from smellscan.absence.stores import may_be
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.dataflow.writes.parts import Path, Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import Atom, Instance, Type, Unknown, Why, union, without_none
from smellscan.program.types.stores import project_stores, self_stores

_MAX_STEPS = 3
_UNTYPED = (Why.ELEMENT, Why.PARAMETER, Why.ANY)
_OF_PLAIN_DATA = frozenset({*dir(dict), *dir(list), *dir(set), *dir(str)})


def entry_type(program: Program, scope: Scope, read: v.Attr) -> Type:
    """What the untyped base of a read is, if it is such an entry and every source of it is seen."""
    if read.name in _OF_PLAIN_DATA or scope.module.is_test:
        return ()
    return _entry_type(program, scope, scope.origin(read.base))


@query(on_cycle=())
def _entry_type(program: Program, scope: Scope, value_id: Id) -> Type:
    whys = {atom.why for atom in type_of(program, scope, value_id) if type(atom) is Unknown}
    if whys.isdisjoint(_UNTYPED):
        return ()
    keys = _keys(program, scope, value_id, _MAX_STEPS, Why.ELEMENT in whys)
    if not any(_holds_object(program, key) for key in keys):
        return ()
    found = origins(_Stored(program), scope, value_id, into_callers=True)
    types = []
    for source in found.sources:
        home = source.scope
        is_passed = home.get(source.id, v.Param) and (
            (source.id == 0 and home.receiver) or shipped_callers(program, home)
        )
        if not (is_passed or home.module.is_test or _is_new(program, source)):
            if source.path:
                return ()
            types.append(type_of(program, home, source.id))
    held = without_none(union(types))
    return held if found.is_complete and all(map(_is_own_object, held)) else ()


class _Stored(Flows):
    """Also follows a field to what other code than its class assigns to it."""

    def reference(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        yield from super().reference(scope, value_id, path)
        program, field = self.program, scope.get(value_id, v.Attr)
        holders = type_of(program, scope, field.base) if field else ()
        for store in project_stores(program, field.name) if field else ():
            if store.owner is None and any(
                may_be(program, store.scope, store.base, holder) is not False for holder in holders
            ):
                yield Move(store.scope, store.value, path)


def _is_new(program: Program, source: Source) -> bool:
    """Whether a field is asked of an object that is just made, and has no such entry yet."""
    scope, value_id = source.scope, source.id
    is_call = bool(source.path) and scope.get(value_id, v.Call) is not None
    return is_call and all(map(_is_own_object, plain_type_of(program, scope, value_id)))


def _is_own_object(atom: Atom) -> bool:
    return type(atom) is Instance and atom.exact and atom.cls.module.in_project


def _keys(
    program: Program, scope: Scope, value_id: Id, steps: int, into_callers: bool
) -> Iterator[str]:
    """The keys under which a value was taken out. This spares nearly all values the full search."""
    value_id = scope.origin(value_id)
    value, key = scope.get(value_id, v.Value) if steps else None, NONE
    earlier: list[Place] = []
    if type(value) is v.Subscript:
        key = value.index
    elif type(value) is v.Call and scope.last_name(value_id) == "get":
        key = scope.argument(value, 0)
    elif type(value) is v.Outer:
        symbols = reference_symbols(program, scope, value_id)
        earlier = [(symbol.scope, symbol.id) for symbol in symbols if type(symbol) is Binding]
    elif type(value) is v.Attr and (method := scope.method_of_self(value.base)):
        stores = self_stores(program, method.outer, value.name)
        earlier = [(store.scope, store.value) for store in stores]
    elif type(value) is v.Param and into_callers and scope.kind == "function":
        sites = shipped_callers(program, scope)
        earlier = [(site.scope, site.match().argument(value.index)) for site in sites]
    if type(text := scope.literal(key)) is str:
        yield text
    for home, at in earlier:
        yield from _keys(program, home, at, steps - 1, into_callers)


@query(on_cycle=False)
def _holds_object(program: Program, key: str) -> bool:
    """Whether some dict is written out with a new object of the project's under a key."""
    return any(
        any(map(_is_own_object, plain_type_of(program, scope, held)))
        for scope in program.project.scopes_with("text:" + key)
        if not scope.module.is_test
        for _, display in scope.every(v.DictDisplay)
        for given, held in zip(display.keys, display.items, strict=True)
        if scope.literal(given) == key
    )
