"""Blocks, and the statements that hold them: branches, loops, handlers and definitions."""

import ast
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from smellscan.facts import values as v
from smellscan.facts.builder import Builder, LoopExits, Reaching
from smellscan.facts.expressions import (
    assign,
    bind_parameters,
    encodable,
    leave_conditional,
    read,
    read_annotation,
    read_keywords,
    read_optional,
    read_parameters,
)
from smellscan.facts.model import Definition, Within
from smellscan.facts.narrowing import assume, assume_past
from smellscan.facts.simple_statements import SIMPLE, Reader
from smellscan.facts.syntax import assigned_in, pattern_captures, split_docstring
from smellscan.facts.values import NONE, Id

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
# The managers of contextlib, pytest and unittest that take an exception.
SWALLOWING = frozenset({"suppress", "raises", "assertRaises", "assertRaisesRegex"})
_DEFINITION_KEYWORDS = re.compile(rb"(?:async\s+)?(?:def|class)\s+")


def read_block(builder: Builder, block: Sequence[ast.stmt], name: str = "body") -> None:
    """Add statements that follow one another."""
    was_live = builder.live
    for node in block:
        if was_live and not builder.live:
            builder.enter(Within.DEAD)
            was_live = False
        kind, reader = _READERS[type(node).__name__]
        statement = builder.open_statement(kind, node, name)
        statement.operands = reader(builder, node)
        builder.close_statement(statement)


def read_cells(builder: Builder, block: Sequence[ast.stmt], starts: Sequence[int]) -> None:
    """Cells run in any order, so each reads the others' names as a function reads globals."""
    builder.values[builder.unbound()] = v.Opaque(0, 0, 0, 0, 0, "other cell")
    for _, cell in groupby(block, lambda node: bisect_right(starts, node.lineno)):
        builder.reaching, builder.context, builder.live = {}, 0, True
        read_block(builder, list(cell))


def read_function_body(builder: Builder, node: FunctionNode, takes_instance: bool) -> None:
    """Fill a function's own scope."""
    bind_parameters(builder, node.args)
    if takes_instance:
        builder.instance = next(iter(builder.body.bindings), "")
    read_block(builder, split_docstring(node.body)[1])
    builder.finish_function()


def _branch(builder: Builder, test: Id, arms: Sequence[Callable[[], Id]]) -> None:
    """Read two arms, the first for a true `test`, and join them. An arm returns its exit call."""
    before, context, live = builder.reaching, builder.context, builder.live
    ends: list[tuple[Reaching, Reaching, bool]] = []
    exits = []
    for arm, holds in zip(arms, (True, False), strict=True):
        builder.reaching, builder.context, builder.live = dict(before), context, live
        assume(builder, test, holds)
        start = dict(builder.reaching)
        exits.append(arm())
        if builder.live:
            ends.append((start, builder.reaching, holds))
    builder.context, builder.live = context, bool(ends)
    if len(ends) == 1:
        builder.reaching = ends[0][1]
        builder.enter(Within.PASSED, test, ends[0][2])
    elif ends:
        _join(builder, test, before, ends, (exits[0], exits[1]))


def _join(
    builder: Builder,
    test: Id,
    before: Reaching,
    ends: list[tuple[Reaching, Reaching, bool]],
    exits: tuple[Id, Id],
) -> None:
    (true_start, true_end, _), (false_start, false_end, _) = ends
    merged = builder.reaching = dict(true_end)
    for key in sorted({key for key, _ in true_end.items() ^ false_end.items()}):
        arms = true_end.get(key, NONE), false_end.get(key, NONE)
        starts = true_start.get(key, NONE), false_start.get(key, NONE)
        if all(map(builder.is_same, arms, starts)):  # at most it was tested
            merged.pop(key, None)
            if key in before:
                merged[key] = before[key]
            for holds, exit_call in zip((False, True), exits, strict=True):
                if exit_call != NONE and starts[not holds] != before.get(key, NONE):
                    assume_past(builder, key, starts[not holds], test, holds, exit_call)
        elif key[0] == "." and NONE in arms:
            merged.pop(key, None)
        else:
            builder.choose(key, test, arms, exits)


def _arm(builder: Builder, block: Sequence[ast.stmt], name: str) -> Id:
    read_block(builder, block, name)
    if not block or not isinstance(block[-1], ast.Expr):
        return NONE
    last = builder.body.statements[-1].operands[0]
    return last if type(builder.values[last]) is v.Call else NONE


def _if(builder: Builder, node: ast.If) -> list[Id]:
    test = read(builder, node.test)
    arms = partial(_arm, builder, node.body, "body"), partial(_arm, builder, node.orelse, "else")
    _branch(builder, test, arms)
    return [test]


def _match(builder: Builder, node: ast.Match) -> list[Id]:
    subject = read(builder, node.subject)
    _cases(builder, subject, node.cases)
    return [subject]


def _cases(builder: Builder, subject: Id, cases: Sequence[ast.match_case]) -> Id:
    """Read `case` clauses as a chain of `if` and `elif`."""
    if not cases:
        return NONE
    case = cases[0]
    clause = builder.open_statement("case", case.pattern, "clauses")
    _, _, clause.end_line, clause.end_col, _ = builder.at(case.body[-1])
    test = _pattern_test(builder, subject, case.pattern)
    if case.guard:
        outside = dict(builder.reaching), builder.context, len(builder.history)
        assume(builder, test, True)
        operands = [test, read(builder, case.guard)]
        leave_conditional(builder, *outside)
        test = builder.add(v.Logical(*builder.at(case.guard), "and", operands))
    clause.operands = [test]

    def matched() -> Id:
        exit_call = _arm(builder, case.body, "body")
        builder.close_statement(clause)
        return exit_call

    def unmatched() -> Id:
        if isinstance(case.pattern, ast.MatchAs) and not (case.pattern.pattern or case.guard):
            builder.live = False
        return _cases(builder, subject, cases[1:])

    _branch(builder, test, (matched, unmatched))
    return NONE


def _pattern_test(builder: Builder, subject: Id, pattern: ast.pattern) -> Id:
    for name, node in pattern_captures(pattern):
        builder.bind(name, builder.add(v.Opaque(*builder.at(node), "pattern")), node)
    while isinstance(pattern, ast.MatchAs) and pattern.pattern:
        pattern = pattern.pattern
    options = pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]
    classes = [read(builder, one.cls) for one in options if isinstance(one, ast.MatchClass)]
    constants = [read(builder, one.value) for one in options if isinstance(one, ast.MatchValue)]
    if len(classes) + len(constants) < len(options):
        classes, constants = [], []
    return builder.add(v.Matches(*builder.at(pattern), subject, classes, constants))


def _loop(builder: Builder, node: ast.For | ast.AsyncFor | ast.While) -> list[Id]:
    context, live = builder.context, builder.live
    if isinstance(node, ast.While):
        heads = _loop_heads(builder, node)
        operands = [read(builder, node.test)]
        ran_out = dict(builder.reaching)
        builder.enter(Within.LOOP, operands[0])
        assume(builder, operands[0], True)
        endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
    else:
        iterable, is_async = read(builder, node.iter), isinstance(node, ast.AsyncFor)
        heads = _loop_heads(builder, node)
        ran_out = dict(builder.reaching)
        element = builder.add(v.Element(*builder.at(node.iter), iterable, is_async))
        builder.enter(Within.LOOP, element)
        operands = [element, *assign(builder, node.target, element)]
        endless = False
    exits = LoopExits()
    builder.loops.append(exits)
    read_block(builder, node.body)
    builder.loops.pop()
    for state in exits.continues + [builder.reaching] * builder.live:
        for name, (head, choices) in heads.items():
            binding = state.get(name, head)
            if binding != head and binding not in choices.options:
                choices.options.append(binding)
    builder.reaching, builder.context, builder.live = ran_out, context, live and not endless
    if isinstance(node, ast.While) and builder.live:
        assume(builder, operands[0], False, Within.PASSED)
    read_block(builder, node.orelse, "else")
    builder.context = context
    builder.merge(exits.breaks + [builder.reaching] * builder.live, node)
    return operands


def _loop_heads(builder: Builder, node: ast.stmt) -> dict[str, tuple[Id, v.OneOf]]:
    """Give each name that the loop assigns a binding that later passes are added to."""
    names, attributes = assigned_in(node, has_walrus=builder.file.has_walrus)
    if not attributes.isdisjoint(builder.path_tails):
        for key in [key for key in builder.reaching if key[0] == "."]:
            if key.rpartition(".")[2] in attributes:
                builder.forget_paths(key[1:])
    heads = {}
    for name in sorted(names - builder.foreign):
        first = builder.reaching[name] if name in builder.reaching else builder.unbound()
        choices = v.OneOf(*builder.at(node), [first], True)
        heads[name] = builder.add(choices), choices
        builder.reach(name, heads[name][0])
    return heads


def _interrupted(builder: Builder, before: Reaching, mark: int, node: ast.stmt) -> Reaching:
    """The bindings that may hold when an exception cuts short what ran since `mark`."""
    made: dict[str, list[Id]] = {}
    for name, binding in builder.history[mark:]:
        made.setdefault(name, []).append(binding)
    state = {key: binding for key, binding in before.items() if key[0] != "."}
    for name, bindings in made.items():
        first = before[name] if name in before else builder.unbound()
        state[name] = builder.add(v.OneOf(*builder.at(node), [first, *bindings]))
    return state


def _try(builder: Builder, node: ast.Try) -> list[Id]:
    before, context, live = dict(builder.reaching), builder.context, builder.live
    mark = len(builder.history)
    builder.enter(Within.TRY)
    read_block(builder, node.body)
    completed = builder.reaching, builder.live
    failed = _interrupted(builder, before, mark, node) if node.handlers else before
    ends = []
    for handler in node.handlers:
        builder.reaching, builder.context, builder.live = dict(failed), context, live
        _handler(builder, handler, group=type(node) is not ast.Try)
        ends += [builder.reaching] * builder.live
    (builder.reaching, builder.live), builder.context = completed, context
    if node.orelse:
        builder.enter(Within.TRY_ELSE)
        read_block(builder, node.orelse, "else")
        builder.context = context
    builder.merge([builder.reaching] * builder.live + ends, node)
    if node.finalbody:
        _finally(builder, node, _interrupted(builder, before, mark, node), live)
    return []


def _handler(builder: Builder, node: ast.ExceptHandler, group: bool) -> None:
    clause = builder.open_statement("except", node, "clauses")
    types = read_optional(builder, node.type)
    clause.operands = [types]
    builder.enter(Within.HANDLER, types)
    if node.name and node.type:
        caught = builder.add(v.Caught(*builder.at(node.type), types, group))
        builder.bind(node.name, caught, node.type)
    read_block(builder, node.body)
    if node.name:
        builder.reaching.pop(node.name, None)
    builder.close_statement(clause)


def _finally(builder: Builder, node: ast.Try, interrupted: Reaching, was_live: bool) -> None:
    normal, goes_on, context = builder.reaching, builder.live, builder.context
    builder.reaching, builder.live = dict(interrupted), was_live
    builder.enter(Within.FINALLY)
    read_block(builder, node.finalbody, "finally")
    normal.update(builder.reaching.items() - interrupted.items())
    builder.reaching, builder.context, builder.live = normal, context, goes_on and builder.live


def _with(builder: Builder, node: ast.With | ast.AsyncWith) -> list[Id]:
    context, live, mark = builder.context, builder.live, len(builder.history)
    entered = []
    before = None
    for item in node.items:
        manager = read(builder, item.context_expr)
        is_async = isinstance(node, ast.AsyncWith)
        entered.append(builder.add(v.Entered(*builder.at(item.context_expr), manager, is_async)))
        builder.enter(Within.WITH, manager)
        if item.optional_vars:
            assign(builder, item.optional_vars, entered[-1])
        call = builder.values[manager]
        called = getattr(builder.values[call.func], "name", "") if type(call) is v.Call else ""
        if called in SWALLOWING:
            before, mark = dict(builder.reaching), len(builder.history)
    read_block(builder, node.body)
    builder.context = context
    if before is not None:
        builder.reaching, builder.live = _interrupted(builder, before, mark, node), live
    return entered


def _definition(builder: Builder, node: FunctionNode | ast.ClassDef) -> list[Id]:
    line, col, end_line, end_col, _ = builder.at(node)
    keywords = _DEFINITION_KEYWORDS.match(builder.file.lines[line - 1].encode(), col)
    docstring, block = split_docstring(node.body)
    decorators = [read(builder, decorator) for decorator in node.decorator_list]
    inner = Builder(builder.file, builder.number)
    inner.is_class, inner.instance = isinstance(node, ast.ClassDef), builder.instance
    definition = Definition(
        kind="class" if isinstance(node, ast.ClassDef) else "function",
        name=node.name,
        scope=inner.number,
        value=NONE,
        line=line,
        name_col=keywords.end() if keywords else col,
        end_line=end_line,
        end_col=end_col,
        is_async=isinstance(node, ast.AsyncFunctionDef),
        decorators=decorators,
        type_parameters=[parameter.name for parameter in getattr(node, "type_params", ())],
        docstring="" if builder.file.outline else encodable(docstring),
    )
    if isinstance(node, ast.ClassDef):
        definition.bases = [read(builder, base) for base in node.bases]
        definition.keywords = read_keywords(builder, node.keywords)
        read_block(inner, block)
    else:
        definition.parameters = read_parameters(builder, node.args)
        definition.returns = read_annotation(builder, node.returns)
        marks = {getattr(builder.values[decorator], "name", "") for decorator in decorators}
        definition.takes_instance = builder.is_class and not marks & {"staticmethod", "classmethod"}
        if builder.file.outline:
            builder.file.skipped[inner.number] = node
        else:
            read_function_body(inner, node, definition.takes_instance)
    definition.value = builder.add(v.Defined(*builder.at(node), len(builder.body.definitions)))
    builder.body.definitions.append(definition)
    builder.bind(node.name, definition.value, node)
    return [definition.value]


_READERS: dict[str, tuple[str, Reader]] = SIMPLE | {
    "If": ("if", _if),
    "Match": ("match", _match),
    "For": ("for", _loop),
    "AsyncFor": ("for", _loop),
    "While": ("while", _loop),
    "Try": ("try", _try),
    "TryStar": ("try", _try),
    "With": ("with", _with),
    "AsyncWith": ("with", _with),
    "FunctionDef": ("def", _definition),
    "AsyncFunctionDef": ("def", _definition),
    "ClassDef": ("class", _definition),
}
