"""Reads the syntax of Python 3.15 on older versions, at the speed of their own parser.

Each new mark is respelt as older syntax of the same size, so that everything keeps its place, and
the tree is then mended. Patterns only propose: a mark in a string or a comment has no node, and
the text is parsed again without it. libcst is no help here, as it refuses `{**a or b for ...}`.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from smellscan.core.patterns import regex
from smellscan.facts.limits import STRING
from smellscan.facts.syntax import walk_statements

Place = tuple[int, int]  # a line, and a column in UTF-8 bytes, as in `ast`

_STAND_INS = {"lazy": "...;", "*": " ", "**": "0:", "+": "-"}
_GAP = r"(?:\s|\\\n|#[^\n]*+)*+"
_LAZY = regex(r"(?m)(?:^(?<!\\\n)|[:;])[ \t\f]*+(lazy)(?:[ \t\f]|\\\n)++(?:import|from)\b")
_STAR = regex(rf"[(\[]{_GAP}(\*)(?!\*)|\{{{_GAP}(\*\*?)")
_PLUS = regex(rf"(?:\bcase|[(\[{{,|=:]){_GAP}(\+){_GAP}\.?\d")
_CASE = regex(r"(?m)^[ \t]++case\b")
_TOKEN = regex(rf"(?s){_GAP}({STRING}|\w+|.)")
_LOOSER_THAN_A_STAR = (ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda, ast.NamedExpr)


class _Mark(NamedTuple):
    """A place that may hold new syntax. All three are offsets in the text."""

    text: str
    start: int
    node_start: int  # of the node that will stand in
    end: int  # of what a star unpacks


def parse_respelt(text: str, parse: Callable[[str], ast.Module]) -> tuple[ast.Module, str]:
    """The tree that Python 3.15 would give, and the text in older syntax. Raises SyntaxError."""
    marks = list(_marks(text))
    while True:
        older = _respelt(text, marks)
        tree = parse(older)
        real = _Mender(text, marks).mend(tree) if marks else []
        if len(real) == len(marks):
            return tree, older
        marks = real


def may_need_respelling(text: str) -> bool:
    """Whether anything looks like the new syntax."""
    return any(_marks(text))


def _marks(text: str) -> Iterator[_Mark]:
    for match in _LAZY.finditer(text):
        yield _Mark("lazy", match.start(1), match.start(1), match.end(1))
    for match in _STAR.finditer(text):
        if end := _end_of_item(text, match.end()):
            star = match[1] or match[2]
            yield _Mark(star, match.end() - len(star), match.start(), end)
    for match in _PLUS.finditer(text) if _CASE.search(text) else ():
        yield _Mark("+", match.start(1), match.start(1), match.end(1))


def _end_of_item(text: str, at: int) -> int:
    """Where the first item in some brackets ends, if a `for` follows it; else 0."""
    depth = 0
    while (token := _TOKEN.match(text, at)) and (depth or token[1] not in (",", ")", "]", "}")):
        if not depth and token[1] in ("for", "async"):
            return at
        depth += (token[1] in ("(", "[", "{")) - (token[1] in (")", "]", "}"))
        at = token.end()
    return 0


def _respelt(text: str, marks: list[_Mark]) -> str:
    pieces, done = [], 0
    for mark in sorted(marks, key=lambda mark: mark.start):
        pieces += [text[done : mark.start], _STAND_INS[mark.text]]
        done = mark.start + len(mark.text)
    return "".join(pieces) + text[done:]


def _places(text: str, offsets: Iterable[int]) -> dict[int, Place]:
    places, line, done = {}, 1, 0
    for offset in sorted(offsets):
        line, done = line + text.count("\n", done, offset), offset
        places[offset] = line, len(text[text.rfind("\n", 0, offset) + 1 : offset].encode())
    return places


class _Mender:
    def __init__(self, text: str, marks: list[_Mark]) -> None:
        self._places = _places(text, {offset for mark in marks for offset in mark[1:]})
        self._marks = {(mark.text, self._places[mark.node_start]): mark for mark in marks}
        self._real: list[_Mark] = []

    def mend(self, tree: ast.Module) -> list[_Mark]:
        """Put the new syntax back. Returns the marks that were code."""
        for holder in (tree, *walk_statements(tree.body, into_definitions=True)):
            for name in ("body", "orelse", "finalbody"):
                self._mend_imports(getattr(holder, name, []))
        for node in ast.walk(tree) if self._marks else ():
            self._mend_expression(node)
        return self._real

    def _take(self, text: str, node: ast.stmt | ast.expr) -> _Mark | None:
        mark = self._marks.pop((text, (node.lineno, node.col_offset)), None)
        self._real += [mark] if mark else []
        return mark

    def _mend_imports(self, block: list[Any]) -> None:
        for at in reversed(range(len(block) - 1)):
            if isinstance(block[at], ast.Expr) and self._take("lazy", block[at]):
                dots, lazy = block.pop(at), block[at]
                lazy.lineno, lazy.col_offset, lazy.is_lazy = dots.lineno, dots.col_offset, 1
                if getattr(lazy, "module", "") == "__future__" and not lazy.level:
                    raise _error("lazy from __future__ import is not allowed", lazy)

    def _mend_expression(self, node: Any) -> None:
        if type(node) is ast.UnaryOp and self._take("+", node):
            node.op = ast.UAdd()
        elif type(node) is ast.DictComp and self._take("**", node):
            node.key, node.value = node.value, None  # type: ignore[assignment]
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.GeneratorExp)) and (
            mark := self._take("*", node)
        ):
            item = node.elt
            node.elt = star = ast.Starred(item, ast.Load())
            star.lineno, star.col_offset = self._places[mark.start]
            star.end_lineno, star.end_col_offset = end = self._places[mark.end]
            is_bare = (item.end_lineno, item.end_col_offset) == end
            is_loose = isinstance(item, _LOOSER_THAN_A_STAR) or (
                type(item) is ast.UnaryOp and type(item.op) is ast.Not
            )
            if is_bare and is_loose and type(node) is not ast.GeneratorExp:
                raise _error("invalid syntax", item)


def _error(message: str, node: ast.stmt | ast.expr) -> SyntaxError:
    return SyntaxError(message, (None, node.lineno, node.col_offset + 1, None))
