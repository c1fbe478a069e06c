"""The types of containers that are written out."""

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import library_class
from smellscan.program.store.mutations import ADDING, SPREADING, mutations
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY, instance_of
from smellscan.program.types.model import Evaluator, Instance, Type, join, without_literals

_MAX_ITEMS = 24


def display_type(evaluator: Evaluator, scope: Scope, value_id: Id, value: v.Display) -> Type:
    """A list, tuple or set."""
    program = evaluator.program
    is_spread = any(scope.get(item, v.Starred) for item in value.items)
    if is_spread or len(value.items) > _MAX_ITEMS:
        return instance_of(program, "builtins." + value.kind, exact=True)
    if value.kind == "tuple":
        cls = library_class(program, "builtins.tuple")
        items = tuple(evaluator.type_of(scope, item) for item in value.items)
        return (Instance(cls, items, exact=True, fixed=True),) if cls else ANY
    content = _content(evaluator, scope, value_id, value.items)
    return instance_of(program, "builtins." + value.kind, content, exact=True)


def comprehension_type(
    evaluator: Evaluator, scope: Scope, value_id: Id, value: v.Comprehension
) -> Type:
    """A comprehension or a generator expression."""
    program = evaluator.program
    if value.kind == "dict":
        # Plain values are often placeholders, which code out of sight replaces.
        content = _content(evaluator, scope, value_id, [value.item])
        is_own = all(type(atom) is Instance and atom.cls.module.in_project for atom in content)
        return instance_of(program, "builtins.dict", *(ANY, content) * is_own, exact=True)
    if value.kind != "generator":
        content = _content(evaluator, scope, value_id, [value.item])
        return instance_of(program, "builtins." + value.kind, content, exact=True)
    if any(loop.is_async for _, loop in scope.each(value.loops, v.Element)):
        return ANY
    item = evaluator.type_of(scope, value.item)
    return instance_of(program, "types.GeneratorType", item, exact=True)


def _content(evaluator: Evaluator, scope: Scope, display: Id, items: list[Id]) -> Type:
    """The items written out, and those that the scope goes on to add."""
    bound = scope.values[display + 1] if display + 1 < len(scope.bare_body.values) else None
    if type(bound) is v.Bound and bound.value == display:
        constants = [scope.get(item, v.Const) for item in items]
        if constants and not any(one is None or one.value for one in constants):
            return ANY  # `[0]` and `[""]` hold a place for something else
        items = items + _added(scope, bound.name)
        if scope.kind != "function" and not items:
            return ANY
    if not items or NONE in items:
        return ANY
    return without_literals(join(evaluator.type_of(scope, item) for item in items))


def _added(scope: Scope, name: str) -> list[Id]:
    """What is put into a named container; NONE stands for something that cannot be told."""
    return [
        given if method in ADDING else NONE
        for at, holder, method, given in mutations(scope)
        if getattr(scope.values[holder], "name", "") == name
        if method in ADDING + SPREADING or method.endswith("=") or scope.get(at, v.Subscript)
    ]
