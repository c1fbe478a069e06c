"""Finds the expressions that a field, a key or an item of a tuple was given."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding, own_symbols, reference_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import OUT_OF_STEPS, query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, Instance
from smellscan.program.types.stores import self_stores

Place = tuple[Scope, Id]
_MAX_PLACES = 200
_MAX_READERS = 40  # files that spell one name


def key_of(scope: Scope, value_id: Id) -> str:
    """A literal string used as a key; else empty."""
    const = scope.get(value_id, v.Const)
    return const.value if const and isinstance(const.value, str) else ""


def target_name(scope: Scope, target: Id) -> str:
    """The name, attribute or literal key that is assigned."""
    value = scope.values[target]
    if type(value) is v.Subscript:
        return key_of(scope, value.index)
    return value.name if isinstance(value, (v.Bound, v.Attr)) else key_of(scope, target)


def spelling_scopes(
    program: Program, home: Module, kinds: tuple[str, ...], name: str
) -> list[tuple[Scope, str]]:
    """The scopes that spell a name; of a very common one, only those in its own module."""
    found: dict[tuple[Scope, str], None] = {}
    for alias, key in ((one, kind + one) for one in spellings(program, name) for kind in kinds):
        is_common = len(program.project.paths_with(key)) > _MAX_READERS
        scopes = (home if is_common else program.project).scopes_with(key)
        found.update(((scope, alias), None) for scope in scopes)
    return list(found)


def own_callees(program: Program, scope: Scope, call_id: Id) -> list[CallSite]:
    """The project's functions that a call runs, overrides aside."""
    if not _may_be_own(program, scope, call_id):
        return []
    sites = callees(program, scope, call_id)
    return [site for site in sites if site.callee.module.in_project and not site.is_override]


def own_class(program: Program, scope: Scope, value_id: Id) -> Scope | None:
    """The project's class that a value is, or is an instance of."""
    if method := scope.method_of_self(value_id):
        return method.owner
    atoms = type_of(program, scope, value_id)
    classes = {atom.cls for atom in atoms if isinstance(atom, (Instance, ClassValue))}
    only = classes.pop() if len(classes) == 1 else None
    return only if only and only.module.in_project else None


@query(on_cycle=(None, ()))
def field(program: Program, cls: Scope, name: str) -> tuple[Scope | None, tuple[Place, ...]]:
    """The class that introduces a field, and its declarations and the Attrs stored to."""
    owner, places = None, []
    for one in known_ancestors(program, cls):
        if one.module.in_project:
            symbols = own_symbols(program, one, name) if name in one.body.bindings else ()
            found = [(each.scope, each.id) for each in symbols if type(each) is Binding]
            found += [(store.scope, store.target) for store in self_stores(program, one, name)]
            owner = one if found else owner
            places += found
    return owner, tuple(places)


def stored_value(scope: Scope, target: Id) -> Id:
    """What a Bound, or an Attr that is stored to, is given."""
    if bound := scope.get(target, v.Bound):
        return bound.value
    return next((store.value for store in scope.body.stores if store.target == target), NONE)


def positional_field(program: Program, cls: Scope, position: int) -> str:
    """The field that a dataclass or a named tuple fills by position."""
    ancestors = [one for one in known_ancestors(program, cls) if one.module.in_project]
    if any("__init__" in one.body.bindings or "__new__" in one.body.bindings for one in ancestors):
        return ""
    names: dict[str, None] = {}
    for one in reversed(ancestors):
        for name, bindings in one.body.bindings.items():
            bound = one.get(bindings[0], v.Bound)
            if bound and bound.annotation != NONE:
                options = one.source(bound.value) if one.get(bound.value, v.Call) else ""
                if "init" in options or "kw_only" in options or name == "_":
                    return ""
                if "ClassVar" not in one.source(bound.annotation):
                    names[name] = None
    return list(names)[position] if position < len(names) else ""


def items(program: Program, scope: Scope, value_id: Id, key: str | int) -> list[Place]:
    """What the displays behind a value hold under a key or at an index."""
    found, places = [], [(scope, value_id)]
    for holder, place in places:
        value = holder.get(place, v.Value)
        if type(value) is v.DictDisplay and isinstance(key, str):
            pairs = zip(value.keys, value.items, strict=True)
            found += [(holder, item) for one, item in pairs if key_of(holder, one) == key]
        elif type(value) is v.Display and isinstance(key, int):
            is_fixed = value.kind == "tuple" and not any(holder.each(value.items, v.Starred))
            if is_fixed and -len(value.items) <= key < len(value.items):
                found.append((holder, value.items[key]))
        elif type(value) is v.Call and holder.last_name(place) == "dict":
            given = holder.argument(value, None, str(key))
            found += [(holder, given)] if given != NONE else []
        elif value and len(places) < _MAX_PLACES:
            places += [one for one in _sources(program, holder, place, value) if one not in places]
        elif value and any(_sources(program, holder, place, value)):
            program.tracker.mask |= OUT_OF_STEPS
    return found


def _sources(program: Program, scope: Scope, value_id: Id, value: v.Value) -> Iterator[Place]:
    if type(value) is v.Local:
        yield from ((scope, one) for one in scope.reaching(value.value))
    elif isinstance(value, (v.Bound, v.Await)):
        yield scope, value.value
    elif type(value) is v.Call:
        for site in own_callees(program, scope, value_id):
            yield from ((site.callee, one) for one in site.callee.body.returns)
    elif type(value) is v.Attr and (method := scope.method_of_self(value.base)):
        places = field(program, method.owner, value.name)[1] if method.owner else ()
        yield from ((holder, stored_value(holder, one)) for holder, one in places)
    elif isinstance(value, (v.Outer, v.Attr)):
        for symbol in reference_symbols(program, scope, value_id):
            if type(symbol) is Binding and symbol.scope.module.in_project:
                yield symbol.scope, symbol.id


def _may_be_own(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether the spelling of a call leaves that open, which saves inferring most types."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    name = scope.last_name(call_id)
    if program.project.paths_with("def:" + name) or name in ("cls", "__init__"):
        return True
    holder = scope
    while name not in holder.body.bindings and holder.parent:
        holder = holder.parent
    originals = (
        getattr(holder.get(bound.value, v.Value), "name", "")
        for _, bound in holder.each(holder.body.bindings.get(name, ()), v.Bound)
    )
    return not scope.get(call.func, v.Attr) and any(
        one and name in spellings(program, one) and program.project.paths_with("def:" + one)
        for one in originals
    )
