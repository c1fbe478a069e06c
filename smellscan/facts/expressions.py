"""Expressions and assignment targets, to values."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.builder import Builder, Reaching
from smellscan.facts.comprehensions import read_comprehension
from smellscan.facts.model import Definition, Parameter, ParameterKind, Store, Within
from smellscan.facts.narrowing import assume, path_of, tail_of
from smellscan.facts.syntax import OPERATORS
from smellscan.facts.values import NONE, Id

_KINDS: dict[type[ast.AST], str] = {ast.List: "list", ast.Tuple: "tuple", ast.Set: "set"}
_LARGEST_INT = 2**63 - 1  # what the encoding holds


def read(builder: Builder, node: ast.expr) -> Id:
    """Add an expression, after its operands."""
    values = builder.values
    values.append(_READERS.get(type(node), _template)(builder, node))
    return len(values) - 1


def read_optional(builder: Builder, node: ast.expr | None) -> Id:
    """Add an expression that may be absent."""
    return NONE if node is None else read(builder, node)


def read_annotation(builder: Builder, node: ast.expr | None) -> Id:
    """Add an annotation, whose names need not be bound yet."""
    if node is None:
        return NONE
    return _once(builder, node, _annotation) if builder.file.outline else _annotation(builder, node)


def _annotation(builder: Builder, node: ast.expr) -> Id:
    outside = builder.context, builder.in_annotation
    builder.enter(Within.ANNOTATION)
    builder.in_annotation = True
    annotation = read(builder, node)
    builder.context, builder.in_annotation = outside
    return annotation


def _default(builder: Builder, node: ast.expr | None) -> Id:
    is_shared = builder.file.outline and type(node) is ast.Constant
    return _once(builder, node, read) if node and is_shared else read_optional(builder, node)


def _once(builder: Builder, node: ast.expr, reader: Callable[[Builder, ast.expr], Id]) -> Id:
    """An outline is mostly the same few annotations and defaults, and no finding points at them."""
    lines = builder.file.lines[node.lineno - 1 : node.end_lineno]
    if len(lines) != 1 or not lines[0].isascii():
        return reader(builder, node)
    key = reader, builder.context, lines[0][node.col_offset : node.end_col_offset]
    if key not in builder.shared:
        builder.shared[key] = reader(builder, node)
    return builder.shared[key]


def read_keywords(builder: Builder, keywords: list[ast.keyword]) -> list[Id]:
    """Add the keyword arguments of a call or class header."""
    return [
        builder.add(v.Keyword(*builder.at(word), word.arg or "", read(builder, word.value)))
        for word in keywords
    ]


def assign(builder: Builder, target: ast.expr, value: Id, annotation: Id = NONE) -> list[Id]:
    """Record an assignment. Returns the Bound, Attr or Subscript of each name or path assigned."""
    if isinstance(target, ast.Name):
        return [builder.bind(target.id, value, target, annotation)]
    if isinstance(target, (ast.Tuple, ast.List)):
        return [
            assigned
            for item, part in _unpack(builder, target, value)
            for assigned in assign(builder, item, part)
        ]
    stored = read(builder, target)
    if isinstance(target, ast.Attribute):
        builder.body.reads.pop()
    store(builder, stored, value, annotation)
    return [stored]


def store(builder: Builder, target: Id, value: Id, annotation: Id = NONE) -> None:
    """Record an assignment to an Attr or Subscript that is in the table already."""
    builder.body.stores.append(Store(target, value, annotation))
    path = path_of(builder.values, target)
    if path:
        place = builder.values[target]
        tail = tail_of(builder.values, place)
        if tail in builder.path_tails:
            builder.forget_paths(path)
        if value != NONE:
            bound = builder.add(v.Bound(*builder.beside(place), path, value, annotation))
            builder.reach_path(path, tail, bound)


def _unpack(
    builder: Builder, target: ast.Tuple | ast.List, value: Id
) -> Iterator[tuple[ast.expr, Id]]:
    items = target.elts
    star = next((n for n, item in enumerate(items) if isinstance(item, ast.Starred)), len(items))
    whole = builder.values[value] if value != NONE else None
    if (
        type(whole) is v.Display
        and whole.kind != "set"
        and star == len(items) == len(whole.items)
        and not any(type(builder.values[part]) is v.Starred for part in whole.items)
    ):
        yield from zip(items, whole.items, strict=True)
        return
    for position, item in enumerate(items):
        index = position - len(items) if position > star else position
        part = v.Unpacked(*builder.at(item), value, index, position == star)
        yield item.value if isinstance(item, ast.Starred) else item, builder.add(part)


def read_parameters(builder: Builder, arguments: ast.arguments) -> list[Parameter]:
    """Add a signature's annotations and defaults to the enclosing scope."""
    return [
        Parameter(
            node.arg,
            kind,
            read_annotation(builder, node.annotation),
            _default(builder, default),
        )
        for node, kind, default in _parameters(arguments)
    ]


def bind_parameters(builder: Builder, arguments: ast.arguments) -> None:
    """Start a function's own scope. Parameter number N is value number N."""
    for index, (node, _, _) in enumerate(_parameters(arguments)):
        param = builder.add(v.Param(*builder.at(node), node.arg, index))
        builder.body.bindings[node.arg] = [param]
        builder.reaching[node.arg] = param


def _parameters(args: ast.arguments) -> Iterator[tuple[ast.arg, ParameterKind, ast.expr | None]]:
    positional = args.posonlyargs + args.args
    first_default = len(positional) - len(args.defaults)
    for index, node in enumerate(positional):
        only = index < len(args.posonlyargs)
        default = args.defaults[index - first_default] if index >= first_default else None
        yield node, ParameterKind.POSITIONAL_ONLY if only else ParameterKind.ORDINARY, default
    if args.vararg:
        yield args.vararg, ParameterKind.VAR_POSITIONAL, None
    for node, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
        yield node, ParameterKind.KEYWORD_ONLY, default
    if args.kwarg:
        yield args.kwarg, ParameterKind.VAR_KEYWORD, None


def encodable(text: str) -> str:
    """Text without lone surrogates, which a literal may hold and UTF-8 may not."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


# The commonest kinds spell out `builder.at(node)` to save a call and a tuple.


def _name(builder: Builder, node: Any) -> v.AnyValue:
    name = node.id
    if builder.in_annotation and name not in builder.comprehension_names:
        binding, refined = None, NONE
    elif (binding := builder.reaching.get(name)) is None:
        if name in builder.comprehension_names:
            return v.Opaque(*builder.at(node), "captured")
        builder.outer_reads.append(len(builder.values))
        refined = builder.reaching.get("." + name, NONE) if name in builder.path_tails else NONE
    line, col, end_col = node.lineno, node.col_offset, node.end_col_offset
    if binding is None:
        return v.Outer(line, col, node.end_lineno, end_col, builder.context, name, refined)
    return v.Local(line, col, node.end_lineno, end_col, builder.context, name, binding)


def _constant(builder: Builder, node: Any) -> v.AnyValue:
    value = node.value
    if type(value) is str:
        value = value if value.isascii() else encodable(value)
    elif value is Ellipsis or type(value) is complex:
        return v.Opaque(*builder.at(node), "ellipsis" if value is Ellipsis else "complex")
    elif type(value) is int and value > _LARGEST_INT:
        value = _LARGEST_INT
    line, end_line = node.lineno, node.end_lineno
    return v.Const(line, node.col_offset, end_line, node.end_col_offset, builder.context, value)


def _attribute(builder: Builder, node: Any) -> v.AnyValue:
    base, name = read(builder, node.value), node.attr
    refined = NONE
    if name in builder.path_tails:
        refined = builder.reaching.get(f".{path_of(builder.values, base)}.{name}", NONE)
    builder.body.reads.append(len(builder.values))
    line, col, end_col = node.lineno, node.col_offset, node.end_col_offset
    return v.Attr(line, col, node.end_lineno, end_col, builder.context, base, name, refined)


def _subscript(builder: Builder, node: ast.Subscript) -> v.AnyValue:
    base = read(builder, node.value)
    index = read(builder, node.slice)
    key = builder.values[index]
    refined = NONE
    if type(key) is v.Const and key.value in builder.path_tails:
        refined = builder.reaching.get(f".{path_of(builder.values, base)}[{key.value!r}]", NONE)
    return v.Subscript(*builder.at(node), base, index, refined)


def _call(builder: Builder, node: Any) -> v.AnyValue:
    func = read(builder, node.func)
    args = []
    for argument in node.args:
        args.append(read(builder, argument))
    keywords = read_keywords(builder, node.keywords) if node.keywords else []
    builder.body.calls.append(len(builder.values))
    line, col, end_col = node.lineno, node.col_offset, node.end_col_offset
    return v.Call(line, col, node.end_lineno, end_col, builder.context, func, args, keywords)


def _slice(builder: Builder, node: ast.Slice) -> v.AnyValue:
    parts = [read_optional(builder, part) for part in (node.lower, node.upper, node.step)]
    return v.Slice(*builder.at(node), *parts)


def _starred(builder: Builder, node: ast.Starred) -> v.AnyValue:
    return v.Starred(*builder.at(node), read(builder, node.value))


def _await(builder: Builder, node: ast.Await) -> v.AnyValue:
    return v.Await(*builder.at(node), read(builder, node.value))


def _yield(builder: Builder, node: ast.Yield | ast.YieldFrom) -> v.AnyValue:
    value = read_optional(builder, node.value)
    builder.body.yields.append(len(builder.values))
    return v.Yield(*builder.at(node), value, isinstance(node, ast.YieldFrom))


def _display(builder: Builder, node: ast.List | ast.Tuple | ast.Set) -> v.AnyValue:
    items = [read(builder, item) for item in node.elts]
    return v.Display(*builder.at(node), _KINDS[type(node)], items)


def _dict(builder: Builder, node: ast.Dict) -> v.AnyValue:
    keys, items = [], []
    for key, item in zip(node.keys, node.values, strict=True):
        keys.append(read_optional(builder, key))
        items.append(read(builder, item))
    return v.DictDisplay(*builder.at(node), keys, items)


def leave_conditional(
    builder: Builder, before: Reaching, context: int, bindings_before: int
) -> None:
    """Leave a conditional part of an expression, keeping only what `:=` bound in it."""
    builder.context = context
    builder.reaching = before
    for name, binding in builder.history[bindings_before:]:
        if name in before:
            place = builder.beside(builder.values[binding])
            binding = builder.add(v.OneOf(*place, [before[name], binding]))
        before[name] = binding


def _comprehension(builder: Builder, node: Any) -> v.AnyValue:
    before, context, mark = dict(builder.reaching), builder.context, len(builder.history)
    comprehension = read_comprehension(builder, node, read, assign)
    leave_conditional(builder, before, context, mark)
    return comprehension


def _fstring(builder: Builder, node: ast.JoinedStr) -> v.AnyValue:
    return v.FString(*builder.at(node), [read(builder, part) for part in node.values])


def _formatted(builder: Builder, node: ast.FormattedValue) -> v.AnyValue:
    value = read(builder, node.value)
    conversion = chr(node.conversion) if node.conversion > 0 else ""
    spec = read_optional(builder, node.format_spec)
    return v.Formatted(*builder.at(node), value, conversion, spec)


def _binary(builder: Builder, node: ast.BinOp) -> v.AnyValue:
    left, right = read(builder, node.left), read(builder, node.right)
    return v.Binary(*builder.at(node), OPERATORS[type(node.op)], left, right, False)


def _unary(builder: Builder, node: ast.UnaryOp) -> v.AnyValue:
    operand = read(builder, node.operand)
    value = builder.values[operand]
    is_number = type(value) is v.Const and type(value.value) in (int, float)
    if type(value) is v.Const and is_number and isinstance(node.op, ast.USub):
        builder.values.pop()
        return v.Const(*builder.at(node), -value.value)
    return v.Unary(*builder.at(node), OPERATORS[type(node.op)], operand)


def _logical(builder: Builder, node: ast.BoolOp) -> v.AnyValue:
    operands = [read(builder, node.values[0])]
    before, context, mark = dict(builder.reaching), builder.context, len(builder.history)
    for operand in node.values[1:]:
        assume(builder, operands[-1], isinstance(node.op, ast.And))
        operands.append(read(builder, operand))
    leave_conditional(builder, before, context, mark)
    return v.Logical(*builder.at(node), OPERATORS[type(node.op)], operands)


def _compare(builder: Builder, node: ast.Compare) -> v.AnyValue:
    operands = [read(builder, operand) for operand in (node.left, *node.comparators)]
    return v.Compare(*builder.at(node), [OPERATORS[type(op)] for op in node.ops], operands)


def _conditional(builder: Builder, node: ast.IfExp) -> v.AnyValue:
    test = read(builder, node.test)
    arms = []
    for arm, holds in ((node.body, True), (node.orelse, False)):
        before, context, mark = dict(builder.reaching), builder.context, len(builder.history)
        assume(builder, test, holds)
        arms.append(read(builder, arm))
        leave_conditional(builder, before, context, mark)
    return v.Choice(*builder.at(node), test, *arms)


def _walrus(builder: Builder, node: ast.NamedExpr) -> v.AnyValue:
    bound = builder.bind(node.target.id, read(builder, node.value), node.target)
    return v.Local(*builder.at(node), node.target.id, bound)


def _lambda(builder: Builder, node: ast.Lambda) -> v.AnyValue:
    parameters = read_parameters(builder, node.args)
    inner = Builder(builder.file, builder.number)
    inner.comprehension_names, inner.instance = builder.comprehension_names, builder.instance
    bind_parameters(inner, node.args)
    statement = inner.open_statement("return", node.body, "body")
    statement.operands = inner.body.returns = [read(inner, node.body)]
    inner.close_statement(statement)
    inner.live = False
    inner.finish_function()
    line, col, end_line, end_col, _ = builder.at(node)
    builder.body.definitions.append(
        Definition(
            kind="lambda",
            name="<lambda>",
            scope=inner.number,
            value=len(builder.values),
            line=line,
            name_col=col,
            end_line=end_line,
            end_col=end_col,
            parameters=parameters,
        )
    )
    return v.Defined(*builder.at(node), len(builder.body.definitions) - 1)


def _template(builder: Builder, node: ast.expr) -> v.AnyValue:
    """A t-string, which has a node only from Python 3.14. It is not text."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            read(builder, child)
    return v.Opaque(*builder.at(node), "template")


_READERS: dict[type[ast.expr], Callable[[Builder, Any], v.AnyValue]] = {
    ast.Name: _name,
    ast.Constant: _constant,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Call: _call,
    ast.Slice: _slice,
    ast.Starred: _starred,
    ast.Await: _await,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
    ast.List: _display,
    ast.Tuple: _display,
    ast.Set: _display,
    ast.Dict: _dict,
    ast.ListComp: _comprehension,
    ast.SetComp: _comprehension,
    ast.DictComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.JoinedStr: _fstring,
    ast.FormattedValue: _formatted,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _logical,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _walrus,
    ast.Lambda: _lambda,
}
