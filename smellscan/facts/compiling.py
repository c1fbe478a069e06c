"""What parses, and yet Python refuses to compile.

Compiling every file would add a fifth to the cost of reading it. So the facts pick out the few
files that may be refused, and the compiler has the last word on those. Nothing is run.
"""

import ast
import warnings
from copy import deepcopy
from typing import Any

from smellscan.facts import newer_nodes
from smellscan.facts import values as v
from smellscan.facts.builder import FileBuilder
from smellscan.facts.model import Body, Definition, Problem, Within
from smellscan.facts.values import NONE

_CELL_MARKS = ("\n# %%", "\n#%%", "\n# In[", "\n# COMMAND ---")
_AWAITING_HOSTS = ("pyscript", "pyodide", "micropip")
_VARYING = "too many statically nested blocks"  # later versions allow more


def refusal(file: FileBuilder, tree: ast.Module, text: str) -> Problem | None:
    """The compiler's first complaint. The cells of a notebook are not compiled together."""
    headers = {header.scope: header for body in file.bodies for header in body.definitions}
    may_await = "await" in text or "async " in text
    is_suspect = (
        file.has_walrus
        or "__debug__" in text
        or any(_is_suspect(body, headers.get(at), may_await) for at, body in enumerate(file.bodies))
    )
    if not is_suspect or any(mark in "\n" + text for mark in _CELL_MARKS):
        return None
    top = file.bodies[0]
    packages = (getattr(top.values[at], "module", "").partition(".")[0] for at in top.imports)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT * any(name in _AWAITING_HOSTS for name in packages)
    try:
        try:
            _compile(tree, flags)
        except (TypeError, ValueError, SyntaxError):
            _compile(_WithoutNewerNodes().visit(deepcopy(tree)), flags)
    except SyntaxError as error:
        column = max((error.offset or 1) - 1, 0)
        if error.msg != _VARYING:
            return Problem("syntax", error.msg, error.lineno or 1, column)
    except (ValueError, RecursionError):
        return None  # this compiler cannot take the tree, which says nothing of the file
    return None


def _compile(tree: Any, flags: int) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compile(tree, "", "exec", flags, dont_inherit=True, optimize=0)


def _is_suspect(body: Body, header: Definition | None, may_await: bool) -> bool:
    values = body.values
    is_function = header is not None and header.kind != "class"
    is_async = header is not None and header.is_async
    if (body.returns and not is_function) or (body.yields and (is_async or not is_function)):
        return True
    if (
        may_await
        and not is_async
        and any(
            type(value) is v.Await or (type(value) in (v.Element, v.Entered) and value.is_async)  # type: ignore[union-attr]
            for value in values
        )
    ):
        return True
    lists = [[each.name for each in inner.parameters] for inner in body.definitions]
    for call in map(values.__getitem__, body.calls):
        if type(call) is v.Call and len(call.keywords) > 1:
            names = (getattr(values[at], "name", "") for at in call.keywords)
            lists.append(list(filter(None, names)))
    return (
        any(len(set(names)) < len(names) for names in lists)
        or _has_suspect_import(body, is_top=header is None)
        or _has_suspect_statement(body)
    )


def _has_suspect_import(body: Body, *, is_top: bool) -> bool:
    """The usual `from __future__ import annotations` is the first value of its module."""
    for number in body.imports:
        value = body.values[number]
        if type(value) is v.Imported and value.module == "__future__":
            is_first = is_top and not number and body.statements[0].kind == "import"
            if not is_first or value.name != "annotations":
                return True
        elif type(value) is v.Imported and value.name == "*" and not is_top:
            return True
    return False


def _has_suspect_statement(body: Body) -> bool:
    statements = body.statements
    for statement in statements:
        kind = statement.kind
        if kind in ("global", "match"):
            return True
        if kind in ("break", "continue"):
            context = body.contexts[statement.context]
            while context.kind not in (Within.LOOP, Within.SCOPE):
                context = body.contexts[context.parent]
            if context.kind is Within.SCOPE:
                return True
        elif kind == "except" and statement.operands[0] == NONE:
            after = statements[statement.end : statement.end + 1]
            if after and after[0].kind == "except" and after[0].parent == statement.parent:
                return True
    return False


class _WithoutNewerNodes(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, newer_nodes.TypeParameter):
            return None
        if isinstance(node, newer_nodes.TypeAlias):
            return ast.copy_location(ast.Assign([node.name], self.visit(node.value)), node)
        if isinstance(node, newer_nodes.TemplateStr):
            return ast.copy_location(ast.Constant(""), node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.UAdd):
            return self.visit(node.operand)
        if isinstance(node, ast.DictComp):
            node.value = node.value or ast.copy_location(ast.Constant(0), node)
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.GeneratorExp)):
            node.elt = node.elt.value if isinstance(node.elt, ast.Starred) else node.elt
        return self.generic_visit(node)
