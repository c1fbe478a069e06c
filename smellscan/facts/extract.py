"""The entry points of extraction."""

import ast
from collections.abc import Sequence

import msgspec

from smellscan.facts.blocks import read_block, read_function_body
from smellscan.facts.builder import Builder, FileBuilder
from smellscan.facts.compiling import refusal
from smellscan.facts.expressions import encodable, read_annotation
from smellscan.facts.index import body_keys, header_keys, skipped_keys
from smellscan.facts.laziness import mark_listed, misplaced_lazy_import
from smellscan.facts.limits import LimitError, check_size
from smellscan.facts.loads import loads_key
from smellscan.facts.model import Body, Definition, FileFacts, Problem
from smellscan.facts.shapes import file_shapes
from smellscan.facts.source import decode, parse
from smellscan.facts.syntax import split_docstring
from smellscan.facts.values import NONE

_BYTE_VALUES = 256
_encode = msgspec.msgpack.Encoder().encode


def extract(
    data: bytes, *, outline: bool = False, lines: Sequence[str] = ()
) -> tuple[FileFacts, ast.Module | None]:
    """A file's facts, and its tree if it has one. Pass its `lines` if they are at hand.

    An outline leaves function bodies out; `extract_function` supplies one when it is needed.
    """
    try:
        text = decode(data)
        tree = _parse_outline(text) if outline else parse(text)
        return _module_facts(tree, text, lines or text.split("\n"), outline), tree
    except SyntaxError as error:
        col = max((error.offset or 1) - 1, 0)
        problem = Problem("syntax", encodable(error.msg), error.lineno or 1, col)
    except LimitError as error:
        problem = Problem("limit", str(error))
    except (RecursionError, MemoryError):
        problem = Problem("limit", "it is nested too deeply")
    line_count = len(data.splitlines())
    return FileFacts(index={"unparsed:*": []}, line_count=line_count, problem=problem), None


def extract_function(lines: Sequence[str], definition: Definition) -> FileFacts | None:
    """The bodies of a function that an outline left out, its own first. They have no index."""
    own = lines[definition.line - 1 : definition.end_line]
    is_indented = bool(own) and own[0][:1].isspace()
    lead = "\n" * (definition.line - 2) + "if 1:\n" if is_indented else "\n" * (definition.line - 1)
    text = "\n".join(own)
    try:
        node = parse(lead + text).body[0]
        node = node.body[0] if isinstance(node, ast.If) else node
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            return None
        file = FileBuilder(lines, outline=False, has_walrus=":=" in text)
        read_function_body(Builder(file, 0), node, definition.takes_instance)
    except (SyntaxError, RecursionError, IndexError):
        return None
    return _file_facts(file)


def extract_annotation(text: str) -> Body | None:
    """The facts of an annotation written as a string. Its value is the last in the table."""
    try:
        statement = parse(f"({text}\n)").body[0]
    except (SyntaxError, RecursionError, ValueError):
        return None
    if not isinstance(statement, ast.Expr):
        return None
    builder = Builder(FileBuilder(text.split("\n"), outline=True, has_walrus=False), NONE)
    read_annotation(builder, statement.value)
    return builder.body


def _parse_outline(text: str) -> ast.Module:
    from smellscan.facts.hollowing import hollowed  # its patterns are slow to compile

    check_size(text)
    try:
        return parse(hollowed(text))
    except SyntaxError:
        return parse(text)


def _module_facts(tree: ast.Module, text: str, lines: Sequence[str], outline: bool) -> FileFacts:
    file = FileBuilder(lines, outline, has_walrus=":=" in text)
    docstring, block = split_docstring(tree.body)
    read_block(Builder(file, NONE), block)
    if not outline and not text.isascii():
        _count_columns_in_code_points(file)
    mark_listed(file.bodies[0])
    facts, index = _file_facts(file), _index(file)
    if not outline:
        misplaced = misplaced_lazy_import(file.bodies) if "lazy" in text else None
        facts.refusal = misplaced or refusal(file, tree, text)
        facts.shapes = file_shapes(file.bodies, index)
        names = {name for body in file.bodies for name in body.bindings}
        facts.bound_names = " ".join(sorted(names))
        index[loads_key(file.bodies)] = [0]
    is_small = not outline and len(file.bodies) <= _BYTE_VALUES
    facts.index = dict(zip(index, map(bytes, index.values()), strict=True) if is_small else index)
    facts.line_count = len(lines) - (not lines[-1])
    facts.docstring = "" if outline else encodable(docstring)
    return facts


def _file_facts(file: FileBuilder) -> FileFacts:
    bodies = [b"" if at in file.skipped else _encode(body) for at, body in enumerate(file.bodies)]
    return FileFacts(bodies, file.parents)


def _index(file: FileBuilder) -> dict[str, list[int]]:
    index: dict[str, list[int]] = {}
    for number, body in enumerate(file.bodies):
        if skipped := file.skipped.get(number):
            keys = skipped_keys(skipped, file.lines)
        else:
            keys = body_keys(body, outline=file.outline)
        for key in sorted(keys):
            if key in index:
                index[key].append(number)
            else:
                index[key] = [number]
        for key, scope in header_keys(body):
            index.setdefault(key, []).append(scope)
    return index


def _count_columns_in_code_points(file: FileBuilder) -> None:
    """`ast` counts columns in UTF-8 bytes."""
    wide = {
        number: line.encode() for number, line in enumerate(file.lines, 1) if not line.isascii()
    }

    def column(line: int, offset: int) -> int:
        return len(wide[line][:offset].decode(errors="ignore")) if line in wide else offset

    spans = {one.scope: one for body in file.bodies for one in body.definitions}
    for number, body in enumerate(file.bodies):
        span = spans.get(number)
        if span and wide.keys().isdisjoint(range(span.line, span.end_line + 1)):
            continue
        for placed in (body.values, body.statements):
            for item in [one for one in placed if one.line in wide or one.end_line in wide]:
                item.col = column(item.line, item.col)
                item.end_col = column(item.end_line, item.end_col)
        for definition in body.definitions:
            definition.name_col = column(definition.line, definition.name_col)
            definition.end_col = column(definition.end_line, definition.end_col)
