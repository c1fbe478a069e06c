"""Adds an import where a person would have put it."""

import re
import sys
from collections.abc import Iterator

import libcst as cst
from libcst import metadata
from libcst.helpers import get_full_name_for_node

from smellscan.core.repair import AddImport
from smellscan.fixes.text import CannotFix, Splice, Text
from smellscan.fixes.tree import Tree

Import = cst.Import | cst.ImportFrom
_NAME = re.compile(r"\w+")
_FILE_HEADER = re.compile(r"#!|#.*coding[:=]")


def import_splices(tree: Tree, edit: AddImport, use: int, path: str) -> list[Splice]:
    """What makes the import available at offset `use` of the file `path`; nothing if it is."""
    edit = _as_spelt(tree, edit, path)
    if _is_available(tree, edit, use):
        return []
    lines = [(line, node) for line, node in _top_imports(tree) if tree.span(line)[1] <= use]
    if (beside := _beside_nested_import(tree, edit, use)) is not None:
        return beside
    if _is_optional(tree, edit, use, [node for _, node in lines]):
        raise CannotFix(f"this file treats `{_package(edit.module)}` as optional")
    for _, node in lines:
        if edit.name and isinstance(node, cst.ImportFrom) and _source(node) == edit.module:
            if isinstance(node.names, cst.ImportStar):
                continue
            return [_added_name(tree, node.names[-1], edit.name)]
    code = _code(edit)
    if not lines:
        return [_first_import(tree, code)]
    wanted = _order(edit.module, is_from=bool(edit.name))
    earlier = [line for line, node in lines if _order_of(node) <= wanted]
    if not _is_standard(edit.module):
        # Last, since it may rest on a change to `sys.path` between the imports.
        last_line, last = lines[-1]
        gap = [""] if _is_standard(_source(last)) else []
        return [_after_line(tree.text, tree.lines_of(last_line)[1], [*gap, code])]
    if earlier:
        return [_after_line(tree.text, tree.lines_of(earlier[-1])[1], [code])]
    return [_before_line(tree.text, tree.lines_of(lines[0][0])[0], [code])]


def _code(edit: AddImport) -> str:
    return f"from {edit.module} import {edit.name}" if edit.name else f"import {edit.module}"


def _package(module: str) -> str:
    return module.partition(".")[0]


def _beside_nested_import(tree: Tree, edit: AddImport, use: int) -> list[Splice] | None:
    """Where the name at `use` comes from a guarded or late import, the new one joins that."""
    name = _NAME.match(tree.text.source, use)
    assignments = tree.scope_at(use)[name[0]] if name and not edit.name else ()
    nodes = [getattr(assignment, "node", None) for assignment in assignments]
    imports = sorted((node for node in nodes if isinstance(node, Import)), key=tree.span)
    paths = [tree.path_to(*tree.span(node)) for node in imports]
    if not paths or any(isinstance(path[1], cst.SimpleStatementLine) for path in paths):
        return None
    blocks = {[node for node in path if isinstance(node, cst.BaseSuite)][-1] for path in paths}
    block = blocks.pop()
    if blocks or not isinstance(block, cst.IndentedBlock):
        raise CannotFix("it is not clear where the import belongs")
    first, last = tree.lines_of(imports[0])
    line = tree.text.lines[first - 1]
    new = line[: len(line) - len(line.lstrip())] + _code(edit)
    start, end = tree.lines_of(block)
    return [] if new in tree.text.lines[start - 1 : end] else [_after_line(tree.text, last, [new])]


def _is_optional(tree: Tree, edit: AddImport, use: int, certain: list[Import]) -> bool:
    """Whether a `try` that expects a failed import holds the use, or an import of the package."""
    package = _package(edit.module)
    if "Error" not in tree.text.source or package in (_package(_source(node)) for node in certain):
        return False
    from libcst import matchers

    failure = matchers.Name("ImportError") | matchers.Name("ModuleNotFoundError")
    for attempt in matchers.findall(tree.module, matchers.Try()):
        assert isinstance(attempt, cst.Try)
        if any(
            clause.type and matchers.findall(clause.type, failure) for clause in attempt.handlers
        ):
            start, end = tree.span(attempt.body)
            tried = matchers.findall(attempt.body, matchers.Import() | matchers.ImportFrom())
            packages = (_package(_source(node)) for node in tried if isinstance(node, Import))
            if start <= use <= end or package in packages:
                return True
    return False


def _as_spelt(tree: Tree, edit: AddImport, path: str) -> AddImport:
    """The relative form of an import, if the file already names that module so."""
    if edit.name and not _is_standard(edit.module):
        for _, node in _top_imports(tree):
            if isinstance(node, cst.ImportFrom) and node.relative:
                folders = path.split("/")[: -len(node.relative)]
                dotted = ".".join(["", *folders, _source(node).lstrip(".")]).rstrip(".")
                if dotted in (f".{edit.module}", f".src.{edit.module}"):
                    return AddImport(_source(node), edit.name)
    return edit


def _is_available(tree: Tree, edit: AddImport, use: int) -> bool:
    """Raises CannotFix if the name means something else there."""
    name = edit.name or _package(edit.module)
    if not re.search(rf"\b{re.escape(name)}\b", tree.text.source):
        return False
    scope = tree.scope_at(use)
    wanted = f"{edit.module}.{edit.name}" if edit.name else name
    is_available = False
    for assignment in scope[name]:
        if not isinstance(assignment, metadata.Assignment):
            continue  # a built-in
        node = assignment.node
        if not isinstance(node, Import) or dict(_bindings(node)).get(name) != wanted:
            raise CannotFix(f"`{name}` already means something else in this file")
        is_whole = isinstance(node, cst.ImportFrom) or any(
            alias.evaluated_name == edit.module for alias in node.names
        )
        is_available |= is_whole and _has_run(tree, node, use)
    return is_available


def _has_run(tree: Tree, node: Import, use: int) -> bool:
    """Whether an import comes before `use`, in a block that holds `use`."""
    start, end = tree.span(node)
    blocks = (cst.Module, cst.IndentedBlock, cst.SimpleStatementSuite)
    block = [outer for outer in tree.path_to(start, end) if isinstance(outer, blocks)][-1]
    return end <= use and any(outer is block for outer in tree.path_to(use, use))


def _bindings(node: Import) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the dotted name of what it is bound to."""
    if isinstance(node.names, cst.ImportStar):
        return
    for alias in node.names:
        name, rename = alias.evaluated_name, alias.evaluated_alias
        if isinstance(node, cst.ImportFrom):
            yield rename or name, f"{_source(node)}.{name}"
        elif rename:
            yield rename, name
        else:
            yield name.partition(".")[0], name.partition(".")[0]


def _top_imports(tree: Tree) -> Iterator[tuple[cst.SimpleStatementLine, Import]]:
    """The unconditional imports above the first definition."""
    for line in tree.module.body:
        if isinstance(line, (cst.FunctionDef, cst.ClassDef)):
            return
        if isinstance(line, cst.SimpleStatementLine):
            yield from ((line, node) for node in line.body if isinstance(node, Import))


def _source(node: Import) -> str:
    if isinstance(node, cst.Import):
        return node.names[0].evaluated_name
    module = get_full_name_for_node(node.module) if node.module else ""
    return "." * len(node.relative) + (module or "")


def _is_standard(module: str) -> bool:
    return _package(module) in sys.stdlib_module_names


def _order(module: str, *, is_from: bool) -> tuple[bool, bool, bool, str]:
    return module != "__future__", not _is_standard(module), is_from, module


def _order_of(node: Import) -> tuple[bool, bool, bool, str]:
    return _order(_source(node), is_from=isinstance(node, cst.ImportFrom))


def _added_name(tree: Tree, last: cst.ImportAlias, name: str) -> Splice:
    """One more name in a `from` import, on a line of its own if the last one is."""
    start, end = tree.span(last)
    line, column = tree.text.position(start)
    indent = tree.text.lines[line - 1][: column - 1]
    if indent.isspace() and isinstance(last.comma, cst.Comma):
        return _before_line(tree.text, line, [f"{indent}{name},"])
    return Splice(end, end, f", {name}")


def _first_import(tree: Tree, code: str) -> Splice:
    """An import below the docstring, or else above the first statement and its comment."""
    text, body = tree.text, tree.module.body
    if tree.module.get_docstring(clean=False) is not None:
        return _after_line(text, tree.lines_of(body[0])[1], ["", code])
    first = body[0]
    is_definition = isinstance(first, (cst.FunctionDef, cst.ClassDef))
    line = tree.lines_of((*getattr(first, "decorators", ()), first)[0])[0]
    above = line
    while above > 1 and text.lines[above - 2].startswith("#"):
        above -= 1
    if above > 1 and not _FILE_HEADER.match(text.lines[above - 1]):
        line = above  # comments that open the file speak for all of it, and stay on top
    return _before_line(text, line, [code, "", ""] if is_definition else [code, ""])


def _before_line(text: Text, line: int, new_lines: list[str]) -> Splice:
    at = text.offset(line, 1)
    return Splice(at, at, "".join(new + text.line_end(line) for new in new_lines))


def _after_line(text: Text, line: int, new_lines: list[str]) -> Splice:
    at = text.offset(line, len(text.lines[line - 1]) + 1)
    return Splice(at, at, "".join(text.line_end(line) + new for new in new_lines))
