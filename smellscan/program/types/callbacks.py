"""What a built-in gives to a lambda that is written in its call."""

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import ClassValue, Evaluator, Function, Type
from smellscan.program.types.operations import element_type

_KEYED = ("sorted", "min", "max")


def drawn_by_lambda(types: Evaluator, function: Scope) -> Type:
    """The items that a sort key, or the function of `map` or `filter`, gets; else empty."""
    outer, made = function.outer, function.header.value
    for _, call in outer.calls_named(*_KEYED, "sort", "map", "filter"):
        items = _items_for(outer, call, made)
        callee = types.type_of(outer, call.func) if items != NONE else ()
        homes = {
            atom.scopes[-1].module.name if type(atom) is Function else atom.cls.module.name
            for atom in callee
            if isinstance(atom, (Function, ClassValue))
        }
        if len(callee) == 1 and homes == {"builtins"}:
            return element_type(types, types.type_of(outer, items))
    return ()


def _items_for(scope: Scope, call: v.Call, function: Id) -> Id:
    if scope.argument(call, None, "key") != function:
        is_applied = scope.last_name(call.func) in ("map", "filter") and len(call.args) == 2
        return scope.argument(call, 1) if is_applied and call.args[0] == function else NONE
    if method := scope.get(call.func, v.Attr):
        return method.base
    return scope.argument(call, 0) if len(call.args) == 1 else NONE
