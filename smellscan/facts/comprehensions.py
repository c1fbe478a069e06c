"""Comprehensions and generator expressions, to values."""

import ast
from collections.abc import Callable

from smellscan.facts import values as v
from smellscan.facts.builder import Builder
from smellscan.facts.model import Within
from smellscan.facts.narrowing import assume
from smellscan.facts.values import NONE, Id

_KINDS: dict[type[ast.AST], str] = {
    ast.ListComp: "list",
    ast.SetComp: "set",
    ast.DictComp: "dict",
    ast.GeneratorExp: "generator",
}


def read_comprehension(
    builder: Builder,
    node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp,
    read: Callable[[Builder, ast.expr], Id],
    assign: Callable[[Builder, ast.expr, Id], object],
) -> v.Comprehension:
    """Add its parts. The builder is left inside its loops.

    `[*row for ...]` reads as `[item for ... for item in row]`, and `{**table for ...}` as
    `{key: table[key] for ... for key in table}`, so that no analysis needs to know of unpacking.
    """
    place, body, outer_names = builder.at(node), builder.body, builder.comprehension_names
    loops: list[Id] = []
    conditions = []

    def loop_over(iterable: ast.expr, is_async: bool = False) -> Id:
        source = read(builder, iterable)
        loops.append(builder.add(v.Element(*builder.at(iterable), source, is_async)))
        builder.enter(Within.LOOP, loops[-1])
        return source

    for clause in node.generators:
        loop_over(clause.iter, bool(clause.is_async))
        # Its variables belong to the comprehension, not to the scope.
        owned = body.bindings, builder.history, builder.foreign
        body.bindings, builder.history, builder.foreign = {}, [], set()
        assign(builder, clause.target, loops[-1])
        builder.comprehension_names = builder.comprehension_names.union(body.bindings)
        body.bindings, builder.history, builder.foreign = owned
        for condition in clause.ifs:
            conditions.append(read(builder, condition))
            assume(builder, conditions[-1], True)
    if isinstance(node, ast.DictComp) and node.value:
        key, item = read(builder, node.key), read(builder, node.value)
    elif isinstance(node, ast.DictComp):
        table, key = loop_over(node.key), loops[-1]
        item = builder.add(v.Subscript(*builder.at(node.key), table, key, NONE))
    elif isinstance(node.elt, ast.Starred):
        loop_over(node.elt.value)
        key, item = NONE, loops[-1]
    else:
        key, item = NONE, read(builder, node.elt)
    builder.comprehension_names = outer_names
    return v.Comprehension(*place, _KINDS[type(node)], item, key, loops, conditions)
