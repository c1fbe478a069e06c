"""Puts text around an expression without changing how its neighbours group."""

from itertools import pairwise

import libcst as cst

from smellscan.core.repair import Wrap
from smellscan.fixes.precedence import Binding, binding, required
from smellscan.fixes.text import CannotFix, Splice
from smellscan.fixes.tree import Tree

_HOLE = "__wrapped_expression__"


def wrap_splices(tree: Tree, edit: Wrap) -> list[Splice]:
    """The insertions before and after the expression."""
    start, end = tree.text.span(edit.location)
    parent, node, enclosed = _expression_at(tree, start, end)
    try:
        template = cst.parse_expression(edit.before + _HOLE + edit.after)
    except cst.ParserSyntaxError:
        raise CannotFix("the result would not parse") from None
    before, after = edit.before, edit.after
    if not enclosed and binding(node) < _required_by_hole(template):
        before, after = before + "(", ")" + after
    stays_enclosed = len(node.lpar) > enclosed
    if not (stays_enclosed or template.lpar) and binding(template) < required(parent, node):
        before, after = "(" + before, after + ")"
    if before[:1].isalnum() and tree.text.source[start - 1 : start].isalnum():
        before = " " + before  # as in `return[x]`
    if after[-1:].isalnum() and tree.text.source[end : end + 1].isalnum():
        after += " "
    return [Splice(start, start, before), Splice(end, end, after)]


def _expression_at(tree: Tree, start: int, end: int) -> tuple[cst.CSTNode, cst.BaseExpression, int]:
    """The expression at a range, its parent, and how many of its parentheses the range takes in."""
    path = tree.path_to(start, end)
    for parent, node in pairwise(path):
        if isinstance(node, cst.BaseExpression):
            pairs = zip(reversed(node.lpar), node.rpar, strict=True)
            spans = [(tree.span(left)[0], tree.span(right)[1]) for left, right in pairs]
            # libcst counts a tuple's and a generator's own parentheses in its range.
            if (start, end) in spans:
                return parent, node, spans.index((start, end)) + 1
            if (start, end) == tree.span(node):
                return parent, node, 0
    raise CannotFix("no expression has that range")


def _required_by_hole(template: cst.BaseExpression) -> Binding:
    pending: list[tuple[cst.CSTNode | None, cst.CSTNode]] = [(None, template)]
    while pending:
        parent, node = pending.pop()
        if isinstance(node, cst.Name) and node.value == _HOLE:
            return Binding.STATEMENT if node.lpar else required(parent, node)
        pending += [(node, child) for child in node.children]
    raise CannotFix("the expression would be lost")
