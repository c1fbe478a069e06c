"""Quick questions about syntax, most answered without walking expressions."""

import ast
from collections.abc import Iterator, Sequence

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Not: "not",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: "~",
    ast.And: "and",
    ast.Or: "or",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_Blocks = dict[type, tuple[str, ...]]
_INNER_BLOCKS: _Blocks = {
    **dict.fromkeys((ast.If, ast.For, ast.AsyncFor, ast.While), ("body", "orelse")),
    **dict.fromkeys((ast.Try, ast.TryStar), ("body", "orelse", "finalbody", "handlers")),
    **dict.fromkeys((ast.With, ast.AsyncWith, ast.ExceptHandler, ast.match_case), ("body",)),
    ast.Match: ("cases",),
}
_BLOCKS = _INNER_BLOCKS | dict.fromkeys(DEFINITIONS, ("body",))
_NEVER_BINDING = frozenset({ast.Expr, ast.If, ast.Return, ast.Continue, ast.Break, ast.Try})


def walk_statements(block: Sequence[ast.AST], *, into_definitions: bool) -> list[ast.AST]:
    """Every statement and clause in a block, at any depth, in source order."""
    found: list[ast.AST] = []
    _collect(block, found, _BLOCKS if into_definitions else _INNER_BLOCKS)
    return found


def _collect(block: Sequence[ast.AST], found: list[ast.AST], blocks: _Blocks) -> None:
    for node in block:
        found.append(node)
        if type(node) in blocks:
            for name in blocks[type(node)]:
                _collect(getattr(node, name), found, blocks)


def assignment_targets(node: ast.AST) -> Iterator[ast.expr]:
    """The names, attributes and subscripts that a statement itself assigns."""
    pending: list[ast.expr]
    if isinstance(node, ast.Assign):
        pending = list(node.targets)
    elif isinstance(node, (ast.AugAssign, ast.AnnAssign, ast.For, ast.AsyncFor)):
        pending = [node.target]
    elif isinstance(node, (ast.With, ast.AsyncWith)):
        pending = [item.optional_vars for item in node.items if item.optional_vars]
    else:
        return
    while pending:
        target = pending.pop()
        if isinstance(target, (ast.Tuple, ast.List)):
            pending.extend(target.elts)
        elif isinstance(target, ast.Starred):
            pending.append(target.value)
        else:
            yield target


def pattern_captures(pattern: ast.pattern) -> Iterator[tuple[str, ast.pattern]]:
    """The names that a `case` pattern binds."""
    for node in ast.walk(pattern):
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        if name and isinstance(node, ast.pattern):
            yield name, node


def assigned_in(loop: ast.stmt, *, has_walrus: bool) -> tuple[set[str], set[str]]:
    """The names, and the attribute names, that a loop assigns."""
    names: set[str] = set()
    attributes: set[str] = set()
    for node in walk_statements([loop], into_definitions=False):
        if type(node) in _NEVER_BINDING:
            continue
        for target in assignment_targets(node):
            if isinstance(target, ast.Name):
                names.add(target.id)
            elif isinstance(target, ast.Attribute):
                attributes.add(target.attr)
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            names.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.match_case):
            names.update(name for name, _ in pattern_captures(node.pattern))
    if has_walrus:
        names.update(node.target.id for node in ast.walk(loop) if isinstance(node, ast.NamedExpr))
    return names, attributes


def split_docstring(block: list[ast.stmt]) -> tuple[str, list[ast.stmt]]:
    """A block's docstring, and its other statements."""
    first = block[0] if block else None
    if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant):
        text = first.value.value
        if isinstance(text, str):
            return text, block[1:]
    return "", block
