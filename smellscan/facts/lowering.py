"""Parses syntax newer than the running Python.

libcst finds the new constructs. Each is overwritten by older syntax of exactly the same size, so
that `ast` gives everything else its true place, and is then grafted back as a node.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from smellscan.facts import newer_nodes

Place = tuple[int, int]  # a line, and a column in UTF-8 bytes, as in `ast`
Graft = Callable[[Any], ast.AST]  # from the node that stands in, to the real one
Node = TypeVar("Node", bound=ast.AST)

_TEMPLATE_PREFIX = re.compile(r"""\b(r?)t(?=r?["'])""", re.IGNORECASE)
_OPENING_PARENTHESIS = re.compile(rb"[\s\\]*\(")


def parse_lowered(text: str) -> ast.Module:
    """The syntax tree. Raises SyntaxError."""
    try:
        # libcst cannot join two t-strings, so it is shown f-strings; text is read from `text`.
        module = cst.parse_module(_TEMPLATE_PREFIX.sub(r"\1f", text) + "\n")
    except cst.ParserSyntaxError as error:
        line = min(error.raw_line, text.rstrip().count("\n") + 1)
        raise SyntaxError("invalid syntax", (None, line, 1, None)) from None
    except (cst.CSTValidationError, cst.CSTLogicError):
        raise SyntaxError("invalid syntax") from None
    return _Lowering(text, module).tree()


class _Lowering:
    def __init__(self, text: str, module: cst.Module) -> None:
        self._ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._data = text.encode()
        self._lines = [*text.split("\n"), "", ""]
        self._line_starts = [0, *accumulate(len(line.encode()) + 1 for line in self._lines)]
        self._grafts: dict[tuple[type[ast.AST], Place], Graft] = {}
        self._expressions = sorted(self._newer_expressions(), key=self._outermost_first)

    def tree(self) -> ast.Module:
        source = bytearray(self._data)
        self._blank_expressions(source, 0)
        for node in self._ranges:
            if isinstance(node, (cst.FunctionDef, cst.ClassDef)) and node.type_parameters:
                self._lower_definition(source, node, node.type_parameters)
            elif isinstance(node, cst.TypeAlias):
                self._lower_alias(source, node)
        return self._grafted(ast.parse(source.decode(errors="replace")))

    def _newer_expressions(self) -> Iterator[cst.BaseExpression]:
        pieces = {
            piece
            for node in self._ranges
            if isinstance(node, cst.ConcatenatedString)
            for piece in (node.left, node.right)
        }
        for node in self._ranges:
            if (
                isinstance(node, (cst.FormattedString, cst.ConcatenatedString))
                and node not in pieces
            ):
                is_formatted = any(
                    isinstance(piece, cst.FormattedString) for piece in _pieces(node)
                )
                if is_formatted and not _is_expression(self._text(node)):
                    yield node
            elif isinstance(node, (cst.ExceptHandler, cst.ExceptStarHandler)):
                types = node.type
                if isinstance(types, cst.Tuple) and not types.lpar and not node.name:
                    yield types

    def _blank_expressions(self, source: bytearray, base: int) -> None:
        """Put an empty list for each outermost new expression. `source` starts at `base`."""
        done = base
        for node in self._expressions:
            start, end = self._span(node)
            if done <= start and end <= base + len(source):
                _overwrite(source, start - base, end - base, b"[", b"]")
                self._grafts[ast.List, self._start(node)] = partial(self._rebuilt, node)
                done = end

    def _lower_definition(
        self, source: bytearray, node: cst.FunctionDef | cst.ClassDef, names: cst.TypeParameters
    ) -> None:
        """`def f[T](x)` becomes `def f(   x)`, and `class C[T]:` becomes `class C( ):`."""
        start, end = self._span(names)
        if opening := _OPENING_PARENTHESIS.match(self._data, end):
            _overwrite(source, start, opening.end(), b"(", b"")
        else:
            _overwrite(source, start, end, b"(", b")")

        def graft(definition: Any) -> ast.AST:
            definition.type_params = _type_parameters(names)
            return definition  # type: ignore[no-any-return]

        for kind in (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef):
            self._grafts[kind, self._start(node)] = graft

    def _lower_alias(self, source: bytearray, node: cst.TypeAlias) -> None:
        """`type X[T] = V` becomes the assignment `_.   X[0] = V`."""
        start = self._span(node)[0]
        _overwrite(source, start, start + len("type"), b"_.", b"")
        if node.type_parameters:
            _overwrite(source, *self._span(node.type_parameters), b"[", b"0]")

        def graft(assignment: ast.Assign) -> ast.AST:
            alias = newer_nodes.TypeAlias()
            alias.name = self._placed(ast.Name(node.name.value, ast.Store()), node.name)
            alias.type_params = _type_parameters(node.type_parameters)
            alias.value = assignment.value
            return ast.copy_location(alias, assignment)

        self._grafts[ast.Assign, self._start(node)] = graft

    def _grafted(self, node: Node) -> Node:
        for name, value in ast.iter_fields(node):
            if isinstance(value, ast.AST):
                setattr(node, name, self._grafted(value))
            elif isinstance(value, list):
                value[:] = [
                    self._grafted(one) if isinstance(one, ast.AST) else one for one in value
                ]
        place = getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
        graft = self._grafts.pop((type(node), place), None)
        return graft(node) if graft else node  # type: ignore[return-value]

    def _rebuilt(self, node: cst.BaseExpression, _blank: ast.List) -> ast.expr:
        if isinstance(node, cst.Tuple):
            items = [self._expression(element.value) for element in node.elements]
            return self._placed(ast.Tuple(items, ast.Load()), node)
        pieces = _pieces(node)
        values: list[ast.expr] = []
        for piece in pieces:
            if isinstance(piece, cst.FormattedString):
                values += self._parts(piece.parts, piece, self._is_template(piece))
            else:
                values.append(self._expression(piece))
        if not any(self._is_template(piece) for piece in pieces):
            return self._placed(ast.JoinedStr(_merged(values)), node)
        template = newer_nodes.TemplateStr()
        template.values = _merged(values)
        return self._placed(template, node)

    def _parts(
        self, parts: Sequence[Any], string: Any, is_template: bool = False
    ) -> list[ast.expr]:
        values: list[ast.expr] = []
        for part in parts:
            if isinstance(part, cst.FormattedStringText):
                text = _evaluated(self._text(part), is_raw="r" in string.start.lower())
                values.append(self._placed(ast.Constant(text), part))
                continue
            if part.equal:  # `{x=}` shows its own text first
                start, end = self._span(part)[0] + 1, self._span(part.equal)[1]
                shown = re.compile(rb"\s*").match(self._data, end)
                text = self._data[start : shown.end() if shown else end].decode(errors="replace")
                values.append(self._placed(ast.Constant(text), part))
            values.append(self._field(part, string, is_template))
        return values

    def _field(self, part: Any, string: Any, is_template: bool) -> ast.expr:
        value = self._expression(part.expression)
        conversion = part.conversion or ("r" if part.equal and part.format_spec is None else "")
        code = ord(conversion) if conversion else -1
        spec = None
        if part.format_spec is not None:
            spec = self._placed(ast.JoinedStr(_merged(self._parts(part.format_spec, string))), part)
        if not is_template:
            return self._placed(ast.FormattedValue(value, code, spec), part)
        field = newer_nodes.Interpolation()
        field.value, field.conversion, field.format_spec = value, code, spec
        return self._placed(field, part)

    def _expression(self, node: cst.BaseExpression) -> ast.expr:
        """Parse part of a new expression on its own, padded so that it keeps its place."""
        start, end = self._span(node)
        source = bytearray(self._data[start:end])
        self._blank_expressions(source, start)
        line, column = self._start(node)
        padded = f"(\n{' ' * column}{source.decode(errors='replace')})"
        try:
            parsed = ast.parse(padded, mode="eval").body
        except SyntaxError as error:
            raise SyntaxError(error.msg, (None, line, 1, None)) from None
        return self._placed(self._grafted(ast.increment_lineno(parsed, line - 2)), node)

    def _is_template(self, string: cst.BaseExpression) -> bool:
        return _TEMPLATE_PREFIX.match(self._text(string)) is not None

    def _text(self, node: cst.CSTNode) -> str:
        return self._data[slice(*self._span(node))].decode(errors="replace")

    def _placed(self, made: Node, node: cst.CSTNode) -> Node:
        end = self._ranges[node].end
        place = *self._start(node), *self._place(end.line, end.column)
        names = "lineno", "col_offset", "end_lineno", "end_col_offset"
        for name, number in zip(names, place, strict=True):
            setattr(made, name, number)
        return made

    def _start(self, node: cst.CSTNode) -> Place:
        start = self._ranges[node].start
        return self._place(start.line, start.column)

    def _place(self, line: int, column: int) -> Place:
        return line, len(self._lines[line - 1][:column].encode())

    def _span(self, node: cst.CSTNode) -> tuple[int, int]:
        end = self._ranges[node].end
        places = self._start(node), self._place(end.line, end.column)
        first, last = (self._line_starts[line - 1] + column for line, column in places)
        return first, last

    def _outermost_first(self, node: cst.CSTNode) -> tuple[int, int]:
        start, end = self._span(node)
        return start, -end


def _overwrite(source: bytearray, start: int, end: int, opening: bytes, closing: bytes) -> None:
    """Replace a span by spaces between two marks, keeping its line breaks."""
    blank = bytearray(re.sub(rb"[^\n]", b" ", source[start:end]))
    blank[: len(opening)] = opening
    position = len(blank)
    for byte in reversed(closing):
        position = blank.rfind(b" ", 0, position)
        if position < 0:
            raise SyntaxError("invalid syntax")
        blank[position] = byte
    source[start:end] = blank


def _is_expression(source: str) -> bool:
    try:
        ast.parse(f"({source})", mode="eval")
    except (SyntaxError, ValueError):
        return False
    return True


def _pieces(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    pieces: list[cst.BaseExpression] = []
    while isinstance(node, cst.ConcatenatedString):
        pieces.append(node.left)
        node = node.right
    return [*pieces, node]


def _type_parameters(written: cst.TypeParameters | None) -> list[newer_nodes.TypeParameter]:
    parameters = []
    for one in written.params if written else ():
        parameters.append(newer_nodes.TypeParameter())
        parameters[-1].name = one.param.name.value
    return parameters


def _evaluated(text: str, *, is_raw: bool) -> str:
    """The value of the literal text between the fields of an f-string."""
    text = text.replace("{{", "{").replace("}}", "}")
    if is_raw:
        return text
    # Quotes, and a last backslash, would otherwise end or escape the literal made here.
    safe = re.sub(r'(?s)(\\.)|["\\]', lambda match: match[1] or "\\" + match[0], text)
    return str(ast.literal_eval(f'"""{safe}"""'))


def _merged(values: list[ast.expr]) -> list[ast.expr]:
    """Join neighbouring constants and drop empty ones, as the parser does."""
    merged: list[ast.expr] = []
    for value in values:
        last = merged[-1] if merged else None
        if isinstance(value, ast.Constant) and isinstance(last, ast.Constant):
            last.value = f"{last.value!s}{value.value!s}"
            last.end_lineno, last.end_col_offset = value.end_lineno, value.end_col_offset
        elif not isinstance(value, ast.Constant) or value.value:
            merged.append(value)
    return merged
