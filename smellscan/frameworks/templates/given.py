"""What a render gives to its template, and which parts of that are proven not to be there."""

from typing import Literal

from msgspec import Struct

from smellscan.absence.judging import Outcome, judge
from smellscan.dataflow.records import Closed, Record, closed, record_of
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.changes import Escape, Exit
from smellscan.dataflow.writes.parts import ITERATED, Place
from smellscan.facts import values as v
from smellscan.frameworks.templates.model import DJANGO, EACH, Chain
from smellscan.frameworks.templates.renders import Render, is_render
from smellscan.frameworks.templates.views import view_variable
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.members import attribute_type, shows_member
from smellscan.program.types.model import Function, Instance, Type, without_none
from smellscan.program.types.operations import element_type, method_result

_DICT_METHODS = frozenset(dir(dict))


class Lack(Struct, frozen=True):
    """The first step of a chain that leads nowhere."""

    kind: Literal["variable", "key", "attribute"]
    left: int  # how many steps come after it
    owner: Place | Scope  # the render's name, the dict or the class
    choices: tuple[str, ...] = ()


@query(on_cycle=None)
def variables(program: Program, render: Render) -> dict[object, list[Place]] | None:
    """The values that a render may give each variable; None if they cannot all be read."""
    found: dict[object, list[Place]] = {}
    for scope, at in render.context or ():
        keyword = scope.get(at, v.Keyword)
        if keyword and keyword.name:
            found.setdefault(keyword.name, []).append((scope, keyword.value))
            continue
        record = record_of(program, scope, keyword.value if keyword else at)
        content = _content(program, record, may_be_held=False) if record else None
        if content is None:
            return None
        for key, places in content.values.items():
            found.setdefault(key, []).extend(places)
    return None if render.context is None else found


@query(on_cycle=None)
def lack(program: Program, render: Render, chain: Chain) -> Lack | None:
    """Where a chain breaks on what a render gives. Ambient variables are not considered."""
    if render.scope.kind == "class":
        return _in_view(program, render, chain)
    given = variables(program, render)
    if given is None:
        return None
    if chain[0] not in given:
        return Lack("variable", len(chain) - 1, (render.scope, render.name), tuple(map(str, given)))
    return _in_all(program, render, given[chain[0]], chain[1:])


def _in_view(program: Program, render: Render, chain: Chain) -> Lack | None:
    """A class-based view has more variables than are seen, but some of their values are."""
    name, rest = chain[0], chain[1:]
    found = view_variable(program, render.scope, name) if rest else None
    if found is None or isinstance(found, list):
        return _in_all(program, render, found or [], rest)
    model, is_list = found
    if is_list != (rest[0] == EACH):
        return None
    return _in_type(program, render, (Instance(model),), rest[is_list:])


def _in_all(program: Program, render: Render, places: list[Place], chain: Chain) -> Lack | None:
    found = []
    for scope, at in places if chain else ():
        if not (const := scope.get(scope.origin(at), v.Const)) or const.value is not None:
            found.append(_in_value(program, render, scope, at, chain))
            if found[-1] is None or found[0] is None or found[-1].left != found[0].left:
                return None
    return found[0] if found else None


def _in_value(program: Program, render: Render, scope: Scope, at: int, chain: Chain) -> Lack | None:
    step, rest = chain[0], chain[1:]
    if at < 0:
        return None
    if step == EACH and rest:
        items = origins(Flows(program), scope, at, (ITERATED,))
        places = [(each.scope, each.id) for each in items.sources if not each.path]
        if items.is_complete and places and len(places) == len(items.sources):
            found = _in_all(program, render, places, rest)
            scopes = {move.scope for move in items.route}
            is_key = found and found.kind == "key"
            return None if is_key and any(map(_fills_items, scopes)) else found
    record = record_of(program, scope, at) if step != EACH else None
    if record is None or any(layout.kind != "dict" for layout in record.layouts):
        return _in_type(program, render, type_of(program, scope, at), chain)
    if step in _DICT_METHODS or (step in record.keys and not rest) or not record.keys:
        return None
    content = _content(program, record, may_be_held=True)
    if content is None:
        return None
    if step in content.values:
        return _in_all(program, render, content.values[step], rest)
    if _may_be_stored(program, record, step):
        return None
    fullest = max(record.layouts, key=lambda layout: len(layout.entries))
    return Lack("key", len(rest), (fullest.scope, fullest.id), tuple(map(str, content.values)))


def _in_type(program: Program, render: Render, owners: Type, chain: Chain) -> Lack | None:
    types = evaluators(program)[1]
    for taken, step in enumerate(chain, 1):
        atoms = [atom for atom in without_none(owners) if type(atom) is Instance]
        if not atoms or len(atoms) < len(without_none(owners)):
            return None
        if step == EACH:
            owners = element_type(types, tuple(atoms))
            continue
        # Both languages fall back from an attribute to an item.
        may_be_item = any(shows_member(program, atom, "__getitem__") for atom in atoms)
        if not any(shows_member(program, atom, step) for atom in atoms):
            if may_be_item or not all(atom.cls.module.in_project for atom in atoms):
                return None
            verdict = judge(program, render.scope.module, tuple(atoms), step)
            if verdict is Outcome.ABSENT:
                cls = atoms[0].cls
                return Lack("attribute", len(chain) - taken, cls, tuple(cls.body.bindings))
        owners = attribute_type(types, tuple(atoms), step)
        if render.engine.language == DJANGO and any(type(atom) is Function for atom in owners):
            owners = method_result(types, tuple(atoms), step)
    return None


def _content(program: Program, record: Record, *, may_be_held: bool) -> Closed | None:
    def is_harmless(escape: Escape) -> bool:
        if escape.exit is Exit.HELD and may_be_held:
            return True
        return not escape.scope.module.in_project or is_render(program, escape.scope, escape.at)

    is_dict = all(layout.kind == "dict" for layout in record.layouts)
    return closed(program, record, is_harmless) if is_dict else None


def _may_be_stored(program: Program, record: Record, key: str) -> bool:
    """Whether a dict may get a key through its holder, where its aliases are not followed."""
    if not key.isidentifier():
        return True
    for scope in program.project.scopes_with("text:" + key):
        targets = scope.each([store.target for store in scope.body.stores], v.Subscript)
        setting = (call for _, call in scope.calls_named("setdefault"))
        keys = (
            *(target.index for _, target in targets),
            *(scope.argument(it, 0) for it in setting),
        )
        if not scope.module.is_test and key in map(scope.literal, keys):
            return True
    return any(map(_fills_items, {scope for scope, _ in record.holders}))


def _fills_items(scope: Scope) -> bool:
    """Whether a scope puts keys that are not written out into something that a container holds."""
    stored = scope.each([store.target for store in scope.body.stores], v.Subscript)
    updated = (scope.get(call.func, v.Attr) for _, call in scope.calls())
    holders = [target.base for _, target in stored if scope.literal(target.index) is None]
    holders += (method.base for method in updated if method and method.name == "update")
    parts = (scope.values[scope.origin(holder)] for holder in holders)
    return any(isinstance(part, (v.Element, v.Subscript, v.Unpacked)) for part in parts)
