"""What a render gives to its template, and which parts of that are proven not to be there."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome, judge
from smellscan.dataflow.records import Closed, Record, closed, record_of
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.changes import Escape, Exit
from smellscan.dataflow.writes.parts import ANY_ITEM, ITERATED, Place, Selector, item
from smellscan.facts import values as v
from smellscan.frameworks.templates.ambient import ambient_values
from smellscan.frameworks.templates.model import CALLED, DJANGO, EACH, GET, Chain
from smellscan.frameworks.templates.renders import Render, is_render
from smellscan.frameworks.templates.values import Value, entries, parts, passed
from smellscan.frameworks.templates.views import view_variable
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import NO_ARGUMENTS
from smellscan.program.types.annotations import literal_type
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.members import attribute_type, member_type, shows_member
from smellscan.program.types.model import Function, Instance, NoneValue, Type, without_none
from smellscan.program.types.operations import call_result, element_type, item_type
from smellscan.program.types.stores import self_stores

_DICT_METHODS = frozenset(dir(dict))
# The steps with which a template comes to a part of a container.
_PARTS: dict[Chain, Selector] = {
    (EACH,): ITERATED,
    **{
        (view, *called, EACH, *position): selector
        for called in ((), (CALLED,))
        for view, position, selector in (
            ("items", ("0",), ITERATED),
            ("items", ("1",), ANY_ITEM),
            ("values", (), ANY_ITEM),
        )
    },
}


class Lack(Struct, frozen=True):
    """The first step of a chain that leads nowhere."""

    kind: Literal["variable", "key", "attribute"]
    left: int  # how many steps come after it
    owner: Place | Scope  # the render's name, the dict or the class
    choices: tuple[str, ...] = ()


Answer = Lack | Outcome | None  # the chain breaks, is found to its end, or is lost sight of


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
def lack(program: Program, render: Render, chain: Chain) -> Answer:
    """Where a chain breaks on what a render gives. A variable may be ambient, though it lacks."""
    name, rest = chain[0], chain[1:]
    given = variables(program, render)
    if given is not None and name in given and not rest:
        return Outcome.FOUND
    if rest and (values := _values(program, render, name)):
        return _in_all(program, render, values, rest)
    if given is None or name in given:
        return None
    return Lack("variable", len(rest), render.place, tuple(map(str, given)))


@query(on_cycle=())
def _values(program: Program, render: Render, name: str) -> tuple[Value, ...]:
    """What a variable is seen to be given, also where the rest of the context cannot be read."""
    found: list[Value] = []
    given = variables(program, render)
    if render.view:
        found += view_variable(program, render.view, name)
    elif given is not None:
        found += (passed(place, render.calls) for place in given.get(name, ()))
    for scope, at in render.context or () if given is None else ():
        keyword = scope.get(at, v.Keyword)
        if keyword and keyword.name:
            places = [(scope, keyword.value)] * (keyword.name == name)
        else:
            places = entries(program, (scope, keyword.value if keyword else at), name, render.calls)
        found += (passed(place, render.calls) for place in places)
    # A context that cannot be read may well have a `user` of its own.
    if found or (name == "user" and given is None and _may_hide(program, render, name)):
        return tuple(found)
    return ambient_values(program, render.engine, name)


def _may_hide(program: Program, render: Render, name: str) -> bool:
    return any(
        parts(program, place, (item(name),), render.calls) != [] for place in render.context or ()
    )


def _in_all(program: Program, render: Render, values: Iterable[Value], chain: Chain) -> Answer:
    found = []
    for value in values:
        if not isinstance(value, tuple):
            is_none = type(value) is NoneValue
            found += [] if is_none else [_in_type(program, render, (value,), chain)]
        elif not (const := value[0].get(value[0].origin(value[1]), v.Const)) or const.value:
            found.append(_in_value(program, render, value, chain))
        if found and found[-1] is Outcome.FOUND:
            return Outcome.FOUND
    return _agreed(found)


def _agreed(answers: list[Answer]) -> Answer:
    if Outcome.FOUND in answers:
        return Outcome.FOUND
    breaks = {answer.left if isinstance(answer, Lack) else None for answer in answers}
    return answers[0] if len(breaks) == 1 else None


@query(on_cycle=None)
def _in_value(program: Program, render: Render, place: Place, chain: Chain) -> Answer:
    if not chain or place[1] < 0:
        return None if chain else Outcome.FOUND
    owners = without_none(_type_at(program, *place))
    if owners and all(type(it) is Instance and it.cls.module.in_project for it in owners):
        return _in_type(program, render, owners, chain)
    step, rest = (chain[1], chain[2:]) if chain[0] == GET else (chain[0], chain[1:])
    if chain[0] in (EACH, "items", "values") or chain[0].isdigit():
        return _in_items(program, render, place, chain) or _in_type(program, render, owners, chain)
    record = record_of(program, *place)
    if record is None or any(layout.kind != "dict" for layout in record.layouts):
        return _in_type(program, render, owners, chain)
    if step in record.keys and not rest:
        return Outcome.FOUND
    if step in _DICT_METHODS or step == CALLED or not record.keys:
        return None
    content = _content(program, record, may_be_held=True)
    if content is None:
        found = _in_all(program, render, entries(program, place, step), rest)
        return None if isinstance(found, Lack) and found.kind == "key" else found
    if step in content.values:
        return _in_all(program, render, content.values[step], rest)
    if _may_be_stored(program, record, step):
        return None
    fullest = max(record.layouts, key=lambda layout: len(layout.entries))
    return Lack("key", len(rest), (fullest.scope, fullest.id), tuple(map(str, content.values)))


def _type_at(program: Program, scope: Scope, at: int) -> Type:
    """`getattr(row, "name", None)` is that attribute, wherever anything is read from it."""
    call = scope.get(scope.origin(at), v.Call)
    if (
        call
        and len(call.args) == 3
        and "builtins.getattr" in dotted_names(program, scope, call.func)
    ):
        name, default = scope.literal(call.args[1]), type_of(program, scope, call.args[2])
        if isinstance(name, str) and not without_none(default):
            holder = type_of(program, scope, call.args[0])
            return attribute_type(evaluators(program)[1], holder, name)
    return type_of(program, scope, at)


def _in_items(program: Program, render: Render, place: Place, chain: Chain) -> Answer:
    """Through what a list, a tuple or a dict is filled with."""
    taken = next((start for start in _PARTS if chain[: len(start)] == start), chain[:1])
    selector = item(int(chain[0])) if chain[0].isdecimal() else _PARTS.get(taken)
    rest = chain[len(taken) :]
    moves = parts(program, place, (selector,)) if selector and rest else None
    answers: list[Answer] = []
    for move in moves or ():
        if not move.path:
            answers.append(_in_all(program, render, [(move.scope, move.id)], rest))
        elif move.path == (selector,):
            answers.append(_in_type(program, render, type_of(program, move.scope, move.id), chain))
        elif move.path == (ITERATED, selector):
            owners = type_of(program, move.scope, move.id)
            answers.append(_in_type(program, render, owners, (EACH, *chain)))
        else:
            answers.append(None)
    found = _agreed(answers)
    if selector and isinstance(found, Lack) and found.kind == "key":
        scopes = {move.scope for move in origins(Flows(program), *place, (selector,)).route}
        return None if any(map(_fills_items, scopes)) else found
    return found


def _in_type(program: Program, render: Render, owners: Type, chain: Chain) -> Answer:
    types = evaluators(program)[1]
    for taken, step in enumerate(chain, 1):
        owners = without_none(owners)
        is_method = bool(owners) and all(type(atom) is Function for atom in owners)
        if is_method and (step == CALLED or render.engine.language == DJANGO):
            owners = without_none(call_result(types, owners, NO_ARGUMENTS))
            if step == CALLED:
                continue
        atoms = tuple(atom for atom in owners if type(atom) is Instance)
        if not atoms or len(atoms) < len(owners) or step in (CALLED, GET):
            return None  # only a dict's `get` reads a part by its name
        if step == EACH:
            owners = element_type(types, atoms)
        elif step.isdecimal():
            owners = item_type(types, atoms, literal_type(program, int(step)))
        elif all(_is_lost_on_loading(program, atom.cls, step) for atom in atoms):
            return _no_attribute(atoms[0].cls, len(chain) - taken)
        elif not all(member_type(types, atom, step) is None for atom in atoms):
            if taken == len(chain):
                break
            owners = attribute_type(types, atoms, step)
        else:
            # Both languages fall back from an attribute to an item.
            may_be_item = any(shows_member(program, atom, "__getitem__") for atom in atoms)
            if may_be_item or not all(atom.cls.module.in_project for atom in atoms):
                return None
            if judge(program, render.scope.module, atoms, step) is not Outcome.ABSENT:
                return None
            return _no_attribute(atoms[0].cls, len(chain) - taken)
    return Outcome.FOUND


def _no_attribute(cls: Scope, left: int) -> Lack:
    return Lack("attribute", left, cls, tuple(cls.body.bindings))


@query(on_cycle=False)
def _is_lost_on_loading(program: Program, cls: Scope, name: str) -> bool:
    """Whether a model's methods set an attribute as they would a field, which it does not have."""
    family = [base for base in known_ancestors(program, cls) if base.module.in_project]
    if any(name in base.body.bindings for base in family):
        return False
    is_stored = any(self_stores(program, base, name) for base in family)
    maker = maker_of(program, cls) if is_stored else None
    return maker is not None and maker.is_meant_as_field(program, cls, name)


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
