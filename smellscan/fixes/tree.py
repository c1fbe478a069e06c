"""A file's concrete syntax tree, with the place of each node."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import libcst as cst
from libcst import metadata

from smellscan.core.stack import deep_recursion
from smellscan.facts.limits import is_safe_for_libcst
from smellscan.facts.source import in_older_syntax
from smellscan.fixes.text import CannotFix, Text


def parse_module(source: str) -> cst.Module:
    """The tree of any supported version of Python. libcst's scopes miss the nodes of 3.15."""
    if not is_safe_for_libcst(source):
        raise CannotFix("the code is nested too deeply")
    try:
        with deep_recursion():
            return cst.parse_module(in_older_syntax(source))
    except (SyntaxError, cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError):
        raise CannotFix("the code does not parse") from None


class Tree:
    """Finds nodes by their offsets in a `Text`."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.module = parse_module("\n".join(text.lines))
        self._wrapper = metadata.MetadataWrapper(self.module, unsafe_skip_copy=True)
        self._ranges = self._wrapper.resolve(metadata.PositionProvider)

    def lines_of(self, node: cst.CSTNode) -> tuple[int, int]:
        """A node's first and last line."""
        at = self._ranges[node]
        return at.start.line, at.end.line

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """A node's offsets, without the parentheses around it."""
        at = self._ranges[node]
        start = self.text.offset(at.start.line, at.start.column + 1)
        return start, self.text.offset(at.end.line, at.end.column + 1)

    def path_to(self, start: int, end: int) -> list[cst.CSTNode]:
        """The nodes that hold a range, from the module down."""
        first, last = self.text.position(start), self.text.position(end)
        path: list[cst.CSTNode] = []
        node: cst.CSTNode | None = self.module
        while node is not None:
            path.append(node)
            node = next((child for child in node.children if self._holds(child, first, last)), None)
        return path

    def _holds(self, node: cst.CSTNode, first: tuple[int, int], last: tuple[int, int]) -> bool:
        if isinstance(node, cst.BaseParenthesizableWhitespace) or node not in self._ranges:
            return False
        # A node's own range leaves out its parentheses, decorators and default value.
        parts = [self._ranges[part] for part in (node, *_outskirts(node))]
        start = min((at.start.line, at.start.column + 1) for at in parts)
        end = max((at.end.line, at.end.column + 1) for at in parts)
        return start <= first and last <= end

    def scope_at(self, offset: int) -> metadata.Scope:
        """The scope in which a name written at an offset would be looked up."""
        path = reversed(self.path_to(offset, offset))
        return next(scope for node in path if (scope := self._scopes.get(node)) is not None)

    @cached_property
    def _scopes(self) -> Mapping[cst.CSTNode, metadata.Scope | None]:
        return self._wrapper.resolve(metadata.ScopeProvider)


def _outskirts(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if isinstance(node, cst.BaseExpression):
        yield from (*node.lpar, *node.rpar)
    elif isinstance(node, (cst.FunctionDef, cst.ClassDef)):
        yield from node.decorators
    elif isinstance(node, cst.Param) and node.default:
        yield from (node.default, *_outskirts(node.default))
    elif isinstance(node, (cst.Arg, cst.Element)):
        yield from _outskirts(node.value)
