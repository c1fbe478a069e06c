"""The results of the standard library's pure functions and methods."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from smellscan.dataflow.evaluate.model import (
    ANY_VALUE,
    UNKNOWN,
    Constants,
    Items,
    Marker,
    only,
    union,
)
from smellscan.dataflow.evaluate.names import is_namespace
from smellscan.dataflow.evaluate.operations import combined, compared, gathered, on_scalars, shown
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names

if TYPE_CHECKING:
    from smellscan.dataflow.evaluate.evaluator import Evaluator

NAMESPACE: Constants = (Items("dict", ((Marker.GLOBAL_NAME,),), is_exact=False),)
# Each function that copies a container, with the kind that it makes; empty for the same kind.
COPIES = {
    "builtins.tuple": "tuple",
    "builtins.list": "list",
    "builtins.sorted": "list",
    "builtins.set": "set",
    "builtins.frozenset": "frozenset",
    "builtins.dict": "dict",
    "types.MappingProxyType": "dict",
    "copy.copy": "",
    "copy.deepcopy": "",
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "builtins.len": on_scalars(len),
    "builtins.int": on_scalars(int),
    "builtins.float": on_scalars(float),
    "builtins.callable": on_scalars(callable),
    "builtins.str": shown,
    "decimal.Decimal": on_scalars(Decimal),
}
_KNOWN = (*COPIES, *_FUNCTIONS, "builtins.bool", "builtins.isinstance", "typing.cast")
_BY_LAST_NAME = {dotted.rpartition(".")[2]: dotted for dotted in _KNOWN}
_TEXT_METHODS = frozenset(
    {"lower", "upper", "casefold", "strip", "lstrip", "rstrip", "replace", "split"}
    | {"startswith", "endswith", "removeprefix", "removesuffix"}
)
_NEVER_TEXT = frozenset(
    f"builtins.{name}"
    for name in ("bool", "int", "float", "list", "tuple", "dict", "set", "bytes", "type")
)


def known_function(evaluator: Evaluator, call: v.Call) -> str:
    """The dotted name of the callee, if it is one of the functions that are evaluated."""
    dotted = _BY_LAST_NAME.get(evaluator.scope.last_name(call.func), "")
    method = evaluator.scope.get(call.func, v.Attr)
    if not dotted or (method and not evaluator.scope.path(method.base).isidentifier()):
        return ""
    return dotted if dotted in dotted_names(evaluator.program, evaluator.scope, call.func) else ""


def call_result(evaluator: Evaluator, call_id: Id, call: v.Call) -> Constants:
    """What a call gives."""
    scope = evaluator.scope
    if is_namespace(scope, call_id):
        return NAMESPACE
    function, method = known_function(evaluator, call), scope.get(call.func, v.Attr)
    if function in COPIES:
        return _copied(evaluator, COPIES[function], call)
    if call.keywords:
        return ANY_VALUE
    if not function:
        return _method_result(evaluator, method, call) if method else ANY_VALUE
    if function == "typing.cast" and len(call.args) == 2:
        return evaluator.of(call.args[1])
    if function == "builtins.isinstance" and len(call.args) == 2:
        return _is_instance(evaluator, *call.args)
    if len(call.args) != 1:
        return ANY_VALUE
    if function == "builtins.bool":
        known = evaluator.truth(call.args[0])
        return ANY_VALUE if known is None else (known,)
    operation = _FUNCTIONS.get(function)
    return combined(operation, evaluator.of(call.args[0])) if operation else ANY_VALUE


def looked_up(evaluator: Evaluator, table: Items, key: Any, default: Constants) -> Constants:
    """`table.get(key, default)`."""
    is_present = compared("in", key, table)
    if is_present is not True:
        return default if is_present is False else ANY_VALUE
    places = [
        place
        for written, place in zip(table.items, table.values, strict=False)
        if compared("==", key, only(written)) is not False
    ]
    if len(places) != 1:
        return ANY_VALUE
    found = evaluator.elsewhere(*places[0])
    # A container may have been changed through the table.
    return ANY_VALUE if any(type(each) is Items and each.is_mutable for each in found) else found


def _copied(evaluator: Evaluator, kind: str, call: v.Call) -> Constants:
    parts = [evaluator.of(argument) for argument in call.args]
    if not kind:
        return parts[0] if parts else ANY_VALUE
    if kind == "dict":
        # From anything but a dict, the keys are the first halves of its items.
        if any(type(each) is not Items or each.kind != "dict" for part in parts for each in part):
            return ANY_VALUE
        parts += [
            (Items("tuple", ((keyword.name,),)),) if keyword.name else evaluator.of(keyword.value)
            for _, keyword in evaluator.scope.each(call.keywords, v.Keyword)
        ]
    return (gathered(kind, parts),)


def _is_instance(evaluator: Evaluator, subject: Id, classes: Id) -> Constants:
    if type(only(evaluator.of(subject))) is not str:
        return ANY_VALUE
    scope = evaluator.scope
    listed = scope.get(classes, v.Display)
    names = [
        dotted_names(evaluator.program, scope, cls)
        for cls in (listed.items if listed else [classes])
    ]
    if any("builtins.str" in dotted for dotted in names):
        return (True,)
    return (False,) if all(dotted & _NEVER_TEXT for dotted in names) else ANY_VALUE


def _method_result(evaluator: Evaluator, method: v.Attr, call: v.Call) -> Constants:
    name = method.name
    if name not in _TEXT_METHODS and name not in ("keys", "copy", "get"):
        return ANY_VALUE
    owners = evaluator.of(method.base)
    if owners == ANY_VALUE:
        return ANY_VALUE
    if name in ("keys", "copy"):
        return union((owner if type(owner) is Items else UNKNOWN,) for owner in owners)
    arguments = [evaluator.of(argument) for argument in call.args]
    if name != "get":
        return combined(on_scalars(getattr(str, name)), owners, *arguments)
    table = only(owners)
    if type(table) is not Items or table.kind != "dict" or not arguments:
        return ANY_VALUE
    return looked_up(evaluator, table, only(arguments[0]), (*arguments, (None,))[1])
