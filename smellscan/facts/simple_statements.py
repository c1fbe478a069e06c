"""Statements that hold no others. Each reader returns the statement's operands."""

import ast
from collections.abc import Callable
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.builder import Builder
from smellscan.facts.expressions import (
    assign,
    read,
    read_annotation,
    read_optional,
    store,
)
from smellscan.facts.model import Within
from smellscan.facts.narrowing import assume, path_of
from smellscan.facts.syntax import OPERATORS
from smellscan.facts.values import NONE, Id

Reader = Callable[[Builder, Any], list[Id]]
EXITS = frozenset({"sys.exit", "os._exit", "os.abort"})


def _expression(builder: Builder, node: ast.Expr) -> list[Id]:
    result = read(builder, node.value)
    value = builder.values[result]
    if type(value) is v.Call and path_of(builder.values, value.func) in EXITS:
        builder.live = False
    return [result]


def _assign(builder: Builder, node: ast.Assign) -> list[Id]:
    value = read(builder, node.value)
    operands = [value]
    for target in node.targets:
        operands += assign(builder, target, value)
    return operands


def _annotated_assign(builder: Builder, node: ast.AnnAssign) -> list[Id]:
    annotation = read_annotation(builder, node.annotation)
    value = read_optional(builder, node.value)
    return [value, *assign(builder, node.target, value, annotation)]


def _augmented_assign(builder: Builder, node: ast.AugAssign) -> list[Id]:
    target, operand = read(builder, node.target), read(builder, node.value)
    result = builder.add(
        v.Binary(*builder.at(node), OPERATORS[type(node.op)], target, operand, True)
    )
    if isinstance(node.target, ast.Name):
        return [result, builder.bind(node.target.id, result, node.target)]
    store(builder, target, result)
    return [result, target]


def _return(builder: Builder, node: ast.Return) -> list[Id]:
    value = read_optional(builder, node.value)
    builder.body.returns.append(value)
    builder.live = False
    return [value]


def _raise(builder: Builder, node: ast.Raise) -> list[Id]:
    operands = [read_optional(builder, node.exc), read_optional(builder, node.cause)]
    builder.live = False
    return operands


def _assert(builder: Builder, node: ast.Assert) -> list[Id]:
    test = read(builder, node.test)
    message = NONE
    if node.msg:
        outside = builder.context, dict(builder.reaching)
        assume(builder, test, False)
        message = read(builder, node.msg)
        builder.context, builder.reaching = outside
    assume(builder, test, True, Within.PASSED)
    if isinstance(node.test, ast.Constant) and not node.test.value:
        builder.live = False
    return [test, message]


def _import(builder: Builder, node: ast.Import | ast.ImportFrom) -> list[Id]:
    imports, lazy = [], "written" if getattr(node, "is_lazy", False) else ""
    for alias in node.names:
        place = builder.at(alias)
        if isinstance(node, ast.Import):
            value = v.Imported(*place, alias.name, 0, "", alias.asname is None, lazy)
        else:
            value = v.Imported(*place, node.module or "", node.level, alias.name, False, lazy)
        imports.append(builder.add(value))
        if alias.name != "*":
            builder.bind(alias.asname or alias.name.partition(".")[0], imports[-1], alias)
    builder.body.imports.extend(imports)
    return imports


def _delete(builder: Builder, node: ast.Delete) -> list[Id]:
    deleted = []
    targets = node.targets[::-1]
    while targets:
        target = targets.pop()
        if isinstance(target, (ast.Tuple, ast.List)):
            targets.extend(target.elts[::-1])
        elif isinstance(target, ast.Name):
            deleted.append(read(builder, target))
            builder.reaching.pop(target.id, None)
        else:
            deleted.extend(assign(builder, target, NONE))
    return deleted


def _declare(builder: Builder, node: ast.Global | ast.Nonlocal) -> list[Id]:
    if builder.file.parents[builder.number] != NONE:
        builder.foreign.update(node.names)
        if isinstance(node, ast.Global):
            builder.body.declared_global.extend(node.names)
    return []


def _jump(builder: Builder, node: ast.Break | ast.Continue) -> list[Id]:
    if builder.loops and builder.live:
        loop = builder.loops[-1]
        (loop.breaks if isinstance(node, ast.Break) else loop.continues).append(
            dict(builder.reaching)
        )
    builder.live = False
    return []


def _type_alias(builder: Builder, node: Any) -> list[Id]:
    builder.bind(node.name.id, read_annotation(builder, node.value), node.name)
    return []


SIMPLE: dict[str, tuple[str, Reader]] = {
    "Expr": ("expr", _expression),
    "Assign": ("assign", _assign),
    "AnnAssign": ("annassign", _annotated_assign),
    "AugAssign": ("augassign", _augmented_assign),
    "Return": ("return", _return),
    "Raise": ("raise", _raise),
    "Assert": ("assert", _assert),
    "Import": ("import", _import),
    "ImportFrom": ("import", _import),
    "Delete": ("del", _delete),
    "Global": ("global", _declare),
    "Nonlocal": ("global", _declare),
    "Break": ("break", _jump),
    "Continue": ("continue", _jump),
    "Pass": ("pass", lambda builder, node: []),
    "TypeAlias": ("type", _type_alias),
}
