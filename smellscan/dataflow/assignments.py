"""One step back from a name, an attribute or a call, by names and types alone.

`trace` follows a value all the way. It rests on the conditions, which rest on this.
"""

from collections.abc import Iterator

from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.names.resolution import Binding, own_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue, Instance, Type
from smellscan.program.types.stores import AttributeStore, self_stores


@query(on_cycle=())
def assigned_values(program: Program, scope: Scope, value_id: Id) -> tuple[Place, ...]:
    """What the project assigns to a name or an attribute, or returns from a call."""
    value = scope.values[value_id]
    if type(value) is v.Call:
        functions = [site.callee for site in callees(program, scope, value_id)]
        return tuple(place for function in functions for place in _results(function))
    if type(value) is v.Bound:
        return () if value.value == NONE else ((scope, value.value),)
    if type(value) is v.Local:
        bindings = [Binding(scope, binding) for binding in scope.reaching(value.value)]
        made = [each for each in bindings if type(scope.values[each.id]) is not v.Opaque]
        return tuple(map(_assigned, made))
    if not isinstance(value, (v.Outer, v.Attr, v.Imported)):
        return ()
    symbols = global_symbols(program, scope, value_id)
    if not symbols and type(value) is v.Attr:
        return tuple(_attribute_values(program, scope, value))
    own = [each for each in symbols if type(each) is Binding and each.scope.module.in_project]
    return tuple(map(_assigned, own))


def attribute_assignments(
    program: Program, owners: Type, name: str
) -> Iterator[Binding | AttributeStore]:
    """Where the project's classes bind an attribute, or their methods store it."""
    for owner in owners:
        if not isinstance(owner, (Instance, ClassValue)) or not owner.cls.module.in_project:
            continue
        for cls in known_ancestors(program, owner.cls):
            if cls.module.in_project:
                yield from (own for own in own_symbols(program, cls, name) if type(own) is Binding)
                yield from self_stores(program, cls, name)


def _attribute_values(program: Program, scope: Scope, read: v.Attr) -> Iterator[Place]:
    for made in attribute_assignments(program, plain_type_of(program, scope, read.base), read.name):
        if isinstance(made, AttributeStore):
            yield from [(made.scope, made.value)] if made.value != NONE else ()
        elif made.defined and made.defined.header.decorators:
            yield from _results(made.defined)  # a property
        else:
            yield _assigned(made)


def _assigned(binding: Binding) -> Place:
    bound = binding.bound
    return binding.scope, bound.value if bound and bound.value != NONE else binding.id


def _results(function: Scope) -> list[Place]:
    is_read = function.module.in_project and function.name != "__init__"
    return [(function, each) for each in function.body.returns if each != NONE] if is_read else []
